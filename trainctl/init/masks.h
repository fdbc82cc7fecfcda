/* Whether the targets of pictures are masks, and how their classes are coded. */
#pragma once

#include "pipeline/import/source_item.h"
#include "pipeline/options.h"

struct findings;

/* What the target pictures hold, so far. Zero-initialise it. */
struct mask_census {
    uint64_t values[MAX_MASK_CLASSES + 1]; /* the different ones, as red, green and blue */
    int count;
    uint8_t hints[256]; /* by a value's low byte, where it was last found */
    bool too_many, coloured, lossy;
    bool impossible; /* some value is no whole number from 0 to 65535 */
    int highest;
    double pixels, runs;          /* of equal pixels along the rows */
    double dark, bright;          /* pixels near 0, and near the top of 8 or 16 bits */
    double between, between_runs; /* those that are neither exactly */
};

/* The keys of [target], for TASK_SEGMENT. */
struct mask_coding {
    const char *values, *ignore; /* or NULL */
};

/* Whether the next target may be a mask. Once the first ones show pictures, the rest are spared. */
bool masks_wanted(const struct findings *findings);
enum td_status masks_add(struct findings *findings, const struct content *content,
                         struct td_error *err);
/* After all the splits: sets the task, the classes and the coding, if the targets are masks. */
enum td_status masks_conclude(struct findings *findings, struct td_error *err);
/* TD_BAD_USAGE unless the text is a value or a colour, as --ignore takes. */
enum td_status masks_parse_value(const char *text, uint64_t *out, struct td_error *err);
