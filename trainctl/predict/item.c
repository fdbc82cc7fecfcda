#include "trainctl/predict/item.h"

#include <math.h>
#include <stdlib.h>

#include "pipeline/fit.h"
#include "pipeline/import/media.h"
#include "pipeline/levels.h"

void item_clear(struct item *item)
{
    buffer_free(&item->bytes);
    free(item->samples.data);
    free(item->result.data);
    free(item->output);
    free(item->tags.description);
    *item = (struct item){0};
}

void item_conclude(struct item *item, enum td_status status)
{
    /* The model is settled, so what does not suit it is the file's fault. */
    item->status = status == TD_BAD_JOB ? TD_BAD_DATA : status;
    if (item->status == TD_BAD_DATA)
        part_error_prefix(&item->found, &item->found.input, &item->error);
}

static enum td_status fit_sound(struct item *item, const struct pipeline_options *options,
                                struct td_error *err)
{
    struct tensor_options wanted = options->input;
    if (item->whole)
        wanted.shape.width = 1; /* any length covers it, and is not padded */
    return media_fit_sound(&item->samples, item->sample_rate, &wanted,
                           item->whole ? FIT_CROP : options->fit, err);
}

static enum td_status fit(struct item *item, const struct pipeline_options *options,
                          struct td_error *err)
{
    struct samples *samples = &item->samples;
    struct shape wanted = options->input.shape;
    if (item->found.input.form == PART_SOUND)
        TD_TRY(fit_sound(item, options, err));
    bool same_size = samples->shape.height == wanted.height && samples->shape.width == wanted.width;
    if (options->fit == FIT_EXACT && !item->whole && !same_size && wanted.rank > 1 &&
        samples->shape.rank > 1)
        return td_fail(err, TD_BAD_DATA,
                       "expected %s, found %s; resize it, or train the model with fit = resize",
                       shape_format(wanted).text, shape_format(samples->shape).text);
    struct fitting fitting = fitting_of_input(options);
    if (item->whole)
        fitting.fit = FIT_CROP;
    TD_TRY(media_fit_image(samples, fitting, err));
    item->levels = levels_of(options, samples);
    if (item->whole || shape_equal(samples->shape, wanted))
        return TD_OK;
    TD_TRY(fit_samples(samples, fitting, err));
    /* The window waits for its batch; the rest of the picture need not. */
    void *window = realloc(samples->data, samples_size_bytes(samples));
    if (window)
        samples->data = window;
    return TD_OK;
}

/* A camera's `full_scale` is often a guess from the training data. */
static double find_excess(const struct samples *samples, const struct pipeline_options *options)
{
    double full_scale = options->input.full_scale, most = 0;
    if (!full_scale || full_scale >= sample_type_info(samples->type).maximum || options->normalize)
        return 0;
    for (size_t i = 0, count = shape_size(samples->shape); i < count; i++)
        most = fmax(most, sample_get(samples, i));
    return most > full_scale ? most : 0;
}

static enum td_status decode(struct item *item, const struct content *content, struct td_error *err)
{
    TD_TRY(content_decode(content, &item->samples, &item->sample_rate, err));
    struct byte_span bytes = content->part.bytes;
    if (!item->input->output || content->part.form != PART_PICTURE ||
        format_of_content(bytes.data, bytes.size) != FORMAT_TIFF)
        return TD_OK;
    return tiff_read_tags(bytes.data, bytes.size, content->part.place, &item->tags, err);
}

void item_load(struct item *item, const struct trained *trained)
{
    struct td_error *err = &item->error;
    struct content content;
    item->status = content_open(&item->found, &item->found.input, &content, err);
    if (item->status == TD_OK)
        item->status = content_close(&content, decode(item, &content, err), err);
    item->decoded = item->samples.shape;
    if (item->status != TD_OK)
        return;
    item->brightest = find_excess(&item->samples, &trained->options);
    item_conclude(item, fit(item, &trained->options, err));
}
