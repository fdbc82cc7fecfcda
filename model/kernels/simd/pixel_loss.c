/* Classes are few, so a vector holds one class of several pixels. */
#include "model/kernels/pixel_loss.h"

#include <math.h>

#include "model/kernels/simd/lanes.h"

struct block {
    int lanes;
    ivec labels;                         /* -1 past the end */
    vec total;                           /* of the exponentials */
    vec shifted[MAX_MASK_CLASSES];       /* the logits, less their largest */
    vec probabilities[MAX_MASK_CLASSES]; /* 0 where a pixel is ignored */
};

static void softmax(const struct pixel_terms *terms, size_t first, size_t end, struct block *out)
{
    const int classes = terms->classes;
    out->lanes = lanes_left(first, end);
    for (int lane = 0; lane < VEC_WIDTH; lane++) {
        size_t pixel = first + (size_t)(lane < out->lanes ? lane : 0);
        out->labels[lane] = lane < out->lanes ? terms->labels[pixel] : -1;
        for (int c = 0; c < classes; c++)
            ((float *)out->shifted)[c * VEC_WIDTH + lane] = terms->logits[pixel * classes + c];
    }
    vec largest = out->shifted[0];
    for (int c = 1; c < classes; c++)
        largest = vec_max(largest, out->shifted[c]);
    vec total = vec_zero();
    for (int c = 0; c < classes; c++) {
        out->shifted[c] -= largest;
        total += out->probabilities[c] = vec_exp(out->shifted[c]);
    }
    out->total = total;
    vec share = vec_select(out->labels >= 0, 1 / total, vec_zero());
    for (int c = 0; c < classes; c++)
        out->probabilities[c] *= share;
}

static void overlap(const struct pixel_terms *terms, size_t first, size_t end,
                    struct class_overlap *sums)
{
    enum { RUN = 64 * VEC_WIDTH }; /* pixels that are summed as floats */
    struct block block;
    vec shared[MAX_MASK_CLASSES], predicted[MAX_MASK_CLASSES];
    for (; first < end; first += RUN) {
        for (int c = 0; c < terms->classes; c++)
            shared[c] = predicted[c] = vec_zero();
        for (size_t at = first; at < end && at < first + RUN; at += VEC_WIDTH) {
            softmax(terms, at, end, &block);
            for (int c = 0; c < terms->classes; c++) {
                predicted[c] += block.probabilities[c];
                shared[c] += vec_select(block.labels == c, block.probabilities[c], vec_zero());
            }
        }
        for (int c = 0; c < terms->classes; c++) {
            sums[c].shared += vec_sum(shared[c]);
            sums[c].predicted += vec_sum(predicted[c]);
        }
    }
}

/* Leaves the gradient in place of the probabilities. */
static double differentiate(const struct pixel_terms *terms, struct block *block)
{
    vec weights = vec_zero(), logits = vec_zero(), mean_slope = vec_zero();
    for (int c = 0; c < terms->classes; c++) {
        ivec own = block->labels == c;
        vec weight = vec_select(own, vec_broadcast(terms->own[c]), vec_zero()) +
                     vec_select(block->labels >= 0, vec_broadcast(terms->shared[c]), vec_zero());
        vec slope = vec_select(own, vec_broadcast(terms->hit[c]), vec_zero()) + terms->any[c];
        weights += weight;
        logits += weight * block->shifted[c];
        mean_slope += slope * block->probabilities[c];
        block->shifted[c] = slope * block->probabilities[c] - weight;
    }
    for (int c = 0; c < terms->classes; c++)
        block->probabilities[c] =
            block->shifted[c] + (weights - mean_slope) * block->probabilities[c];
    float loss = 0;
    for (int lane = 0; lane < block->lanes; lane++)
        loss += weights[lane] * logf(block->total[lane]) - logits[lane];
    return loss;
}

static double finish(const struct pixel_terms *terms, size_t first, size_t end)
{
    const int classes = terms->classes;
    struct block block;
    double loss = 0;
    for (size_t at = first; at < end; at += VEC_WIDTH) {
        softmax(terms, at, end, &block);
        loss += differentiate(terms, &block);
        float *gradient = (float *)block.shifted; /* [lanes, classes] */
        for (int lane = 0; lane < block.lanes; lane++)
            for (int c = 0; c < classes; c++)
                gradient[lane * classes + c] = ((float *)block.probabilities)[c * VEC_WIDTH + lane];
        size_t count = (size_t)block.lanes * classes;
        for (size_t i = 0; i < count; i += VEC_WIDTH)
            sink_store(terms->sink, at * classes + i, vec_load(gradient + i), lanes_left(i, count));
    }
    return loss;
}

const struct pixel_loss_kernels PER_SET(pixel_loss_kernels) = {overlap, finish};
