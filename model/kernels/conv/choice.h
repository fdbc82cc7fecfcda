/* The one place that chooses between the algorithms for convolution. It looks at shapes and at the
 * kernels, and never at a clock or the threads, so a job repeats its bits on any machine with
 * the same set of kernels. */
#pragma once

#include "model/kernels/conv/correlation.h"
#include "model/kernels/kernels.h"

struct conv_request {
    const struct kernels *kernels;
    const struct bfloat16_kernels *bfloat16; /* or NULL; used where they are faster */
    struct correlation correlation;          /* of the forward pass */
    int max_batch;
    int threads;                     /* that it may be run on; they change no bits */
    bool input_gradient, learns;     /* what a backward pass must give */
    bool pools;                      /* the layer includes a 2x2 max-pool of stride 2 */
    const struct pending_norm *norm; /* or NULL; see depthwise_can_finish_norm */
};

enum conv_algorithm {
    CONV_DIRECT,         /* direct.h */
    CONV_THIN,           /* direct.h, for very few outputs */
    CONV_DEPTHWISE,      /* depthwise.h: both passes, or neither */
    CONV_WINOGRAD,       /* winograd.h */
    CONV_WINOGRAD_LARGE, /* winograd_large.h */
    CONV_WINNERS, /* winners_gradient.h and winners_adjoint.h: a backward pass, if it pools */
};

struct conv_choice {
    enum conv_algorithm forward, backward;
    /* A direct weight gradient needs a plain correlation, and is best with many outputs. The
     * adjoint has the same weights, with the roles of input and output gradient exchanged. */
    bool gradient_of_adjoint;
    /* Which products use the request's `bfloat16`. Only direct and Winograd's can. */
    struct {
        bool forward, backward;
        bool gradient; /* a direct weight gradient; Winograd's goes with `backward` */
    } bfloat16;
};

/* Whether a request for this correlation may set `pools`. */
bool conv_can_pool(const struct correlation *c);
struct conv_choice conv_choose(const struct conv_request *request);
