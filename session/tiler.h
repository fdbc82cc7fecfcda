/* Passes an image of any size through a fully convolutional model, in bounded memory.
 *
 * Tiles overlap by as much as an edge can influence, start where the model's strides line up, and
 * keep only the outputs that no cut has touched, so the result is that of the whole image at once.
 * An image that the strides do not divide as they did in training is first mirrored out, at its
 * bottom and right, to a size that they do. */
#pragma once

#include "base/progress.h"
#include "model/network.h"
#include "pipeline/scaling.h"

/* Whether the model turns pictures or sounds into others, and has no layer that fixes their size.
 */
bool takes_any_size(const struct model *model, const struct pipeline_options *options);

struct tiler;

enum td_status tiler_create(struct model *model, struct engine *engine, enum precision precision,
                            struct tiler **out, struct td_error *err);
void tiler_destroy(struct tiler *tiler);

/* Every output's size over its input's, or 0 where that is not one whole number. */
struct extent tiler_enlargement(const struct tiler *tiler);
/* Sizes that differ from the trained ones by multiples of these need no mirroring. */
struct extent tiler_alignment(const struct tiler *tiler);

/* After the model's variables have changed. */
void tiler_load_variables(struct tiler *tiler);

/* Prepares for images of this shape, and gives the shape of their output. An image too small for
 * the model is TD_BAD_DATA. */
enum td_status tiler_plan(struct tiler *tiler, struct shape input, struct shape *output,
                          struct td_error *err);

struct tiler_image {
    void *values;
    /* If set, `values` are stored samples, scaled a row of a tile at a time. Else, floats. */
    const struct scaling *scaling;
    /* For an output, in place of both: `values` are one byte for each pixel, which this gives. */
    void (*pick)(const float *outputs, int channels, size_t pixels, uint8_t *out);
};

/* With the shapes of the last plan. TD_OK or TD_CANCELLED. */
enum td_status tiler_run(struct tiler *tiler, const struct tiler_image *input,
                         const struct tiler_image *output, const struct progress *progress);
