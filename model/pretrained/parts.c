#include "model/pretrained/parts.h"

#include <string.h>
#include <strings.h>

#include "base/topology.h"
#include "model/pretrained/builder.h"

static const struct family *const families[] = {&resnet_family, &efficientnet_family,
                                                &convnext_family};

static enum td_status fail_unknown(const char *architecture, struct td_error *err)
{
    td_error_set(err, "the architecture \"%.100s\" is not supported; these are:", architecture);
    for (size_t i = 0; i < COUNT_OF(families); i++)
        td_error_set(err, "%s%s %s", err->message, i ? "," : "", families[i]->description);
    return TD_BAD_JOB;
}

/* The parts after the last feature map belong to its stage. */
static void apply_settings(const struct layer_options *whole, struct parts *parts,
                           struct arena *arena)
{
    bool scoped = whole->init_from && strcasecmp(whole->init_from, "none") != 0;
    for (struct layer_options *part = parts->layers; part < parts->layers + parts->count; part++) {
        if (!part->part.stage)
            part->part.stage = part[-1].part.stage;
        part->trainable = whole->trainable && part->part.stage > whole->freeze_stride;
        if (scoped)
            part->init_from =
                arena_printf(arena, "%s%s", whole->init_from, part->name + strlen(whole->name));
    }
}

enum td_status parts_build(const struct layer_options *whole, const char *architecture,
                           struct arena *arena, struct parts *out, struct td_error *err)
{
    struct builder builder = {.whole = whole, .arena = arena};
    *out = (struct parts){0};
    for (size_t i = 0; i < COUNT_OF(families) && !out->family; i++)
        if (families[i]->build(&builder, architecture))
            out->family = families[i];
    if (!out->family)
        return fail_unknown(architecture, err);
    out->count = (int)(builder.parts.size / sizeof *out->layers);
    out->layers = arena_alloc(arena, (size_t)out->count, sizeof *out->layers);
    bool failed = builder.parts.failed || arena->failed;
    if (!failed) {
        memcpy(out->layers, builder.parts.data, builder.parts.size);
        apply_settings(whole, out, arena);
    }
    buffer_free(&builder.parts);
    return failed || arena->failed ? td_no_memory(err) : TD_OK;
}

const char *architecture_of(struct architectures architectures, const char *layer)
{
    for (int i = 0; i < architectures.count; i++)
        if (strcmp(architectures.list[i].layer, layer) == 0)
            return architectures.list[i].name;
    return NULL;
}

/* What one of the job's layers becomes. */
struct expansion {
    struct parts parts; /* none for an ordinary layer */
    int first, count;   /* among the new layers */
};

static int stride_taken(const struct layer_options *layer, int input)
{
    return layer->from_strides ? layer->from_strides[input] : 0;
}

/* Which of its new layers gives the last feature map of `stride`, or for 0 the output. Or -1. */
static int find_output(const struct expansion *source, int stride)
{
    if (stride == 0)
        return source->parts.count ? source->parts.count - 1 : 0;
    for (int i = 0; i < source->parts.count; i++)
        if (source->parts.layers[i].part.ends_stage && source->parts.layers[i].part.stage == stride)
            return i;
    return -1;
}

static enum td_status fail_stride(const struct layer_options *source, const struct parts *parts,
                                  int stride, struct td_error *err)
{
    td_error_set(err, "from: %s has no feature map of stride %d; it has", source->name, stride);
    for (int i = 0; i < parts->count; i++)
        if (parts->layers[i].part.ends_stage)
            td_error_set(err, "%s %s.%d", err->message, source->name, parts->layers[i].part.stage);
    return TD_BAD_JOB;
}

/* Builds the layer's parts, and notes how many of earlier layers' it needs. */
static enum td_status survey_layer(const struct model_options *options, int index,
                                   struct expansion *expansions, struct arena *arena,
                                   struct td_error *err)
{
    const struct layer_options *layer = &options->layers[index];
    for (int i = 0; i < layer->from_count; i++) {
        if (layer->from[i] == TOPOLOGY_INPUT)
            continue;
        struct expansion *source = &expansions[layer->from[i]];
        int output = find_output(source, stride_taken(layer, i));
        if (output < 0)
            return fail_stride(&options->layers[layer->from[i]], &source->parts,
                               stride_taken(layer, i), err);
        source->count = output < source->count ? source->count : output + 1;
    }
    if (layer->type != LAYER_PRETRAINED)
        return TD_OK;
    const char *architecture = architecture_of(options->architectures, layer->name);
    if (!architecture)
        return td_fail(err, TD_BAD_JOB, "the architecture of %s is not known", layer->model);
    if (layer->activation != ACTIVATION_NONE)
        return td_fail(err, TD_BAD_JOB, "a pretrained layer takes no `activation`");
    if (layer->init_from && strchr(layer->init_from, ':'))
        return td_fail(err, TD_BAD_JOB, "its `init_from` must be a layer's name, or `none`");
    return parts_build(layer, architecture, arena, &expansions[index].parts, err);
}

/* The new layer that is one of the inputs of a job's layer. */
static int find_input(const struct expansion *expansions, const struct layer_options *layer,
                      int input)
{
    if (layer->from[input] == TOPOLOGY_INPUT)
        return TOPOLOGY_INPUT;
    const struct expansion *source = &expansions[layer->from[input]];
    return source->first + find_output(source, stride_taken(layer, input));
}

static void place_layer(const struct layer_options *layer, const struct expansion *own,
                        const struct expansion *expansions, struct layer_options *layers,
                        struct arena *arena)
{
    for (int i = 0; i < own->count; i++) {
        struct layer_options *placed = &layers[own->first + i];
        *placed = own->parts.count ? own->parts.layers[i] : *layer;
        int *from = arena_alloc(arena, (size_t)placed->from_count, sizeof *from);
        for (int j = 0; from && j < placed->from_count; j++)
            from[j] = !own->parts.count                   ? find_input(expansions, layer, j)
                      : placed->from[j] == TOPOLOGY_INPUT ? find_input(expansions, layer, 0)
                                                          : own->first + placed->from[j];
        placed->from = from;
        placed->from_strides = NULL;
    }
}

enum td_status parts_expand(const struct model_options *options, struct arena *arena,
                            const struct model_options **out, struct td_error *err)
{
    *out = options;
    bool any = false;
    for (int i = 0; i < options->layer_count; i++)
        any = any || options->layers[i].type == LAYER_PRETRAINED;
    if (!any)
        return TD_OK;

    struct expansion *expansions =
        arena_alloc(arena, (size_t)options->layer_count, sizeof *expansions);
    if (!expansions)
        return td_no_memory(err);
    for (int i = 0; i < options->layer_count; i++) {
        enum td_status st = survey_layer(options, i, expansions, arena, err);
        if (st != TD_OK)
            return td_wrap(err, st, "%s: layer %s", options->layers[i].place,
                           options->layers[i].name);
    }
    int count = 0;
    for (struct expansion *each = expansions; each < expansions + options->layer_count; each++) {
        each->first = count;
        each->count = each->count ? each->count : find_output(each, 0) + 1;
        count += each->count;
    }

    struct model_options *expanded = arena_alloc(arena, 1, sizeof *expanded);
    struct layer_options *layers = arena_alloc(arena, (size_t)count, sizeof *layers);
    if (!expanded || !layers)
        return td_no_memory(err);
    for (int i = 0; i < options->layer_count; i++)
        place_layer(&options->layers[i], &expansions[i], expansions, layers, arena);
    *expanded = *options;
    expanded->layers = layers;
    expanded->layer_count = count;
    *out = expanded;
    return arena->failed ? td_no_memory(err) : TD_OK;
}
