#include "events/event_log.h"

#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/log.h"
#include "base/system.h"
#include "events/entry.h"
#include "events/event_file.h"

enum {
    QUEUE_LIMIT_BYTES = 2 << 20, /* a larger entry is let in alone */
    WAKE_BYTES = 64 << 10,       /* less than this waits for a flush, which spares wake-ups */
    WRITE_BYTES = 256 << 10,
    FILE_COUNT = STREAM_ROOT + 1,
};

const char *const event_stream_names[STREAM_COUNT] = {"train", "validation", "test"};

struct event_log {
    /* fixed after open */
    struct arena arena;
    struct thread thread;

    /* the log's thread only */
    struct event_file files[FILE_COUNT];
    struct buffer scratch;

    /* guarded by mu */
    pthread_mutex_t mu;
    pthread_cond_t work, progress;
    struct entry *first, **last;
    size_t waiting_bytes; /* in the list */
    size_t held_bytes;    /* in the list or with the thread */
    bool flush, closing;
    uint64_t syncs_asked, syncs_done;
    uint64_t lost; /* events that nobody has been told of yet */
    uint64_t train_bytes;
    enum td_status write_status, sync_status;
    struct td_error write_error, sync_error;
};

/* The log's thread */

bool entry_emit(const struct entry *entry, Events__Event *event)
{
    event->wall_time = entry->wall_time;
    event->step = entry->at.step;
    return event_file_add(&entry->at.log->files[entry->at.stream], event);
}

bool entry_emit_value(const struct entry *entry, Events__Value *value)
{
    value->tag = entry->tag;
    Events__Summary summary = EVENTS__SUMMARY__INIT;
    summary.n_value = 1;
    summary.value = &value;
    Events__Event event = EVENTS__EVENT__INIT;
    event.summary = &summary;
    return entry_emit(entry, &event);
}

/* Frees the entries, and returns how many were lost. */
static uint64_t encode_entries(struct event_log *log, struct entry *entry)
{
    uint64_t lost = 0;
    for (struct entry *next; entry; entry = next) {
        buffer_clear(&log->scratch);
        lost += !entry->encode(entry, &log->scratch);
        if (log->scratch.capacity > WRITE_BYTES)
            buffer_free(&log->scratch);

        struct event_file *file = &log->files[entry->at.stream];
        struct td_error ignored; /* write_files tries again */
        if (file->pending.size >= WRITE_BYTES && !file->stalled)
            event_file_write(file, &ignored);
        next = entry->next;
        free(entry);
    }
    return lost;
}

static enum td_status write_files(struct event_log *log, bool sync, struct td_error *err)
{
    enum td_status worst = TD_OK;
    for (struct event_file *file = log->files; file < log->files + FILE_COUNT; file++) {
        enum td_status st = sync ? event_file_sync(file, err) : event_file_write(file, err);
        if (st != TD_OK)
            worst = st;
    }
    return worst;
}

/* Takes all that is queued to the files. Called with the lock, which it drops meanwhile. */
static void drain(struct event_log *log)
{
    struct entry *entries = log->first;
    size_t bytes = log->waiting_bytes;
    uint64_t syncs = log->syncs_asked;
    bool sync = syncs > log->syncs_done;
    log->first = NULL;
    log->last = &log->first;
    log->waiting_bytes = 0;
    log->flush = false;
    pthread_mutex_unlock(&log->mu);

    uint64_t lost = encode_entries(log, entries);
    struct td_error err;
    enum td_status st = write_files(log, sync, &err);

    pthread_mutex_lock(&log->mu);
    log->held_bytes -= bytes;
    log->lost += lost;
    log->train_bytes = log->files[STREAM_TRAIN].folder_bytes;
    log->write_status = st;
    if (st != TD_OK)
        log->write_error = err;
    if (sync) {
        log->syncs_done = syncs;
        log->sync_status = st;
        log->sync_error = log->write_error;
    }
    pthread_cond_broadcast(&log->progress);
}

static void *run_writer(void *argument)
{
    struct event_log *log = argument;
    pthread_mutex_lock(&log->mu);
    for (bool last = false; !last;) {
        while (!log->flush && !log->closing && log->waiting_bytes < WAKE_BYTES)
            pthread_cond_wait(&log->work, &log->mu);
        last = log->closing;
        drain(log);
        if (log->lost > 0 && (log->write_status == TD_OK || last)) {
            unsigned long long lost = log->lost;
            log->lost = 0;
            pthread_mutex_unlock(&log->mu);
            log_warning("Left out %llu of TensorBoard's events for lack of memory or disk space.",
                        lost);
            pthread_mutex_lock(&log->mu);
        }
    }
    pthread_mutex_unlock(&log->mu);
    return NULL;
}

/* The callers' side */

enum td_status event_log_open(const char *run_dir, const int64_t first_steps[STREAM_COUNT],
                              struct event_log **out, struct td_error *err)
{
    struct event_log *log = calloc(1, sizeof *log);
    *out = NULL;
    if (!log)
        return td_no_memory(err);
    pthread_mutex_init(&log->mu, NULL);
    pthread_cond_init(&log->work, NULL);
    pthread_cond_init(&log->progress, NULL);
    log->last = &log->first;
    for (int i = 0; i < STREAM_COUNT; i++) {
        const char *folder = arena_printf(&log->arena, "%s/%s", run_dir, event_stream_names[i]);
        event_file_init(&log->files[i], folder, first_steps[i]);
    }
    /* TensorBoard keeps the first settings that it reads, so the older ones have to go. */
    event_file_init(&log->files[STREAM_ROOT], arena_strdup(&log->arena, run_dir), 0);
    log->files[STREAM_ROOT].replaces = true;

    enum td_status st = log->arena.failed
                            ? td_no_memory(err)
                            : thread_start(&log->thread, "events", run_writer, log, err);
    if (st == TD_OK)
        *out = log;
    else
        event_log_close(log);
    return st;
}

void event_log_close(struct event_log *log)
{
    if (!log)
        return;
    pthread_mutex_lock(&log->mu);
    log->closing = true;
    pthread_cond_signal(&log->work);
    pthread_mutex_unlock(&log->mu);
    thread_join(&log->thread);

    for (int i = 0; i < FILE_COUNT; i++)
        event_file_close(&log->files[i]);
    buffer_free(&log->scratch);
    arena_free(&log->arena);
    pthread_cond_destroy(&log->progress);
    pthread_cond_destroy(&log->work);
    pthread_mutex_destroy(&log->mu);
    free(log);
}

/* Called with the lock. */
static void ask_flush(struct event_log *log)
{
    log->flush = true;
    pthread_cond_signal(&log->work);
}

void event_log_flush(struct event_log *log)
{
    pthread_mutex_lock(&log->mu);
    ask_flush(log);
    pthread_mutex_unlock(&log->mu);
}

enum td_status event_log_sync(struct event_log *log, struct td_error *err)
{
    pthread_mutex_lock(&log->mu);
    uint64_t ticket = ++log->syncs_asked;
    ask_flush(log);
    while (log->syncs_done < ticket)
        pthread_cond_wait(&log->progress, &log->mu);
    enum td_status st = log->sync_status;
    if (st != TD_OK)
        *err = log->sync_error;
    pthread_mutex_unlock(&log->mu);
    return st;
}

bool event_log_error(struct event_log *log, struct td_error *err)
{
    pthread_mutex_lock(&log->mu);
    bool failed = log->write_status != TD_OK;
    if (failed)
        *err = log->write_error;
    pthread_mutex_unlock(&log->mu);
    return failed;
}

uint64_t event_log_train_bytes(struct event_log *log)
{
    pthread_mutex_lock(&log->mu);
    uint64_t bytes = log->train_bytes;
    pthread_mutex_unlock(&log->mu);
    return bytes;
}

static void count_loss(struct event_log *log)
{
    pthread_mutex_lock(&log->mu);
    log->lost++;
    pthread_mutex_unlock(&log->mu);
}

struct entry *entry_create(struct event_point at, entry_encoder *encode, const char *tag,
                           size_t payload_bytes)
{
    struct event_log *log = at.log;
    size_t tag_bytes = strlen(tag) + 1;
    size_t size_bytes = sizeof(struct entry) + payload_bytes + tag_bytes;
    pthread_mutex_lock(&log->mu);
    while (log->held_bytes > 0 && log->held_bytes + size_bytes > QUEUE_LIMIT_BYTES) {
        ask_flush(log);
        pthread_cond_wait(&log->progress, &log->mu);
    }
    pthread_mutex_unlock(&log->mu);

    struct entry *entry = malloc(size_bytes);
    if (!entry) {
        count_loss(log);
        return NULL;
    }
    *entry = (struct entry){
        .size_bytes = size_bytes, .at = at, .wall_time = wall_seconds(), .encode = encode};
    entry->tag = memcpy(entry->payload + payload_bytes, tag, tag_bytes);
    return entry;
}

void entry_submit(struct entry *entry)
{
    struct event_log *log = entry->at.log;
    pthread_mutex_lock(&log->mu);
    *log->last = entry;
    log->last = &entry->next;
    log->held_bytes += entry->size_bytes;
    log->waiting_bytes += entry->size_bytes;
    if (log->waiting_bytes >= WAKE_BYTES)
        pthread_cond_signal(&log->work);
    pthread_mutex_unlock(&log->mu);
}

void entry_submit_copy(struct event_point at, entry_encoder *encode, const char *tag,
                       const void *data, size_t size)
{
    if (!data) {
        count_loss(at.log);
        return;
    }
    struct entry *entry = entry_create(at, encode, tag, size);
    if (entry) {
        memcpy(entry->payload, data, size);
        entry_submit(entry);
    }
}
