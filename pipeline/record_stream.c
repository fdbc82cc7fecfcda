#include "pipeline/record_stream.h"

#include <stdlib.h>

static void order_files(struct record_stream *stream)
{
    const struct plan *plan = stream->plan;
    file_queue_order(&plan->files, stream->at.pass, plan->shuffle, plan->options.seed,
                     stream->order);
}

enum td_status record_stream_open(struct record_stream *stream, const struct plan *plan,
                                  const struct interleave *from, struct td_error *err)
{
    *stream = (struct record_stream){.plan = plan, .at = *from};
    stream->order = calloc((size_t)plan->files.source.file_count, sizeof *stream->order);
    if (!stream->order)
        return td_no_memory(err);
    if (!interleave_between_passes(from))
        order_files(stream);
    return TD_OK;
}

void record_stream_close(struct record_stream *stream)
{
    for (int i = 0; i < MAX_LANES; i++)
        record_reader_close(stream->readers[i]);
    record_stream_end_fetching(stream);
    free(stream->order);
}

static const char *path_of(const struct record_stream *stream, int file)
{
    return stream->plan->files.source.files[file].path;
}

/* A compressed file is inflated on the way, so that goes in stretches that can be cancelled. */
static enum td_status seek(const struct plan *plan, struct record_reader *reader,
                           struct record_position position, struct td_error *err)
{
    const uint64_t stretch = 4 << 20;
    if (record_reader_compression(reader) != RECORD_PLAIN && position.offset < RECORD_PAST_END) {
        struct record_position at = record_reader_tell(reader);
        for (; at.offset + stretch < position.offset; at.offset += stretch) {
            if (plan_cancelled(plan))
                return TD_CANCELLED;
            TD_TRY(record_reader_seek(reader, at, err));
        }
    }
    return record_reader_seek(reader, position, err);
}

static enum td_status open_lane(struct record_stream *stream, int file, struct td_error *err)
{
    struct record_position position = stream->at.lanes[stream->at.turn].position;
    struct record_reader **reader = &stream->readers[stream->at.turn];
    if (position.offset >= RECORD_PAST_END)
        return TD_END;
    TD_TRY(record_reader_open(path_of(stream, file), reader, err));
    return seek(stream->plan, *reader, position, err);
}

static enum td_status skip_damage(struct record_reader *reader, struct element *place,
                                  struct td_error *err)
{
    TD_TRY(record_reader_skip_damage(reader, err));
    place->next_offset = record_reader_tell(reader).offset;
    return TD_BAD_DATA;
}

enum td_status record_stream_read(struct record_stream *stream, struct element *place,
                                  struct byte_span *record, struct td_error *err)
{
    struct interleave *at = &stream->at;
    if (interleave_between_passes(at)) {
        interleave_begin_pass(at, stream->plan);
        order_files(stream);
    }
    const struct lane *lane = &at->lanes[at->turn];
    place->origin =
        (struct origin){stream->order[lane->place], at->crop, at->serial, lane->position};
    place->next_offset = RECORD_PAST_END;
    if (!stream->readers[at->turn])
        TD_TRY(open_lane(stream, place->origin.file, err));

    struct record_reader *reader = stream->readers[at->turn];
    struct record found;
    enum td_status st = record_reader_next(reader, &found, err);
    if (st == TD_BAD_DATA && stream->plan->options.data.on_error == ON_ERROR_SKIP)
        return skip_damage(reader, place, err);
    if (st != TD_OK)
        return st;
    *record = (struct byte_span){found.data, found.size};
    place->next_offset = found.offset + found.size + RECORD_FRAME_BYTES;
    return TD_OK;
}

static void close_lane(struct record_stream *stream, int lane, const struct origin *end)
{
    stream->ended_records += (double)end->position.index;
    stream->ended_bytes += (double)stream->plan->files.source.files[end->file].size_bytes;
    record_reader_close(stream->readers[lane]);
    stream->readers[lane] = NULL;
}

void record_stream_step(struct record_stream *stream, const struct element *element)
{
    int turn = stream->at.turn, lane_count = stream->at.lane_count;
    interleave_step(&stream->at, stream->plan, element);
    if (element->kind == ELEMENT_END_OF_FILE)
        close_lane(stream, turn, &element->origin);
    else if (stream->at.turn != turn && stream->readers[turn])
        record_reader_trim(stream->readers[turn]);
    if (stream->at.lane_count < lane_count) {
        stream->readers[turn] = stream->readers[lane_count - 1];
        stream->readers[lane_count - 1] = NULL;
    }
}

enum td_status record_stream_fetch(struct record_stream *stream, const struct origin *origin,
                                   struct byte_span *record, struct td_error *err)
{
    const char *path = path_of(stream, origin->file);
    if (!stream->fetcher || stream->fetched_file != origin->file) {
        record_stream_end_fetching(stream);
        TD_TRY(record_reader_open(path, &stream->fetcher, err));
        stream->fetched_file = origin->file;
    }
    TD_TRY(seek(stream->plan, stream->fetcher, origin->position, err));
    struct record found;
    enum td_status st = record_reader_next(stream->fetcher, &found, err);
    if (st == TD_END) {
        td_error_set(err, "the file is cut short: it no longer holds this record");
        record_error_prefix(err, path, origin->position);
        return TD_BAD_DATA;
    }
    if (st == TD_OK)
        *record = (struct byte_span){found.data, found.size};
    return st;
}

void record_stream_end_fetching(struct record_stream *stream)
{
    record_reader_close(stream->fetcher);
    stream->fetcher = NULL;
}

double record_stream_bytes_per_record(const struct record_stream *stream)
{
    double records = stream->ended_records, bytes = stream->ended_bytes;
    for (int i = 0; i < stream->at.lane_count; i++) {
        if (!stream->readers[i])
            continue;
        records += (double)stream->at.lanes[i].position.index;
        bytes += (double)record_reader_stored_offset(stream->readers[i]);
    }
    return records > 0 ? bytes / records : 0;
}
