/* A model's variables and its topology, under TensorFlow's names. */
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "model/huge_pages.h"
#include "model/model_private.h"
#include "model/pretrained/parts.h"

static const char *const variable_names[] = {
    [KIND_WEIGHTS] = "weights",
    [KIND_BIASES] = "biases",
    [KIND_GAMMA] = "gamma",
    [KIND_BETA] = "beta",
    [KIND_MOVING_MEAN] = "moving_mean",
    [KIND_MOVING_VARIANCE] = "moving_variance",
};

static const char *const activation_ops[] = {
    [ACTIVATION_NONE] = NULL,
    [ACTIVATION_RELU] = "Relu",
    [ACTIVATION_LEAKY_RELU] = "LeakyRelu",
    [ACTIVATION_SIGMOID] = "Sigmoid",
    [ACTIVATION_TANH] = "Tanh",
    [ACTIVATION_GELU] = "Gelu",
    [ACTIVATION_SILU] = "Silu",
    [ACTIVATION_HARD_SWISH] = "HardSwish",
    [ACTIVATION_HARD_SIGMOID] = "HardSigmoid",
    [ACTIVATION_RELU6] = "Relu6",
};

static const char *const loss_ops[] = {
    [LOSS_SOFTMAX_CROSS_ENTROPY] = "SparseSoftmaxCrossEntropyWithLogits",
    [LOSS_MSE] = "SquaredDifference",
    [LOSS_L1] = "AbsoluteDifference",
    [LOSS_SIGMOID_CROSS_ENTROPY] = "SigmoidCrossEntropyWithLogits",
    [LOSS_DICE] = "Dice",
    [LOSS_CROSS_ENTROPY_DICE] = "SoftmaxCrossEntropyAndDice",
};

static const struct {
    const char *op, *slots[2];
} optimizers[] = {
    [OPTIMIZER_ADAM] = {"ApplyAdam", {"Adam", "Adam_1"}},
    [OPTIMIZER_SGD] = {"ApplyGradientDescent", {NULL}},
    [OPTIMIZER_MOMENTUM] = {"ApplyMomentum", {"Momentum"}},
    [OPTIMIZER_ADAMW] = {"ApplyAdamW", {"Adam", "Adam_1"}},
    [OPTIMIZER_MUON] = {"ApplyMuon", {"Adam", "Adam_1"}},
};

static void trace_gradients(struct model *model)
{
    const struct layer_options *options = model->options->layers;
    struct model_layer *layers = model->layers;
    int count = model->options->layer_count;
    layers[count - 1].used = true;
    for (int i = count - 1; i >= 0; i--)
        for (int j = 0; layers[i].used && j < options[i].from_count; j++)
            if (options[i].from[j] != TOPOLOGY_INPUT)
                layers[options[i].from[j]].used = true;
    for (int i = 0; i < count; i++) {
        struct model_layer *layer = &layers[i];
        layer->learns = layer->used && options[i].trainable && layer->description.variable_count;
        layer->has_gradient = layer->learns;
        for (int j = 0; layer->used && j < options[i].from_count; j++)
            if (options[i].from[j] != TOPOLOGY_INPUT)
                layer->has_gradient |= layers[options[i].from[j]].has_gradient;
    }
}

static enum td_status create_layers(struct model *model, const struct model_request *request,
                                    struct td_error *err)
{
    int count = model->options->layer_count;
    struct layer_description *descriptions =
        arena_alloc(&model->arena, count, sizeof *descriptions);
    model->layers = arena_alloc(&model->arena, count, sizeof *model->layers);
    if (model->arena.failed)
        return td_no_memory(err);
    TD_TRY(describe_layers(model->options, request->input, descriptions, err));
    TD_TRY(check_target(model->options, descriptions[count - 1].output, request->target, err));
    for (int i = 0; i < count; i++)
        model->layers[i].description = descriptions[i];
    trace_gradients(model);
    return TD_OK;
}

static struct topology_layer topology_of_layer(const struct layer_options *options,
                                               const struct model_layer *layer)
{
    struct topology_layer out = {
        .name = options->name,
        .op = layer_types[options->type]->op,
        .activation_op = activation_ops[options->activation],
        .from = options->from,
        .from_count = options->from_count,
        .output = layer->description.output,
        .variable_count = layer->description.variable_count,
        .has_gradient = layer->has_gradient,
    };
    for (int i = 0; i < out.variable_count; i++) {
        const struct variable_spec *spec = &layer->description.variables[i];
        out.variables[i] = (struct topology_variable){variable_names[spec->kind], spec->dimensions,
                                                      layer->learns && is_parameter(spec->kind)};
    }
    return out;
}

static enum td_status create_topology(struct model *model, struct shape input, struct td_error *err)
{
    const struct model_options *options = model->options;
    struct topology_layer *layers =
        arena_alloc(&model->arena, options->layer_count, sizeof *layers);
    if (!layers)
        return td_no_memory(err);
    for (int i = 0; i < options->layer_count; i++) {
        struct topology_layer *layer = &layers[i];
        *layer = topology_of_layer(&options->layers[i], &model->layers[i]);
        for (const int *from = layer->from; from < layer->from + layer->from_count; from++)
            layer->follows_input |= *from == TOPOLOGY_INPUT || layers[*from].follows_input;
        layer->follows_input &= !layer_reach(&options->layers[i]).whole_image;
    }
    model->topology = (struct topology){
        .input = input,
        .layers = layers,
        .layer_count = options->layer_count,
        .loss_op = loss_ops[options->loss],
        .optimizer_op = optimizers[options->optimizer].op,
        .l2 = options->l2 > 0,
        .moving_average = options->moving_average > 0,
    };
    return TD_OK;
}

static double element_count(struct dimensions dimensions)
{
    double count = 1;
    for (int i = 0; i < dimensions.rank; i++)
        count *= (double)dimensions.sizes[i];
    return count;
}

static struct variable *declare(struct model *model, const char *name, enum variable_role role,
                                int layer, struct dimensions dimensions)
{
    struct variable *variable = &model->variables[model->variable_count++];
    *variable =
        (struct variable){.name = name, .role = role, .layer = layer, .dimensions = dimensions};
    return variable;
}

static struct variable *declare_beside(struct model *model, const struct variable *own,
                                       const char *suffix, enum variable_role role)
{
    const char *name = own->name ? arena_printf(&model->arena, "%s/%s", own->name, suffix) : NULL;
    return declare(model, name, role, own->layer, own->dimensions);
}

static void declare_family(struct model *model, int layer, int index)
{
    const struct topology_layer *owner = &model->topology.layers[layer];
    const struct topology_variable *variable = &owner->variables[index];
    struct variable_family *family = &model->layers[layer].variables[index];
    bool parameter = is_parameter(model->layers[layer].description.variables[index].kind);
    family->own =
        declare(model, arena_printf(&model->arena, "%s/%s", owner->name, variable->name),
                parameter ? VARIABLE_PARAMETER : VARIABLE_STATISTIC, layer, variable->dimensions);
    if (!variable->trained)
        return;
    enum optimizer rule =
        muon_takes(model, layer, index) ? OPTIMIZER_MOMENTUM : model->options->optimizer;
    const char *const *slots = optimizers[rule].slots;
    for (int i = 0; model->training && i < 2 && slots[i]; i++)
        family->slots[i] = declare_beside(model, family->own, slots[i], VARIABLE_SLOT);
    if (model->topology.moving_average)
        family->average =
            declare_beside(model, family->own, "ExponentialMovingAverage", VARIABLE_AVERAGE);
}

static enum td_status declare_variables(struct model *model, struct td_error *err)
{
    enum { LARGEST_FAMILY = 4 };
    size_t most = COUNT_OF(model->beta_powers);
    for (int i = 0; i < model->topology.layer_count; i++)
        most += LARGEST_FAMILY * model->topology.layers[i].variable_count;
    model->variables = arena_alloc(&model->arena, most, sizeof *model->variables);
    if (!model->variables)
        return td_no_memory(err);
    for (int i = 0; i < model->topology.layer_count; i++)
        for (int j = 0; j < model->topology.layers[i].variable_count; j++)
            declare_family(model, i, j);
    if (model->training && optimizer_is_adam(model->options->optimizer)) {
        struct dimensions scalar = {0};
        model->beta_powers[0] = declare(model, "beta1_power", VARIABLE_SLOT, -1, scalar);
        model->beta_powers[1] = declare(model, "beta2_power", VARIABLE_SLOT, -1, scalar);
    }
    return model->arena.failed ? td_no_memory(err) : TD_OK;
}

static enum td_status allocate_variables(struct model *model, struct td_error *err)
{
    double total = 0;
    for (int i = 0; i < model->variable_count; i++)
        total += element_count(model->variables[i].dimensions);
    TD_TRY(require_memory(total * sizeof(float), "the model", err));
    for (int i = 0; i < model->variable_count; i++) {
        struct variable *variable = &model->variables[i];
        variable->count = (size_t)element_count(variable->dimensions);
        variable->values = arena_alloc(&model->arena, variable->count, sizeof(float));
        prefer_huge_pages(variable->values, variable->count * sizeof(float));
    }
    return model->arena.failed ? td_no_memory(err) : TD_OK;
}

static enum td_status build(struct model *model, const struct model_request *request,
                            struct td_error *err)
{
    TD_TRY(parts_expand(request->options, &model->arena, &model->options, err));
    TD_TRY(create_layers(model, request, err));
    TD_TRY(create_topology(model, request->input, err));
    TD_TRY(declare_variables(model, err));
    return allocate_variables(model, err);
}

enum td_status model_create(const struct model_request *request, struct model **out,
                            struct td_error *err)
{
    struct model *model = malloc(sizeof *model);
    if (!model)
        return td_no_memory(err);
    *model = (struct model){
        .options = request->options, .target = request->target, .training = request->training};
    enum td_status status = build(model, request, err);
    if (status == TD_OK)
        *out = model;
    else
        model_destroy(model);
    return status;
}

void model_destroy(struct model *model)
{
    if (!model)
        return;
    arena_free(&model->arena);
    free(model);
}

const struct model_options *model_options(const struct model *model)
{
    return model->options;
}

const struct topology *model_topology(const struct model *model)
{
    return &model->topology;
}

const struct variable *model_variables(const struct model *model, int *count)
{
    *count = model->variable_count;
    return model->variables;
}

const struct variable *model_inference_variable(const struct model *model, int layer,
                                                const char *name)
{
    const struct topology_layer *owner = &model->topology.layers[layer];
    for (int i = 0; i < owner->variable_count; i++) {
        const struct variable_family *family = &model->layers[layer].variables[i];
        if (strcmp(owner->variables[i].name, name) == 0)
            return family->average ? family->average : family->own;
    }
    return NULL;
}
