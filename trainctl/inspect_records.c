#include "trainctl/inspect.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "base/scoped.h"
#include "pipeline/import/listing.h"
#include "pipeline/record/reader.h"
#include "trainctl/feature_census.h"

struct inspection {
    struct feature_census census;
    int files;
    unsigned compressions; /* 1 << enum record_compression for each */
};

/* `done_bytes` of the source's `total_bytes` lie in earlier files. */
static enum td_status read_records(struct inspection *found, const char *path, uint64_t done_bytes,
                                   uint64_t total_bytes, struct td_error *err)
{
    struct record_reader *reader;
    TD_TRY(record_reader_open(path, &reader, err));
    found->files++;
    found->compressions |= 1u << record_reader_compression(reader);
    enum td_status st;
    struct record record;
    for (int64_t index = 0; (st = record_reader_next(reader, &record, err)) == TD_OK; index++) {
        st = feature_census_add(&found->census, (struct byte_span){record.data, record.size}, err);
        if (st != TD_OK)
            record_error_prefix(err, path, (struct record_position){record.offset, index});
        else if (!progress_update(progress_bar(), "Reading",
                                  done_bytes + record_reader_stored_offset(reader), total_bytes))
            st = TD_CANCELLED;
        if (st != TD_OK)
            break;
    }
    record_reader_close(reader);
    return st == TD_END ? TD_OK : st;
}

static enum td_status read_source(struct inspection *found, const char *source,
                                  struct td_error *err)
{
    SCOPED(listing_close) struct listing listing;
    TD_TRY(listing_open(source, &listing, err));
    if (listing.kind != SOURCE_RECORDS)
        return td_fail(err, TD_BAD_DATA,
                       "%s: expected records or a checkpoint, found %s; `trainctl init` describes "
                       "such data",
                       source, source_kind_name(listing.kind));
    uint64_t done_bytes = 0, total_bytes = 0;
    for (int i = 0; i < listing.file_count; i++)
        total_bytes += listing.files[i].size_bytes;
    for (int i = 0; i < listing.file_count; i++) {
        TD_TRY(read_records(found, listing.files[i].path, done_bytes, total_bytes, err));
        done_bytes += listing.files[i].size_bytes;
    }
    return TD_OK;
}

static bool is_empty(struct spread spread)
{
    return spread.least > spread.most;
}

static bool is_text(const struct feature_summary *feature)
{
    return feature->first_text && feature->texts == feature->records;
}

/* [least, most], or NULL for a member that is left out. */
static json_t *spread_json(struct spread spread, bool whole)
{
    if (is_empty(spread))
        return NULL;
    if (whole && spread.most < 0x1p63)
        return json_pack("[II]", (json_int_t)spread.least, (json_int_t)spread.most);
    return json_pack("[ff]", spread.least, spread.most);
}

static json_t *formats_json(unsigned formats)
{
    json_t *names = formats ? json_array() : NULL;
    for (enum file_format format = 0; formats >> format; format++)
        if (formats >> format & 1)
            names = json_appended(names, json_string(format_name(format)));
    return names;
}

static json_t *feature_json(const struct feature_summary *feature)
{
    /* clang-format off */
    return json_pack("{ss ss sI so so* so* so* so* so* ss*}",
        "name", feature->name,
        "type", feature_kind_name(feature->kind),
        "records", (json_int_t)feature->records,
        "count", spread_json(feature->count, true),
        feature->kind == FEATURE_BYTES ? "size_bytes" : "values",
            spread_json(feature->values, feature->kind != FEATURE_FLOAT),
        "formats", formats_json(feature->formats),
        "height", spread_json(feature->height, true),
        "width", spread_json(feature->width, true),
        "channels", spread_json(feature->channels, true),
        "text", is_text(feature) ? feature->first_text : NULL);
    /* clang-format on */
}

static enum td_status fill_report(const struct inspection *found, json_t *report,
                                  struct td_error *err)
{
    json_t *features = json_array(), *compressions = json_array();
    for (int i = 0; i < found->census.feature_count; i++)
        features = json_appended(features, feature_json(&found->census.features[i]));
    for (enum record_compression each = 0; found->compressions >> each; each++)
        if (found->compressions >> each & 1)
            compressions = json_appended(compressions, json_string(record_compression_name(each)));
    json_t *all =
        json_pack("{ss si so sI so}", "kind", "records", "files", found->files, "compression",
                  compressions, "records", (json_int_t)found->census.records, "features", features);
    return json_object_update_new(report, all) == 0 ? TD_OK : td_no_memory(err);
}

static void print_spread(const char *before, struct spread spread, int digits)
{
    printf("%s%.*g", before, digits, spread.least);
    if (spread.most > spread.least)
        printf(" to %.*g", digits, spread.most);
}

enum { FLOAT_DIGITS = 6, WHOLE_DIGITS = 15 };

static void print_encoding(const struct feature_summary *feature)
{
    const char *joint = ": ";
    for (enum file_format format = 0; feature->formats >> format; format++)
        if (feature->formats >> format & 1) {
            printf("%s%s", joint, format_name(format));
            joint = " or ";
        }
    if (feature->encoded < feature->records)
        printf(" in %" PRId64 " record%s", feature->encoded, plural(feature->encoded));
    if (is_empty(feature->height))
        return;
    struct shape least = shape_of_image((int)feature->height.least, (int)feature->width.least,
                                        (int)feature->channels.least);
    struct shape most = shape_of_image((int)feature->height.most, (int)feature->width.most,
                                       (int)feature->channels.most);
    printf(", %s", shape_format(least).text);
    if (!shape_equal(least, most))
        printf(" to %s", shape_format(most).text);
}

static void print_feature(const struct feature_summary *feature, int name_width, int64_t records)
{
    bool bytes = feature->kind == FEATURE_BYTES;
    printf("  %-*s  %-5s", name_width, feature->name, feature_kind_name(feature->kind));
    print_spread("  ", feature->count, WHOLE_DIGITS);
    printf(" %s%s", bytes ? "string" : "value",
           feature->count.least == 1 && feature->count.most == 1 ? "" : "s");
    if (!is_empty(feature->values)) {
        print_spread(bytes ? " of " : ": ", feature->values,
                     feature->kind == FEATURE_FLOAT ? FLOAT_DIGITS : WHOLE_DIGITS);
        if (bytes)
            printf(" byte%s", plural((long long)feature->values.most));
    }
    if (feature->formats)
        print_encoding(feature);
    else if (is_text(feature))
        printf(": text, such as \"%s\"", feature->first_text);
    if (feature->records < records)
        printf(" (only in %" PRId64 " record%s)", feature->records, plural(feature->records));
    printf("\n");
}

static void print_findings(const struct inspection *found)
{
    const struct feature_census *census = &found->census;
    printf("%" PRId64 " record%s in %d", census->records, plural(census->records), found->files);
    for (enum record_compression each = 0; found->compressions >> each; each++)
        if (found->compressions >> each & 1)
            printf(" %s%s", record_compression_name(each),
                   found->compressions >> each > 1 ? " or" : "");
    printf(" file%s\n", plural(found->files));
    size_t width = 0;
    for (int i = 0; i < census->feature_count; i++)
        if (strlen(census->features[i].name) > width)
            width = strlen(census->features[i].name);
    for (int i = 0; i < census->feature_count; i++)
        print_feature(&census->features[i], (int)width, census->records);
}

enum td_status inspect_records(const char *const *sources, int count, bool print, json_t *report,
                               struct td_error *err)
{
    struct inspection found = {0};
    enum td_status st = TD_OK, reported = TD_OK;
    for (int i = 0; i < count && st == TD_OK; i++)
        st = read_source(&found, sources[i], err);
    progress_bar_clear();
    if (st == TD_OK || (st == TD_BAD_DATA && found.census.records > 0)) {
        if (print)
            print_findings(&found);
        else
            reported = fill_report(&found, report, err);
    }
    feature_census_free(&found.census);
    return reported == TD_OK ? st : reported;
}
