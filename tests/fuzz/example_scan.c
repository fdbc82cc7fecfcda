/* The scan of a tf.train.Example, against protobuf-c. What both accept, they must read alike, and
 * the scan must accept all that the library could have written. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/record/example.pb-c.h"
#include "pipeline/record/example_layout.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool same_bytes(const void *a, const void *b, size_t size)
{
    return size == 0 || memcmp(a, b, size) == 0;
}

static void compare_values(const struct feature *ours, const Tf__Feature *theirs)
{
    assert((int)ours->kind == (theirs ? (int)theirs->kind_case : FEATURE_ABSENT));
    void *values = calloc(ours->count + 1, sizeof(int64_t));
    if (ours->kind == FEATURE_BYTES) {
        const Tf__BytesList *list = theirs->bytes_list;
        assert(ours->count == list->n_value);
        assert(ours->count == 0 ||
               (ours->first.size == list->value[0].len &&
                same_bytes(ours->first.data, list->value[0].data, ours->first.size)));
    } else if (ours->kind == FEATURE_FLOAT) {
        feature_copy_floats(ours, values);
        assert(ours->count == theirs->float_list->n_value);
        assert(same_bytes(values, theirs->float_list->value, ours->count * sizeof(float)));
    } else if (ours->kind == FEATURE_INT64) {
        feature_copy_int64s(ours, values);
        assert(ours->count == theirs->int64_list->n_value);
        assert(same_bytes(values, theirs->int64_list->value, ours->count * sizeof(int64_t)));
    }
    free(values);
}

struct comparison {
    const Tf__Features *theirs;
    size_t seen;
    struct byte_span last_key;
    struct feature last;
};

static void compare_entry(void *context, struct byte_span key, const struct feature *feature)
{
    struct comparison *comparison = context;
    assert(comparison->theirs && comparison->seen < comparison->theirs->n_feature);
    const Tf__FeatureEntry *entry = comparison->theirs->feature[comparison->seen++];
    size_t length = strnlen((const char *)key.data, key.size); /* the library's ends at a NUL */
    assert(strlen(entry->key) == length && same_bytes(key.data, entry->key, length));
    compare_values(feature, entry->value);
    comparison->last_key = key;
    comparison->last = *feature;
}

static void compare(struct byte_span record, const Tf__Example *theirs)
{
    struct td_error err;
    struct comparison comparison = {.theirs = theirs->features};
    enum td_status st = example_visit(record, compare_entry, &comparison, &err);
    assert(st == TD_OK && comparison.seen == (theirs->features ? theirs->features->n_feature : 0));
    if (comparison.seen == 0)
        return;
    struct feature found;
    st = example_find(record, &comparison.last_key, 1, &found, &err);
    assert(st == TD_OK && found.kind == comparison.last.kind &&
           found.count == comparison.last.count && found.list.data == comparison.last.list.data);
}

/* protobuf-c merges an entry's two values in a way of its own, which no writer relies on. As a
 * BytesList, a message shows its fields 1 as they are stored and all others as unknown. */
static bool repeats_a_value(const uint8_t *data, size_t size, int depth)
{
    Tf__BytesList *fields = tf__bytes_list__unpack(NULL, size, data);
    int found = 0;
    for (size_t i = 0; fields && depth < 2 && i < fields->n_value; i++)
        found += 2 * repeats_a_value(fields->value[i].data, fields->value[i].len, depth + 1);
    for (size_t i = 0; fields && depth == 2 && i < fields->base.n_unknown_fields; i++)
        found += fields->base.unknown_fields[i].tag == 2;
    tf__bytes_list__free_unpacked(fields, NULL);
    return found > 1;
}

static bool is_as_written(struct byte_span record, const Tf__Example *example)
{
    uint8_t *packed = malloc(tf__example__get_packed_size(example) + 1);
    bool same = tf__example__pack(example, packed) == record.size &&
                same_bytes(packed, record.data, record.size);
    free(packed);
    return same;
}

/* The input's two halves as records that follow each other. */
static void compare_with_layout(const uint8_t *data, size_t size)
{
    const struct byte_span keys[] = {
        {(const uint8_t *)"label", 5}, {(const uint8_t *)"x", 1}, {(const uint8_t *)"y", 1}};
    struct example_layout layout = {0};
    for (size_t half = 0; half < 2; half++) {
        struct td_error err;
        struct feature recalled[COUNT_OF(keys)], scanned[COUNT_OF(keys)];
        struct byte_span record = {data + half * (size / 2), size / 2};
        enum td_status st = example_find(record, keys, COUNT_OF(keys), scanned, &err);
        enum td_status again =
            example_layout_find(&layout, record, keys, COUNT_OF(keys), recalled, &err);
        assert(st == again);
        for (size_t i = 0; i < COUNT_OF(keys) && st == TD_OK; i++)
            assert(recalled[i].kind == scanned[i].kind && recalled[i].count == scanned[i].count &&
                   recalled[i].list.data == scanned[i].list.data &&
                   (scanned[i].count == 0 || recalled[i].first.data == scanned[i].first.data));
    }
}

static void ignore_entry(void *context, struct byte_span key, const struct feature *feature)
{
    (void)context;
    (void)key;
    (void)feature;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct byte_span record = {data, size};
    struct td_error err;
    bool accepted = example_visit(record, ignore_entry, NULL, &err) == TD_OK;
    struct buffer description = {0};
    example_describe(record, &description);
    buffer_free(&description);
    compare_with_layout(data, size);
    if (repeats_a_value(data, size, 0))
        return 0;

    Tf__Example *theirs = tf__example__unpack(NULL, size, data);
    if (theirs && (accepted || is_as_written(record, theirs)))
        compare(record, theirs);
    tf__example__free_unpacked(theirs, NULL);
    return 0;
}
