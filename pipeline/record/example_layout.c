#include "pipeline/record/example_layout.h"

#include <string.h>

static void list_features(struct example_layout *layout, struct byte_span record,
                          const struct feature *features, int count)
{
    layout->feature_count = 0;
    for (int key = 0; key < count; key++) {
        const struct feature *found = &features[key];
        if (found->kind == FEATURE_ABSENT)
            continue;
        const uint8_t *first = found->first.data ? found->first.data : found->list.data;
        struct layout_feature feature = {key,
                                         found->kind,
                                         found->count,
                                         (size_t)(first - record.data),
                                         found->first.size,
                                         (size_t)(found->list.data - record.data),
                                         found->list.size};
        int at = layout->feature_count++;
        for (; at > 0 && layout->features[at - 1].first_start > feature.first_start; at--)
            layout->features[at] = layout->features[at - 1];
        layout->features[at] = feature;
    }
}

static void remember(struct example_layout *layout, struct byte_span record,
                     const struct feature *features, int count)
{
    list_features(layout, record, features, count);
    size_t at = 0, used = 0;
    for (int i = 0; i <= layout->feature_count; i++) {
        size_t end = record.size, next = end;
        if (i < layout->feature_count) {
            const struct layout_feature *feature = &layout->features[i];
            if (feature->first_start < at) /* one key twice */
                return;
            next = feature->first_start + feature->first_size;
            end = feature->kind == FEATURE_INT64 ? next : feature->first_start;
        }
        if (end - at > sizeof layout->outline - used)
            return;
        memcpy(layout->outline + used, record.data + at, end - at);
        used += end - at;
        at = next;
    }
    layout->record_size = record.size;
}

/* Whether varints end at the same places. */
static bool same_varint_lengths(const uint8_t *a, const uint8_t *b, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if ((a[i] ^ b[i]) & 0x80)
            return false;
    return true;
}

static bool recall(const struct example_layout *layout, struct byte_span record,
                   struct feature *features, int count)
{
    memset(features, 0, (size_t)count * sizeof *features);
    const uint8_t *outline = layout->outline;
    size_t at = 0;
    for (int i = 0; i < layout->feature_count; i++) {
        const struct layout_feature *feature = &layout->features[i];
        struct byte_span first = {record.data + feature->first_start, feature->first_size};
        if (memcmp(record.data + at, outline, feature->first_start - at) != 0)
            return false;
        outline += feature->first_start - at;
        at = feature->first_start + first.size;
        if (feature->kind == FEATURE_INT64) {
            if (!same_varint_lengths(first.data, outline, first.size))
                return false;
            outline += first.size;
        }
        features[feature->key] =
            (struct feature){feature->kind,
                             feature->count,
                             first,
                             {record.data + feature->list_start, feature->list_size}};
    }
    return at == record.size || memcmp(record.data + at, outline, record.size - at) == 0;
}

enum td_status example_layout_find(struct example_layout *layout, struct byte_span record,
                                   const struct byte_span *keys, int count,
                                   struct feature *features, struct td_error *err)
{
    if (record.size > 0 && record.size == layout->record_size &&
        recall(layout, record, features, count))
        return TD_OK;
    layout->record_size = 0;
    TD_TRY(example_find(record, keys, count, features, err));
    if (record.size > 0 && count <= LAYOUT_MOST_KEYS)
        remember(layout, record, features, count);
    return TD_OK;
}
