/* Residual networks that turn pictures into better ones. They grow with the time that there is. */
#include <math.h>

#include "trainctl/init/builder.h"

enum { SMALL_WINDOW = 24, FILTER_UNIT = 16 };

/* The cost of the network over that of the usual one. More time goes to a larger network and to
 * more steps in equal parts. */
static double growth(const struct choices *choices)
{
    return fmin(sqrt(relative_time(choices)), 8);
}

static int grown(int filters, double factor)
{
    return FILTER_UNIT * (int)fmax(round(filters * factor / FILTER_UNIT), 1);
}

/* Returns the name of the last. */
static const char *add_blocks(struct builder *b, const char *stem, int count, const char *from)
{
    for (int i = 1; i <= count; i++) {
        const char *name = builder_name(b, stem, i);
        const char *change = recipe_format(b->recipe, "%sb", name);
        builder_conv_relu(b, recipe_format(b->recipe, "%sa", name), b->shape.channels, 3, 1);
        builder_conv(b, change, b->shape.channels, 3, 1);
        builder_join(b, name, "add", from, change);
        from = name;
    }
    return from;
}

void build_denoiser(struct builder *b, const struct choices *choices)
{
    double factor = cbrt(growth(choices));
    int fine = grown(32, factor), step = builder_divides(b, 2) ? 2 : 1;
    bool residual = shape_equal(b->shape, choices->output) && choices->design != DESIGN_BLIND_SPOT;
    builder_conv(b, "features", fine, 3, 1);
    const char *detail = add_blocks(b, "before", 1, "features");
    b->why = "Most of the work is done at half the size, where a layer sees twice as far.";
    builder_conv(b, "down", grown(48, factor), step, step);
    add_blocks(b, "coarse", (int)fmax(round(4 * factor), 1), "down");
    builder_transpose(b, "up", fine, step);
    builder_join(b, "joined", "add", detail, "up");
    add_blocks(b, "after", 1, "joined");
    builder_conv(b, residual ? "correction" : "output", choices->output.channels, 3, 1);
    b->why = "The network has to learn only what to change.";
    if (residual)
        builder_join(b, "output", "add", "input", "correction");
}

void build_enlarger(struct builder *b, const struct choices *choices)
{
    double factor = cbrt(growth(choices));
    int times = choices->output.width / choices->input.width;
    bool residual = choices->input.channels == choices->output.channels;
    b->why = "All the work is done at the small size.";
    builder_conv(b, "features", grown(32, fmax(factor, 1)), 3, 1);
    add_blocks(b, "block", (int)fmax(round(8 * factor * fmin(factor, 1)), 2), "features");
    builder_conv(b, "cells", choices->output.channels * times * times, 3, 1);
    builder_layer(b, residual ? "detail" : "output", "pixel_shuffle");
    builder_number(b, "factor", times);
    if (!residual)
        return;
    builder_upsample(b, "smooth", times);
    builder_from(b, "input");
    b->why = "The network has to learn only what plain enlarging lacks.";
    builder_join(b, "output", "add", "smooth", "detail");
}

void shape_enlarger(struct choices *choices)
{
    const struct findings *findings = choices->findings;
    int times = findings->asked.scale;
    if (!times) {
        shape_pairs(choices, SMALL_WINDOW, 1);
        return;
    }
    shape_pairs(choices, SMALL_WINDOW * times, times);
    struct shape whole = choices->input;
    choices->input.height /= times;
    choices->input.width /= times;
    choices->output.height = choices->input.height * times;
    choices->output.width = choices->input.width * times;
    if (!shape_equal(whole, choices->output))
        choices->fit = FIT_CROP;
    recipe_set_number(choices->recipe, SECTION_AUGMENT, "shrink", times,
                      "makes the inputs; [input] shape is their size");
}

void optimize_residual(const struct choices *choices)
{
    struct recipe *recipe = choices->recipe;
    recipe_set(recipe, SECTION_TRAIN, "beta2", "0.99", NULL);
    recipe_set(recipe, SECTION_TRAIN, "weight_init", "truncated_normal", NULL);
    recipe_set(recipe, SECTION_TRAIN, "weight_stddev", "0.03",
               "small, so that each block starts near the identity");
}
