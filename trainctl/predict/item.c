#include "trainctl/predict/item.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "pipeline/codec/sound.h"
#include "pipeline/fit.h"
#include "pipeline/import/media.h"
#include "pipeline/import/media_file.h"
#include "pipeline/tensor_feature.h"

void item_clear(struct item *item)
{
    buffer_free(&item->record);
    free(item->samples.data);
    free(item->result.data);
    free(item->output);
    *item = (struct item){0};
}

void item_conclude(struct item *item, enum td_status status)
{
    const struct input *input = item->input;
    /* The model is settled, so what does not suit it is the file's fault. */
    item->status = status == TD_BAD_JOB ? TD_BAD_DATA : status;
    if (item->status != TD_BAD_DATA)
        return;
    if (item->index < 0)
        td_error_prefix(&item->error, "%s", input->path);
    else if (input->kind == SOURCE_RECORDS)
        record_error_prefix(&item->error, input->path, item->position);
    else
        td_error_prefix(&item->error, "%s: %s %" PRId64, input->path,
                        input->kind == SOURCE_IMAGES ? "page"
                        : input->kind == SOURCE_CSV  ? "row"
                                                     : "item",
                        item->index);
}

static enum td_status decode_sound(struct item *item, const struct pipeline_options *options,
                                   struct byte_span file, struct td_error *err)
{
    struct sound_info info;
    TD_TRY(sound_probe(file.data, file.size, &info, err));
    item->sample_rate = info.sample_rate;
    struct tensor_options wanted = options->input;
    if (item->whole)
        wanted.shape.width = 1; /* any length covers it, and is not padded */
    return media_load_sound(file.data, file.size, &wanted, item->whole ? FIT_CROP : options->fit,
                            &item->samples, err);
}

static enum td_status decode_feature(struct item *item, const struct tensor_feature *tensor,
                                     struct td_error *err)
{
    struct byte_span bytes = tensor->feature.first;
    if (tensor->format != FORMAT_UNKNOWN)
        return image_decode(bytes.data, bytes.size, 0, &item->samples, err);
    struct buffer scratch = {0};
    struct samples view;
    enum td_status st = tensor_feature_view(tensor, &scratch, &view, err);
    if (st == TD_OK) {
        item->samples = (struct samples){view.type, view.shape, malloc(samples_size_bytes(&view))};
        if (item->samples.data)
            memcpy(item->samples.data, view.data, samples_size_bytes(&view));
        else
            st = td_no_memory(err);
    }
    buffer_free(&scratch);
    return st;
}

static enum td_status fail_without_feature(struct byte_span record, struct td_error *err)
{
    struct buffer present = {0};
    example_describe(record, &present);
    td_error_set(err, "missing; features present: %s", buffer_text(&present));
    buffer_free(&present);
    return TD_BAD_DATA;
}

static enum td_status decode_record(struct item *item, const struct pipeline_options *options,
                                    struct td_error *err)
{
    static const char *const suffixes[TENSOR_KEY_COUNT] = {
        [TENSOR_VALUES] = "", [TENSOR_SHAPE] = "/shape", [TENSOR_TYPE] = "/type"};
    const char *key = options->input.feature;
    char names[TENSOR_KEY_COUNT][PATH_MAX];
    struct byte_span keys[TENSOR_KEY_COUNT];
    for (int i = 0; i < TENSOR_KEY_COUNT; i++) {
        TD_TRY(path_format(names[i], err, "%s%s", key, suffixes[i]));
        keys[i] = (struct byte_span){(const uint8_t *)names[i], strlen(names[i])};
    }
    struct byte_span record = {(const uint8_t *)item->record.data, item->record.size};
    struct feature found[TENSOR_KEY_COUNT];
    TD_TRY(example_find(record, keys, TENSOR_KEY_COUNT, found, err));

    struct tensor_feature tensor;
    enum fit sizes = item->whole ? FIT_RESIZE : options->fit; /* `resize` accepts any */
    enum td_status st = found[TENSOR_VALUES].kind == FEATURE_ABSENT
                            ? fail_without_feature(record, err)
                            : tensor_feature_parse(found, &options->input, sizes, &tensor, err);
    if (st == TD_OK)
        st = decode_feature(item, &tensor, err);
    return st == TD_BAD_DATA ? td_wrap(err, st, "feature %s", key) : st;
}

static enum td_status fit(struct item *item, const struct pipeline_options *options,
                          struct td_error *err)
{
    struct samples *samples = &item->samples;
    struct shape wanted = options->input.shape;
    bool same_size = samples->shape.height == wanted.height && samples->shape.width == wanted.width;
    if (options->fit == FIT_EXACT && !item->whole && !same_size && wanted.rank > 1 &&
        samples->shape.rank > 1)
        return td_fail(err, TD_BAD_DATA,
                       "expected %s, found %s; resize it, or train the model with fit = resize",
                       shape_format(wanted).text, shape_format(samples->shape).text);
    TD_TRY(media_fit_image(samples, wanted, item->whole ? FIT_CROP : options->fit, err));
    if (item->whole || shape_equal(samples->shape, wanted))
        return TD_OK;
    TD_TRY(fit_samples(samples, wanted, options->fit, err));
    /* The window waits for its batch; the rest of the picture need not. */
    void *window = realloc(samples->data, samples_size_bytes(samples));
    if (window)
        samples->data = window;
    return TD_OK;
}

void item_load(struct item *item, const struct trained *trained)
{
    const struct pipeline_options *options = &trained->options;
    struct td_error *err = &item->error;
    enum td_status st = TD_OK;
    if (item->input->kind == SOURCE_RECORDS) {
        st = decode_record(item, options, err);
    } else if (!input_is_collection(item->input)) {
        struct byte_span file;
        item->status = media_file_map(item->input->path, &file, err);
        if (item->status != TD_OK)
            return;
        st = item->input->kind == SOURCE_SOUNDS
                 ? decode_sound(item, options, file, err)
                 : image_decode_at(file.data, file.size, item->place, &item->samples, err);
        media_file_unmap(file);
    }
    item_conclude(item, st == TD_OK ? fit(item, options, err) : st);
}
