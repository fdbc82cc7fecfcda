#include "pipeline/shuffle_queue.h"

#include <stdlib.h>

#include "base/random.h"

struct draw {
    int slot, last;
};

static uint64_t shuffle_key(const struct plan *plan)
{
    return random_key(plan->options.seed, RANDOM_SHUFFLE);
}

static int choose_slot(uint64_t key, int64_t draw, int size)
{
    return (int)random_below(key, (uint64_t)draw, (uint64_t)size);
}

enum td_status shuffle_queue_init(struct shuffle_queue *queue, const struct plan *plan,
                                  struct td_error *err)
{
    *queue = (struct shuffle_queue){
        .window = calloc((size_t)plan->window, sizeof(struct element *)),
        .key = shuffle_key(plan),
        .batch = calloc((size_t)plan->batch_size, sizeof(struct element *)),
        .undo = calloc((size_t)plan->batch_size, sizeof(struct draw)),
    };
    return queue->window && queue->batch && queue->undo ? TD_OK : td_no_memory(err);
}

void shuffle_queue_free(struct shuffle_queue *queue)
{
    free(queue->window);
    free(queue->batch);
    free(queue->undo);
}

void shuffle_queue_begin_batch(struct shuffle_queue *queue, struct element_pool *pool)
{
    while (queue->batch_size > 0)
        element_pool_give(pool, queue->batch[--queue->batch_size]);
    queue->size_before_batch = queue->size;
}

void shuffle_queue_draw(struct shuffle_queue *queue)
{
    struct draw draw = {choose_slot(queue->key, queue->draws++, queue->size), queue->size - 1};
    queue->undo[queue->batch_size] = draw;
    queue->batch[queue->batch_size++] = queue->window[draw.slot];
    element_prefetch(queue->window[draw.slot], false);
    queue->window[draw.slot] = queue->window[draw.last];
    queue->size--;
}

void shuffle_queue_undo_batch(struct shuffle_queue *queue)
{
    for (; queue->batch_size > 0; queue->draws--) {
        struct draw draw = queue->undo[--queue->batch_size];
        queue->window[draw.last] = queue->window[draw.slot];
        queue->window[draw.slot] = queue->batch[queue->batch_size];
    }
    queue->size = queue->size_before_batch;
}

int64_t shuffle_queue_foresee(const struct plan *plan, int64_t draws, int64_t ahead)
{
    uint64_t key = shuffle_key(plan);
    int last = plan->window - 1, slot = ahead < last ? (int)ahead : last;
    for (int64_t later = ahead - slot;; later++) {
        int chosen = choose_slot(key, draws + later, plan->window);
        if (chosen == slot)
            return later;
        if (slot == last)
            slot = chosen;
    }
}
