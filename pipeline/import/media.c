#include "pipeline/import/media.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/codec/sound.h"
#include "pipeline/codec/transform.h"

static enum td_status require_finite(const struct samples *samples, struct td_error *err)
{
    if (sample_type_info(samples->type).maximum != 0)
        return TD_OK;
    size_t channels = (size_t)samples->shape.channels, width = (size_t)samples->shape.width;
    for (size_t i = 0, count = shape_size(samples->shape); i < count; i++)
        if (!isfinite((float)sample_get(samples, i)))
            return td_fail(err, TD_BAD_DATA, "row %zu, column %zu: NaN or infinity",
                           i / channels / width, i / channels % width);
    return TD_OK;
}

static enum td_status flatten(struct samples *image, struct shape shape, struct td_error *err)
{
    size_t pixels = (size_t)image->shape.height * (size_t)image->shape.width;
    size_t channels = shape_size(shape) / pixels;
    if (shape_size(image->shape) != shape_size(shape)) {
        if (pixels == 1 || shape_size(shape) % pixels != 0 || (channels != 1 && channels != 3))
            return td_fail(err, TD_BAD_DATA, "expected %zu values, found %s", shape_size(shape),
                           shape_format(image->shape).text);
        TD_TRY(image_set_channels(image, (int)channels, err));
    }
    image->shape = shape;
    return TD_OK;
}

enum td_status media_fit_image(struct samples *image, struct fitting fitting, struct td_error *err)
{
    struct shape shape = fitting.shape;
    TD_TRY(require_finite(image, err));
    if (shape.rank == 1 || image->shape.rank == 1)
        return flatten(image, shape, err);
    if (fitting.fit != FIT_CROP)
        return fit_samples(image, fitting, err);
    return image_set_channels(image, shape.channels, err);
}

static enum td_status pad_with_silence(struct samples *sound, int frames, struct td_error *err)
{
    float *padded = calloc((size_t)frames * (size_t)sound->shape.channels, sizeof *padded);
    if (!padded)
        return td_no_memory(err);
    memcpy(padded, sound->data, samples_size_bytes(sound));
    free(sound->data);
    sound->data = padded;
    sound->shape.width = frames;
    return TD_OK;
}

enum td_status media_fit_sound(struct samples *sound, int rate, const struct tensor_options *tensor,
                               enum fit fit, struct td_error *err)
{
    int frames = tensor->shape.width;
    if (tensor->shape.height != 1 || tensor->shape.rank == 1)
        return td_fail(err, TD_BAD_JOB, "the shape of this sound is %s, which cannot become %s",
                       shape_format(sound->shape).text, shape_format(tensor->shape).text);
    bool other_rate = tensor->sample_rate && rate != tensor->sample_rate;
    if (other_rate && !tensor->resample)
        return td_fail(err, TD_BAD_DATA,
                       "recorded at %d Hz, but sample_rate is %d; resample it, or train with "
                       "[input] resample = yes",
                       rate, tensor->sample_rate);
    TD_TRY(require_finite(sound, err));
    TD_TRY(sound_set_channels(sound, tensor->shape.channels, err));
    if (other_rate)
        TD_TRY(sound_resample(sound, rate, tensor->sample_rate, err));
    if (fit == FIT_EXACT && sound->shape.width != frames)
        return td_fail(err, TD_BAD_DATA,
                       "expected %d samples, found %d; change the shape, or set [input] fit = "
                       "resize (pads or cuts the end) or crop",
                       frames, sound->shape.width);
    if (sound->shape.width < frames)
        return pad_with_silence(sound, frames, err);
    if (fit_resizes(fit))
        sound->shape.width = frames;
    return TD_OK;
}

bool media_trim_pair(struct shape *input, struct shape *target, int scale)
{
    int64_t rows = target->height - (int64_t)scale * input->height;
    int64_t columns = target->width - (int64_t)scale * input->width;
    if ((rows == 0 && columns == 0) || llabs(rows) >= scale || llabs(columns) >= scale ||
        target->height < scale || target->width < scale)
        return false;
    input->height = target->height / scale;
    input->width = target->width / scale;
    target->height = scale * input->height;
    target->width = scale * input->width;
    return true;
}
