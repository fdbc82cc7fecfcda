#include "model/pretrained/weights.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "model/pretrained/builder.h"
#include "model/pretrained/hub_cache.h"
#include "model/pretrained/parts.h"
#include "model/pretrained/safetensors.h"

enum { MAX_TENSOR_NAME = 128, COLOUR_CHANNELS = 3, OUTPUTS_AT_ONCE = 16 };

struct weights {
    char path[PATH_MAX];
    const char *architecture;
    struct safetensors *file;
    struct layer_options whole;
    struct parts parts;
    struct arena arena;
};

/* What follows a module's name in the names of its tensors. */
static const struct suffix {
    enum layer_type type;
    const char *variable; /* NULL for a tensor that is not needed */
    const char *text;
} suffixes[] = {
    {LAYER_CONV2D, "weights", ".weight"},
    {LAYER_CONV2D, "biases", ".bias"},
    {LAYER_DENSE, "weights", ".weight"},
    {LAYER_DENSE, "biases", ".bias"},
    {LAYER_BATCH_NORM, "gamma", ".weight"},
    {LAYER_BATCH_NORM, "beta", ".bias"},
    {LAYER_BATCH_NORM, "moving_mean", ".running_mean"},
    {LAYER_BATCH_NORM, "moving_variance", ".running_var"},
    {LAYER_BATCH_NORM, NULL, ".num_batches_tracked"},
    {LAYER_LAYER_NORM, "gamma", ".weight"},
    {LAYER_LAYER_NORM, "beta", ".bias"},
    {LAYER_SCALE, "gamma", ""},
};

static bool is_for(const struct suffix *suffix, const char *variable)
{
    return suffix->variable && strcmp(suffix->variable, variable) == 0;
}

static const char *module_of(const struct layer_options *part)
{
    return part->name + strlen(part->part.of->name) + 1;
}

static enum td_status find_tensor(const struct weights *weights, const struct layer_options *part,
                                  const struct suffix *suffix, const struct safetensor **out,
                                  struct td_error *err)
{
    char name[MAX_TENSOR_NAME];
    snprintf(name, sizeof name, "%s%s", module_of(part), suffix->text);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
    *out = safetensors_find(weights->file, name);
    if (*out || !suffix->variable)
        return TD_OK;
    return td_fail(err, TD_BAD_DATA, "%s: tensor %s, which %s needs, is missing", weights->path,
                   name, weights->architecture);
}

static bool is_in_head(const struct family *family, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(family->head) && family->head[i]; i++)
        if (strncmp(name, family->head[i], strlen(family->head[i])) == 0)
            return true;
    return false;
}

static enum td_status check_names(struct weights *weights, struct td_error *err)
{
    size_t count;
    const struct safetensor *tensors = safetensors_list(weights->file, &count), *tensor;
    bool *known = arena_alloc(&weights->arena, count, sizeof *known);
    if (!known)
        return td_no_memory(err);
    for (int i = 0; i < weights->parts.count; i++) {
        const struct layer_options *part = &weights->parts.layers[i];
        for (const struct suffix *s = suffixes; s < suffixes + COUNT_OF(suffixes); s++) {
            if (s->type != part->type || (is_for(s, "biases") && !part->bias))
                continue;
            TD_TRY(find_tensor(weights, part, s, &tensor, err));
            if (tensor)
                known[tensor - tensors] = true;
        }
    }
    for (size_t i = 0; i < count; i++)
        if (!known[i] && !is_in_head(weights->parts.family, tensors[i].name))
            return td_fail(err, TD_BAD_DATA,
                           "%s: %s has no tensor %.200s, so these weights are another network's",
                           weights->path, weights->architecture, tensors[i].name);
    return TD_OK;
}

enum td_status weights_open(const char *folder, const char *architecture, struct weights **out,
                            struct td_error *err)
{
    struct weights *weights = *out = calloc(1, sizeof *weights);
    if (!weights)
        return td_no_memory(err);
    weights->architecture = architecture;
    weights->whole.name = "";
    TD_TRY(parts_build(&weights->whole, architecture, &weights->arena, &weights->parts, err));
    TD_TRY(path_format(weights->path, err, "%s/" MODEL_WEIGHTS_FILE, folder));
    TD_TRY(safetensors_open(weights->path, &weights->file, err));
    return check_names(weights, err);
}

void weights_close(struct weights *weights)
{
    if (!weights)
        return;
    safetensors_close(weights->file);
    arena_free(&weights->arena);
    free(weights);
}

/* Any variable, seen as a convolution's weights. PyTorch's order is that of these members; ours is
 * height, width, inputs, outputs. */
struct filter_shape {
    int64_t outputs, inputs, height, width;
};

static struct filter_shape shape_of_variable(struct dimensions dimensions)
{
    int64_t sizes[4] = {1, 1, 1, 1};
    memcpy(sizes + 4 - dimensions.rank, dimensions.sizes, (size_t)dimensions.rank * sizeof *sizes);
    return (struct filter_shape){sizes[3], sizes[2], sizes[0], sizes[1]};
}

/* Trailing ones do not count: a linear layer fits a 1x1 convolution. */
static bool has_shape(const struct safetensor *tensor, struct filter_shape shape)
{
    const int64_t sizes[] = {shape.outputs, shape.inputs, shape.height, shape.width};
    for (int i = 0; i < 4; i++)
        if ((i < tensor->rank ? tensor->sizes[i] : 1) != sizes[i])
            return false;
    return tensor->rank <= 4;
}

static enum td_status fail_shape(const struct weights *weights, const struct safetensor *tensor,
                                 struct filter_shape shape, int rank, struct td_error *err)
{
    const int64_t sizes[] = {shape.outputs, shape.inputs, shape.height, shape.width};
    td_error_set(err, "%s: tensor %s has the shape [", weights->path, tensor->name);
    for (int i = 0; i < tensor->rank; i++)
        td_error_set(err, "%s%s%" PRId64, err->message, i ? ", " : "", tensor->sizes[i]);
    td_error_set(err, "%s], but %s needs [", err->message, weights->architecture);
    for (int i = 0; i < rank; i++)
        td_error_set(err, "%s%s%" PRId64, err->message, i ? ", " : "", sizes[i]);
    return td_fail(err, TD_BAD_DATA, "%s]", err->message);
}

/* A few outputs at a time, so that what is read and what is written both stay in the cache. */
static void reorder(const float *stored, struct filter_shape shape, float *values)
{
    int64_t cells = shape.height * shape.width;
    for (int64_t first = 0; first < shape.outputs; first += OUTPUTS_AT_ONCE)
        for (int64_t in = 0; in < shape.inputs; in++)
            for (int64_t cell = 0; cell < cells; cell++)
                for (int64_t out = first; out < first + OUTPUTS_AT_ONCE && out < shape.outputs;
                     out++)
                    values[(cell * shape.inputs + in) * shape.outputs + out] =
                        stored[(out * shape.inputs + in) * cells + cell];
}

/* One channel gets the sum of the colours' filters. More get them in turn, scaled so that a grey
 * picture gives about the same. */
static void reorder_and_adapt(const float *stored, struct filter_shape shape, float *values)
{
    int64_t cells = shape.height * shape.width;
    float scale = (float)COLOUR_CHANNELS / (float)shape.inputs;
    for (int64_t cell = 0; cell < cells; cell++) {
        for (int64_t in = 0; in < shape.inputs; in++) {
            for (int64_t out = 0; out < shape.outputs; out++) {
                const float *colours = &stored[out * COLOUR_CHANNELS * cells + cell];
                *values++ = shape.inputs == 1 ? colours[0] + colours[cells] + colours[2 * cells]
                                              : colours[in % COLOUR_CHANNELS * cells] * scale;
            }
        }
    }
}

enum td_status weights_read(const struct weights *weights, const struct layer_options *part,
                            const char *variable, struct dimensions dimensions, float *values,
                            struct td_error *err)
{
    const struct suffix *suffix = suffixes;
    while (suffix->type != part->type || !is_for(suffix, variable))
        suffix++;
    const struct safetensor *tensor;
    TD_TRY(find_tensor(weights, part, suffix, &tensor, err));

    struct filter_shape shape = shape_of_variable(dimensions), stored_shape = shape;
    bool first = is_for(suffix, "weights") &&
                 strcmp(module_of(part), module_of(&weights->parts.layers[0])) == 0;
    if (first && tensor->rank == 4 && tensor->sizes[1] == COLOUR_CHANNELS)
        stored_shape.inputs = COLOUR_CHANNELS;
    if (!has_shape(tensor, stored_shape))
        return fail_shape(weights, tensor, shape, dimensions.rank, err);

    float *stored = malloc(tensor->count * sizeof *stored);
    if (!stored)
        return td_no_memory(err);
    enum td_status st = safetensors_read(weights->file, tensor, stored, err);
    if (st == TD_OK && stored_shape.inputs == shape.inputs)
        reorder(stored, shape, values);
    else if (st == TD_OK)
        reorder_and_adapt(stored, shape, values);
    free(stored);
    return st;
}
