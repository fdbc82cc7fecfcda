/* A training pipeline's position as bytes; state.proto has the format. */
#include <limits.h>

#include "base/message.h"
#include "base/scoped.h"
#include "pipeline/pipeline_private.h"
#include "pipeline/state.pb-c.h"

enum { STATE_VERSION = 1 };

/* An array of `count` pointers, each to a message of its own with default values. */
static void *new_messages(struct arena *arena, const ProtobufCMessageDescriptor *type, int count)
{
    void **pointers = arena_alloc(arena, (size_t)count + 1, sizeof *pointers);
    char *messages = arena_alloc(arena, (size_t)count + 1, type->sizeof_message);
    for (int i = 0; pointers && messages && i < count; i++) {
        pointers[i] = messages + (size_t)i * type->sizeof_message;
        protobuf_c_message_init(type, pointers[i]);
    }
    return pointers;
}

static void fill_lists(const struct pipeline *pipeline, Saved__Pipeline *saved)
{
    const struct interleave *at = &pipeline->intake.position.at;
    const struct file_queue *files = &pipeline->plan.files;
    for (; (int)saved->n_files < files->source.file_count; saved->n_files++) {
        const struct file_history *file = &files->history[saved->n_files];
        Saved__File *out = saved->files[saved->n_files];
        *out = (Saved__File){out->base, file->fingerprint, file->first_pass, file->bad_records};
    }
    for (; (int)saved->n_window < pipeline->queue.size; saved->n_window++) {
        const struct origin *origin = &pipeline->queue.window[saved->n_window]->origin;
        Saved__Origin *out = saved->window[saved->n_window];
        *out = (Saved__Origin){out->base,
                               origin->file,
                               origin->crop,
                               origin->serial,
                               origin->position.offset,
                               origin->position.index};
    }
    for (; (int)saved->n_lanes < at->lane_count; saved->n_lanes++) {
        const struct lane *lane = &at->lanes[saved->n_lanes];
        Saved__Lane *out = saved->lanes[saved->n_lanes];
        *out = (Saved__Lane){out->base, lane->place, lane->position.offset, lane->position.index,
                             lane->bad_records};
    }
}

enum td_status pipeline_save(struct pipeline *pipeline, struct buffer *out, struct td_error *err)
{
    const struct intake_position *position = &pipeline->intake.position;
    const struct source *source = &pipeline->plan.files.source;
    const struct interleave *at = &position->at;
    Saved__Pipeline saved = SAVED__PIPELINE__INIT;
    saved.version = STATE_VERSION;
    saved.pass = at->pass;
    saved.serial = at->serial;
    saved.crop = at->crop;
    saved.next_place = at->next_place;
    saved.turn = at->turn;
    saved.draws = pipeline->queue.draws;
    saved.pass_examples = position->pass_examples;
    saved.pass_left_out = position->pass_left_out;
    saved.last_pass_examples = position->last_pass_examples;
    saved.whole_epochs = pipeline->whole_epochs;
    saved.skipped_records = pipeline->intake.skipped_records;
    saved.source_origin = source->origin;

    SCOPED(arena_free) struct arena arena = {0};
    saved.files = new_messages(&arena, &saved__file__descriptor, source->file_count);
    saved.window = new_messages(&arena, &saved__origin__descriptor, pipeline->queue.size);
    saved.lanes = new_messages(&arena, &saved__lane__descriptor, at->lane_count);
    if (arena.failed)
        return td_no_memory(err);
    fill_lists(pipeline, &saved);
    message_append(out, &saved.base);
    return buffer_status(out, err);
}

static bool below(int64_t value, int64_t bound)
{
    return value >= 0 && value < bound;
}

/* Far from overflowing. */
static bool is_count(int64_t value)
{
    return below(value, INT64_MAX / 4);
}

static bool read_files(const Saved__Pipeline *saved, struct file_history *files,
                       struct interleave *at)
{
    for (size_t i = 0; i < saved->n_files; i++) {
        const Saved__File *file = saved->files[i];
        if (!is_count(file->first_pass) || !is_count(file->bad_records))
            return false;
        files[i] = (struct file_history){file->fingerprint, file->first_pass, file->bad_records};
        at->pass_size += file->first_pass <= saved->pass;
    }
    return at->pass_size > 0;
}

static bool read_window(const Saved__Pipeline *saved, struct pipeline *pipeline)
{
    for (size_t i = 0; i < saved->n_window; i++) {
        const Saved__Origin *origin = saved->window[i];
        if (!below(origin->file, (int64_t)saved->n_files) ||
            !below(origin->crop, pipeline->plan.crops) || !is_count(origin->index))
            return false;
        struct element *element = element_pool_take(&pipeline->pool);
        element->origin = (struct origin){
            origin->file, origin->crop, origin->serial, {origin->offset, origin->index}};
        shuffle_queue_push(&pipeline->queue, element);
    }
    return true;
}

static bool read_lanes(const Saved__Pipeline *saved, struct interleave *at)
{
    for (; at->lane_count < (int)saved->n_lanes; at->lane_count++) {
        const Saved__Lane *lane = saved->lanes[at->lane_count];
        if (!below(lane->place, at->pass_size) || !is_count(lane->index) ||
            !is_count(lane->bad_records))
            return false;
        at->lanes[at->lane_count] =
            (struct lane){lane->place, {lane->offset, lane->index}, lane->bad_records};
    }
    return at->lane_count == 0 ||
           (below(at->turn, at->lane_count) && below(at->next_place, at->pass_size + 1));
}

static bool has_sound_counts(const Saved__Pipeline *saved, const struct plan *plan)
{
    const int64_t counts[] = {saved->pass,
                              saved->serial,
                              saved->draws,
                              saved->whole_epochs,
                              saved->pass_examples,
                              saved->last_pass_examples,
                              saved->skipped_records,
                              saved->pass_left_out};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (!is_count(counts[i]))
            return false;
    return saved->n_lanes <= MAX_LANES && saved->n_window < (size_t)plan->window &&
           saved->n_files < INT_MAX && below(saved->crop, plan->crops);
}

static enum td_status fail_damaged(struct td_error *err)
{
    return td_fail(err, TD_BAD_DATA,
                   "the saved position in the data is damaged, or is another job's");
}

enum td_status pipeline_restore(struct pipeline *pipeline, const void *data, size_t size,
                                struct td_error *err)
{
    SCOPED(arena_free) struct arena arena = {0};
    void *message;
    if (message_unpack(&saved__pipeline__descriptor, data, size, &arena, &message, err) ==
        TD_NO_MEMORY)
        return TD_NO_MEMORY;
    const Saved__Pipeline *saved = message;
    if (saved && saved->version > STATE_VERSION)
        return td_fail(err, TD_BAD_JOB,
                       "the saved position in the data has format %u, from a newer trainerd",
                       saved->version);
    if (!saved || saved->version == 0 || !has_sound_counts(saved, &pipeline->plan))
        return fail_damaged(err);

    pipeline->intake.position = (struct intake_position){
        .at = {.pass = saved->pass,
               .serial = saved->serial,
               .crop = saved->crop,
               .next_place = saved->next_place,
               .turn = saved->turn},
        .pass_examples = saved->pass_examples,
        .pass_left_out = saved->pass_left_out,
        .last_pass_examples = saved->last_pass_examples,
    };
    pipeline->intake.skipped_records = saved->skipped_records;
    pipeline->queue.draws = saved->draws;
    pipeline->whole_epochs = saved->whole_epochs;

    struct interleave *at = &pipeline->intake.position.at;
    struct file_history *files = arena_alloc(&arena, saved->n_files + 1, sizeof *files);
    if (!files)
        return td_no_memory(err);
    if (!read_files(saved, files, at) || !read_window(saved, pipeline) || !read_lanes(saved, at))
        return fail_damaged(err);
    return pipeline_follow_files(pipeline, files, (int)saved->n_files, saved->source_origin, err);
}
