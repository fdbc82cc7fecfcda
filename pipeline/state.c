#include "pipeline/state.h"

#include <limits.h>

#include "base/message.h"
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

static void fill_lists(const struct pipeline_state *state, Saved__Pipeline *saved)
{
    const struct interleave *at = &state->position.at;
    for (; (int)saved->n_files < state->file_count; saved->n_files++) {
        const struct file_history *file = &state->files[saved->n_files];
        Saved__File *out = saved->files[saved->n_files];
        *out = (Saved__File){out->base, file->fingerprint, file->first_pass, file->bad_records};
    }
    for (; (int)saved->n_window < state->window_size; saved->n_window++) {
        const struct origin *origin = &state->window[saved->n_window];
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

enum td_status pipeline_state_encode(const struct pipeline_state *state, struct buffer *out,
                                     struct td_error *err)
{
    const struct interleave *at = &state->position.at;
    Saved__Pipeline saved = SAVED__PIPELINE__INIT;
    saved.version = STATE_VERSION;
    saved.pass = at->pass;
    saved.serial = at->serial;
    saved.crop = at->crop;
    saved.next_place = at->next_place;
    saved.turn = at->turn;
    saved.draws = state->draws;
    saved.pass_examples = state->position.pass_examples;
    saved.pass_left_out = state->position.pass_left_out;
    saved.last_pass_examples = state->position.last_pass_examples;
    saved.whole_epochs = state->whole_epochs;
    saved.skipped_records = state->skipped_records;
    saved.source_origin = state->source_origin;

    struct arena arena = {0};
    saved.files = new_messages(&arena, &saved__file__descriptor, state->file_count);
    saved.window = new_messages(&arena, &saved__origin__descriptor, state->window_size);
    saved.lanes = new_messages(&arena, &saved__lane__descriptor, at->lane_count);
    uint8_t *room = NULL;
    if (!arena.failed) {
        fill_lists(state, &saved);
        room = buffer_extend(out, saved__pipeline__get_packed_size(&saved));
    }
    if (room)
        saved__pipeline__pack(&saved, room);
    arena_free(&arena);
    return room ? TD_OK : td_no_memory(err);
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

static bool read_files(const Saved__Pipeline *saved, struct pipeline_state *out)
{
    for (; out->file_count < (int)saved->n_files; out->file_count++) {
        const Saved__File *file = saved->files[out->file_count];
        if (!is_count(file->first_pass) || !is_count(file->bad_records))
            return false;
        out->files[out->file_count] =
            (struct file_history){file->fingerprint, file->first_pass, file->bad_records};
        out->position.at.pass_size += file->first_pass <= saved->pass;
    }
    return out->position.at.pass_size > 0;
}

static bool read_window(const Saved__Pipeline *saved, const struct plan *plan,
                        struct pipeline_state *out)
{
    for (; out->window_size < (int)saved->n_window; out->window_size++) {
        const Saved__Origin *origin = saved->window[out->window_size];
        if (!below(origin->file, out->file_count) || !below(origin->crop, plan->crops) ||
            !is_count(origin->index))
            return false;
        out->window[out->window_size] = (struct origin){
            origin->file, origin->crop, origin->serial, {origin->offset, origin->index}};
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

enum td_status pipeline_state_decode(const void *data, size_t size, const struct plan *plan,
                                     struct arena *arena, struct pipeline_state *out,
                                     struct td_error *err)
{
    ProtobufCAllocator allocator = {message_alloc, message_keep, arena};
    const Saved__Pipeline *saved = saved__pipeline__unpack(&allocator, size, data);
    if (saved && saved->version > STATE_VERSION)
        return td_fail(err, TD_BAD_JOB,
                       "the saved position in the data has format %u, from a newer trainerd",
                       saved->version);
    bool sound = saved && saved->version > 0 && has_sound_counts(saved, plan);
    if (sound) {
        *out = (struct pipeline_state){
            .files = arena_alloc(arena, saved->n_files + 1, sizeof *out->files),
            .window = arena_alloc(arena, saved->n_window + 1, sizeof *out->window),
            .position = {.at = {.pass = saved->pass,
                                .serial = saved->serial,
                                .crop = saved->crop,
                                .next_place = saved->next_place,
                                .turn = saved->turn},
                         .pass_examples = saved->pass_examples,
                         .pass_left_out = saved->pass_left_out,
                         .last_pass_examples = saved->last_pass_examples},
            .draws = saved->draws,
            .whole_epochs = saved->whole_epochs,
            .skipped_records = saved->skipped_records,
            .source_origin = saved->source_origin,
        };
    }
    if (arena->failed)
        return td_no_memory(err);
    if (sound && read_files(saved, out) && read_window(saved, plan, out) &&
        read_lanes(saved, &out->position.at))
        return TD_OK;
    return td_fail(err, TD_BAD_DATA,
                   "the saved position in the data is damaged, or is another job's");
}
