/* What a type of layer must do. Each is one file that ends in DEFINE_LAYER, and a row of
 * LAYER_TYPES in model/options.h.
 *
 * Tensors are dense float32, [count, height, width, channels]. A layer owns no memory: it states
 * its needs in `plan`, and the network lends it buffers. Apart from inputs and outputs, these
 * start on a cache line. They hold rubbish until written, and nothing may be read past an end.
 *
 * The network applies the optimizer and L2. It also applies activations and their gradients in
 * passes of their own, except where a layer's `needs` offer to fuse them. One that only
 * predicts lets linear layers take over those that follow them (model/fusion.c). */
#pragma once

#include "base/collective.h"
#include "base/pool.h"
#include "base/status.h"
#include "base/topology.h"
#include "model/onnx/window.h"

struct bfloat16_kernels;
struct kernels;
struct pending_norm;
struct update;

enum variable_kind {
    KIND_WEIGHTS, /* drawn at random; L2 and weight decay apply */
    KIND_BIASES,
    KIND_GAMMA,
    KIND_BETA,
    KIND_MOVING_MEAN,
    KIND_MOVING_VARIANCE,
};

struct variable_spec {
    enum variable_kind kind;      /* gives the name and the first values */
    struct dimensions dimensions; /* TensorFlow's layout */
    double fan_in;                /* weights only */
};

/* What follows from a layer's options and the shapes of its inputs. */
struct layer_description {
    struct shape output;
    struct variable_spec variables[MAX_LAYER_VARIABLES];
    int variable_count;
    double multiply_adds; /* per example, in a forward pass done the plain way */
    /* Above 0 if the layer is linear, with weights and then any biases as its variables. Weight i
     * counts towards output channel i / filter_stride % channels alone. */
    size_t filter_stride;
};

/* x * factor + offset */
struct affine {
    double factor, offset;
};

/* Working memory for one call. */
struct scratch_size {
    size_t shared_bytes, worker_bytes;
};

/* All zero unless `plan` says otherwise. */
struct layer_needs {
    size_t packed_bytes; /* lasts as long as the network; zero at first */
    size_t saved_bytes;  /* lasts from `forward` to the end of `backward` */
    struct scratch_size forward, backward;
    bool backward_reads_input; /* else the inputs' values may be gone by then */
    bool fuses_activation;     /* `forward` honours pass->activation */
    bool fuses_slopes;         /* and pass->slopes */
    bool undoes_activation;    /* `backward` gets the gradient after the activation, not before */
    bool ignores_gate;         /* `backward` honours `through` without reading `gate` */
    bool fuses_input_gradient; /* `backward` honours `through` (`accumulate` is never optional) */
    bool fuses_update;         /* `backward` honours pass->update, for all its variables */
    bool absorbs_max_pool;     /* accepts the offer in layer->max_pool */
    bool repeats_cheaply;      /* `forward` with pass->repeats is one pass over the input */
    bool finishes_norm;        /* accepts the offer in inputs[0].pending */
    bool packs_weights;        /* only `prepare` reads them, and it writes only `packed` */
    /* Or NULL: unless the network trains, the output may lie where this input does. */
    const struct layer_input *works_in_place;
    /* Or NULL: this input's gradient may lie where the output's does. */
    const struct layer_input *sends_in_place;
    const struct pending_norm *pending; /* or NULL: work that it can leave to its only reader */
};

struct layer_input {
    struct shape shape;
    bool wants_gradient; /* false for the network's input, and behind frozen layers */
    /* An offer, or NULL. A layer that accepts it gets no `values` and no `through`. */
    const struct pending_norm *pending;

    /* Set after `plan`. */
    const float *values;
    /* NULL unless wanted. `backward` stores (g + (accumulate ? gradient : 0)) * f', where f is the
     * activation `through`, which made `values`. f' follows from `gate`: the values or the slopes.
     */
    float *gradient;
    bool accumulate;
    enum activation through;
    const float *gate;
};

struct layer_variable {
    size_t count;

    /* Set after `plan`. */
    float *values;
    float *gradient; /* same layout; overwritten by `backward`. NULL unless the layer `learns` */
    float *slots[2], *average; /* the optimizer's, or NULL */
    bool regularized;          /* by L2 and weight decay */
};

/* One layer of one network. */
struct layer {
    const struct layer_options *options;
    int index;
    const struct kernels *kernels;
    const struct bfloat16_kernels *bfloat16; /* NULL unless products may be in bfloat16 */
    struct pool *pool; /* NULL is the caller alone; `plan` cuts work by shape alone */
    int max_batch;
    bool training; /* the network trains; if not, only `forward` is called */
    bool learns;   /* training, and the layer has variables that are not frozen */
    struct layer_input *inputs;
    int input_count;
    struct shape shape;                                   /* as `describe` gave it */
    struct layer_variable variables[MAX_LAYER_VARIABLES]; /* in the order of `describe` */
    void *state;                                          /* ops->state_bytes, zero at first */

    /* An offer, or NULL: this max-pool has no activation and is the layer's only reader. A layer
     * that absorbs it does the work of both. Its output and output gradient then have
     * `pooled_shape`, and it keeps the winners in `saved`. */
    const struct layer_options *max_pool;
    struct shape pooled_shape;

    /* Set after `plan`. */
    void *packed, *saved;
    bool left_pending; /* its reader accepted, so pass->output is NULL but for an observer */
};

/* One call of `forward` or `backward`. */
struct pass {
    int count; /* examples, at most max_batch; never 0 unless ops->joins_ranks */

    /* `forward` only */
    float *output;
    enum activation activation; /* to apply in the store, with the bits of a separate pass */
    float *slopes;              /* like `output`, for an activation that keeps them, or NULL */
    bool accumulates;           /* what `output` holds is added before the activation */
    bool repeats; /* the step has run it once already: give that output again, and change nothing */
    bool unpooled; /* for an observer: ignore the absorbed max-pool, and leave `saved` alone */

    /* `backward` only: with respect to the values before the activation. The layer may
     * overwrite it. */
    float *output_gradient;
    /* If not NULL, a layer that `fuses_update` applies it instead of storing gradients. */
    const struct update *update;

    void *shared_scratch;
    char *worker_scratch;
    size_t worker_stride_bytes;

    /* Training only. */
    uint64_t random_key;     /* of this seed, step and layer */
    int first, global_count; /* this rank's place in the whole batch */
    struct collective *ranks;
};

static inline void *pass_scratch(const struct pass *pass, int worker)
{
    return pass->worker_scratch + (size_t)worker * pass->worker_stride_bytes;
}

/* How a layer's output lies on its input, for cutting an image into tiles. All zero means that each
 * output pixel depends on the input pixel at the same place. */
struct layer_reach {
    bool whole_image;       /* every output depends on every pixel, so nothing else counts */
    struct extent up, down; /* the output's size is the input's times `up` over `down`; 0 is 1 */
    struct extent border;   /* cells that it reads past an edge, counted after enlarging by `up` */
};

struct layer_ops {
    const char *op;   /* TensorFlow's name for it */
    const char *keys; /* its own in a job file, with spaces between; config/option.c has each */

    /* `inputs` has options->from_count shapes and `out` is zeroed. Shapes that do not fit are
     * TD_BAD_JOB; the caller adds the layer's name and place to the message. */
    enum td_status (*describe)(const struct layer_options *options, const struct shape *inputs,
                               struct layer_description *out, struct td_error *err);
    struct layer_reach (*reach)(const struct layer_options *options);
    /* Adds the nodes that compute the layer before its activation, and returns their output. */
    const char *(*write_onnx)(const struct onnx_layer *layer);
    /* Chooses algorithms, fills `state` and states its needs. Allocates nothing. */
    void (*plan)(struct layer *layer, struct layer_needs *needs);
    /* Unless the layer learns or is random, an example's bits must not depend on `count` or on its
     * place in the batch. */
    void (*forward)(struct layer *layer, const struct pass *pass);
    /* Called if the layer learns or an input wants its gradient. */
    void (*backward)(struct layer *layer, const struct pass *pass);

    /* The rest is optional. */
    size_t state_bytes;
    bool joins_inputs; /* takes two or more; the others take one */
    bool broadcasts;   /* one of them may be a vector, which then holds for every pixel */
    bool joins_ranks;  /* uses pass->ranks, so is called even on a rank with no examples */
    bool random;       /* uses pass->random_key */
    bool accumulates;  /* honours pass->accumulates */
    enum onnx_form onnx_form;
    /* What it does to a channel in prediction, if that is all it does before its activation. It
     * may then be folded into another layer, and is neither planned nor run. */
    struct affine (*affine)(const struct layer *layer, int channel);
    /* Derives `packed` from the variables. Called whenever they have changed. */
    void (*prepare)(struct layer *layer);
};

/* Optional members follow by name. Leaving out any other does not compile. */
#define DEFINE_LAYER(name, op_name, keys, describe, reach, write_onnx, plan, forward, backward,    \
                     ...)                                                                          \
    const struct layer_ops name##_ops = {.op = (op_name),                                          \
                                         (keys),                                                   \
                                         (describe),                                               \
                                         (reach),                                                  \
                                         (write_onnx),                                             \
                                         (plan),                                                   \
                                         (forward),                                                \
                                         (backward),                                               \
                                         __VA_ARGS__}

#define VARIABLE_KEYS                                                                              \
    " trainable learning_rate_scale init_from" /* of every layer that has variables */

extern const struct layer_ops *const layer_types[LAYER_TYPE_COUNT];
extern const char *const layer_type_names[LAYER_TYPE_COUNT + 1]; /* ends with NULL */

/* A bit for each type that names the key. A key that none names is for all. */
unsigned layer_types_with_key(const char *key);

static inline struct layer_reach layer_reach(const struct layer_options *options)
{
    return layer_types[options->type]->reach(options);
}
