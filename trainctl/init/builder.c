#include "trainctl/init/builder.h"

static int divide_up(int size, int by)
{
    return (size + by - 1) / by;
}

int builder_shorter_side(const struct builder *b)
{
    return b->sound || b->shape.width < b->shape.height ? b->shape.width : b->shape.height;
}

bool builder_divides(const struct builder *b, int by)
{
    return b->shape.width % by == 0 && (b->sound || b->shape.height % by == 0);
}

const char *builder_name(struct builder *b, const char *stem, int number)
{
    return recipe_format(b->recipe, "%s%d", stem, number);
}

void builder_layer(struct builder *b, const char *name, const char *type)
{
    recipe_begin_layer(b->recipe, name, b->why);
    recipe_set(b->recipe, SECTION_LAYER, "type", type, NULL);
    b->why = NULL;
}

void builder_number(struct builder *b, const char *key, double value)
{
    recipe_set_number(b->recipe, SECTION_LAYER, key, value, NULL);
}

static void set_extent(struct builder *b, const char *key, int size)
{
    recipe_set(b->recipe, SECTION_LAYER, key,
               recipe_format(b->recipe, "%s%d", b->sound ? "1x" : "", size), NULL);
}

void builder_relu(struct builder *b)
{
    recipe_set(b->recipe, SECTION_LAYER, "activation", "relu", NULL);
}

static void reduce(struct builder *b, int stride)
{
    b->shape.height = divide_up(b->shape.height, stride);
    b->shape.width = divide_up(b->shape.width, stride);
}

void builder_conv(struct builder *b, const char *name, int filters, int kernel, int stride)
{
    builder_layer(b, name, "conv2d");
    builder_number(b, "filters", filters);
    set_extent(b, "kernel", kernel);
    if (stride > 1)
        set_extent(b, "stride", stride);
    reduce(b, stride);
    b->shape.channels = filters;
}

void builder_conv_relu(struct builder *b, const char *name, int filters, int kernel, int stride)
{
    builder_conv(b, name, filters, kernel, stride);
    builder_relu(b);
}

/* With a decay that lets the statistics settle within a short run. */
void builder_norm(struct builder *b, const char *name)
{
    builder_layer(b, name, "batch_norm");
    builder_number(b, "decay", 0.95);
}

void builder_transpose(struct builder *b, const char *name, int filters, int times)
{
    builder_layer(b, name, "conv2d_transpose");
    builder_number(b, "filters", filters);
    set_extent(b, "kernel", times);
    set_extent(b, "stride", times);
    b->shape.height *= b->sound ? 1 : times;
    b->shape.width *= times;
    b->shape.channels = filters;
}

void builder_pool(struct builder *b, const char *name, int size)
{
    builder_layer(b, name, "max_pool");
    set_extent(b, "size", size);
    reduce(b, size);
}

void builder_dense(struct builder *b, const char *name, int units)
{
    builder_layer(b, name, "dense");
    builder_number(b, "units", units);
    b->shape = shape_of_vector(units);
}

void builder_join(struct builder *b, const char *name, const char *type, const char *first,
                  const char *second)
{
    builder_layer(b, name, type);
    recipe_set(b->recipe, SECTION_LAYER, "from", recipe_format(b->recipe, "%s %s", first, second),
               NULL);
}

void builder_backbone(struct builder *b, const struct backbone *backbone, double pace)
{
    builder_layer(b, "backbone", "pretrained");
    recipe_set(b->recipe, SECTION_LAYER, "model", backbone->model, NULL);
    if (backbone->frozen)
        recipe_set(b->recipe, SECTION_LAYER, "trainable", "no", backbone->why);
    else
        recipe_set_number(b->recipe, SECTION_LAYER, "learning_rate_scale", pace,
                          "it knows much already, and the layers after it nothing");
}

void builder_from(struct builder *b, const char *layer)
{
    recipe_set(b->recipe, SECTION_LAYER, "from", layer, NULL);
}

void builder_upsample(struct builder *b, const char *name, int times)
{
    builder_layer(b, name, "upsample");
    builder_number(b, "factor", times);
    recipe_set(b->recipe, SECTION_LAYER, "interpolation", "bilinear", NULL);
    b->shape.height *= times;
    b->shape.width *= times;
}
