#include "pipeline/record/feature_list.h"

#include <string.h>

/* A FloatList of one packed run. Its length is a varint, padded to a fixed size. */
enum { RUN_TAG = 0x0a, LENGTH_BYTES = 7, HEAD_BYTES = 1 + LENGTH_BYTES };

/* Returns how many there are, or -1 for too many. */
static int split_keys(const char *list, struct byte_span keys[static MAX_LISTED_FEATURES])
{
    for (int count = 0; count < MAX_LISTED_FEATURES; list++) {
        list += strspn(list, " ");
        size_t length = strcspn(list, ","), size = length;
        while (size > 0 && list[size - 1] == ' ')
            size--;
        keys[count++] = (struct byte_span){(const uint8_t *)list, size};
        list += length;
        if (!*list)
            return count;
    }
    return -1;
}

/* `wide` has room for the values as int64. */
static void copy_as_floats(const struct feature *feature, int64_t *wide, float *out)
{
    if (feature->kind == FEATURE_FLOAT) {
        feature_copy_floats(feature, out);
        return;
    }
    feature_copy_int64s(feature, wide);
    for (size_t i = 0; i < feature->count; i++)
        out[i] = (float)wide[i];
}

enum td_status feature_list_join(struct byte_span record, const char *key, struct buffer *storage,
                                 struct feature *feature, struct td_error *err)
{
    if (feature->kind != FEATURE_ABSENT || !key || !strchr(key, ','))
        return TD_OK;
    struct byte_span keys[MAX_LISTED_FEATURES];
    struct feature parts[MAX_LISTED_FEATURES];
    int count = split_keys(key, keys);
    if (count < 0)
        return td_fail(err, TD_BAD_DATA, "a list of over %d features", MAX_LISTED_FEATURES);
    TD_TRY(example_find(record, keys, count, parts, err));
    size_t values = 0;
    for (int i = 0; i < count; i++) {
        if (parts[i].kind != FEATURE_FLOAT && parts[i].kind != FEATURE_INT64)
            return td_fail(err, TD_BAD_DATA, "%.*s %s", (int)keys[i].size,
                           (const char *)keys[i].data,
                           parts[i].kind ? "holds bytes, not numbers" : "is missing");
        if (parts[i].count == 0) /* it would shift the others */
            return td_fail(err, TD_BAD_DATA, "%.*s is empty", (int)keys[i].size,
                           (const char *)keys[i].data);
        values += parts[i].count;
    }

    size_t size = values * sizeof(float);
    buffer_clear(storage);
    int64_t *wide = buffer_extend(storage, values * sizeof *wide + HEAD_BYTES + size);
    if (!wide)
        return td_no_memory(err);
    uint8_t *head = (uint8_t *)(wide + values);
    head[0] = RUN_TAG;
    for (int i = 0; i < LENGTH_BYTES; i++)
        head[1 + i] = (uint8_t)((size >> 7 * i & 0x7f) | (i + 1 < LENGTH_BYTES ? 0x80 : 0));
    float *next = (float *)(head + HEAD_BYTES);
    for (int i = 0; i < count; next += parts[i++].count)
        copy_as_floats(&parts[i], wide, next);
    *feature = (struct feature){
        FEATURE_FLOAT, values, {head + HEAD_BYTES, size}, {head, HEAD_BYTES + size}};
    return TD_OK;
}
