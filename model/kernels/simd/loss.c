#include <math.h>

#include "model/kernels/loss.h"
#include "model/kernels/simd/lanes.h"

static int first_largest(const float *values, int count)
{
    int index = 0;
    float largest = values[0];
    for (int i = 1; i < count; i++) {
        index = values[i] > largest ? i : index;
        largest = values[i] > largest ? values[i] : largest;
    }
    return index;
}

static void add_cross_entropy(const struct loss_terms *terms, size_t example, struct loss_sum *sum)
{
    const int classes = terms->classes, label = terms->labels[example];
    const size_t first = example * classes;
    const float *logits = terms->outputs + first;
    const int guess = first_largest(logits, classes);

    vec exponentials = vec_zero(), gaps = vec_zero(); /* a gap is the way up to the largest logit */
    for (int i = 0; i < classes; i += VEC_WIDTH) {
        vec z = vec_load_first(logits + i, classes - i) - logits[guess];
        exponentials += vec_select(vec_lanes() < classes - i, vec_exp(z), vec_zero());
        gaps -= vec_select(vec_lanes() < classes - i, z, vec_zero());
    }
    float total = vec_sum(exponentials);
    float weight = terms->class_weights ? terms->class_weights[label] : 1;
    float spread = terms->smoothing / (float)classes, kept = 1 - terms->smoothing;
    float gap = logits[guess] - logits[label];
    if (terms->smoothing > 0)
        gap = kept * gap + spread * vec_sum(gaps);
    sum->loss += weight * (logf(total) + gap);
    sum->correct += guess == label;

    for (int i = 0; i < classes; i += VEC_WIDTH) {
        vec e = vec_exp(vec_load_first(logits + i, classes - i) - logits[guess]);
        vec truth = vec_select(vec_lanes() == label - i, vec_broadcast(kept + spread),
                               vec_broadcast(spread));
        sink_store(terms->sink, first + i, (e / total - truth) * (weight * terms->scale),
                   classes - i);
    }
}

static double sum_of_distances(struct loss_terms terms, size_t first, size_t end)
{
    vec sum = vec_zero();
    for (size_t i = first; i < end; i += VEC_WIDTH) {
        int lanes = lanes_left(i, end);
        vec d = vec_load_first(terms.outputs + i, lanes) - vec_load_first(terms.targets + i, lanes);
        vec weight = terms.weights ? vec_load_first(terms.weights + i, lanes) : vec_broadcast(1);
        vec weighed = d * weight, slope = weighed * 2;
        if (terms.loss == LOSS_L1) {
            slope = vec_select(d > 0, weight, vec_zero()) - vec_select(d < 0, weight, vec_zero());
            sum = vec_fma(d, slope, sum);
        } else {
            sum = vec_fma(d, weighed, sum);
        }
        sink_store(terms.sink, i, slope * terms.scale, lanes);
    }
    return vec_sum(sum);
}

/* A class's weight is that of its presence. */
static double sum_of_sigmoids(const struct loss_terms *terms, size_t first, size_t end)
{
    double sum = 0;
    for (size_t i = first; i < end; i++) {
        float x = terms->outputs[i], tail = log1pf(expf(-fabsf(x))), chance = 1 / (1 + expf(-x));
        float truth = terms->targets[i] * (1 - terms->smoothing) + terms->smoothing / 2;
        float present =
            truth * (terms->class_weights ? terms->class_weights[i % terms->classes] : 1);
        sum += present * (tail + (x < 0 ? -x : 0)) + (1 - truth) * (tail + (x > 0 ? x : 0));
        float slope = (1 - truth) * chance - present * (1 - chance);
        sink_store(terms->sink, i, vec_broadcast(slope * terms->scale), 1);
    }
    return sum;
}

static struct loss_sum sum_terms(const struct loss_terms *terms, size_t first, size_t end)
{
    if (terms->loss == LOSS_SIGMOID_CROSS_ENTROPY)
        return (struct loss_sum){.loss = sum_of_sigmoids(terms, first, end)};
    if (terms->loss != LOSS_SOFTMAX_CROSS_ENTROPY)
        return (struct loss_sum){.loss = sum_of_distances(*terms, first, end)};
    struct loss_sum sum = {0};
    for (size_t example = first; example < end; example++)
        add_cross_entropy(terms, example, &sum);
    return sum;
}

const struct loss_kernels PER_SET(loss_kernels) = {.sum = sum_terms};
