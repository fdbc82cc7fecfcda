/* Record files. All are read, since the last of them may hold a class that no other has. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/codec/image.h"
#include "pipeline/label.h"
#include "pipeline/record/reader.h"
#include "pipeline/tensor_feature.h"
#include "trainctl/init/look.h"
#include "trainctl/init/record_roles.h"

enum { FIRST_RECORDS = 32, FIRST_BYTES = 64 << 20 };

struct record_look {
    struct findings *findings;
    enum split split;
    /* TD_END to read no more. */
    enum td_status (*visit)(struct record_look *look, struct byte_span record,
                            struct td_error *err);

    struct byte_span first[FIRST_RECORDS];
    int first_count;
    struct byte_span keys[2 * TENSOR_KEY_COUNT]; /* the input's, then the target's */
    struct tensor_options readers[2];
    struct buffer scratch;
    struct arena arena;
};

static enum td_status keep_record(struct record_look *look, struct byte_span record,
                                  struct td_error *err)
{
    uint8_t *copy = arena_alloc(&look->arena, record.size + 1, 1);
    if (!copy)
        return td_no_memory(err);
    look->first[look->first_count++] =
        (struct byte_span){memcpy(copy, record.data, record.size), record.size};
    return look->first_count == FIRST_RECORDS || look->arena.size_bytes > FIRST_BYTES ? TD_END
                                                                                      : TD_OK;
}

static enum td_status parse_side(struct record_look *look, const struct feature *found, int index,
                                 struct tensor_feature *tensor, struct appearance *out,
                                 struct td_error *err)
{
    const struct tensor_options *reader = &look->readers[index];
    found += index * TENSOR_KEY_COUNT;
    enum fit fit = reader->shape.rank > 1 ? FIT_RESIZE : FIT_EXACT;
    enum td_status st = found->kind == FEATURE_ABSENT
                            ? td_fail(err, TD_BAD_DATA, "missing")
                            : tensor_feature_parse(found, reader, fit, tensor, err);
    if (st != TD_OK)
        return td_wrap(err, st, "feature %s", reader->feature);
    *out = (struct appearance){tensor->type, tensor->shape, 0};
    return TD_OK;
}

static enum td_status parse_label(struct record_look *look, const struct feature *feature,
                                  int *label, struct td_error *err)
{
    int classes = look->findings->one_hot_classes ? look->findings->one_hot_classes : MAX_CLASSES;
    enum td_status st =
        feature->kind == FEATURE_ABSENT
            ? td_fail(err, TD_BAD_DATA, "missing")
            : label_parse(feature, classes, SAMPLE_UINT8, &look->scratch, label, err);
    return st == TD_OK ? st : td_wrap(err, st, "feature %s", look->readers[1].feature);
}

/* The caller frees the data. */
static enum td_status load_values(struct record_look *look, const struct tensor_feature *tensor,
                                  struct samples *out, struct td_error *err)
{
    if (tensor->format != FORMAT_UNKNOWN)
        return image_decode(tensor->feature.first.data, tensor->feature.first.size, 0, out, err);
    struct samples view;
    TD_TRY(tensor_feature_view(tensor, &look->scratch, &view, err));
    *out = (struct samples){view.type, view.shape, malloc(samples_size_bytes(&view))};
    if (!out->data)
        return td_no_memory(err);
    memcpy(out->data, view.data, samples_size_bytes(&view));
    return TD_OK;
}

static enum td_status add_values(struct record_look *look, const struct sighting *sighting,
                                 const struct tensor_feature tensors[static 2],
                                 struct td_error *err)
{
    struct samples input = {0}, target = {0};
    enum td_status st = load_values(look, &tensors[0], &input, err);
    if (st == TD_OK && look->findings->task == TASK_MAP)
        st = load_values(look, &tensors[1], &target, err);
    if (st == TD_OK)
        findings_add_values(look->findings, sighting, &input, &target);
    free(input.data);
    free(target.data);
    return st;
}

static enum td_status count_record(struct record_look *look, struct byte_span record,
                                   struct td_error *err)
{
    struct findings *findings = look->findings;
    struct feature found[COUNT_OF(look->keys)];
    struct tensor_feature tensors[2] = {0};
    struct sighting sighting = {.split = look->split, .identity = record};
    int sides = findings->task == TASK_DENOISE ? 1 : 2;
    TD_TRY(example_find(record, look->keys, sides * TENSOR_KEY_COUNT, found, err));
    TD_TRY(parse_side(look, found, 0, &tensors[0], &sighting.input, err));
    if (findings->task == TASK_MAP)
        TD_TRY(parse_side(look, found, 1, &tensors[1], &sighting.target, err));
    if (findings->task == TASK_CLASSIFY)
        TD_TRY(parse_label(look, &found[TENSOR_KEY_COUNT], &sighting.label, err));
    TD_TRY(findings_count(findings, &sighting, err));
    return findings_want_values(findings, &sighting) ? add_values(look, &sighting, tensors, err)
                                                     : TD_OK;
}

/* `done` and `total` are the bytes of the earlier files and of all. */
static enum td_status read_records(struct record_look *look, struct record_reader *reader,
                                   const char *path, uint64_t done, uint64_t total,
                                   struct td_error *err)
{
    for (;;) {
        TD_TRY(findings_show_progress(look->findings, done + record_reader_stored_offset(reader),
                                      total));
        struct record record;
        struct record_position position = record_reader_tell(reader);
        enum td_status st = record_reader_next(reader, &record, err);
        if (st == TD_END)
            return TD_OK;
        if (st == TD_BAD_DATA) {
            findings_tolerate(look->findings, st, err);
            TD_TRY(record_reader_skip_damage(reader, err));
            continue;
        }
        TD_TRY(st);
        st = look->visit(look, (struct byte_span){record.data, record.size}, err);
        if (st == TD_BAD_DATA)
            record_error_prefix(err, path, position);
        TD_TRY(findings_tolerate(look->findings, st, err));
    }
}

static enum td_status read_files(struct record_look *look, const struct listing *listing,
                                 struct td_error *err)
{
    uint64_t done = 0, total = 0;
    for (int i = 0; i < listing->file_count; i++)
        total += listing->files[i].size_bytes;
    for (int i = 0; i < listing->file_count; done += listing->files[i++].size_bytes) {
        struct record_reader *reader;
        TD_TRY(record_reader_open(listing->files[i].path, &reader, err));
        enum td_status st = read_records(look, reader, listing->files[i].path, done, total, err);
        record_reader_close(reader);
        if (st != TD_OK)
            return st == TD_END ? TD_OK : st;
    }
    return TD_OK;
}

static void prepare_reader(struct record_look *look, int index, const struct side *side)
{
    static const char *const suffixes[TENSOR_KEY_COUNT] = {"", "/shape", "/type"};
    look->readers[index] = (struct tensor_options){
        .feature = side->feature, .shape = side->guess.shape, .raw_type = side->guess.type};
    for (int i = 0; side->feature && i < TENSOR_KEY_COUNT; i++) {
        const char *key = arena_printf(&look->arena, "%s%s", side->feature, suffixes[i]);
        look->keys[index * TENSOR_KEY_COUNT + i] =
            (struct byte_span){(const uint8_t *)key, key ? strlen(key) : 0};
    }
}

static enum td_status look_at_files(struct record_look *look, const struct listing *listing,
                                    struct td_error *err)
{
    struct findings *findings = look->findings;
    if (look->split == SPLIT_TRAIN) {
        look->visit = keep_record;
        TD_TRY(read_files(look, listing, err));
        if (look->first_count == 0)
            return TD_OK;
        findings->bad_items = 0; /* they will be met again */
        TD_TRY(record_roles_find(look->first, look->first_count, findings, err));
    }
    prepare_reader(look, 0, &findings->input);
    prepare_reader(look, 1, &findings->target);
    look->visit = count_record;
    return look->arena.failed ? td_no_memory(err) : read_files(look, listing, err);
}

enum td_status look_at_records(struct findings *findings, enum split split,
                               const struct listing *listing, struct td_error *err)
{
    struct record_look look = {.findings = findings, .split = split};
    enum td_status st = look_at_files(&look, listing, err);
    buffer_free(&look.scratch);
    arena_free(&look.arena);
    return st;
}
