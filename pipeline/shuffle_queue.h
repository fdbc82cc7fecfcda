/* The window of the shuffle queue: the oldest undrawn examples, among which each draw chooses.
 * As in TensorFlow, a draw takes a uniformly random slot and moves the last element into the hole.
 * The consumer's own. */
#pragma once

#include "pipeline/element.h"
#include "pipeline/plan.h"

struct shuffle_queue {
    struct element **window; /* [plan.window] */
    int size;
    int64_t draws; /* since the run began */
    uint64_t key;

    /* The batch being built, which can be put back. */
    struct element **batch; /* [plan.batch_size] */
    struct draw *undo;
    int batch_size, size_before_batch;
};

/* After a failure too, the queue needs freeing. */
enum td_status shuffle_queue_init(struct shuffle_queue *queue, const struct plan *plan,
                                  struct td_error *err);
void shuffle_queue_free(struct shuffle_queue *queue);

static inline void shuffle_queue_push(struct shuffle_queue *queue, struct element *element)
{
    queue->window[queue->size++] = element;
}

/* Gives the last batch's elements back to the pool. */
void shuffle_queue_begin_batch(struct shuffle_queue *queue, struct element_pool *pool);
/* Moves one element from a window that is not empty to the batch. */
void shuffle_queue_draw(struct shuffle_queue *queue);
/* Makes all as it was when the batch began. What was pushed since is forgotten. */
void shuffle_queue_undo_batch(struct shuffle_queue *queue);

/* How many draws after the first `draws` an example will leave, if `ahead` examples are in front
 * of it and the window is full at every draw. Any thread. */
int64_t shuffle_queue_foresee(const struct plan *plan, int64_t draws, int64_t ahead);
