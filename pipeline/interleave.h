/* The fixed order in which records enter the shuffle queue. Several files are open at once, each
 * in a lane, and the lanes give a record in turn. A lane whose file ends takes the next from the
 * file-name queue. All files of a pass end before the next pass begins.
 *
 * The producers step one of these as they read. The consumer steps another over the same elements
 * as it takes them, and that one is what a checkpoint stores. */
#pragma once

#include "pipeline/element.h"
#include "pipeline/plan.h"

enum { MAX_LANES = 16 }; /* results depend on it */

struct lane {
    int place; /* of its file, in the pass's order */
    struct record_position position;
    int64_t bad_records; /* met in the file so far */
};

struct interleave {
    int64_t pass, serial; /* of the next record */
    int crop;             /* its next crop */
    int pass_size, next_place;
    int turn, lane_count; /* there are no lanes between two passes */
    struct lane lanes[MAX_LANES];
};

static inline bool interleave_between_passes(const struct interleave *at)
{
    return at->lane_count == 0;
}

static inline bool interleave_ended(const struct interleave *at, const struct plan *plan)
{
    return at->pass >= plan->passes;
}

void interleave_begin_pass(struct interleave *at, const struct plan *plan);

/* Moves past an element that is not a failure. A lane that closes is replaced by the last one. */
void interleave_step(struct interleave *at, const struct plan *plan, const struct element *element);

/* File names not yet taken, up to `most`. */
int interleave_files_left(const struct interleave *at, const struct plan *plan, int most);
