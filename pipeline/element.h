/* What travels through the queues: an example in its stored type, or news in its place. */
#pragma once

#include "base/batch.h"
#include "pipeline/codec/samples.h"
#include "pipeline/record/reader.h"

/* All that is needed to make an example again. */
struct origin {
    int file, crop;
    int64_t serial; /* of the record, counted over the whole run; it decides the crops */
    struct record_position position;
};

static inline bool origins_share_record(const struct origin *a, const struct origin *b)
{
    return a->file == b->file && a->position.offset == b->position.offset;
}

enum element_kind {
    ELEMENT_EXAMPLE,
    ELEMENT_BAD_RECORD, /* in place of each of its crops, or of the last alone */
    ELEMENT_LEFT_OUT,   /* a record that `balance` leaves out of this pass */
    ELEMENT_END_OF_FILE,
    ELEMENT_FAILURE, /* of the system, not of the data */
};

struct element {
    enum element_kind kind;
    enum td_status status; /* of a bad record or a failure */
    bool loaded;           /* an example has its contents, and not only its origin */
    bool decoding;         /* the producers' own */
    union {
        int32_t label;
        int32_t focus; /* the pixel of the record's mask that its window must hold, or -1 */
    };
    struct levels levels;         /* of the input's whole picture, if the job normalizes */
    struct samples input, target; /* in `storage` */
    struct buffer storage;        /* or the message that goes with `status` */
    struct origin origin;
    uint64_t next_offset; /* in its file */
};

/* Elements and their contents lie anywhere in memory, where the CPU would not look ahead by itself.
 * Whoever will come to one soon asks for the element first, and a little later for its storage. */
enum { CACHE_LINE_BYTES = 64, MOST_PREFETCHED_BYTES = 1024 };

static inline void prefetch_bytes(const void *data, size_t size, bool to_write)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < size && i < MOST_PREFETCHED_BYTES; i += CACHE_LINE_BYTES) {
        if (to_write)
            __builtin_prefetch((const char *)data + i, 1);
        else
            __builtin_prefetch((const char *)data + i, 0);
    }
}

static inline void element_prefetch(const struct element *element, bool to_write)
{
    prefetch_bytes(element, sizeof *element, to_write);
}

static inline void element_prefetch_storage(const struct element *element, bool to_write)
{
    prefetch_bytes(element->storage.data, element->storage.size, to_write);
}

/* Turns examples that could not be made into the news of it. */
void elements_fail(struct element *const *elements, int count, enum td_status status,
                   const struct td_error *err);
/* That news as an error. */
enum td_status element_error(const struct element *element, struct td_error *err);

/* A fixed number of elements, whose storage is kept between uses. One thread. */
struct element_pool {
    struct element *elements, **spare;
    size_t count, spare_count;
};

/* After a failure too, the pool needs freeing. */
enum td_status element_pool_init(struct element_pool *pool, size_t count, struct td_error *err);
void element_pool_free(struct element_pool *pool);
/* Takes back every element but these. */
void element_pool_reclaim(struct element_pool *pool, struct element *const *kept, int kept_count);

static inline struct element *element_pool_take(struct element_pool *pool)
{
    return pool->spare[--pool->spare_count];
}

static inline void element_pool_give(struct element_pool *pool, struct element *element)
{
    pool->spare[pool->spare_count++] = element;
}
