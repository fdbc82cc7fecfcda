/* Decides from the first few records which features are the input and the target. */
#include <stdlib.h>
#include <string.h>

#include "base/scoped.h"
#include "pipeline/codec/image.h"
#include "pipeline/label.h"
#include "pipeline/record/feature_list.h"
#include "pipeline/serialized_tensor.h"
#include "trainctl/init/columns.h"
#include "trainctl/init/look.h"
#include "trainctl/init/raw_values.h"
#include "trainctl/init/words.h"

enum { FIRST_RECORDS = 32, FIRST_BYTES = 64 << 20 };
enum { MAX_FEATURES = MAX_LISTED_FEATURES, MOST_SAMPLED_BYTES = 16 << 20 };

#define SERIAL_WORDS "id index idx time timestamp"
#define SIZE_WORDS "height width depth channels rows cols shape size dim"
#define ASIDE_WORDS "type format colorspace filename path name text bbox object key"

struct named_feature {
    const char *name;
    struct feature feature; /* in the first record */
    bool encoded;
};

struct sample {
    struct byte_span records[FIRST_RECORDS];
    int record_count;
    struct named_feature features[MAX_FEATURES];
    int feature_count;
    struct findings *findings;
};

static void collect(void *context, struct byte_span key, const struct feature *feature)
{
    struct sample *sample = context;
    const char *name =
        arena_printf(&sample->findings->arena, "%.*s", (int)key.size, (const char *)key.data);
    if (!name || !*name || feature->count == 0 || sample->feature_count == MAX_FEATURES)
        return;
    struct image_info info;
    bool encoded =
        feature->kind == FEATURE_BYTES && image_probe(feature->first.data, feature->first.size, 0,
                                                      &info, &(struct td_error){{0}}) == TD_OK;
    sample->features[sample->feature_count++] = (struct named_feature){name, *feature, encoded};
}

static size_t size_of(const struct feature *feature)
{
    return feature->kind == FEATURE_BYTES ? feature->first.size : feature->count;
}

static bool is_serialized(const struct feature *feature, struct serialized_tensor *out)
{
    return feature->kind == FEATURE_BYTES &&
           serialized_tensor_parse(feature->first, out, &(struct td_error){{0}}) == TD_OK;
}

/* A name or a caption. Long runs of printable bytes are more likely pixels. */
static bool is_text(const struct feature *feature)
{
    if (feature->kind != FEATURE_BYTES)
        return false;
    bool printable = feature->first.size < 200;
    for (size_t i = 0; printable && i < feature->first.size; i++)
        printable = feature->first.data[i] >= ' ' && feature->first.data[i] < 0x7f;
    return printable || feature->count > 1;
}

static bool is_aside(const struct named_feature *candidate)
{
    const struct feature *feature = &candidate->feature;
    bool measurements = feature->kind == FEATURE_FLOAT && feature->count > 1;
    return is_text(feature) ||
           (!candidate->encoded && name_has_word(candidate->name, ASIDE_WORDS)) ||
           (!candidate->encoded && !measurements && name_has_word(candidate->name, SIZE_WORDS));
}

static bool is_named_as_target(const struct named_feature *candidate)
{
    return name_meaning(candidate->name).role == ROLE_TARGETS || name_label_rank(candidate->name);
}

/* The largest feature that is not named as a target; a picture before any other. */
static double input_score(const struct named_feature *candidate)
{
    double size = (double)size_of(&candidate->feature);
    return (is_named_as_target(candidate) ? 0 : 4) + (candidate->encoded ? 2 : 0) +
           size / (size + 1);
}

/* By its name; else anything but a serial number, and the smaller the likelier. */
static double target_score(const struct named_feature *candidate)
{
    double smallness = 1 / ((double)size_of(&candidate->feature) + 1);
    if (is_named_as_target(candidate))
        return 2 + name_label_rank(candidate->name) + smallness;
    return name_has_word(candidate->name, SERIAL_WORDS) ? 0 : smallness;
}

static const struct named_feature *choose(const struct sample *sample,
                                          double (*score)(const struct named_feature *),
                                          const struct named_feature *taken)
{
    const struct named_feature *best = NULL;
    for (int i = 0; i < sample->feature_count; i++) {
        const struct named_feature *candidate = &sample->features[i];
        if (candidate != taken && !is_aside(candidate) &&
            score(candidate) > (best ? score(best) : 0))
            best = candidate;
    }
    return best;
}

static struct feature feature_in(const struct sample *sample, int record, const char *name)
{
    struct feature feature = {0};
    struct byte_span key = {(const uint8_t *)name, strlen(name)};
    if (example_find(sample->records[record], &key, 1, &feature, &(struct td_error){{0}}) != TD_OK)
        feature.kind = FEATURE_ABSENT;
    return feature;
}

static int as_size(int64_t value)
{
    return value > 0 && value < 1 << 20 ? (int)value : 0;
}

static struct shape shape_in_list(const struct feature *feature)
{
    int64_t sizes[3] = {0};
    if (feature->kind == FEATURE_INT64 && feature->count >= 2 && feature->count <= 3)
        feature_copy_int64s(feature, sizes);
    return shape_of_image(as_size(sizes[0]), as_size(sizes[1]), as_size(sizes[2]));
}

/* What features such as `height` and `width` say, with 0 for what they do not. */
static struct shape shape_stated_aside(const struct sample *sample)
{
    struct shape shape = {0};
    for (int i = 0; i < sample->feature_count; i++) {
        const struct named_feature *each = &sample->features[i];
        int64_t value;
        if (name_has_word(each->name, "shape size") && shape_in_list(&each->feature).width > 0)
            return shape_in_list(&each->feature);
        if (each->feature.kind != FEATURE_INT64 || each->feature.count != 1)
            continue;
        feature_copy_int64s(&each->feature, &value);
        if (name_has_word(each->name, "height rows"))
            shape.height = as_size(value);
        else if (name_has_word(each->name, "width cols"))
            shape.width = as_size(value);
        else if (name_has_word(each->name, "depth channels"))
            shape.channels = as_size(value);
    }
    return shape;
}

/* The feature's values in each record where it is like the first's. Lists keep their own type. */
static struct raw_values gather(const struct sample *sample, const struct named_feature *chosen,
                                struct buffer *out)
{
    const struct feature *first = &chosen->feature;
    size_t unit = first->kind == FEATURE_BYTES ? 1 : first->kind == FEATURE_FLOAT ? 4 : 8;
    struct raw_values values = {.size_bytes = size_of(first) * unit};
    for (int i = 0; i < sample->record_count && out->size < MOST_SAMPLED_BYTES; i++) {
        struct feature feature = feature_in(sample, i, chosen->name);
        if (feature.kind != first->kind || size_of(&feature) != size_of(first))
            continue;
        void *room = buffer_extend(out, values.size_bytes);
        if (!room)
            break;
        if (feature.kind == FEATURE_BYTES)
            memcpy(room, feature.first.data, values.size_bytes);
        else if (feature.kind == FEATURE_FLOAT)
            feature_copy_floats(&feature, room);
        else
            feature_copy_int64s(&feature, room);
        values.records++;
    }
    values.data = out->data;
    return values;
}

static enum td_status describe_side(const struct sample *sample, const struct named_feature *chosen,
                                    struct shape stated, struct side *side, struct td_error *err)
{
    *side = (struct side){.feature = chosen->name,
                          .encoded = chosen->encoded,
                          .guess = {SAMPLE_UINT8, shape_of_image(1, 1, 1), 0}};
    if (chosen->encoded)
        return TD_OK;
    if (chosen->feature.kind == FEATURE_BYTES &&
        serialized_tensor_parse(chosen->feature.first, &(struct serialized_tensor){0}, err) ==
            TD_BAD_DATA)
        return td_wrap(err, TD_BAD_DATA, "%s: feature %s", sample->findings->data, chosen->name);
    struct serialized_tensor inner;
    if (is_serialized(&chosen->feature, &inner)) {
        side->guess = (struct appearance){inner.type, inner.shape, 0};
        side->medium = inner.shape.rank > 1 ? MEDIUM_PICTURE : MEDIUM_NUMBERS;
        return TD_OK;
    }
    const char *key = arena_printf(&sample->findings->arena, "%s/shape", chosen->name);
    if (!key)
        return td_no_memory(err);
    struct feature own_shape = feature_in(sample, 0, key);
    side->raw = chosen->feature.kind == FEATURE_BYTES;
    side->rigid = shape_in_list(&own_shape).width == 0;
    if (!side->rigid)
        stated = shape_in_list(&own_shape);

    SCOPED(buffer_free) struct buffer memory = {0};
    struct raw_values values = gather(sample, chosen, &memory);
    TD_TRY(buffer_status(&memory, err));
    side->guess.type = side->raw                               ? raw_values_type(values, stated)
                       : chosen->feature.kind == FEATURE_FLOAT ? SAMPLE_FLOAT32
                                                               : SAMPLE_INT64;
    side->guess.shape =
        raw_values_shape(values, side->guess.type, stated,
                         name_has_word(chosen->name, "image images img pixels picture"));
    side->medium = side->guess.shape.rank > 1 ? MEDIUM_PICTURE : MEDIUM_NUMBERS;
    return TD_OK;
}

/* Whether the feature reads as a class in nearly every record; one may be bad. */
static bool reads_as_labels(const struct sample *sample, const char *name, int classes)
{
    SCOPED(buffer_free) struct buffer scratch = {0};
    int good = 0;
    for (int i = 0; i < sample->record_count; i++) {
        struct feature feature = feature_in(sample, i, name);
        int32_t label;
        good +=
            feature.kind != FEATURE_ABSENT && label_parse(&feature, classes, SAMPLE_UINT8, &scratch,
                                                          &label, &(struct td_error){{0}}) == TD_OK;
    }
    return 10 * good >= 9 * sample->record_count;
}

static bool holds_signs(const struct sample *sample, const char *name)
{
    bool signs = true;
    for (int i = 0; signs && i < sample->record_count; i++) {
        struct feature feature = feature_in(sample, i, name);
        int64_t whole = 0;
        float real = 0;
        if (feature.count == 1 && feature.kind == FEATURE_INT64)
            feature_copy_int64s(&feature, &whole);
        if (feature.count == 1 && feature.kind == FEATURE_FLOAT)
            feature_copy_floats(&feature, &real);
        signs = whole == 1 || whole == -1 || real == 1 || real == -1;
    }
    return signs;
}

static enum td_status describe_target(const struct sample *sample,
                                      const struct named_feature *target, struct td_error *err)
{
    struct findings *findings = sample->findings;
    findings->task = TASK_CLASSIFY;
    findings->target.feature = target->name;
    struct serialized_tensor inner;
    bool serialized = is_serialized(&target->feature, &inner);
    size_t size = serialized ? shape_size(inner.shape) : size_of(&target->feature);
    bool amounts = findings->asked.goal == GOAL_REGRESS;
    if (!amounts && size > 1 && size < MAX_CLASSES &&
        reads_as_labels(sample, target->name, (int)size) &&
        (serialized || target->feature.kind != FEATURE_BYTES || (size != 4 && size != 8))) {
        findings->one_hot = true;
        return findings_need_classes(findings, (int)size, err);
    }
    if (!amounts && reads_as_labels(sample, target->name, MAX_CLASSES)) {
        /* Unless the job says so, four bytes among four classes would be taken for one-hot. */
        findings->target.raw = target->feature.kind == FEATURE_BYTES && size > 1;
        findings->target.guess.type = size == 4 ? SAMPLE_INT32 : SAMPLE_INT64;
        return TD_OK;
    }
    if (!findings->asked.goal && holds_signs(sample, target->name))
        warn_of_signs(findings);
    findings->task = TASK_MAP;
    struct shape like_input = findings->input.guess.shape;
    like_input.channels = 0;
    return describe_side(sample, target,
                         findings->input.rigid ? like_input : shape_stated_aside(sample),
                         &findings->target, err);
}

static enum td_status refuse(const struct sample *sample, const char *why, struct td_error *err)
{
    SCOPED(buffer_free) struct buffer features = {0};
    example_describe(sample->records[0], &features);
    return td_fail(err, TD_BAD_DATA, "%s: %s; features present: %s",
                   sample->findings->places[SPLIT_TRAIN].inputs, why, buffer_text(&features));
}

static bool has_label_of_text(const struct sample *sample)
{
    for (int i = 0; i < sample->feature_count; i++)
        if (is_text(&sample->features[i].feature) && name_label_rank(sample->features[i].name))
            return true;
    return false;
}

static bool is_one_number(const struct feature *feature)
{
    return feature->kind != FEATURE_BYTES && feature->count == 1;
}

/* Whether the records are rows of a table: but for the target, all is text or single numbers. */
static bool has_columns(const struct sample *sample, const struct named_feature *target)
{
    int numbers = 0;
    for (const struct named_feature *each = sample->features;
         each < sample->features + sample->feature_count; each++) {
        if (each != target && !is_one_number(&each->feature) && !is_text(&each->feature))
            return false;
        numbers += each != target && is_one_number(&each->feature);
    }
    return target && numbers > 1;
}

static bool is_column_of_input(const struct named_feature *candidate)
{
    return is_one_number(&candidate->feature) && !is_named_as_target(candidate) &&
           !name_has_word(candidate->name, SERIAL_WORDS " key") && !strpbrk(candidate->name, ",\"");
}

static enum td_status describe_columns(const struct sample *sample,
                                       const struct named_feature *target, struct td_error *err)
{
    struct findings *findings = sample->findings;
    for (const struct named_feature *each = sample->features;
         each < sample->features + sample->feature_count; each++)
        if (each != target && is_column_of_input(each))
            side_add_column(&findings->input, each->name, 1, &findings->arena);
        else if (each != target)
            findings_note(findings, "Not used: the feature %s.", each->name);
    findings->input.rigid = true;
    if (!findings->input.feature)
        return refuse(sample, "no feature holds a picture or numbers", err);
    if (!findings->asked.label && !is_named_as_target(target))
        findings_warn(findings, "the feature %s is taken as the target; name another with --label",
                      target->name);
    return TD_OK;
}

static enum td_status describe_input(const struct sample *sample, const struct named_feature *input,
                                     const struct named_feature *target, struct td_error *err)
{
    if (has_columns(sample, target))
        return describe_columns(sample, target, err);
    if (!input || input == target)
        return refuse(sample, "no feature holds a picture or numbers", err);
    for (const struct named_feature *each = sample->features;
         each < sample->features + sample->feature_count; each++)
        if (each != input && each != target && !is_aside(each))
            findings_note(sample->findings, "Not used: the feature %s.", each->name);
    return describe_side(sample, input, shape_stated_aside(sample), &sample->findings->input, err);
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(((const struct named_feature *)a)->name,
                      ((const struct named_feature *)b)->name);
}

static enum td_status assign_features(struct sample *sample, struct td_error *err)
{
    struct findings *findings = sample->findings;
    enum td_status st = example_visit(sample->records[0], collect, sample, err);
    if (st != TD_OK)
        return td_wrap(err, st, "%s", findings->places[SPLIT_TRAIN].inputs);
    if (has_columns(sample, sample->features)) /* their stored order is arbitrary */
        qsort(sample->features, (size_t)sample->feature_count, sizeof *sample->features,
              compare_names);
    const struct named_feature *target = NULL;
    const char *label = findings->asked.label;
    for (int i = 0; label && i < sample->feature_count; i++)
        if (strcmp(sample->features[i].name, label) == 0)
            target = &sample->features[i];
    if (label && !target)
        return refuse(sample, "no feature has the name that --label gives", err);
    const struct named_feature *input = choose(sample, input_score, target);
    if (!label)
        target = choose(sample, target_score, input);
    /* Where all others are named like sizes, the target was the only choice for the input. */
    if (!target && input && is_named_as_target(input) && has_columns(sample, input))
        target = input;
    TD_TRY(describe_input(sample, input, target, err));
    if (label ? is_text(&target->feature)
              : has_label_of_text(sample) && (!target || !is_named_as_target(target)))
        return refuse(sample, "its labels are text, and a record's label must be a number", err);
    if (target)
        return describe_target(sample, target, err);
    findings->task = TASK_DENOISE;
    return findings->input.medium == MEDIUM_PICTURE
               ? TD_OK
               : refuse(sample, "no feature looks like a label or a target", err);
}

/* Bad records are passed over, as they will be met again. */
static enum td_status keep_first_records(struct sample *sample, struct source_reader *reader,
                                         struct arena *arena, struct td_error *err)
{
    while (sample->record_count < FIRST_RECORDS && arena->size_bytes <= FIRST_BYTES) {
        struct source_item item;
        TD_TRY(source_next(reader, &item, err));
        if (item.bad)
            continue;
        struct byte_span record = item.input.bytes;
        void *copy = arena_alloc(arena, record.size + 1, 1);
        if (!copy)
            return td_no_memory(err);
        record.data = memcpy(copy, record.data, record.size);
        sample->records[sample->record_count++] = record;
    }
    return TD_END;
}

enum td_status guess_records(struct findings *findings, const struct source_files *files,
                             struct td_error *err)
{
    struct sample sample = {.findings = findings};
    struct source_request request = {&(struct pipeline_options){0},
                                     files,
                                     .lots = ALL_LOTS,
                                     .whole_records = true,
                                     .progress = findings->progress,
                                     .activity = LOOKING};
    struct source_reader reader;
    enum td_status st = source_open(&request, &reader, err);
    if (st == TD_OK)
        st = keep_first_records(&sample, &reader, &reader.arena, err);
    if (st == TD_END)
        st = sample.record_count > 0 ? assign_features(&sample, err) : TD_OK;
    source_close(&reader);
    return st;
}
