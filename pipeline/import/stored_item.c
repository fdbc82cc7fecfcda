#include "pipeline/import/stored_item.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/codec/transform.h"
#include "pipeline/import/media.h"
#include "pipeline/record/framing.h"
#include "pipeline/windows.h"

/* Under fit = crop, a JPEG that decodes to more stays a JPEG: as raw bytes a folder of photographs
 * would take ten times the disk, and a window would cost reading them all. */
enum { MAX_RAW_JPEG_BYTES = 1 << 20 };
enum { MAX_KEY_BYTES = 1024 };

struct stored_tensor {
    struct samples samples; /* of a picture that stays encoded, just the shape */
    struct buffer encoded;
    struct shape found; /* before it was fitted */
    struct window kept; /* what `trim` leaves of it; empty for all */
    /* What its features point to. */
    char type_key[MAX_KEY_BYTES + 8], shape_key[MAX_KEY_BYTES + 8];
    int64_t shape[3];
};

static enum td_status keep_jpeg(struct byte_span file, const struct tensor_options *tensor,
                                struct buffer *out, struct td_error *err)
{
    TD_TRY(image_index_jpeg(file.data, file.size, out, err));
    /* Bytes of exactly this size would be read as raw. A byte after the picture does no harm. */
    if (out->size == shape_size(tensor->shape) * sample_type_info(tensor->raw_type).size_bytes)
        buffer_append(out, "", 1);
    return buffer_status(out, err);
}

/* Under fit = crop a picture is stored whole. */
static enum td_status require_room(struct appearance seen, int channels, struct td_error *err)
{
    struct samples stored = {seen.type, seen.shape, NULL};
    stored.shape.channels = channels;
    if (samples_size_bytes(&stored) <= RECORD_MAX_BYTES)
        return TD_OK;
    return td_fail(err, TD_BAD_DATA,
                   "a picture of %s is over the limit of 256 MiB for a record; cut it into parts",
                   shape_format(stored.shape).text);
}

static enum td_status decode(const struct content *content, enum file_format format,
                             const struct tensor_options *tensor, struct fitting fitting,
                             struct stored_tensor *out, struct td_error *err)
{
    const struct part *part = &content->part;
    if (part->form == PART_PICTURE && fitting.fit == FIT_CROP && tensor->shape.rank > 1 &&
        content->item->pages == 1) {
        struct appearance seen;
        TD_TRY(content_probe(content, &seen, err));
        out->found = out->samples.shape = seen.shape;
        if (format == FORMAT_JPEG && shape_size(seen.shape) > MAX_RAW_JPEG_BYTES &&
            tensor->shape.channels <= 4 && out->kept.height == 0)
            return keep_jpeg(part->bytes, tensor, &out->encoded, err);
        TD_TRY(require_room(seen, tensor->shape.channels, err));
    }
    int rate = 0;
    TD_TRY(content_decode(content, &out->samples, &rate, err));
    struct shape whole = out->samples.shape;
    if (out->kept.height > 0 && out->kept.height <= whole.height && out->kept.width <= whole.width)
        image_crop(&out->samples, out->kept);
    out->found = out->samples.shape;
    return part->form == PART_SOUND ? media_fit_sound(&out->samples, rate, tensor, fitting.fit, err)
                                    : media_fit_image(&out->samples, fitting, err);
}

static bool in_proportion(int mask, int picture, int job_mask, int job_picture)
{
    return (int64_t)mask * job_picture == (int64_t)picture * job_mask;
}

/* A mask is checked and resized, and then stored as a PNG of the values that it came in. The
 * pipeline adds the bars of pad, for which there may be no such value. */
static enum td_status decode_mask(const struct content *content,
                                  const struct pipeline_options *options, struct shape picture,
                                  struct stored_tensor *out, struct td_error *err)
{
    struct samples *mask = &out->samples;
    struct target_style style;
    bool encoded = content->part.form == PART_PICTURE && content->part.channels.count <= 1;
    if (!encoded)
        TD_TRY(content_decode(content, mask, &(int){0}, err));
    TD_TRY(target_of(options)->decode(options,
                                      encoded ? content->part.bytes : (struct byte_span){0},
                                      content->part.place, mask, &style, err));
    struct shape found = mask->shape, own = options->target.shape, input = options->input.shape;
    if ((found.height != picture.height || found.width != picture.width) &&
        !(in_proportion(found.height, picture.height, own.height, input.height) &&
          in_proportion(found.width, picture.width, own.width, input.width)))
        return td_fail(err, TD_BAD_DATA, "the mask is %dx%d, but its picture is %dx%d",
                       found.height, found.width, picture.height, picture.width);
    struct fitting fitting = fitting_of_target(options);
    struct window filled = fit_filled(found, fitting);
    fitting.shape = shape_of_image(filled.height, filled.width, 1);
    fitting.fit = fitting.fit == FIT_PAD ? FIT_RESIZE : fitting.fit;
    TD_TRY(media_fit_image(mask, fitting, err));
    TD_TRY(target_of(options)->encode(options, &style, mask, err));
    return image_encode_indexed_png(mask, &style.palette, &out->encoded, err);
}

/* The input, or, given that, the target. */
static enum td_status load(const struct source_item *item, const struct pipeline_options *options,
                           const struct stored_tensor *input, struct stored_tensor *out,
                           struct td_error *err)
{
    const struct part *part = input ? &item->target : &item->input;
    const struct tensor_options *tensor = input ? &options->target : &options->input;
    struct fitting fitting = input ? fitting_of_target(options) : fitting_of_input(options);
    struct content content;
    TD_TRY(content_open(item, part, &content, err));
    struct byte_span file = content.file.span;
    enum file_format format = format_of_content(file.data, file.size);
    bool own_file = file.data && item->pages == 1; /* so no other thread has it */
    if (own_file && !content.file.mapped && !part->file->digest)
        part->file->digest = digest_of_bytes(file);
    enum td_status st = input && target_of(options)->encode
                            ? decode_mask(&content, options, input->found, out, err)
                            : decode(&content, format, tensor, fitting, out, err);
    TD_TRY(content_close(&content, st, err));
    if (own_file)
        part->file->read_as = format;
    return TD_OK;
}

static enum td_status probe(const struct source_item *item, const struct part *part,
                            struct appearance *out, struct td_error *err)
{
    struct content content;
    TD_TRY(content_open(item, part, &content, err));
    return content_close(&content, content_probe(&content, out, err), err);
}

static enum td_status plan_trim(const struct source_item *item, int scale,
                                struct stored_tensor *input, struct stored_tensor *target,
                                struct td_error *err)
{
    struct appearance small = {0}, large = {0};
    TD_TRY(probe(item, &item->input, &small, err));
    TD_TRY(probe(item, &item->target, &large, err));
    size_t values = shape_size(small.shape);
    if (!media_trim_pair(&small.shape, &large.shape, scale))
        return TD_OK;
    if (shape_size(small.shape) < values)
        input->kept = (struct window){0, 0, small.shape.height, small.shape.width};
    target->kept = (struct window){0, 0, large.shape.height, large.shape.width};
    return TD_OK;
}

/* Writes up to three features, and returns how many. */
static int describe(struct stored_tensor *tensor, enum part_form form, const char *key,
                    const struct tensor_options *options, struct feature_value *out)
{
    const struct samples *samples = &tensor->samples;
    int count = 1;
    if (tensor->encoded.size > 0) {
        *out =
            (struct feature_value){key, FEATURE_BYTES, tensor->encoded.data, tensor->encoded.size};
        return count;
    }
    bool floats = form == PART_SOUND || form == PART_NUMBERS;
    *out =
        (struct feature_value){key, floats ? FEATURE_FLOAT : FEATURE_BYTES, samples->data,
                               floats ? shape_size(samples->shape) : samples_size_bytes(samples)};
    if (!floats && samples->type != options->raw_type) {
        const char *name = sample_type_info(samples->type).name;
        snprintf(tensor->type_key, sizeof tensor->type_key, "%s/type", key);
        out[count++] = (struct feature_value){tensor->type_key, FEATURE_BYTES, name, strlen(name)};
    }
    if (!shape_equal(samples->shape, options->shape)) {
        snprintf(tensor->shape_key, sizeof tensor->shape_key, "%s/shape", key);
        tensor->shape[0] = samples->shape.height;
        tensor->shape[1] = samples->shape.width;
        tensor->shape[2] = samples->shape.channels;
        out[count++] = (struct feature_value){tensor->shape_key, FEATURE_INT64, tensor->shape, 3};
    }
    return count;
}

/* What the pipeline would find out later, when it no longer knows the files. */
static enum td_status check_windows(const struct import *import, const struct source_item *item,
                                    struct shape input, struct shape target, struct td_error *err)
{
    struct shape window = import->options->input.shape;
    bool evaluated_whole = import->split != SPLIT_TRAIN && import->files->wanted != WANT_LABEL;
    if (!evaluated_whole && (input.height < window.height || input.width < window.width))
        return td_fail(err, TD_BAD_DATA, "%s is smaller than the window to crop, %s",
                       shape_format(input).text, shape_format(window).text);
    if (item->target.form && shape_is_spatial(import->options->target.shape) &&
        windows_check_pair(import->options, input, target, err) != TD_OK)
        return td_wrap(err, TD_BAD_DATA, "with %s", item->target.file->path);
    return TD_OK;
}

static enum td_status append_example(const struct import *import, const struct source_item *item,
                                     struct stored_tensor *input, struct stored_tensor *target,
                                     struct buffer *out, struct td_error *err)
{
    const struct pipeline_options *options = import->options;
    if (options->fit == FIT_CROP)
        TD_TRY(check_windows(import, item, input->samples.shape, target->samples.shape, err));
    struct feature_value features[6];
    int64_t label = item->label;
    int count = describe(input, item->input.form, import->input_feature, &options->input, features);
    if (item->target.form)
        count += describe(target, item->target.form, import->target_feature, &options->target,
                          features + count);
    else if (import->files->wanted == WANT_LABEL)
        features[count++] =
            (struct feature_value){import->target_feature, FEATURE_INT64, &label, 1};
    size_t start = out->size;
    example_append_record(out, features, count);
    TD_TRY(buffer_status(out, err));
    if (out->size - start <= RECORD_MAX_BYTES + RECORD_FRAME_BYTES)
        return TD_OK;
    out->size = start;
    return td_fail(err, TD_BAD_DATA, "over the limit of 256 MiB for a record");
}

enum td_status stored_item_append(const struct import *import, const struct source_item *item,
                                  struct buffer *out, struct td_error *err)
{
    const struct pipeline_options *options = import->options;
    if (item->input.form == PART_RECORD) {
        record_append(out, item->input.bytes.data, item->input.bytes.size);
        return buffer_status(out, err);
    }
    struct stored_tensor input = {0}, target = {0};
    if (options->trim && item->target.form == PART_PICTURE)
        TD_TRY(plan_trim(item, fitting_of_target(options).scale, &input, &target, err));
    enum td_status st = load(item, options, NULL, &input, err);
    if (st == TD_OK && item->target.form)
        st = load(item, options, &input, &target, err);
    if (st == TD_OK && (st = append_example(import, item, &input, &target, out, err)) != TD_OK)
        part_error_prefix(item, &item->input, err);
    free(input.samples.data);
    free(target.samples.data);
    buffer_free(&input.encoded);
    buffer_free(&target.encoded);
    return st;
}

static enum td_status check_array(const struct part *part, struct fitting fitting,
                                  struct td_error *err)
{
    if (part->form != PART_ARRAY)
        return TD_OK;
    struct shape shape = fitting.shape;
    struct samples blank = {part->type, part->shape, calloc(part->bytes.size, 1)};
    enum td_status st = blank.data ? media_fit_image(&blank, fitting, err) : td_no_memory(err);
    if (st == TD_OK && (blank.shape.height < shape.height || blank.shape.width < shape.width))
        st = td_fail(err, TD_BAD_DATA, "%s is smaller than the shape, %s",
                     shape_format(part->shape).text, shape_format(shape).text);
    free(blank.data);
    return st == TD_OK ? st : td_wrap(err, st, "%s", part->file->path);
}

enum td_status stored_item_check_arrays(const struct pipeline_options *options,
                                        const struct source_item *item, struct td_error *err)
{
    TD_TRY(check_array(&item->input, fitting_of_input(options), err));
    return check_array(&item->target, fitting_of_target(options), err);
}
