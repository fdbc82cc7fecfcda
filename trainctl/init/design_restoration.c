/* Residual networks that turn pictures into better ones. They grow with the time that there is. */
#include <math.h>

#include "trainctl/init/builder.h"

enum { WINDOW = 48, LARGE_WINDOW = 64, FILTER_UNIT = 16 };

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

/* Windows of `times` the side, of which the input is a reduced copy. */
static void shape_reduced(struct choices *choices, int side, int times, int unit)
{
    shape_pairs(choices, side * times, unit * times);
    choices->input.height /= times;
    choices->input.width /= times;
    choices->reduction = times;
}

/* A deeper network sees further, and learns best where that is not mostly padding. */
static int window_side(const struct choices *choices)
{
    return growth(choices) >= 2 ? LARGE_WINDOW : WINDOW;
}

void shape_restorer(struct choices *choices)
{
    shape_pairs(choices, window_side(choices), 4);
}

void shape_pixel_pairs(struct choices *choices)
{
    shape_reduced(choices, window_side(choices), 2, 2);
    choices->output = choices->input;
    choices->fit = FIT_CROP; /* the pictures to clean are not halved */
    recipe_set(choices->recipe, SECTION_AUGMENT, "pixel_pairs", "yes",
               "a quarter of the pixels are the input, and the rest make the target");
}

void shape_enlarger(struct choices *choices)
{
    int times = choices->findings->asked.scale, side = window_side(choices) / 2;
    if (!times) {
        shape_pairs(choices, side, 1);
        return;
    }
    shape_reduced(choices, side, times, 1);
    struct shape whole = choices->output;
    choices->output.height = choices->input.height * times;
    choices->output.width = choices->input.width * times;
    if (!shape_equal(whole, choices->output))
        choices->fit = FIT_CROP;
    recipe_set_number(choices->recipe, SECTION_AUGMENT, "shrink", times,
                      "makes the inputs; [input] shape is their size");
}

/* A wider network and a longer run both want a lower rate. */
void optimize_residual(struct choices *choices)
{
    struct recipe *recipe = choices->recipe;
    double rate = choices->learning_rate / cbrt(fmax(growth(choices), 0.5));
    choices->learning_rate = tidy(rate * 1e6) / 1e6;
    recipe_set(recipe, SECTION_TRAIN, "optimizer", "muon", "needs far fewer steps than adam here");
    recipe_set(recipe, SECTION_TRAIN, "weight_decay", "0.1", NULL);
    recipe_set(recipe, SECTION_TRAIN, "beta2", "0.99", NULL);
    recipe_set(recipe, SECTION_TRAIN, "weight_init", "truncated_normal", NULL);
    recipe_set(recipe, SECTION_TRAIN, "weight_stddev", "0.03",
               "small, so that each block starts near the identity");
}
