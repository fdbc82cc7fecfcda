/* Numbers, a picture or a sound, which the last layer gives as they are. */
#include <math.h>

#include "pipeline/bicubic.h"
#include "pipeline/levels.h"
#include "pipeline/target/target.h"

enum { SUM_PSNR, SUM_BASELINE, SUM_TARGETS, SUM_TARGET_SQUARES };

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

/* One example's part of a batch. */
struct example {
    struct shape shape;
    const float *targets, *weights;
    struct levels levels;
};

/* The peak is the width of the range, to which the outputs are clipped. Without `clip`, they are
 * clipped only where their type would be. */
static double psnr_of(const struct pipeline_options *options, const struct example *example,
                      const float *outputs)
{
    const struct tensor_options *target = &options->target;
    bool has_floor = options->clip || sample_type_info(tensor_type(target)).maximum > 0;
    bool has_ceiling = options->clip || (has_floor && !target->full_scale);
    size_t size = shape_size(example->shape), channels = (size_t)example->shape.channels;
    double total = 0;
    for (size_t channel = 0; channel < channels; channel++) {
        struct value_range range =
            levels_range(channel_range(target, (int)channel), example->levels);
        double low = has_floor ? range.low : -INFINITY, high = has_ceiling ? range.high : INFINITY;
        double sum = 0;
        for (size_t i = channel; i < size; i += channels) {
            double value = outputs[i];
            double error = (value < low ? low : value > high ? high : value) - example->targets[i];
            sum += error * error * (example->weights ? example->weights[i] : 1);
        }
        total += sum / ((range.high - range.low) * (range.high - range.low));
    }
    double error = total / (double)size;
    return -10 * log10(error < LEAST_SQUARED_ERROR ? LEAST_SQUARED_ERROR : error);
}

/* How many times the input must be enlarged to stand in for the output, or 0 if it cannot. */
static int enlargement(const struct pipeline_options *options)
{
    struct shape input = options->input.shape, target = options->target.shape;
    int factor = input.rank > 1 ? target.height / input.height : 0;
    return input.channels == target.channels && target.height == factor * input.height &&
                   target.width == factor * input.width
               ? factor
               : 0;
}

/* The PSNR of the input itself, at the target's size and scaling. NaN without memory. */
static double baseline_of(const struct pipeline_options *options, const struct example *example,
                          struct samples input)
{
    struct buffer scratch = {0};
    struct shape shape = example->shape;
    float *values = enlargement(options) > 1
                        ? bicubic_resize(&input, shape.height, shape.width, &scratch).data
                        : buffer_extend(&scratch, shape_size(shape) * sizeof *values);
    const float *given = enlargement(options) > 1 ? values : input.data;
    for (int channel = 0; values && channel < shape.channels; channel++) {
        struct value_range from = channel_range(&options->input, channel);
        struct value_range to = channel_range(&options->target, channel);
        double gain = (to.high - to.low) / (from.high - from.low);
        for (size_t i = (size_t)channel; i < shape_size(shape); i += (size_t)shape.channels)
            values[i] = (float)(to.low + (given[i] - from.low) * gain);
    }
    double psnr = values ? psnr_of(options, example, values) : NAN;
    buffer_free(&scratch);
    return psnr;
}

static void add_loss(struct scores *scores, const struct example *example, const float *outputs)
{
    size_t size = shape_size(example->shape);
    double sum = 0, values = 0, squares = 0;
    for (size_t i = 0; i < size; i++) {
        double target = example->targets[i], error = outputs[i] - target;
        sum += (scores->loss == LOSS_L1 ? fabs(error) : error * error) *
               (example->weights ? example->weights[i] : 1);
        values += target;
        squares += target * target;
    }
    scores_add_loss(scores, sum, (double)size);
    scores->sums->own[SUM_TARGETS] += values;
    scores->sums->own[SUM_TARGET_SQUARES] += squares;
}

static void score(struct scores *scores, const struct batch *batch, const float *outputs)
{
    const struct pipeline_options *options = scores->options;
    size_t size = shape_size(batch->target_shape), input_size = shape_size(batch->input_shape);
    bool has_psnr = options->target.shape.rank > 1;
    bool has_baseline = has_psnr && enlargement(options) && batch->inputs && !scores->without_loss;
    for (size_t i = 0; i < (size_t)batch->size; i++, outputs += size) {
        struct example example = {batch->target_shape, batch->targets + i * size,
                                  batch->weights ? batch->weights + i * size : NULL,
                                  batch->levels ? levels_of_target(options, batch->levels[i])
                                                : LEVELS_UNCHANGED};
        add_loss(scores, &example, outputs);
        scores->sums->own[SUM_PSNR] += has_psnr ? psnr_of(options, &example, outputs) : NAN;
        struct samples input = {SAMPLE_FLOAT32, batch->input_shape,
                                has_baseline ? (float *)batch->inputs + i * input_size : NULL};
        scores->sums->own[SUM_BASELINE] += input.data ? baseline_of(options, &example, input) : NAN;
    }
}

static struct psnr_scale scale_of(const struct pipeline_options *options, double baseline)
{
    const struct tensor_options *target = &options->target;
    struct value_range stored = scaling_stored_range(target, tensor_type(target));
    if (target->sample_rate)
        stored = target->full_scale ? (struct value_range){-stored.high, stored.high}
                                    : (struct value_range){-1, 1};
    const char *name = enlargement(options) > 1 ? "bicubic" : "input";
    return (struct psnr_scale){stored.high - stored.low, isnan(baseline) ? NULL : name, baseline};
}

static void conclude(const struct scores *scores, struct evaluation *out)
{
    const struct score_sums *sums = scores->sums;
    double mean = sums->own[SUM_TARGETS] / sums->loss_terms;
    double variance = fmax(0, sums->own[SUM_TARGET_SQUARES] / sums->loss_terms - mean * mean);
    out->constant_loss = scores->loss == LOSS_L1 ? sqrt(variance) : variance;
    out->figures[METRIC_PSNR] = sums->own[SUM_PSNR] / sums->examples;
    if (!isnan(out->figures[METRIC_PSNR]))
        out->psnr = scale_of(scores->options, sums->own[SUM_BASELINE] / sums->examples);
}

const struct target target_values = {
    .losses = 1u << LOSS_MSE | 1u << LOSS_L1,
    .metrics = 1u << METRIC_PSNR,
    .score = score,
    .conclude = conclude,
};
