/* The passes of a convolution layer, each by the algorithm that suits its shape (choice.h).
 *
 * Tensors are dense [count, height, width, channels]. Results depend on the request and the data
 * alone, never on the threads; in `forward`, an example's do not depend on the others or on their
 * number. Nothing here allocates. */
#pragma once

#include "model/kernels/conv/choice.h"
#include "model/kernels/conv/depthwise.h"
#include "model/kernels/conv/direct.h"
#include "model/kernels/conv/direct_gradient.h"
#include "model/kernels/conv/winners_adjoint.h"
#include "model/kernels/conv/winograd_large.h"

/* One correlation, by any algorithm. */
struct conv_route {
    enum conv_algorithm algorithm;
    union {
        struct direct_plan direct;
        struct depthwise_plan depthwise; /* `forward` has the plan of both passes */
        struct winograd_plan winograd;
        struct winograd_large_plan winograd_large;
        struct winners_adjoint_plan winners;
    };
    size_t packed_at, packed_bytes; /* in `packed`, or if the layer learns in shared scratch */
};

struct convolution {
    struct conv_request request;
    struct conv_choice choice;
    struct conv_route forward, backward;
    union { /* as `backward` says; Winograd's includes the weight gradient */
        struct direct_gradient_plan direct;
        struct winners_gradient_plan winners;
    } gradient;
    size_t unpooled_at; /* in shared scratch, if it pools and the winners are not chosen */

    /* Memory that the caller provides. `packed` lasts. A layer that learns has none: its weights
     * change with every step, so each pass packs what it needs into scratch. */
    size_t packed_bytes, forward_worker_bytes, forward_shared_bytes;
    size_t backward_worker_bytes, backward_shared_bytes;
};

void convolution_plan(struct convolution *conv, const struct conv_request *request,
                      struct conv_choice choice);
/* Call whenever the weights have changed. */
void convolution_pack(const struct convolution *conv, struct pool *pool, const float *weights,
                      void *packed);

struct conv_filter {
    const float *weights;
    const void *packed; /* from these weights */
};

/* `output` may pool if the request does. */
void convolution_forward(const struct convolution *conv, const struct conv_team *team,
                         struct conv_filter filter, const float *input, int count,
                         const struct conv_store *output);

struct conv_backward {
    const float *input, *output_gradient;
    const int32_t *winners;           /* if the request pools, as `forward` left them */
    int count;                        /* at least 1 */
    struct conv_store input_gradient; /* if requested */
    float *weight_gradient;           /* if the layer learns; overwritten */
    float *bias_gradient;             /* likewise, or NULL */
};

void convolution_backward(const struct convolution *conv, const struct conv_team *team,
                          struct conv_filter filter, const struct conv_backward *pass);
