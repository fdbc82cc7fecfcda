#include "pipeline/label.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "pipeline/record/file_kind.h"
#include "pipeline/scaling.h"
#include "pipeline/serialized_tensor.h"
#include "pipeline/tensor_feature.h"

enum { MOST_QUOTED_BYTES = 80 };

enum td_status label_check(double label, int classes, int32_t *out, struct td_error *err)
{
    if (label >= 0 && label < classes && label == (int32_t)label) {
        *out = (int32_t)label;
        return TD_OK;
    }
    if (label != floor(label))
        return td_fail(err, TD_BAD_DATA, "label %g is not a whole number", label);
    char hint[80] = "";
    if (label == classes)
        snprintf(hint, sizeof hint, "; if the labels start at 1, classes = %" PRId64 " reads them",
                 (int64_t)classes + 1);
    return td_fail(err, TD_BAD_DATA,
                   "label %.0f is out of range: expected 0 to %d (classes = %d)%s", label,
                   classes - 1, classes, hint);
}

static enum td_status label_of_one_hot(const float *values, int classes, int32_t *out,
                                       struct td_error *err)
{
    int ones = 0;
    for (int i = 0; i < classes; i++) {
        if (values[i] != 0 && values[i] != 1)
            return td_fail(err, TD_BAD_DATA, "expected a one-hot label, found the value %g",
                           values[i]);
        if (values[i] == 1 && ones++ == 0)
            *out = i;
    }
    return ones == 1 ? TD_OK
                     : td_fail(err, TD_BAD_DATA, "expected a one-hot label, found %d ones", ones);
}

/* The type that gives `size` bytes to `count` values: the job's if it does, else the usual one. */
static bool label_type(size_t size, size_t count, enum sample_type raw_type, enum sample_type *out)
{
    const enum sample_type types[] = {raw_type, SAMPLE_UINT8,
                                      count > 1 ? SAMPLE_FLOAT32 : SAMPLE_INT32,
                                      count > 1 ? SAMPLE_FLOAT64 : SAMPLE_INT64};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        *out = types[i];
        if (size == count * sample_type_info(*out).size_bytes)
            return true;
    }
    return false;
}

static enum td_status view_raw_label(const struct feature *feature, int classes,
                                     enum sample_type raw_type, struct buffer *scratch,
                                     struct samples *out, struct td_error *err)
{
    struct byte_span bytes = feature->first;
    const char *kind = file_kind(bytes.data, bytes.size);
    if (feature->count != 1 || kind)
        return td_fail(err, TD_BAD_DATA, "expected a class number, found %s",
                       kind ? kind : "a list of strings");
    bool one_hot = bytes.size == (size_t)classes * sample_type_info(raw_type).size_bytes;
    struct scaling unchanged = {.period = 1, .gain = {1}};
    size_t count = 1;
    struct serialized_tensor inner;
    if (serialized_tensor_parse(bytes, &inner, err) == TD_OK) {
        bytes = inner.values;
        raw_type = inner.type;
        one_hot = shape_size(inner.shape) > 1;
    }
    if (one_hot || !label_type(bytes.size, count, raw_type, &unchanged.type))
        count = (size_t)classes;
    if (!label_type(bytes.size, count, raw_type, &unchanged.type) ||
        (bytes.data != feature->first.data && unchanged.type != raw_type))
        return td_fail(err, TD_BAD_DATA,
                       "expected a class number or a one-hot label of %d values, found %zu bytes",
                       classes, bytes.size);

    buffer_clear(scratch);
    double *aligned = buffer_extend(scratch, count * (sizeof *aligned + sizeof(float)));
    if (!aligned)
        return td_no_memory(err);
    memcpy(aligned, bytes.data, bytes.size);
    *out = (struct samples){SAMPLE_FLOAT32, shape_of_vector((int)count), aligned + count};
    scaling_apply(&unchanged, aligned, count, out->data);
    return TD_OK;
}

static enum td_status parse(const struct feature *feature, int classes, enum sample_type raw_type,
                            struct buffer *scratch, int32_t *out, struct td_error *err)
{
    if (feature->kind == FEATURE_INT64 && feature->count == 1) {
        int64_t label = feature->first.data[0]; /* a varint of one byte is its value */
        if (feature->first.size > 1)
            feature_copy_int64s(feature, &label);
        return label_check((double)label, classes, out, err);
    }
    struct samples values;
    if (feature->kind == FEATURE_BYTES) {
        TD_TRY(view_raw_label(feature, classes, raw_type, scratch, &values, err));
    } else if (feature->count == 1 || feature->count == (size_t)classes) {
        struct tensor_feature list = {*feature, FORMAT_UNKNOWN, SAMPLE_FLOAT32,
                                      shape_of_vector((int)feature->count)};
        TD_TRY(tensor_feature_view(&list, scratch, &values, err));
    } else {
        return td_fail(
            err, TD_BAD_DATA,
            "expected a class number or a one-hot label of %d values, found %zu %s values", classes,
            feature->count, feature_kind_name(feature->kind));
    }
    return values.shape.channels == 1 ? label_check(*(float *)values.data, classes, out, err)
                                      : label_of_one_hot(values.data, classes, out, err);
}

static bool is_word(struct byte_span bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        if (bytes.data[i] < ' ' || bytes.data[i] > '~')
            return false;
    return bytes.size > 0 && bytes.size <= MOST_QUOTED_BYTES;
}

enum td_status label_parse(const struct feature *feature, int classes, enum sample_type raw_type,
                           struct buffer *scratch, int32_t *out, struct td_error *err)
{
    enum td_status st = parse(feature, classes, raw_type, scratch, out, err);
    if (st == TD_BAD_DATA && feature->kind == FEATURE_BYTES && is_word(feature->first))
        td_error_set(err, "expected a class number below %d, found the text \"%.*s\"", classes,
                     (int)feature->first.size, (const char *)feature->first.data);
    return st;
}
