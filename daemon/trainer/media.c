#include "daemon/trainer/media.h"

#include <math.h>
#include <stdlib.h>

#include "pipeline/scaling.h"
#include "pipeline/target/target.h"

/* The examples shown, with each channel's `range` as 0 to 1. The caller frees them. */
static float *to_unit_range(const struct tensor_options *tensor, const float *values, int count)
{
    size_t size = (size_t)count * shape_size(tensor->shape),
           channels = (size_t)tensor->shape.channels;
    float *out = calloc(size, sizeof *out);
    for (size_t channel = 0; out && channel < channels; channel++) {
        struct value_range range = scaling_range(tensor, (int)channel);
        float low = (float)range.low, gain = (float)(1 / (range.high - range.low));
        for (size_t i = channel; i < size; i += channels)
            out[i] = (values[i] - low) * gain;
    }
    return out;
}

/* Floats need not keep to `range` at all. Noise strays from it too, but not this far. */
static bool ignores_range(const struct tensor_options *tensor, const float *values, int count)
{
    struct value_range range = scaling_range(tensor, 0);
    float middle = (float)(range.low + range.high) / 2, far = (float)(range.high - range.low) * 3;
    size_t size = (size_t)count * shape_size(tensor->shape);
    for (size_t i = 0; i < size; i += (size_t)tensor->shape.channels)
        if (fabsf(values[i] - middle) > far)
            return true;
    return false;
}

/* `data` is what `values` are, or try to be. Without memory, the summary is left out. */
static void log_tensor(const struct media *media, const char *name,
                       const struct tensor_options *tensor, const float *values, const float *data)
{
    int count = media->batch->size < media->max_count ? media->batch->size : media->max_count;
    if (count == 0)
        return;
    if (!tensor->sample_rate && ignores_range(tensor, data, count)) {
        summary_images(media->at, name, values, count, tensor->shape, 0, 0);
        return;
    }
    float *unit = to_unit_range(tensor, values, count);
    if (unit && tensor->sample_rate)
        summary_audio(media->at, name, unit, count, tensor->shape, tensor->sample_rate, 0, 1);
    else if (unit)
        summary_images(media->at, name, unit, count, tensor->shape, 0, 1);
    free(unit);
}

/* Hues a golden angle apart, so that neighbouring numbers differ most. */
static void tint(int class, float pixel[static 3])
{
    for (int k = 0; k < 3 && class != 0; k++) {
        float hue = 0.5f + 0.5f * cosf(2.39996f * (float)(class - 1) - 2.0944f * (float)k);
        pixel[k] = class < 0 ? pixel[k] / 4 : (pixel[k] + hue) / 2;
    }
}

/* The input, tinted by the mask's classes or, without `labels`, by the model's. */
static void log_overlay(const struct media *media, const char *name, const int32_t *labels)
{
    const struct batch *batch = media->batch;
    struct shape in = batch->input_shape, mask = batch->target_shape;
    struct shape shape = shape_of_image(mask.height, mask.width, 3);
    int count = batch->size < media->max_count ? batch->size : media->max_count;
    size_t pixels = (size_t)count * batch_labels_per_example(batch);
    float *unit = count ? to_unit_range(&media->options->input, batch->inputs, count) : NULL;
    float *out = unit ? malloc(3 * pixels * sizeof *out) : NULL;
    for (size_t i = 0; out && i < pixels; i++) {
        size_t row = i / (size_t)mask.width * (size_t)in.height / (size_t)mask.height;
        size_t column = i % (size_t)mask.width * (size_t)in.width / (size_t)mask.width;
        const float *under = unit + (row * (size_t)in.width + column) * (size_t)in.channels;
        for (size_t k = 0; k < 3; k++)
            out[3 * i + k] = fminf(fmaxf(under[in.channels < 3 ? 0 : k], 0), 1);
        uint8_t code = 0;
        if (!labels)
            target_of(media->options)
                ->pick(media->outputs + i * (size_t)mask.channels, mask.channels, 1, &code);
        tint(labels ? labels[i] : code - 1, out + 3 * i);
    }
    if (out)
        summary_images(media->at, name, out, count, shape, 0, 1);
    free(out);
    free(unit);
}

static bool is_shown(const struct tensor_options *tensor, bool sound)
{
    return tensor->shape.rank > 1 && (tensor->sample_rate > 0) == sound;
}

void media_log(const struct media *media, bool sound)
{
    const struct batch *batch = media->batch;
    const struct tensor_options *input = &media->options->input, *target = &media->options->target;
    if (is_shown(input, sound))
        log_tensor(media, "input", input, batch->inputs, batch->inputs);
    if (is_shown(target, sound) && batch->labels) {
        log_overlay(media, "target", batch->labels);
        log_overlay(media, "output", NULL);
    } else if (is_shown(target, sound)) {
        log_tensor(media, "target", target, batch->targets, batch->targets);
        log_tensor(media, "output", target, media->outputs, batch->targets);
    }
}
