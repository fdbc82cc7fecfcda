/* The layers of each design. */
#include "trainctl/init/choose.h"

/* Follows the shape through the layers. */
struct builder {
    struct recipe *recipe;
    struct shape shape;
    bool sound;      /* windows are one row high */
    const char *why; /* for the next layer */
};

static int divide_up(int size, int by)
{
    return (size + by - 1) / by;
}

static int shorter_side(const struct builder *b)
{
    return b->sound || b->shape.width < b->shape.height ? b->shape.width : b->shape.height;
}

static const char *numbered(struct builder *b, const char *stem, int number)
{
    return recipe_format(b->recipe, "%s%d", stem, number);
}

static void begin(struct builder *b, const char *name, const char *type)
{
    recipe_begin_layer(b->recipe, name, b->why);
    recipe_set(b->recipe, SECTION_LAYER, "type", type, NULL);
    b->why = NULL;
}

static void set_number(struct builder *b, const char *key, double value)
{
    recipe_set_number(b->recipe, SECTION_LAYER, key, value, NULL);
}

static void set_extent(struct builder *b, const char *key, int size)
{
    recipe_set(b->recipe, SECTION_LAYER, key,
               recipe_format(b->recipe, "%s%d", b->sound ? "1x" : "", size), NULL);
}

static void relu(struct builder *b)
{
    recipe_set(b->recipe, SECTION_LAYER, "activation", "relu", NULL);
}

static void reduce(struct builder *b, int stride)
{
    b->shape.height = divide_up(b->shape.height, stride);
    b->shape.width = divide_up(b->shape.width, stride);
}

static void convolve(struct builder *b, const char *name, int filters, int kernel, int stride)
{
    begin(b, name, "conv2d");
    set_number(b, "filters", filters);
    set_extent(b, "kernel", kernel);
    if (stride > 1)
        set_extent(b, "stride", stride);
    reduce(b, stride);
    b->shape.channels = filters;
}

static void convolve_relu(struct builder *b, const char *name, int filters, int kernel, int stride)
{
    convolve(b, name, filters, kernel, stride);
    relu(b);
}

/* With a decay that lets the statistics settle within a short run. */
static void normalise(struct builder *b, const char *name)
{
    begin(b, name, "batch_norm");
    set_number(b, "decay", 0.95);
}

static void enlarge(struct builder *b, const char *name, int filters, int times)
{
    begin(b, name, "conv2d_transpose");
    set_number(b, "filters", filters);
    set_extent(b, "kernel", times);
    set_extent(b, "stride", times);
    b->shape.height *= b->sound ? 1 : times;
    b->shape.width *= times;
    b->shape.channels = filters;
}

static void pool(struct builder *b, const char *name, int size)
{
    begin(b, name, "max_pool");
    set_extent(b, "size", size);
    reduce(b, size);
}

/* Pooling first, if `pool_size` is above 1, leaves less to normalise. */
static void stage(struct builder *b, int number, int filters, int kernel, int stride, int pool_size)
{
    convolve(b, numbered(b, "conv", number), filters, kernel, stride);
    recipe_set(b->recipe, SECTION_LAYER, "bias", "no", NULL);
    if (pool_size > 1)
        pool(b, numbered(b, "pool", number), pool_size);
    normalise(b, numbered(b, "norm", number));
    relu(b);
}

static void pool_all(struct builder *b)
{
    begin(b, "strongest", "max_pool");
    recipe_set(b->recipe, SECTION_LAYER, "size",
               recipe_format(b->recipe, "%dx%d", b->shape.height, b->shape.width),
               "all that is left of the input, so it follows [input] shape");
    b->shape.height = b->shape.width = 1;
}

static void dense(struct builder *b, const char *name, int units)
{
    begin(b, name, "dense");
    set_number(b, "units", units);
    b->shape = shape_of_vector(units);
}

static void join(struct builder *b, const char *name, const char *type, const char *first,
                 const char *second)
{
    begin(b, name, type);
    recipe_set(b->recipe, SECTION_LAYER, "from", recipe_format(b->recipe, "%s %s", first, second),
               NULL);
}

static void build_dense(struct builder *b)
{
    dense(b, "hidden1", b->shape.channels > 64 ? 256 : 64);
    relu(b);
    dense(b, "hidden2", 64);
    relu(b);
}

static void build_small(struct builder *b, bool classifier)
{
    for (int i = 1; i == 1 || (i == 2 && shorter_side(b) >= 4) || shorter_side(b) > 8; i++) {
        convolve_relu(b, numbered(b, "conv", i), i == 1 ? 32 : 64, 3, shorter_side(b) > 64 ? 2 : 1);
        if (shorter_side(b) >= 8)
            pool(b, numbered(b, "pool", i), 2);
    }
    dense(b, "hidden", 128);
    relu(b);
    if (!classifier)
        return;
    begin(b, "dropout", "dropout");
    set_number(b, "keep_probability", 0.6);
}

static void build_scene(struct builder *b)
{
    int number = 1;
    stage(b, number++, 16, 3, shorter_side(b) > 56 ? 2 : 1, 2);
    for (; number < 4 || shorter_side(b) > 8; number++)
        stage(b, number, number == 2 ? 32 : 64, 3, 1, 2);
    stage(b, number, 64, 3, 1, 1);
    b->why = "Keeps each filter's strongest response, wherever in the picture it is.";
    pool_all(b);
}

/* Without the last batch norm, edges that every picture has drown the fault, and training does not
 * find it. With few faults to learn from, a patch is only 31 pixels wide: a wider one lets the
 * network learn what happens to lie around each. */
static void build_inspector(struct builder *b, bool few_faults)
{
    b->why = "Each filter of the last convolution judges one patch of the picture at a time.";
    stage(b, 1, 16, 3, shorter_side(b) > 80 ? 2 : 1, 2);
    stage(b, 2, 16, 3, 1, 2);
    stage(b, 3, 32, 3, 1, 2);
    stage(b, 4, 32, few_faults ? 1 : 3, 1, 1);
    b->why = "The most suspect patch decides, so a small spot is not averaged away.";
    pool_all(b);
    b->why = "Takes away what all the pictures have in common.";
    normalise(b, "unusual");
}

static void build_listener(struct builder *b)
{
    int number = 1;
    b->why = "A bank of filters, and then the loudness of each over ever longer times.";
    stage(b, number++, 32, 64, 8, 4);
    for (; number < 3 || shorter_side(b) > 64; number++)
        stage(b, number, number == 2 ? 32 : 64, 5, 1, 4);
    stage(b, number, 64, 5, 1, 1);
    begin(b, "mean", "global_avg_pool");
    b->shape = shape_of_vector(b->shape.channels);
}

static bool divides(const struct builder *b, int by)
{
    return b->shape.width % by == 0 && (b->sound || b->shape.height % by == 0);
}

static void build_unet(struct builder *b, struct shape output)
{
    enum { FILTERS = 16 };
    struct shape input = b->shape;
    int kernel = b->sound ? 15 : 3, step = b->sound ? 4 : 2;
    int depth = divides(b, step) + divides(b, step * step);
    b->why = "A U-Net: the way down sees ever more of the surroundings, and the way up joins that "
             "to the detail.";
    for (int level = 0; level <= depth; level++) {
        if (level > 0)
            pool(b, numbered(b, "pool", level), step);
        convolve_relu(b, recipe_format(b->recipe, "down%da", level + 1), FILTERS << level, kernel,
                      1);
        convolve_relu(b, recipe_format(b->recipe, "down%db", level + 1), FILTERS << level, kernel,
                      1);
    }
    for (int level = depth; level > 0; level--) {
        int filters = FILTERS << (level - 1);
        enlarge(b, numbered(b, "grow", level), filters, step);
        join(b, numbered(b, "join", level), "concat", numbered(b, "grow", level),
             recipe_format(b->recipe, "down%db", level));
        b->shape.channels += filters;
        convolve_relu(b, numbered(b, "up", level), filters, kernel, 1);
    }
    if (output.width > input.width) {
        enlarge(b, "enlarge", FILTERS, output.width / input.width);
        relu(b);
    }
    bool residual = shape_equal(input, output);
    convolve(b, residual ? "correction" : "output", output.channels, kernel, 1);
    b->why = "The network has to learn only what to change.";
    if (residual)
        join(b, "output", "add", "input", "correction");
}

static void begin_backbone(struct builder *b, const struct backbone *backbone)
{
    const char *licence = backbone->config.licence;
    begin(b, "backbone", "pretrained");
    recipe_set(b->recipe, SECTION_LAYER, "model", backbone->model,
               *licence ? recipe_format(b->recipe, "licence: %s", licence) : NULL);
    if (backbone->frozen)
        recipe_set(b->recipe, SECTION_LAYER, "trainable", "no", backbone->why);
    else
        recipe_set(b->recipe, SECTION_LAYER, "learning_rate_scale", "0.2",
                   "it knows much already, and the layers after it nothing");
}

static void build_on_backbone(struct builder *b, const struct backbone *backbone, bool inspects)
{
    begin_backbone(b, backbone);
    begin(b, "mean", "global_avg_pool");
    if (inspects && !backbone->frozen) {
        b->why = "The strongest response too, so that a small spot is not averaged away.";
        begin(b, "strongest", "global_max_pool");
        recipe_set(b->recipe, SECTION_LAYER, "from", "backbone", NULL);
        join(b, "both", "concat", "mean", "strongest");
    }
    begin(b, "norm", "layer_norm");
}

void build_on_frozen_backbone(struct recipe *recipe, const char *model, int classes)
{
    struct builder b = {.recipe = recipe};
    build_on_backbone(&b, &(struct backbone){.model = model, .frozen = true}, false);
    dense(&b, "logits", classes);
}

static void build_from_scratch(struct builder *b, const struct choices *choices)
{
    /* clang-format off */
    switch (choices->design) {
    case DESIGN_DENSE: build_dense(b); break;
    case DESIGN_SMALL: build_small(b, choices->findings->task == TASK_CLASSIFY); break;
    case DESIGN_SCENE: build_scene(b); break;
    case DESIGN_INSPECTOR: build_inspector(b, choices->few_faults); break;
    case DESIGN_LISTENER: build_listener(b); break;
    case DESIGN_UNET: build_unet(b, choices->output); break;
    }
    /* clang-format on */
}

void choose_network(struct choices *choices)
{
    const struct findings *findings = choices->findings;
    bool classifier = findings->task == TASK_CLASSIFY;
    struct builder b = {.recipe = choices->recipe,
                        .shape = choices->input,
                        .sound = findings->input.medium == MEDIUM_SOUND};
    if (choices->backbone.model)
        build_on_backbone(&b, &choices->backbone, choices->design == DESIGN_INSPECTOR);
    else
        build_from_scratch(&b, choices);
    if (choices->design != DESIGN_UNET)
        dense(&b, classifier ? "logits" : "output", choices->output.channels);
}
