#include "daemon/trainer/media.h"

#include <math.h>
#include <stdlib.h>

#include "pipeline/scaling.h"

/* The examples shown, with each channel's `range` as 0 to 1. The caller frees them. */
static float *to_unit_range(const struct tensor_options *tensor, const float *values, int count)
{
    size_t size = (size_t)count * shape_size(tensor->shape),
           channels = (size_t)tensor->shape.channels;
    float *out = malloc(size * sizeof *out);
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
    if (is_shown(target, sound)) {
        log_tensor(media, "target", target, batch->targets, batch->targets);
        log_tensor(media, "output", target, media->outputs, batch->targets);
    }
}
