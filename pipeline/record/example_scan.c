#include <string.h>

#include "pipeline/record/example.h"
#include "pipeline/record/wire.h"

/* In every message here but Feature and the map entry, the one known field is number 1. */
enum { FIELD_ONLY = 1, FIELD_KEY = 1, FIELD_VALUE = 2 };

/* A lone value has the same bytes as a packed run of one. */
INLINE bool count_run(const struct field *run, struct feature *feature)
{
    if (feature->count == 0)
        feature->first = run->value;
    if (feature->kind == FEATURE_BYTES) {
        feature->count++;
        return run->type == WIRE_BYTES;
    }
    if (feature->kind == FEATURE_FLOAT) {
        feature->count += run->value.size / sizeof(float);
        return run->type == WIRE_FIXED32 ||
               (run->type == WIRE_BYTES && run->value.size % sizeof(float) == 0);
    }
    uint64_t value;
    for (struct byte_span rest = run->value; rest.size > 0; feature->count++)
        if (!take_varint(&rest, &value))
            return false;
    return run->type == WIRE_VARINT || run->type == WIRE_BYTES;
}

INLINE bool parse_feature(struct byte_span rest, struct feature *out)
{
    *out = (struct feature){0};
    struct field field;
    while (rest.size > 0) {
        if (!take_field(&rest, &field))
            return false;
        if (field.number > FEATURE_INT64)
            continue;
        if (field.type != WIRE_BYTES)
            return false;
        out->kind = (enum feature_kind)field.number;
        out->list = field.value;
    }
    for (rest = out->list; rest.size > 0;)
        if (!take_field(&rest, &field) || (field.number == FIELD_ONLY && !count_run(&field, out)))
            return false;
    return true;
}

INLINE bool parse_entry(struct byte_span rest, struct byte_span *key, struct byte_span *value)
{
    *key = *value = (struct byte_span){rest.data, 0};
    for (struct field field; rest.size > 0;) {
        if (!take_field(&rest, &field) || (field.number <= FIELD_VALUE && field.type != WIRE_BYTES))
            return false;
        if (field.number == FIELD_KEY)
            *key = field.value;
        else if (field.number == FIELD_VALUE)
            *value = field.value;
    }
    return true;
}

struct entries {
    struct byte_span example, features; /* what is left of each */
    bool malformed;
};

/* Goes on through every Features message, since concatenated Examples merge. */
INLINE bool next_entry(struct entries *at, struct byte_span *key, struct byte_span *value)
{
    while (at->features.size > 0 || at->example.size > 0) {
        bool inside = at->features.size > 0;
        struct field field;
        if (!(inside ? take_field(&at->features, &field) : take_field(&at->example, &field)) ||
            (field.number == FIELD_ONLY && field.type != WIRE_BYTES)) {
            at->malformed = true;
            return false;
        }
        if (field.number != FIELD_ONLY)
            continue;
        if (inside) {
            at->malformed = !parse_entry(field.value, key, value);
            return !at->malformed;
        }
        at->features = field.value;
    }
    return false;
}

static enum td_status fail_malformed(struct td_error *err)
{
    return td_fail(err, TD_BAD_DATA, "the record is not a tf.train.Example");
}

enum td_status example_find(struct byte_span record, const struct byte_span *keys, int count,
                            struct feature *features, struct td_error *err)
{
    for (int i = 0; i < count; i++)
        features[i] = (struct feature){0};
    struct entries entries = {.example = record};
    for (struct byte_span key, value; next_entry(&entries, &key, &value);)
        for (int i = 0; i < count; i++)
            if (key.size == keys[i].size && memcmp(key.data, keys[i].data, key.size) == 0 &&
                !parse_feature(value, &features[i]))
                return fail_malformed(err);
    return entries.malformed ? fail_malformed(err) : TD_OK;
}

enum td_status example_visit(struct byte_span record,
                             void (*visit)(void *context, struct byte_span key,
                                           const struct feature *feature),
                             void *context, struct td_error *err)
{
    struct entries entries = {.example = record};
    for (struct byte_span key, value; next_entry(&entries, &key, &value);) {
        struct feature feature;
        if (!parse_feature(value, &feature))
            return fail_malformed(err);
        visit(context, key, &feature);
    }
    return entries.malformed ? fail_malformed(err) : TD_OK;
}

const char *feature_kind_name(enum feature_kind kind)
{
    static const char *const names[] = {"empty", "bytes", "float", "int64"};
    return names[kind];
}

struct description {
    struct buffer *out;
    int count;
};

static void describe_feature(void *context, struct byte_span key, const struct feature *feature)
{
    enum { MOST_FEATURES = 20, MOST_KEY_BYTES = 80 };
    struct description *description = context;
    if (description->count++ >= MOST_FEATURES) {
        if (description->count == MOST_FEATURES + 1)
            buffer_printf(description->out, " and more");
        return;
    }
    buffer_printf(description->out, "%s%.*s ", description->count > 1 ? ", " : "",
                  key.size < MOST_KEY_BYTES ? (int)key.size : MOST_KEY_BYTES,
                  (const char *)key.data);
    if (feature->kind == FEATURE_ABSENT)
        buffer_printf(description->out, "(empty)");
    else if (feature->kind != FEATURE_BYTES)
        buffer_printf(description->out, "(%zu %s)", feature->count,
                      feature_kind_name(feature->kind));
    else if (feature->count == 1)
        buffer_printf(description->out, "(%zu bytes)", feature->first.size);
    else
        buffer_printf(description->out, "(%zu strings)", feature->count);
}

void example_describe(struct byte_span record, struct buffer *out)
{
    struct description description = {out, 0};
    struct td_error ignored; /* what precedes a malformed part is still worth showing */
    example_visit(record, describe_feature, &description, &ignored);
    if (description.count == 0)
        buffer_printf(out, "none");
}

void feature_copy_floats(const struct feature *feature, float *out)
{
    struct field run;
    for (struct byte_span rest = feature->list; take_field(&rest, &run);) {
        if (run.number != FIELD_ONLY || run.value.size == 0)
            continue;
        memcpy(out, run.value.data, run.value.size);
        out += run.value.size / sizeof *out;
    }
}

void feature_copy_int64s(const struct feature *feature, int64_t *out)
{
    struct field run;
    for (struct byte_span rest = feature->list; take_field(&rest, &run);)
        for (uint64_t value; run.number == FIELD_ONLY && take_varint(&run.value, &value);)
            *out++ = (int64_t)value;
}
