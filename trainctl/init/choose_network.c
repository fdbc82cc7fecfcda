/* The layers of classifiers, regressions and the plain U-Net. */
#include "trainctl/init/builder.h"

/* Pooling first, if `pool_size` is above 1, leaves less to normalise. */
static void stage(struct builder *b, int number, int filters, int kernel, int stride, int pool_size)
{
    builder_conv(b, builder_name(b, "conv", number), filters, kernel, stride);
    recipe_set(b->recipe, SECTION_LAYER, "bias", "no", NULL);
    if (pool_size > 1)
        builder_pool(b, builder_name(b, "pool", number), pool_size);
    builder_norm(b, builder_name(b, "norm", number));
    builder_relu(b);
}

static void pool_all(struct builder *b)
{
    builder_layer(b, "strongest", "global_max_pool");
    b->shape = shape_of_vector(b->shape.channels);
}

void build_perceptron(struct builder *b, const struct choices *choices)
{
    (void)choices;
    builder_dense(b, "hidden1", b->shape.channels > 64 ? 256 : 64);
    builder_relu(b);
    builder_dense(b, "hidden2", 64);
    builder_relu(b);
}

void build_small(struct builder *b, const struct choices *choices)
{
    for (int i = 1;
         i == 1 || (i == 2 && builder_shorter_side(b) >= 4) || builder_shorter_side(b) > 8; i++) {
        builder_conv_relu(b, builder_name(b, "conv", i), i == 1 ? 32 : 64, 3,
                          builder_shorter_side(b) > 64 ? 2 : 1);
        if (builder_shorter_side(b) >= 8)
            builder_pool(b, builder_name(b, "pool", i), 2);
    }
    builder_dense(b, "hidden", 128);
    builder_relu(b);
    if (choices->findings->task == TASK_MAP)
        return;
    builder_layer(b, "dropout", "dropout");
    builder_number(b, "keep_probability", 0.6);
}

void build_scene(struct builder *b, const struct choices *choices)
{
    (void)choices;
    int number = 1;
    stage(b, number++, 16, 3, builder_shorter_side(b) > 56 ? 2 : 1, 2);
    for (; number < 4 || builder_shorter_side(b) > 8; number++)
        stage(b, number, number == 2 ? 32 : 64, 3, 1, 2);
    stage(b, number, 64, 3, 1, 1);
    b->why = "Keeps each filter's strongest response, wherever in the picture it is.";
    pool_all(b);
}

/* Without the last batch norm, edges that every picture has drown the fault, and training does not
 * find it. With few faults to learn from, a patch is only 31 pixels wide: a wider one lets the
 * network learn what happens to lie around each. */
void build_inspector(struct builder *b, const struct choices *choices)
{
    b->why = "Each filter of the last convolution judges one patch of the picture at a time.";
    stage(b, 1, 16, 3, builder_shorter_side(b) > 80 ? 2 : 1, 2);
    stage(b, 2, 16, 3, 1, 2);
    stage(b, 3, 32, 3, 1, 2);
    stage(b, 4, 32, choices->few_faults ? 1 : 3, 1, 1);
    b->why = "The most suspect patch decides, so a small spot is not averaged away.";
    pool_all(b);
    b->why = "Takes away what all the pictures have in common.";
    builder_norm(b, "unusual");
}

void build_listener(struct builder *b, const struct choices *choices)
{
    (void)choices;
    int number = 1;
    b->why = "A bank of filters, and then the loudness of each over ever longer times.";
    stage(b, number++, 32, 64, 8, 4);
    for (; number < 3 || builder_shorter_side(b) > 64; number++)
        stage(b, number, number == 2 ? 32 : 64, 5, 1, 4);
    stage(b, number, 64, 5, 1, 1);
    builder_layer(b, "mean", "global_avg_pool");
    b->shape = shape_of_vector(b->shape.channels);
}

void build_unet(struct builder *b, const struct choices *choices)
{
    enum { FILTERS = 16 };
    struct shape input = b->shape, output = choices->output;
    int kernel = b->sound ? 15 : 3, step = b->sound ? 4 : 2;
    int depth = builder_divides(b, step) + builder_divides(b, step * step);
    b->why = "A U-Net: the way down sees ever more of the surroundings, and the way up joins that "
             "to the detail.";
    for (int level = 0; level <= depth; level++) {
        if (level > 0)
            builder_pool(b, builder_name(b, "pool", level), step);
        builder_conv_relu(b, recipe_format(b->recipe, "down%da", level + 1), FILTERS << level,
                          kernel, 1);
        builder_conv_relu(b, recipe_format(b->recipe, "down%db", level + 1), FILTERS << level,
                          kernel, 1);
    }
    for (int level = depth; level > 0; level--) {
        int filters = FILTERS << (level - 1);
        builder_transpose(b, builder_name(b, "grow", level), filters, step);
        builder_join(b, builder_name(b, "join", level), "concat", builder_name(b, "grow", level),
                     recipe_format(b->recipe, "down%db", level));
        b->shape.channels += filters;
        builder_conv_relu(b, builder_name(b, "up", level), filters, kernel, 1);
    }
    if (output.width > input.width) {
        builder_transpose(b, "enlarge", FILTERS, output.width / input.width);
        builder_relu(b);
    }
    bool residual = shape_equal(input, output);
    builder_conv(b, residual ? "correction" : "output", output.channels, kernel, 1);
    b->why = "The network has to learn only what to change.";
    if (residual)
        builder_join(b, "output", "add", "input", "correction");
}

static void build_on_backbone(struct builder *b, const struct backbone *backbone)
{
    builder_backbone(b, backbone, 0.12);
    builder_layer(b, "mean", "global_avg_pool");
    builder_layer(b, "norm", "layer_norm");
}

void build_head_on_backbone(struct builder *b, const struct choices *choices)
{
    build_on_backbone(b, &choices->backbone);
}

void build_on_frozen_backbone(struct recipe *recipe, const char *model, int classes)
{
    struct builder b = {.recipe = recipe};
    build_on_backbone(&b, &(struct backbone){.model = model, .frozen = true});
    builder_dense(&b, "logits", classes);
}

void choose_network(struct choices *choices)
{
    const struct findings *findings = choices->findings;
    const struct design_row *design = design_of(choices);
    struct builder b = {.recipe = choices->recipe,
                        .shape = choices->input,
                        .sound = findings->input.medium == MEDIUM_SOUND};
    (choices->backbone.model ? design->on_backbone : design->build)(&b, choices);
    if (!design->gives_pictures)
        builder_dense(&b, findings->task == TASK_MAP ? "output" : "logits",
                      choices->output.channels);
}
