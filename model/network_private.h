/* The inside of a network: plan.c builds it, and the other files of this folder run it. */
#pragma once

#include "model/engine.h"
#include "model/kernels/conv/integers.h"
#include "model/loans.h"
#include "model/model_private.h"
#include "model/network.h"

enum stage_buffer {
    BUFFER_OUTPUT,
    BUFFER_UNPOOLED, /* for observers of a layer that has absorbed a max-pool */
    BUFFER_SLOPES,   /* of an activation that keeps them */
    BUFFER_OUTPUT_GRADIENT,
    BUFFER_VARIABLE_GRADIENTS,
    BUFFER_SAVED,
    BUFFER_FORWARD_SCRATCH,
    BUFFER_BACKWARD_SCRATCH,
    STAGE_BUFFERS,
};

/* What a linear layer has taken over from those that follow it. */
struct fusion {
    struct layer_options options;  /* the layer's, with the last one's activation */
    bool folds;                    /* its variables are derived from these: */
    const float *weights, *biases; /* the model's; `biases` may be NULL */
    float *kept;                   /* factors, biases, and the weights unless they are packed */
    struct stage *added;           /* or NULL: its sums are added to this one's output, in place */
};

/* A layer, and what the network knows about it. */
struct stage {
    struct layer layer;
    const struct layer_ops *ops;
    struct layer_needs needs;
    struct loan *loans; /* [STAGE_BUFFERS] */
    /* The stage whose buffers hold this one's output: itself, unless another has absorbed it. */
    struct stage *maker;
    int last_part; /* the last layer that it stands for */
    struct fusion fusion;
    struct shape output_shape; /* of BUFFER_OUTPUT */
    bool holds_round;          /* there, and not the whole batch */
    bool has_gradient;
    bool fixed, gives_features;
    size_t feature_offset; /* of its output among an example's features */
    /* What the output gradient must be taken through before `backward`, and whether a reader does
     * it. */
    enum activation through;
    bool activation_undone;
    int last_forward_use, first_backward_use; /* of its output, in lending.c's time; 0 for none */
    /* If not NULL, the output is not kept, and is made again before that stage's backward pass. */
    const struct stage *repeated_before;
    size_t gradient_count; /* floats in BUFFER_VARIABLE_GRADIENTS, padding included */
    float *gradients;
};

/* Of the kept gradients, one for each rank. */
struct shards {
    ptrdiff_t *starts; /* [ranks + 1] */
    float *received;   /* [ranks - 1, this rank's shard] */
    ptrdiff_t sent;    /* so many of the gradients, in this step */
    bool scattered;    /* only this rank's shard of the slots and averages is up to date */
};

struct network {
    struct arena arena;
    struct network_request request;
    struct stage *stages;
    int stage_count;
    int early_stages, round_size; /* the first stages take so many examples at a time */
    struct network *lanes;        /* [lane_count]: one for each thread, or none */
    int lane_count;
    const struct network *whole; /* of a lane, else NULL */
    struct loan *loans;          /* [stage_count, STAGE_BUFFERS] */
    char *memory;                /* that the loans share */
    size_t memory_bytes;
    size_t workers_at, worker_bytes; /* their scratch, in `memory` */
    /* If the network keeps_gradients, they lie here, last layer first, with zeros between. */
    float *all_gradients;
    size_t all_gradient_count;
    struct shards shards;
    struct network_features features;
    void *loss_scratch, *muon_scratch;
    size_t muon_scratch_bytes; /* an equal share for each thread */
};

/* No layer can be updated until every variable's gradient is known: they are summed over ranks,
 * clipped together, or shared out among the threads as whole matrices. */
static inline bool keeps_gradients(const struct network *network)
{
    const struct model_options *options = network->request.model->options;
    return network->request.ranks || options->clip_norm > 0 || options->optimizer == OPTIMIZER_MUON;
}

static inline void *stage_buffer(const struct network *network, const struct stage *stage,
                                 enum stage_buffer which)
{
    const struct loan *loan = &stage->loans[which];
    return loan->bytes > 0 ? network->memory + loan->offset : NULL;
}

/* Where its output for an example of the batch lies, if a round starts with that example. */
static inline float *stage_output(const struct network *network, const struct stage *stage,
                                  int example)
{
    if (stage->holds_round)
        return stage_buffer(network, stage, BUFFER_OUTPUT);
    const struct network *whole = network->whole ? network->whole : network;
    float *values = stage_buffer(whole, &whole->stages[stage->layer.index], BUFFER_OUTPUT);
    return values ? values + example * shape_size(stage->output_shape) : NULL;
}

/* NULL for the network's input. */
static inline struct stage *source_of(const struct network *network, const struct stage *stage,
                                      int input)
{
    int from = stage->layer.options->from[input];
    return from == TOPOLOGY_INPUT ? NULL : network->stages[from].maker;
}

static inline size_t tensor_bytes(const struct network *network, struct shape shape)
{
    return network->request.max_batch * shape_size(shape) * sizeof(float);
}

static inline size_t padded_count(size_t count)
{
    return loan_aligned(count * sizeof(float)) / sizeof(float);
}

static inline bool is_trained(const struct network *network, const struct stage *stage,
                              int variable)
{
    const struct topology *topology = &network->request.model->topology;
    return stage->layer.learns && topology->layers[stage->layer.index].variables[variable].trained;
}

/* The buffer from which the slope of `through` follows. */
static inline enum stage_buffer gate_of(const struct stage *stage)
{
    return activation_keeps_slopes(stage->through) ? BUFFER_SLOPES : BUFFER_OUTPUT;
}

/* Takes a gradient through the stage's activation, into its output gradient. */
static inline struct gradient_sink stage_sink(const struct network *network,
                                              const struct stage *stage)
{
    return (struct gradient_sink){.gradient = stage_buffer(network, stage, BUFFER_OUTPUT_GRADIENT),
                                  .values = stage_buffer(network, stage, gate_of(stage)),
                                  .through = stage->through};
}

/* The stage that holds the network's result. */
static inline struct stage *last_stage(const struct network *network)
{
    return network->stages[network->stage_count - 1].maker;
}

/* plan.c. Sets `bytes` to what the buffers will take. If one tensor alone is beyond the memory
 * allowed, it stops at that, before any size can overflow. */
enum td_status network_plan(struct network *network, double *bytes, struct td_error *err);

/* fusion.c, for a network that only predicts */
/* Once the fixed stages are marked, and before any is planned. */
void fusion_plan(struct network *network);
/* What a planned stage needs to keep, and what it needs of `memory` while variables are loaded. */
size_t fusion_kept_bytes(const struct stage *stage);
size_t fusion_passing_bytes(const struct stage *stage);
void fusion_bind(const struct network *network, struct stage *stage);
/* Derives the stage's variables from the model's, just before its `prepare`. */
void fusion_load(const struct network *network, const struct stage *stage);

/* rounds.c */
/* For a network that only predicts, before any stage is planned. */
void rounds_plan(struct network *network);

/* A stage, and the examples of the batch that it takes next. */
struct turn {
    struct stage *stage;
    int first, count;
};

/* `network` is the one that has the stage. If that is a lane, others run at the same time. */
typedef void turn_task(const struct network *network, struct turn turn, const void *context);
/* Takes a batch through every stage. */
void take_turns(const struct network *network, int examples, turn_task *run, const void *context);

/* lanes.c */
/* Once the network itself is planned. Adds to `bytes`. */
enum td_status lanes_plan(struct network *network, double *bytes, struct td_error *err);
/* False if the stage is a lane's, and needs no `packed` of its own. */
bool keeps_packed(const struct network *network, const struct stage *stage);
/* Once the network has loaded its variables. */
void lanes_load(const struct network *network);
void lanes_free(struct network *network);

/* lending.c */
/* Fills the loans and `memory_bytes`, once every layer is planned. */
enum td_status lend_buffers(struct network *network, struct td_error *err);

/* forward.c. `request` is NULL for inference. */
struct pass stage_pass(const struct network *network, const struct stage *stage,
                       enum stage_buffer scratch, const struct step_request *request);
void stage_forward(const struct network *network, struct turn turn, const float *inputs,
                   const struct step_request *request);
void stage_prepare(const struct network *network, struct stage *stage);
void stage_repeat(const struct network *network, struct stage *stage,
                  const struct step_request *request);
void network_forward(struct network *network, const struct batch *batch,
                     const struct step_request *request);

/* features.c */
void features_mark_fixed(struct network *network);
/* Once each stage's `maker` is settled. */
void features_plan(struct network *network);
/* Between a stage's output and the examples' features, if it gives any. */
void features_copy(const struct network *network, struct turn turn, float *const *features,
                   bool outward);

/* loss.c */
size_t mask_loss_scratch_bytes(int classes);
double mask_loss_and_gradient(struct network *network, const struct batch *batch);
size_t loss_scratch_bytes(const struct network *network);
/* Sets the last stage's output gradient. Returns this rank's part of the mean. */
struct loss_sum loss_and_gradient(struct network *network, const struct batch *batch);
double l2_loss(const struct network *network);

/* optimizer.c */
/* Also moves Adam's powers on, so call it once a step. */
struct update optimizer_begin_step(struct model *model, const struct step_request *request);
/* Measures the kept gradients, makes `update` clip them, and returns their norm. */
double optimizer_clip(const struct network *network, struct update *update);
/* The step's update at one layer's own learning rate. */
struct update optimizer_for_layer(const struct layer *layer, struct update update);
/* Updates this rank's part of a layer's variables from their stored gradients, but for those that
 * Muon takes. */
void optimizer_apply(const struct network *network, const struct layer *layer,
                     const struct update *update);

/* shards.c */
/* Once the gradients have their places. */
enum td_status shards_plan(struct network *network, struct td_error *err);
/* What this rank updates: of the kept gradients, and of a trained variable. */
struct range shards_own(const struct network *network);
struct range shards_own_part(const struct network *network, const struct layer_variable *variable);
/* The rest needs ranks. In the backward pass, once the stage's gradients are known: */
void shards_offer_gradients(struct network *network, const struct stage *stage);
/* After it. Only this rank's shard becomes the sum. */
void shards_sum_gradients(struct network *network);
/* After the update. */
void shards_exchange_values(struct network *network);

/* muon.c */
size_t muon_scratch_bytes(const struct network *network);
/* Updates the variables that it takes from their kept gradients, which it overwrites. */
void muon_apply(const struct network *network, struct update update, double learning_rate);
