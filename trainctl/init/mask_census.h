/* Counts what the target pictures hold, from which masks.h concludes. */
#pragma once

#include "base/arena.h"
#include "pipeline/import/source_item.h"
#include "pipeline/options.h"

/* A stored value is its red, green and blue, of 16 bits each. */
static inline uint64_t mask_colour(uint64_t red, uint64_t green, uint64_t blue)
{
    return red << 32 | green << 16 | blue;
}

static inline uint64_t mask_grey(uint64_t value)
{
    return mask_colour(value, value, value);
}

#define NO_MASK_VALUE UINT64_MAX

struct mask_value {
    uint64_t value;
    const char *first_file; /* that holds it */
    bool transparent;       /* somewhere */
    /* In the training masks. Its width in one is the mean length of its runs, along the rows or
     * the columns, whichever is less, as a share of the side of a square of the mask's area. */
    double pixels, runs, masks, log_widths, log_width_squares;
    double in_first_half[2]; /* masks in which its centre is in the upper half, and in the left */
};

struct mask_census {
    struct mask_value values[MAX_MASK_CLASSES + 1]; /* the different ones */
    int count;
    uint8_t hints[256]; /* by a value's low byte, where it was last found */
    bool too_many, coloured, lossy;
    bool impossible; /* some value is no whole number from 0 to 65535 */
    bool gaps;       /* some mask lacks a number below its highest */
    int highest;
    double pixels, runs;          /* of equal pixels along the rows */
    double dark, bright;          /* pixels near 0, and near the top of 8 or 16 bits */
    double between, between_runs; /* those that are neither exactly */
    double ignored;               /* pixels, which count in nothing above */
    int masks, blank_masks;       /* for training; and those of them that have only one value */
};

/* Pictures with palettes can be read in two ways, and only all of them show which is meant.
 * Zero-initialise it. */
struct mask_readings {
    struct mask_census by_index, by_colour;
    struct {
        bool met;
        uint64_t colour;
    } indices[256];
    const char *first_jpeg;
    bool some_with_palette, some_without, palettes_differ;
};

/* Pixels of the value `ignored` are left out. The names of files go into `arena`. */
enum td_status mask_readings_add(struct mask_readings *readings, const struct content *content,
                                 bool training, uint64_t ignored, struct arena *arena,
                                 struct td_error *err);
/* The likelier reading so far. */
const struct mask_census *mask_readings_choose(const struct mask_readings *readings);
