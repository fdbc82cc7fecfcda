#include "pipeline/tensor_feature.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/scoped.h"
#include "base/text.h"
#include "pipeline/fit.h"
#include "pipeline/record/file_kind.h"
#include "pipeline/serialized_tensor.h"

static enum sample_type stated_type(const struct feature *name, enum sample_type otherwise)
{
    for (enum sample_type type = 0; name->kind == FEATURE_BYTES && type < SAMPLE_TYPE_COUNT;
         type++) {
        const char *text = sample_type_info(type).name;
        if (strlen(text) == name->first.size && !memcmp(text, name->first.data, name->first.size))
            return type;
    }
    return otherwise;
}

/* Other programs use the same key as they please, so it counts only if it explains the size. */
static struct shape stated_shape(const struct feature *sizes, size_t count, struct shape otherwise)
{
    if (sizes->kind != FEATURE_INT64 || sizes->count < 2 || sizes->count > 3 || otherwise.rank == 1)
        return otherwise;
    int64_t size[3] = {0, 0, 1};
    feature_copy_int64s(sizes, size);
    for (int i = 0; i < 3; i++)
        if (size[i] < 1 || size[i] > INT_MAX)
            return otherwise;
    if ((double)size[0] * (double)size[1] * (double)size[2] != (double)count)
        return otherwise;
    return shape_of_image((int)size[0], (int)size[1], (int)size[2]);
}

static void add_hint(struct buffer *hints, const char *key, const char *value)
{
    buffer_printf(hints, "%s%s = %s", hints->size ? " or " : "; ", key, value);
}

static void hint_shape(struct buffer *hints, size_t count, struct shape wanted)
{
    size_t pixels = (size_t)wanted.height * (size_t)wanted.width;
    if (count == 0 || count > INT_MAX)
        return;
    struct shape shape = shape_of_vector((int)count);
    if (wanted.rank > 1 && count % pixels == 0 && count / pixels <= 4)
        shape = shape_of_image(wanted.height, wanted.width, (int)(count / pixels));
    const int channel_counts[] = {wanted.channels, 1, 3};
    for (size_t i = 0; i < COUNT_OF(channel_counts) && shape.rank == 1 && wanted.rank > 1; i++) {
        int channels = channel_counts[i];
        int side = (int)lround(sqrt((double)count / channels));
        struct shape square = shape_of_image(side, side, channels);
        if (shape_size(square) == count)
            shape = square;
    }
    if (shape.rank > 1 || wanted.rank == 1)
        add_hint(hints, "shape", shape_format(shape).text);
}

static void hint_types(struct buffer *hints, size_t size_bytes, struct shape wanted)
{
    static const enum sample_type likeliest_first[] = {
        SAMPLE_UINT8, SAMPLE_UINT16,  SAMPLE_INT16, SAMPLE_FLOAT32,
        SAMPLE_INT32, SAMPLE_FLOAT64, SAMPLE_INT64,
    };
    for (size_t i = 0; i < COUNT_OF(likeliest_first); i++) {
        struct sample_type_info type = sample_type_info(likeliest_first[i]);
        if (type.size_bytes * shape_size(wanted) == size_bytes)
            add_hint(hints, "raw_type", type.name);
    }
}

static enum td_status fail_size(const struct tensor_feature *tensor, struct shape wanted,
                                struct td_error *err)
{
    const struct feature *feature = &tensor->feature;
    struct sample_type_info type = sample_type_info(tensor->type);
    SCOPED(buffer_free) struct buffer hints = {0};
    if (feature->kind != FEATURE_BYTES) {
        hint_shape(&hints, feature->count, wanted);
        td_error_set(err, "expected %zu value%s (%s), found %zu %s%s%s", shape_size(wanted),
                     plural((long long)shape_size(wanted)), shape_format(wanted).text,
                     feature->count, feature_kind_name(feature->kind), buffer_text(&hints),
                     hints.size ? " would read it" : "");
    } else {
        size_t size = feature->first.size;
        hint_types(&hints, size, wanted);
        if (size % type.size_bytes == 0)
            hint_shape(&hints, size / type.size_bytes, wanted);
        const char *kind = hints.size ? NULL : file_kind(feature->first.data, size);
        if (hints.size)
            buffer_printf(&hints, " would read it");
        else if (kind)
            buffer_printf(&hints, ", which look like %s", kind);
        td_error_set(err, "expected %zu bytes (%s of %s), found %zu%s",
                     shape_size(wanted) * type.size_bytes, shape_format(wanted).text, type.name,
                     size, buffer_text(&hints));
    }
    return hints.failed ? td_no_memory(err) : TD_BAD_DATA;
}

/* Raw pixels can begin like a picture and a picture can have the size of raw pixels, so only
 * headers that parse decide. */
static enum td_status probe_picture(struct tensor_feature *tensor, bool could_be_raw,
                                    struct td_error *err)
{
    struct byte_span bytes = tensor->feature.first;
    static const char first_bytes[] = "\x89\xffIMBGRP"; /* which rule out most raw pixels quickly */
    if (bytes.size == 0 || !memchr(first_bytes, bytes.data[0], sizeof first_bytes - 1))
        return TD_OK;
    enum file_format format = format_of_content(bytes.data, bytes.size);
    if (!format_is_image(format))
        return TD_OK;
    struct image_info info;
    enum td_status st = image_probe(bytes.data, bytes.size, 0, &info, err);
    if (st != TD_OK)
        return st == TD_BAD_DATA && could_be_raw ? TD_OK : st;
    *tensor = (struct tensor_feature){tensor->feature, info.format, info.type, info.shape};
    return TD_OK;
}

/* Where the tensor or the job has a plain vector, only the number of values counts. */
static enum td_status unwrap(struct tensor_feature *tensor, struct shape wanted,
                             struct td_error *err)
{
    struct serialized_tensor inner;
    enum td_status st = serialized_tensor_parse(tensor->feature.first, &inner, err);
    if (st != TD_OK)
        return st == TD_END ? fail_size(tensor, wanted, err) : st;
    bool flat = inner.shape.rank == 1 || wanted.rank == 1;
    if (flat && shape_size(inner.shape) != shape_size(wanted))
        return td_fail(err, TD_BAD_DATA, "expected %s, found a serialized tensor of %s",
                       shape_format(wanted).text, shape_format(inner.shape).text);
    tensor->feature.first = inner.values;
    tensor->type = inner.type;
    tensor->shape = flat ? wanted : inner.shape;
    return TD_OK;
}

enum td_status tensor_feature_parse(const struct feature found[static TENSOR_KEY_COUNT],
                                    const struct tensor_options *tensor, enum fit fit,
                                    struct tensor_feature *out, struct td_error *err)
{
    const struct feature *values = &found[TENSOR_VALUES];
    bool bytes = values->kind == FEATURE_BYTES;
    if (bytes && values->count != 1)
        return td_fail(err, TD_BAD_DATA, "expected one string of bytes, found %zu", values->count);

    out->feature = *values;
    out->format = FORMAT_UNKNOWN;
    out->type = bytes ? stated_type(&found[TENSOR_TYPE], tensor->raw_type) : SAMPLE_FLOAT32;
    size_t unit = bytes ? sample_type_info(out->type).size_bytes : 1;
    size_t size = bytes ? values->first.size : values->count;
    out->shape = tensor->shape;
    if (found[TENSOR_SHAPE].kind != FEATURE_ABSENT)
        out->shape = stated_shape(&found[TENSOR_SHAPE], size / unit, tensor->shape);
    bool size_fits = size == shape_size(out->shape) * unit;

    if (bytes)
        TD_TRY(probe_picture(out, size_fits, err));
    if (out->format == FORMAT_UNKNOWN && !size_fits)
        TD_TRY(bytes ? unwrap(out, tensor->shape, err) : fail_size(out, tensor->shape, err));
    return shape_equal(out->shape, tensor->shape) ? TD_OK
                                                  : fit_check(out->shape, tensor->shape, fit, err);
}

enum td_status tensor_feature_view(const struct tensor_feature *tensor, struct buffer *scratch,
                                   struct samples *out, struct td_error *err)
{
    const struct feature *feature = &tensor->feature;
    *out = (struct samples){tensor->type, tensor->shape, (void *)feature->first.data};
    if (feature->kind == FEATURE_BYTES)
        return TD_OK;

    size_t wide_count = feature->kind == FEATURE_INT64 ? feature->count : 0;
    buffer_clear(scratch);
    int64_t *wide = buffer_extend(scratch, wide_count * sizeof *wide + samples_size_bytes(out));
    if (!wide)
        return td_no_memory(err);
    float *values = out->data = wide + wide_count;
    if (feature->kind == FEATURE_FLOAT)
        feature_copy_floats(feature, values);
    else
        feature_copy_int64s(feature, wide);
    for (size_t i = 0; i < wide_count; i++)
        values[i] = (float)wide[i];
    return TD_OK;
}
