/* In a network that only predicts, a linear layer takes over the layers that follow it: factors and
 * offsets for each channel go into its weights and biases, and a sum with an earlier output and an
 * activation go into its store. The layer itself sees other variables and options, and no more. */
#include "model/layers/common.h"
#include "model/network_private.h"

enum { WEIGHTS, BIASES };
enum { LARGE_WEIGHTS = 1 << 15 };

static const struct layer_description *description_of(const struct network *network,
                                                      const struct stage *stage)
{
    return &network->request.model->layers[stage->layer.index].description;
}

/* The stage that reads a layer's output, if no other does from stage `first` on. */
static struct stage *only_reader(const struct network *network, int layer, int first)
{
    struct stage *reader = NULL;
    for (int i = first; i < network->stage_count; i++) {
        const struct layer_options *options = &network->request.model->options->layers[i];
        for (int j = 0; j < options->from_count; j++) {
            if (options->from[j] != layer)
                continue;
            if (reader)
                return NULL;
            reader = &network->stages[i];
        }
    }
    return reader;
}

/* Fixed layers stay apart from the others, since features pass between them. */
static struct stage *next_to_absorb(const struct network *network, const struct stage *stage)
{
    if (stage->layer.options->activation != ACTIVATION_NONE)
        return NULL;
    struct stage *next = only_reader(network, stage->last_part, 0);
    return next && next->fixed == stage->fixed ? next : NULL;
}

static void absorb(struct stage *stage, struct stage *next)
{
    next->maker = stage;
    stage->last_part = next->layer.index;
    stage->fusion.options.activation = next->layer.options->activation;
}

/* The other term of a sum, if it is ready before the stage runs and may then be overwritten. */
static struct stage *term_to_overwrite(const struct network *network, const struct stage *stage,
                                       const struct stage *sum)
{
    const struct layer_options *options = sum->layer.options;
    if (!stage->ops->accumulates || options->type != LAYER_ADD || options->from_count != 2)
        return NULL;
    int other = options->from[options->from[0] == stage->last_part];
    if (other == TOPOLOGY_INPUT || network->stages[other].maker >= stage)
        return NULL;
    return only_reader(network, other, stage->layer.index) ? &network->stages[other] : NULL;
}

/* A dense layer is a convolution whose kernel covers its input, with the same weights. As such it
 * keeps them in bfloat16, which halves the time that one example waits for them. */
static void run_as_convolution(struct network *network, struct stage *stage)
{
    struct layer_options *options = &stage->fusion.options;
    int from = options->from[0];
    struct shape input =
        from == TOPOLOGY_INPUT ? network->request.input : network->stages[from].layer.shape;
    options->type = LAYER_CONV2D;
    options->filters = options->units;
    options->kernel = (struct extent){input.height, input.width};
    options->stride = options->dilation = (struct extent){1, 1};
    options->groups = 1;
    options->padding = PADDING_VALID;
    options->pad = (struct extent){0, 0};
    stage->ops = layer_types[LAYER_CONV2D];
    stage->layer.state = arena_alloc(&network->arena, 1, stage->ops->state_bytes);
}

static void fuse(struct network *network, struct stage *stage)
{
    struct fusion *fusion = &stage->fusion;
    struct layer *layer = &stage->layer;
    fusion->options = *layer->options;
    fusion->weights = layer->variables[WEIGHTS].values;
    fusion->biases = layer->variables[BIASES].values;
    layer->options = &fusion->options;
    if (layer->bfloat16 && fusion->options.type == LAYER_DENSE &&
        layer->variables[WEIGHTS].count >= LARGE_WEIGHTS)
        run_as_convolution(network, stage);

    struct stage *next;
    while ((next = next_to_absorb(network, stage)) && next->ops->affine) {
        absorb(stage, next);
        fusion->folds = fusion->options.bias = true;
        layer->variables[BIASES].count = layer->shape.channels;
    }
    if (next && (fusion->added = term_to_overwrite(network, stage, next)))
        absorb(stage, next);
}

void fusion_plan(struct network *network)
{
    for (int i = 0; i < network->stage_count; i++)
        if (description_of(network, &network->stages[i])->filter_stride > 0)
            fuse(network, &network->stages[i]);
}

static size_t weight_bytes(const struct stage *stage)
{
    return stage->layer.variables[WEIGHTS].count * sizeof(float);
}

size_t fusion_kept_bytes(const struct stage *stage)
{
    if (!stage->fusion.folds)
        return 0;
    return 2 * padded_count(stage->layer.shape.channels) * sizeof(float) +
           (stage->needs.packs_weights ? 0 : weight_bytes(stage));
}

size_t fusion_passing_bytes(const struct stage *stage)
{
    return stage->fusion.folds && stage->needs.packs_weights ? weight_bytes(stage) : 0;
}

void fusion_bind(const struct network *network, struct stage *stage)
{
    if (!stage->fusion.folds)
        return;
    size_t channels = padded_count(stage->layer.shape.channels);
    float *kept = stage->fusion.kept;
    stage->layer.variables[BIASES].values = kept + channels;
    stage->layer.variables[WEIGHTS].values =
        stage->needs.packs_weights ? (void *)network->memory : kept + 2 * channels;
}

/* What the folded layers together make of a channel's sum. */
static struct affine folded_channel(const struct network *network, const struct stage *stage,
                                    int channel)
{
    struct affine all = {1, stage->fusion.biases ? stage->fusion.biases[channel] : 0};
    for (const struct stage *part = stage + 1; part <= network->stages + stage->last_part; part++) {
        if (part->maker != stage || !part->ops->affine)
            continue;
        struct affine next = part->ops->affine(&part->layer, channel);
        all = (struct affine){all.factor * next.factor, all.offset * next.factor + next.offset};
    }
    return all;
}

struct folding {
    const struct stage *stage;
    size_t stride;
};

/* A row has `stride` weights for each channel. */
static void fold_rows(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct folding *job = context;
    const struct layer *layer = &job->stage->layer;
    const struct fusion *fusion = &job->stage->fusion;
    const float *factors = fusion->kept;
    float *folded = layer->variables[WEIGHTS].values;
    size_t channels = layer->shape.channels, at = first * channels * job->stride;
    if (job->stride == 1) {
        layer->kernels->elementwise->multiply(fusion->weights + at, factors,
                                              (struct gradient_sink){.gradient = folded}, at,
                                              end - first, channels);
        return;
    }
    for (; at < end * channels * job->stride; at++)
        folded[at] = fusion->weights[at] * factors[at / job->stride % channels];
}

void fusion_load(const struct network *network, const struct stage *stage)
{
    const struct layer *layer = &stage->layer;
    if (!stage->fusion.folds)
        return;
    for (int channel = 0; channel < layer->shape.channels; channel++) {
        struct affine all = folded_channel(network, stage, channel);
        stage->fusion.kept[channel] = (float)all.factor;
        layer->variables[BIASES].values[channel] = (float)all.offset;
    }
    struct folding job = {stage, description_of(network, stage)->filter_stride};
    size_t row = job.stride * layer->shape.channels;
    pool_run_ranges(layer->pool, layer->variables[WEIGHTS].count / row, items_per_task(row),
                    fold_rows, &job);
}
