/* The file-name queue. Each pass is the whole list, freshly shuffled. The order is a function of
 * the seed and the pass, so the queue needs no thread and no state: it is asked by place. */
#pragma once

#include "base/arena.h"
#include "pipeline/source.h"

struct file_history {
    uint64_t fingerprint;
    int64_t first_pass;  /* that includes the file */
    int64_t bad_records; /* counted and named so far; the consumer's own */
};

struct file_queue {
    struct source source;         /* a copy */
    struct file_history *history; /* [source.file_count] */
    int64_t newest_pass;          /* the greatest first_pass */
    struct arena arena;
};

/* Every file is in every pass. After a failure too, the queue needs freeing. */
enum td_status file_queue_init(struct file_queue *files, const struct source *source,
                               struct td_error *err);
void file_queue_free(struct file_queue *files);

/* Takes over from an earlier list. If all its files are still here, returns true and sets
 * `moved_to[earlier_count]` to their numbers; the rest join at `joining_pass`. */
bool file_queue_extend(struct file_queue *files, const struct file_history *earlier,
                       int earlier_count, int64_t joining_pass, int *moved_to);
/* Otherwise: all files join at `pass`, and only their bad records are remembered. */
void file_queue_replace(struct file_queue *files, const struct file_history *earlier,
                        int earlier_count, int64_t pass);

int file_queue_pass_size(const struct file_queue *files, int64_t pass);
/* Fills `order` with the numbers of the pass's files. */
void file_queue_order(const struct file_queue *files, int64_t pass, bool shuffle, uint64_t seed,
                      int *order);

/* The records of all files, or -1 unless each has been counted. */
int64_t file_queue_records(const struct file_queue *files);
uint64_t file_queue_size_bytes(const struct file_queue *files);
