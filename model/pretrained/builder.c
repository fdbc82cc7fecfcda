#include "model/pretrained/builder.h"

#include <stdarg.h>
#include <stdio.h>

void build_in(struct builder *builder, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(builder->scope, sizeof builder->scope, format, args);
    va_end(args);
}

void build_stage_end(struct builder *builder, int stride)
{
    if (builder->parts.failed)
        return;
    struct layer_options *parts = (struct layer_options *)builder->parts.data;
    size_t count = builder->parts.size / sizeof *parts;
    parts[count - 1].part.ends_stage = true;
    for (size_t i = 0; i < count; i++)
        if (!parts[i].part.stage)
            parts[i].part.stage = stride;
}

static struct extent square(int side)
{
    return (struct extent){side, side};
}

static struct layer_options new_part(const struct builder *builder, enum layer_type type,
                                     enum activation activation)
{
    struct layer_options part = *builder->whole;
    part.type = type;
    part.activation = activation;
    part.epsilon = builder->epsilon;
    part.decay = 0.9; /* PyTorch's, under which the stored statistics were gathered */
    part.stride = square(1);
    part.from_strides = NULL;
    part.part = (struct layer_part){.of = builder->whole};
    return part;
}

/* Gives the same number of channels as the first input has. */
static struct feature_map append(struct builder *builder, const char *name,
                                 struct layer_options part, const struct feature_map *inputs,
                                 int input_count)
{
    int *from = arena_alloc(builder->arena, (size_t)input_count, sizeof *from);
    for (int i = 0; from && i < input_count; i++)
        from[i] = inputs[i].part;
    part.from = from;
    part.from_count = input_count;
    part.name = arena_printf(builder->arena, "%s/%s%s", builder->whole->name, builder->scope, name);
    int index = (int)(builder->parts.size / sizeof part);
    buffer_append(&builder->parts, &part, sizeof part);
    return (struct feature_map){index, inputs[0].channels};
}

struct feature_map build_conv(struct builder *builder, const char *name, struct feature_map input,
                              struct conv_part conv)
{
    struct layer_options part = new_part(builder, LAYER_CONV2D, conv.activation);
    part.filters = conv.filters;
    part.kernel = square(conv.kernel);
    part.stride = square(conv.stride ? conv.stride : 1);
    part.groups = conv.groups ? conv.groups : 1;
    part.bias = conv.bias;
    part.padding = conv.unpadded ? PADDING_VALID : PADDING_SAME;
    if (part.stride.width > 1 && !conv.unpadded && !builder->same_padding) {
        part.padding = PADDING_EXPLICIT;
        part.pad = square((conv.kernel - 1) / 2);
    }
    return (struct feature_map){append(builder, name, part, &input, 1).part, conv.filters};
}

struct feature_map build_conv_norm(struct builder *builder, const char *conv_name,
                                   const char *norm_name, struct feature_map input,
                                   struct conv_part conv)
{
    struct layer_options norm = new_part(builder, LAYER_BATCH_NORM, conv.activation);
    conv.activation = ACTIVATION_NONE;
    input = build_conv(builder, conv_name, input, conv);
    return append(builder, norm_name, norm, &input, 1);
}

struct feature_map build_simple(struct builder *builder, const char *name, struct feature_map input,
                                enum layer_type type)
{
    return append(builder, name, new_part(builder, type, ACTIVATION_NONE), &input, 1);
}

struct feature_map build_pool(struct builder *builder, const char *name, struct feature_map input,
                              enum layer_type type, int size)
{
    struct layer_options part = new_part(builder, type, ACTIVATION_NONE);
    part.size = square(size);
    part.stride = square(2);
    part.padding = size % 2 ? PADDING_EXPLICIT : PADDING_SAME;
    part.pad = square((size - 1) / 2);
    return append(builder, name, part, &input, 1);
}

struct feature_map build_add(struct builder *builder, struct feature_map branch,
                             struct feature_map shortcut, enum activation activation)
{
    return append(builder, "add", new_part(builder, LAYER_ADD, activation),
                  (struct feature_map[]){branch, shortcut}, 2);
}

static struct feature_map build_dense(struct builder *builder, const char *name,
                                      struct feature_map input, int units,
                                      enum activation activation)
{
    struct layer_options part = new_part(builder, LAYER_DENSE, activation);
    part.units = units;
    part.bias = true;
    return (struct feature_map){append(builder, name, part, &input, 1).part, units};
}

struct feature_map build_excitation(struct builder *builder, struct feature_map input,
                                    struct excitation excitation)
{
    struct feature_map x = build_simple(builder, "se/pool", input, LAYER_GLOBAL_AVG_POOL);
    x = build_dense(builder, excitation.reduce_name, x, excitation.units, excitation.activation);
    x = build_dense(builder, excitation.expand_name, x, input.channels, excitation.gate);
    return append(builder, "se/multiply", new_part(builder, LAYER_MULTIPLY, ACTIVATION_NONE),
                  (struct feature_map[]){input, x}, 2);
}

int round_channels(double channels, double least_share)
{
    int nearest = channels < 8 ? 8 : (int)(channels + 4) / 8 * 8;
    return nearest < least_share * channels ? nearest + 8 : nearest;
}
