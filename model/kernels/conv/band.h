/* The input of a direct correlation, a cache-sized band at a time.
 *
 * The phase grid of each image is cut into vertical strips, and a line is one row of one strip.
 * Lines are numbered by image, strip and row, and a band is any range of them. Staging a band
 * copies each input that it reads once, with zeros for the padding, so the inner loops meet no
 * edges. An input that needs no padding can also be read in place. */
#pragma once

#include "model/kernels/bfloat16.h"
#include "model/kernels/conv/correlation.h"
#include "model/kernels/conv/team.h"

/* What a staged float is. In bfloat16 it is a word, whose halves must be terms of one sum. */
enum band_format {
    BAND_FLOATS,
    BAND_CHANNEL_PAIRS, /* neighbouring channels */
    BAND_IMAGE_PAIRS,   /* a channel of neighbouring images, which then count as one image */
};

struct band_layout {
    enum band_format format;
    struct phase_grid y, x;
    int strips, strip_cells;
    int max_lines; /* in a band */
    int max_cells;
    int channels;        /* floats from one staged pixel to the next */
    ptrdiff_t row;       /* and from one staged row to the next */
    size_t staged_bytes; /* 0 if read in place */
};

struct band_line {
    ptrdiff_t staged; /* offset of the first input within the first cell's reach */
    ptrdiff_t image;  /* the first of a pair */
    int y, x, cells;  /* on the phase grid */
};

/* For bands of about `cells` cells, with room for `channels` floats in each pixel. */
struct band_layout band_layout_of(const struct correlation *c, enum band_format format,
                                  int channels, int cells);
/* For bands of all channels of a group, read in place if they can be. */
struct band_layout band_layout_of_whole_pixels(const struct correlation *c, enum band_format format,
                                               int cells);

static inline int band_images_together(const struct band_layout *layout)
{
    return layout->format == BAND_IMAGE_PAIRS ? 2 : 1;
}

static inline ptrdiff_t band_lines(const struct band_layout *layout, int images)
{
    return divide_up(images, band_images_together(layout)) * layout->strips * layout->y.cells;
}

struct band {
    const struct kernels *kernels;
    const struct bfloat16_kernels *bfloat16; /* unless the format is floats */
    const struct correlation *correlation;
    const struct band_layout *layout;
    int images; /* in the batch */
    struct range channels;
    float *staged;           /* staged_bytes */
    struct band_line *lines; /* max_lines */

    /* Set by band_stage. */
    const float *values; /* what the lines' offsets refer to */
    int line_count;
};

void band_stage(struct band *band, const float *input, struct range lines);
/* Copies pixels of one image of a tensor in the band's format. `from` is the first of them. */
void band_copy_pixels(const struct band *band, const struct pairing *pixels, const float *from,
                      ptrdiff_t image, ptrdiff_t image_floats);

/* Add to a lookahead what the band after `lines` will read of the input, or touch of a tensor with
 * `cell` pixels to a cell. Whichever task it belongs to, the same thread is likely to run it. */
void band_foresee_input(const struct band *band, const float *input, struct range lines,
                        struct lookahead *ahead);
void band_foresee_output(const struct band *band, const struct images *output, struct extent cell,
                         struct range lines, struct lookahead *ahead);
