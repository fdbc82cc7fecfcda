#include "trainctl/feature_census.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

static void widen(struct spread *spread, double value)
{
    if (value < spread->least)
        spread->least = value;
    if (value > spread->most)
        spread->most = value;
}

/* Returns whether `out` holds all the bytes unchanged. */
static bool copy_printable(struct byte_span bytes, char out[static CENSUS_TEXT_BYTES])
{
    char raw[CENSUS_TEXT_BYTES] = "";
    if (bytes.size > 0)
        memcpy(raw, bytes.data, bytes.size < sizeof raw ? bytes.size : sizeof raw - 1);
    text_printable(out, CENSUS_TEXT_BYTES, raw);
    return strlen(raw) == bytes.size && strcmp(out, raw) == 0;
}

/* NULL if it is new, and there is no room. */
static struct feature_summary *find_or_insert(struct feature_census *census, const char *name,
                                              enum feature_kind kind)
{
    int low = 0;
    for (int high = census->feature_count; low < high;) {
        int middle = (low + high) / 2;
        struct feature_summary *summary = &census->features[middle];
        int order = strcmp(summary->name, name);
        if (order == 0 && summary->kind == kind)
            return summary;
        if (order < 0 || (order == 0 && summary->kind < kind))
            low = middle + 1;
        else
            high = middle;
    }
    census->overflowed = census->feature_count == CENSUS_MAX_FEATURES;
    name = census->overflowed ? NULL : arena_strdup(&census->arena, name);
    if (!name)
        return NULL;
    struct feature_summary *at = &census->features[low];
    memmove(at + 1, at, (size_t)(census->feature_count++ - low) * sizeof *at);
    const struct spread none = {HUGE_VAL, -HUGE_VAL};
    *at = (struct feature_summary){name,           kind,          .count = none,   .values = none,
                                   .height = none, .width = none, .channels = none};
    return at;
}

static void note_bytes(struct feature_census *census, struct feature_summary *summary,
                       struct byte_span bytes)
{
    widen(&summary->values, (double)bytes.size);
    enum file_format format = format_of_content(bytes.data, bytes.size);
    struct image_info image;
    struct td_error ignored; /* raw bytes can begin like a picture */
    bool picture = format_is_image(format) &&
                   image_probe(bytes.data, bytes.size, 0, &image, &ignored) == TD_OK;
    if (picture) {
        widen(&summary->height, image.shape.height);
        widen(&summary->width, image.shape.width);
        widen(&summary->channels, image.shape.channels);
    }
    char text[CENSUS_TEXT_BYTES];
    if (picture || (format_is_sound(format) && format != FORMAT_MP3)) { /* its mark is 11 bits */
        summary->encoded++;
        summary->formats |= 1u << format;
    } else if (bytes.size < sizeof text && copy_printable(bytes, text)) {
        summary->texts++;
        if (!summary->first_text && *text)
            summary->first_text = arena_strdup(&census->arena, text);
    }
}

static void note_numbers(struct feature_census *census, struct feature_summary *summary,
                         const struct feature *feature)
{
    census->numbers.size = 0;
    void *room = buffer_extend(&census->numbers, feature->count * sizeof(int64_t));
    if (!room)
        return;
    bool floats = feature->kind == FEATURE_FLOAT;
    if (floats)
        feature_copy_floats(feature, room);
    else
        feature_copy_int64s(feature, room);
    for (size_t i = 0; i < feature->count; i++) {
        double value = floats ? ((float *)room)[i] : (double)((int64_t *)room)[i];
        if (isfinite(value))
            widen(&summary->values, value);
    }
}

static void note_feature(void *context, struct byte_span key, const struct feature *feature)
{
    struct feature_census *census = context;
    char name[CENSUS_TEXT_BYTES];
    copy_printable(key, name);
    struct feature_summary *summary = find_or_insert(census, name, feature->kind);
    if (!summary || (summary->records > 0 && summary->last_record == census->records))
        return;
    summary->records++;
    summary->last_record = census->records;
    widen(&summary->count, (double)feature->count);
    if (feature->count > 0 && feature->kind == FEATURE_BYTES)
        note_bytes(census, summary, feature->first);
    else if (feature->count > 0)
        note_numbers(census, summary, feature);
}

enum td_status feature_census_add(struct feature_census *census, struct byte_span record,
                                  struct td_error *err)
{
    if (!census->features)
        census->features =
            arena_alloc(&census->arena, CENSUS_MAX_FEATURES, sizeof *census->features);
    if (census->features)
        TD_TRY(example_visit(record, note_feature, census, err));
    if (census->arena.failed || census->numbers.failed)
        return td_no_memory(err);
    if (census->overflowed)
        return td_fail(err, TD_BAD_DATA, "more than %d different features", CENSUS_MAX_FEATURES);
    census->records++;
    return TD_OK;
}

void feature_census_free(struct feature_census *census)
{
    buffer_free(&census->numbers);
    arena_free(&census->arena);
}
