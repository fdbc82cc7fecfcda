#include "pipeline/import/shards.h"

#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "base/checksum.h"
#include "base/files.h"
#include "base/random.h"
#include "base/system.h"
#include "pipeline/record/framing.h"

enum { MAX_SHARDS = 64, FLUSH_BYTES = 128 * 1024, FEISTEL_ROUNDS = 6 };

struct writers {
    /* fixed */
    const struct import *import;
    const struct items *items;
    struct shard *shards;
    int shard_count;
    int starter_cpu;

    atomic_int next_shard;
    /* Shards after a failed one give up, those before it go on: the error is always the same. */
    atomic_int first_failed;
    atomic_bool cancelled;
    atomic_flag reporting; /* some thread is in the progress callback */
    atomic_llong items_done;
};

struct shard {
    struct writers *writers;
    int index;
    struct source_file *result;
    struct atomic_file *file;
    struct buffer pending;
    struct buffer problems; /* messages, each with its NUL */
    struct buffer written;  /* the int64_t index of each record's item, if that is wanted */
    enum td_status status;
    struct td_error error;
};

/* A permutation of [0, count) that needs no memory: a Feistel network on the next even number of
 * bits, applied until the result is in range. The job's seed has no part in it, so that runs with
 * different seeds share an import. */
static int64_t mixed_index(int64_t index, int64_t count)
{
    int half_bits = 1;
    while ((count - 1) >> 2 * half_bits)
        half_bits++;
    uint64_t mask = ((uint64_t)1 << half_bits) - 1, key = random_key(0, RANDOM_IMPORT_ORDER);
    do {
        uint64_t left = (uint64_t)index >> half_bits, right = (uint64_t)index & mask;
        for (uint64_t round = 0; round < FEISTEL_ROUNDS; round++) {
            uint64_t next = left ^ (random_bits(key, right * FEISTEL_ROUNDS + round) & mask);
            left = right;
            right = next;
        }
        index = (int64_t)(left << half_bits | right);
    } while (index >= count);
    return index;
}

static enum td_status flush(struct shard *shard, struct td_error *err)
{
    struct buffer *pending = &shard->pending;
    TD_TRY(atomic_file_write(shard->file, pending->data, pending->size, err));
    shard->result->size_bytes += pending->size;
    buffer_clear(pending);
    return TD_OK;
}

static enum td_status add_item(struct shard *shard, int64_t index, struct buffer *scratch,
                               struct td_error *err)
{
    const struct items *items = shard->writers->items;
    struct buffer *pending = &shard->pending;
    size_t start = pending->size;
    TD_TRY(items->write(shard->writers->import, items->context, index, scratch, pending, err));
    if (pending->size == start)
        return TD_OK;
    const char *checksum = pending->data + pending->size - RECORD_FOOTER_BYTES;
    shard->result->fingerprint =
        hash_extend(shard->result->fingerprint, checksum, RECORD_FOOTER_BYTES);
    shard->result->records++;
    if (items->written)
        buffer_append(&shard->written, &index, sizeof index);
    return pending->size >= FLUSH_BYTES ? flush(shard, err) : TD_OK;
}

/* As import_tolerate, but the message waits for the caller's thread. */
static enum td_status shard_tolerate(struct shard *shard, enum td_status st, struct td_error *err)
{
    if (st != TD_BAD_DATA || !import_skips_bad_items(shard->writers->import))
        return st;
    buffer_append(&shard->problems, err->message, strlen(err->message) + 1);
    return buffer_status(&shard->problems, err);
}

/* TD_CANCELLED if the work should end. */
static enum td_status shard_poll(struct shard *shard)
{
    struct writers *writers = shard->writers;
    const struct import *import = writers->import;
    if (!atomic_flag_test_and_set(&writers->reporting)) {
        if (!progress_update(import->request->progress, import->activity,
                             (uint64_t)writers->items_done, (uint64_t)writers->items->count))
            writers->cancelled = true;
        atomic_flag_clear(&writers->reporting);
    }
    return writers->cancelled || shard->index > writers->first_failed ? TD_CANCELLED : TD_OK;
}

static enum td_status fill(struct shard *shard, struct buffer *scratch, struct td_error *err)
{
    struct writers *writers = shard->writers;
    const struct items *items = writers->items;
    int64_t end = items->count * (shard->index + 1) / writers->shard_count;
    TD_TRY(shard_poll(shard));
    TD_TRY(atomic_file_open(shard->result->path, &shard->file, err));
    for (int64_t i = items->count * shard->index / writers->shard_count; i < end; i++) {
        int64_t index = import_mixes(writers->import) ? mixed_index(i, items->count) : i;
        TD_TRY(shard_tolerate(shard, add_item(shard, index, scratch, err), err));
        writers->items_done++;
        TD_TRY(shard_poll(shard));
    }
    TD_TRY(flush(shard, err));
    return atomic_file_commit(shard->file, err);
}

static void *write_shards(void *argument)
{
    struct writers *writers = argument;
    struct buffer scratch = {0};
    for (int index; (index = writers->next_shard++) < writers->shard_count;) {
        struct shard *shard = &writers->shards[index];
        shard->status = fill(shard, &scratch, &shard->error);
        atomic_file_close(shard->file);
        buffer_free(&shard->pending);
        for (int first = writers->first_failed; shard->status != TD_OK && index < first;)
            if (atomic_compare_exchange_weak(&writers->first_failed, &first, index))
                break;
    }
    buffer_free(&scratch);
    return NULL;
}

/* Linux may leave a new thread on its starter's CPU for a second while others idle. */
static void *move_and_write_shards(void *argument)
{
    const struct writers *writers = argument;
    cpu_set_t allowed, others;
    if (writers->starter_cpu >= 0 && sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
        others = allowed;
        CPU_CLR(writers->starter_cpu, &others);
        if (sched_setaffinity(0, sizeof others, &others) == 0)
            sched_setaffinity(0, sizeof allowed, &allowed);
    }
    return write_shards(argument);
}

static enum td_status run_writers(struct writers *writers, struct td_error *err)
{
    struct thread threads[MAX_SHARDS] = {0};
    int count = writers->import->request->threads;
    enum td_status st = TD_OK;
    for (int i = 1; st == TD_OK && i < count && i < writers->shard_count; i++)
        st = thread_start(&threads[i], "import", move_and_write_shards, writers, err);
    if (st != TD_OK)
        writers->cancelled = true;
    write_shards(writers);
    for (int i = 0; i < MAX_SHARDS; i++)
        thread_join(&threads[i]);
    return st;
}

/* Reports what a shard holds and what went wrong in it, now on the caller's thread. */
static enum td_status conclude(struct import *import, const struct shard *shard,
                               struct td_error *err)
{
    for (size_t at = 0; at < shard->problems.size; at += strlen(shard->problems.data + at) + 1)
        TD_TRY(import_tolerate(import, td_fail(err, TD_BAD_DATA, "%s", shard->problems.data + at),
                               err));
    TD_TRY(buffer_status(&shard->written, err));
    const struct items *items = shard->writers->items;
    const int64_t *written = (const int64_t *)shard->written.data;
    for (size_t i = 0; i < shard->written.size / sizeof *written; i++)
        TD_TRY(items->written(import, items->context, written[i], err));
    *err = shard->error;
    return shard->status;
}

enum td_status shards_write(struct import *import, const struct items *items, struct td_error *err)
{
    int64_t wanted = items->count / items->per_shard;
    int count = wanted < 1 ? 1 : wanted > MAX_SHARDS ? MAX_SHARDS : (int)wanted;
    struct writers writers = {.import = import,
                              .items = items,
                              .shard_count = count,
                              .starter_cpu = sched_getcpu(),
                              .first_failed = count,
                              .reporting = ATOMIC_FLAG_INIT};
    struct source_file *results = arena_alloc(&import->arena, (size_t)count, sizeof *results);
    writers.shards = arena_alloc(&import->arena, (size_t)count, sizeof *writers.shards);
    for (int i = 0; results && writers.shards && i < count; i++) {
        results[i].path = arena_printf(&import->arena, "%s/%s-%05d-of-%05d.tfrecords", import->dir,
                                       split_name(import->split), i, count);
        writers.shards[i] = (struct shard){.writers = &writers, .index = i, .result = &results[i]};
    }
    if (!results || !writers.shards || import->arena.failed)
        return td_no_memory(err);
    import->manifest.shards = results;
    import->manifest.shard_count = count;

    enum td_status st = run_writers(&writers, err);
    for (int i = 0; i < count; i++) {
        if (st == TD_OK)
            st = conclude(import, &writers.shards[i], err);
        buffer_free(&writers.shards[i].problems);
        buffer_free(&writers.shards[i].written);
    }
    return st;
}
