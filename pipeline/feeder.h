/* Turns records into elements, a run at a time. One thread at a time reads from the feeder, each
 * with a cutter of its own. A run ends at a record whose cut is slow, which stays in the cutter, so
 * that the next thread can read on meanwhile. What goes wrong becomes the news of an element. */
#pragma once

#include "pipeline/decoder.h"
#include "pipeline/record_stream.h"

enum { RUN_ELEMENTS = 64 }; /* a run stops once it has this many */

struct cutter {
    struct decoder decoder;
    struct element **elements; /* [plan.crops]: those of its record */
    int deferred;              /* how many of them wait for cutter_finish */
};

/* After a failure too, the cutter needs freeing. */
enum td_status cutter_init(struct cutter *cutter, const struct plan *plan, struct td_error *err);
void cutter_free(struct cutter *cutter);
/* Makes the slow cut. Needs nothing of the feeder. */
void cutter_finish(struct cutter *cutter);

struct feeder {
    const struct plan *plan;
    struct record_stream stream;
    /* Of the shuffle queue. They tell which pictures are for other ranks. */
    int64_t first_draw; /* at the start */
    int64_t ahead;      /* examples in front of the next, since the start */
    bool halted;        /* by an error, after which nothing will be taken */
};

static inline bool feeder_is_over(const struct feeder *feeder)
{
    return feeder->halted || interleave_ended(&feeder->stream.at, feeder->plan);
}

/* Fills `ring[plan.prefetch]` from `slot` on with the next elements in the order, at least one and
 * at most `space`, which is at least plan.crops. Returns their number. */
int feeder_read_run(struct feeder *feeder, struct cutter *cutter, struct element *const *ring,
                    int slot, int space);

/* Puts examples that have only their origin into the order that is cheapest to load. */
void feeder_sort_loads(struct element **loads, int count);
/* Loads the first of them, and those after it that are cut from the same reading of its record.
 * Returns their number. */
int feeder_load(struct feeder *feeder, struct cutter *cutter, struct element *const *loads,
                int most);
