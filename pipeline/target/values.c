/* Numbers, a picture or a sound, which the last layer gives as they are. */
#include <math.h>

#include "pipeline/scaling.h"
#include "pipeline/target/target.h"

enum { SUM_PSNR, SUM_TARGETS, SUM_TARGET_SQUARES };

/* A perfect image counts as 100 dB, so that it cannot make the mean infinite. */
#define LEAST_SQUARED_ERROR 1e-10

/* A sound's samples lie in [-1, 1], unless `full_scale` maps them onto the job's range. */
static struct value_range channel_range(const struct tensor_options *target, int channel)
{
    if (!target->sample_rate || target->full_scale)
        return scaling_range(target, channel);
    struct tensor_options sound = *target;
    sound.range = (struct value_range){-1, 1};
    return scaling_range(&sound, channel);
}

/* The peak is the width of the range. */
static double psnr_of(const struct tensor_options *target, const float *targets,
                      const float *outputs, struct shape shape)
{
    size_t size = shape_size(shape);
    double total = 0;
    for (int channel = 0; channel < shape.channels; channel++) {
        struct value_range range = channel_range(target, channel);
        double sum = 0;
        for (size_t i = (size_t)channel; i < size; i += (size_t)shape.channels) {
            double value = outputs[i];
            value = value < range.low ? range.low : value > range.high ? range.high : value;
            sum += (value - targets[i]) * (value - targets[i]);
        }
        total += sum / ((range.high - range.low) * (range.high - range.low));
    }
    double error = total / (double)size;
    return -10 * log10(error < LEAST_SQUARED_ERROR ? LEAST_SQUARED_ERROR : error);
}

static void score(struct scores *scores, const struct batch *batch, const float *outputs)
{
    size_t size = shape_size(batch->target_shape);
    const struct tensor_options *target = &scores->options->target;
    const float *targets = batch->targets;
    for (int example = 0; example < batch->size; example++, targets += size, outputs += size) {
        double sum = 0, values = 0, squares = 0;
        for (size_t i = 0; i < size; i++) {
            double error = (double)outputs[i] - targets[i];
            sum += scores->loss == LOSS_L1 ? fabs(error) : error * error;
            values += targets[i];
            squares += (double)targets[i] * targets[i];
        }
        scores_add_loss(scores, sum, (double)size);
        scores->sums->own[SUM_TARGETS] += values;
        scores->sums->own[SUM_TARGET_SQUARES] += squares;
        scores->sums->own[SUM_PSNR] +=
            target->shape.rank < 2 ? NAN : psnr_of(target, targets, outputs, batch->target_shape);
    }
}

static void conclude(const struct scores *scores, struct evaluation *out)
{
    const struct score_sums *sums = scores->sums;
    double mean = sums->own[SUM_TARGETS] / sums->loss_terms;
    double variance = fmax(0, sums->own[SUM_TARGET_SQUARES] / sums->loss_terms - mean * mean);
    out->constant_loss = scores->loss == LOSS_L1 ? sqrt(variance) : variance;
    out->figures[METRIC_PSNR] = sums->own[SUM_PSNR] / sums->examples;
}

const struct target target_values = {
    .losses = 1u << LOSS_MSE | 1u << LOSS_L1,
    .metrics = 1u << METRIC_PSNR,
    .score = score,
    .conclude = conclude,
};
