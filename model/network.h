/* A model planned for one input shape and batch size: all buffers exist once it is created, and
 * the bits of every result are independent of the number of threads. One calling thread. */
#pragma once

#include "base/batch.h"
#include "base/collective.h"
#include "model/model.h"

enum kernel_set { KERNELS_AUTO, KERNELS_PORTABLE, KERNELS_AVX2, KERNELS_AVX512, KERNELS_NEON };

/* A set of kernels and the threads that run them, shared by networks that take turns. */
struct engine;
struct pool;

/* `threads` counts the caller. A set that this CPU lacks is TD_BAD_JOB. */
enum td_status engine_create(enum kernel_set kernels, int threads, struct engine **out,
                             struct td_error *err);
void engine_destroy(struct engine *engine);
const char *engine_kernels_name(const struct engine *engine);
/* The instructions that it multiplies bfloat16 with, such as "AMX". NULL if it has none, and its
 * networks then compute in float32 whatever they ask for. The first call checks them. */
const char *engine_bfloat16_name(struct engine *engine);
/* Its threads, for others to use between two steps. */
struct pool *engine_pool(const struct engine *engine);

struct network_request {
    struct model *model; /* must outlive the network, like the engine */
    struct engine *engine;
    struct shape input; /* the model's, or any that model_shapes_for accepts */
    int max_batch;      /* on this rank */
    bool training;
    enum precision precision; /* bfloat16 is used in the layers where it is faster */
    struct collective *ranks; /* training only: sums gradients, losses and batch statistics */
    /* Or NULL: a network whose buffers this one uses as far as they go. Neither may run during a
     * call of the other, and this one must load its variables again after the lender has run. */
    const struct network *lender;
};

struct network;

/* What network_create would allocate beyond the model's variables, without allocating it. */
enum td_status network_memory_bytes(const struct network_request *request, double *bytes,
                                    struct td_error *err);
/* A plan beyond the memory allowed is TD_BAD_JOB. */
enum td_status network_create(const struct network_request *request, struct network **out,
                              struct td_error *err);
void network_destroy(struct network *network);

/* Call before the first use, and whenever anyone but this network has changed the variables. */
void network_load_variables(struct network *network);

/* Inference: no dropout, moving statistics, and moving averages where the model keeps them.
 * Returns [count, output shape], valid until the next call. An example's result does not depend on
 * the others in its batch. */
const float *network_infer(struct network *network, const float *inputs, int count);

/* The same for a batch, from its features if it has them. */
const float *network_infer_batch(struct network *network, const struct batch *batch);

/* A layer is fixed if it does not learn, is not random, and reads only the input and fixed layers.
 * What the others read of the fixed ones are an example's features. Given those in its batch, the
 * network skips the fixed layers, with the same bits. */
struct network_features {
    size_t count;         /* floats for each example */
    double multiply_adds; /* that make them */
    bool needs_inputs;    /* a layer that is not fixed reads the input */
};

struct network_features network_features(const struct network *network);
/* Fills `features[i]` from row i of `inputs`. */
void network_make_features(struct network *network, const float *inputs, int count,
                           float *const *features);

/* Sees a step's tensors, which are valid during the call. Watching changes no bits. */
struct step_observer {
    /* Once per layer with `pre` false; layers with weights or an activation also with `pre` true,
     * for the values before the activation. */
    void (*activations)(void *context, int layer, bool pre, const float *values, size_t count);
    void *context;
};

struct step_request {
    const struct batch *batch;
    int64_t step; /* updates made so far */
    double learning_rate;
    bool measure_l2;                      /* else l2_loss is left 0; the update is the same */
    const struct step_observer *observer; /* or NULL; it needs the batch's inputs */
    struct step_trace *trace;             /* or NULL; all but `input` is filled */
};

struct step_result {
    double data_loss, l2_loss; /* over all ranks, before the update; the loss is their sum */
    double gradient_norm;      /* of the data loss, before clipping; 0 without clip_norm */
    int correct;               /* classifiers: over all ranks */
    const float *outputs;      /* [batch->size, output shape], valid until the next call */
};

/* Forward pass, backward pass and update. */
struct step_result network_train(struct network *network, const struct step_request *request);
/* With ranks, a step leaves each with only its share of the optimizer's slots and the moving
 * averages. All must call this before any reads those. */
void network_gather_state(struct network *network);
