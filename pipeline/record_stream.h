/* The records of a source, in the order of the interleave. One thread at a time. */
#pragma once

#include "pipeline/interleave.h"
#include "pipeline/record/example.h"

struct record_stream {
    const struct plan *plan;
    struct interleave at;
    int *order; /* of the files in the current pass */
    struct record_reader *readers[MAX_LANES];
    struct record_reader *fetcher; /* for record_stream_fetch */
    int fetched_file;
    double ended_records, ended_bytes; /* of the files that were read to their end */
};

/* Opens no file yet. After a failure too, the stream needs closing. */
enum td_status record_stream_open(struct record_stream *stream, const struct plan *plan,
                                  const struct interleave *from, struct td_error *err);
void record_stream_close(struct record_stream *stream);

/* Reads the next record of a stream that has not ended, and sets `place->origin` and
 * `place->next_offset`. TD_END is the end of one file. With on_error = skip, the next offset lies
 * past any damage. The record is valid until its last element has been stepped over. */
enum td_status record_stream_read(struct record_stream *stream, struct element *place,
                                  struct byte_span *record, struct td_error *err);
/* Moves past each element that was made of what was read. */
void record_stream_step(struct record_stream *stream, const struct element *element);

/* Reads a record again, apart from the order. It is valid until the next fetch. Ascending
 * positions cost least. */
enum td_status record_stream_fetch(struct record_stream *stream, const struct origin *origin,
                                   struct byte_span *record, struct td_error *err);
void record_stream_end_fetching(struct record_stream *stream);

/* Of the records read so far, as their files store them; 0 before the first. */
double record_stream_bytes_per_record(const struct record_stream *stream);
