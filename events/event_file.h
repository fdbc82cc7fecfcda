/* The event file that one process keeps in one folder. One thread at a time.
 *
 * A file is TFRecords of Event: the file version, SessionLog.START, then the caller's events.
 * TensorBoard reads nothing past a torn record, so a write that fails is taken up again at the
 * very byte where it stopped. Until then events wait in memory, up to a limit. */
#pragma once

#include "base/buffer.h"
#include "events/event.pb-c.h"

struct event_file {
    const char *folder; /* borrowed; created when there is something to write */
    bool replaces;      /* once durable, the file removes the earlier ones that did so too */

    int fd;                /* -1 until the first write */
    bool begun;            /* the version and START are written, or pending */
    bool stalled;          /* the last write failed */
    bool unsynced;         /* bytes were written since the last sync */
    bool listed;           /* the folder's entry is durable */
    int64_t next_step;     /* for START: TensorBoard forgets older files from this step on */
    long long name_time;   /* the number in the newest name that we have seen or given */
    uint64_t folder_bytes; /* of all event files there, as of the last write */
    struct buffer pending; /* whole records, less what is written of the first */
};

void event_file_init(struct event_file *file, const char *folder, int64_t first_step);
void event_file_close(struct event_file *file);

/* Adds an event to what is pending. False if there is no room for it. */
bool event_file_add(struct event_file *file, const Events__Event *event);
enum td_status event_file_write(struct event_file *file, struct td_error *err);
/* Writes, and makes the file durable. */
enum td_status event_file_sync(struct event_file *file, struct td_error *err);
