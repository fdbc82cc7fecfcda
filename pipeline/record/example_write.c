#include <stdlib.h>

#include "base/message.h"
#include "pipeline/record/example.h"
#include "pipeline/record/example.pb-c.h"
#include "pipeline/record/framing.h"

/* The messages of one feature. They borrow its values, which packing only reads. */
struct entry {
    Tf__FeatureEntry entry;
    Tf__Feature feature;
    Tf__BytesList bytes;
    Tf__FloatList floats;
    Tf__Int64List int64s;
    ProtobufCBinaryData string;
};

static Tf__FeatureEntry *fill_entry(struct entry *e, const struct feature_value *value)
{
    *e = (struct entry){TF__FEATURE_ENTRY__INIT, TF__FEATURE__INIT,
                        TF__BYTES_LIST__INIT,    TF__FLOAT_LIST__INIT,
                        TF__INT64_LIST__INIT,    {value->count, (uint8_t *)value->values}};
    e->entry.key = (char *)value->key;
    e->entry.value = &e->feature;
    e->feature.kind_case = (Tf__Feature__KindCase)value->kind;
    if (value->kind == FEATURE_BYTES) {
        e->bytes.n_value = 1;
        e->bytes.value = &e->string;
        e->feature.bytes_list = &e->bytes;
    } else if (value->kind == FEATURE_FLOAT) {
        e->floats.n_value = value->count;
        e->floats.value = (float *)value->values;
        e->feature.float_list = &e->floats;
    } else if (value->kind == FEATURE_INT64) {
        e->int64s.n_value = value->count;
        e->int64s.value = (int64_t *)value->values;
        e->feature.int64_list = &e->int64s;
    }
    return &e->entry;
}

void example_append_record(struct buffer *out, const struct feature_value *features, int count)
{
    struct entry *entries = malloc((size_t)count * (sizeof *entries + sizeof(void *)) + 1);
    if (!entries) {
        out->failed = true;
        return;
    }
    Tf__Features map = TF__FEATURES__INIT;
    map.n_feature = (size_t)count;
    map.feature = (Tf__FeatureEntry **)(entries + count);
    for (int i = 0; i < count; i++)
        map.feature[i] = fill_entry(&entries[i], &features[i]);
    Tf__Example example = TF__EXAMPLE__INIT;
    example.features = &map;

    size_t start = record_begin(out);
    message_append(out, &example.base);
    record_end(out, start);
    free(entries);
}
