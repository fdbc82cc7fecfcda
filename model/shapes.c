/* Shape inference: what each layer gives, and why it does not fit when it does not. */
#include <limits.h>
#include <stdlib.h>

#include "model/model_private.h"

static enum td_status blame(const struct layer_options *layer, struct td_error *err)
{
    td_error_prefix(err, "layer %s", layer->name);
    if (layer->place)
        td_error_prefix(err, "%s", layer->place);
    return TD_BAD_JOB;
}

/* Layers index one example with an int. */
static enum td_status check_size(const char *what, struct shape shape, struct td_error *err)
{
    if ((double)shape.height * shape.width * shape.channels <= INT_MAX / 2)
        return TD_OK;
    return td_fail(err, TD_BAD_JOB, "%s of %s has more than %d values, which is the limit", what,
                   shape_format(shape).text, INT_MAX / 2);
}

static enum td_status describe_layer(const struct model_options *options, int index,
                                     struct shape input, struct layer_description *descriptions,
                                     struct td_error *err)
{
    const struct layer_options *layer = &options->layers[index];
    struct shape *inputs = calloc(layer->from_count, sizeof *inputs);
    if (!inputs)
        return td_no_memory(err);
    for (int i = 0; i < layer->from_count; i++)
        inputs[i] = layer->from[i] == TOPOLOGY_INPUT ? input : descriptions[layer->from[i]].output;
    descriptions[index] = (struct layer_description){0};
    enum td_status status =
        layer_types[layer->type]->describe(layer, inputs, &descriptions[index], err);
    free(inputs);
    if (status == TD_OK)
        status = check_size("its output", descriptions[index].output, err);
    return status == TD_OK ? TD_OK : blame(layer, err);
}

enum td_status describe_layers(const struct model_options *options, struct shape input,
                               struct layer_description *descriptions, struct td_error *err)
{
    TD_TRY(check_size("an input", input, err));
    for (int i = 0; i < options->layer_count; i++)
        TD_TRY(describe_layer(options, i, input, descriptions, err));
    return TD_OK;
}

static bool is_flat(struct shape shape)
{
    return shape.height == 1 && shape.width == 1;
}

enum td_status check_target(const struct model_options *options, struct shape output,
                            struct shape target, struct td_error *err)
{
    bool classifier = options->loss != LOSS_MSE && options->loss != LOSS_L1;
    int weights = options->class_weights.count;
    if (classifier && weights > 0 && weights != target.channels)
        return td_fail(err, TD_BAD_JOB, "class_weights has %d values, but there are %d classes",
                       weights, target.channels);
    if (shape_equal(output, target) ||
        (shape_size(output) == shape_size(target) && (is_flat(output) || is_flat(target))))
        return TD_OK;
    if (classifier && shape_is_spatial(target))
        td_error_set(err,
                     "the last layer gives %s, but a mask of %d classes needs %s; end the network "
                     "at that size, with a conv2d layer of filters = %d",
                     shape_format(output).text, target.channels, shape_format(target).text,
                     target.channels);
    else if (classifier)
        td_error_set(err,
                     "the last layer gives %s values, but there are %d classes; end the network "
                     "with a dense layer of units = %d",
                     shape_format(output).text, target.channels, target.channels);
    else
        td_error_set(err, "the last layer gives %s, but the target's shape is %s",
                     shape_format(output).text, shape_format(target).text);
    return blame(&options->layers[options->layer_count - 1], err);
}

static bool same_variables(const struct layer_description *a, const struct layer_description *b)
{
    for (int i = 0; i < a->variable_count; i++)
        for (int axis = 0; axis < a->variables[i].dimensions.rank; axis++)
            if (a->variables[i].dimensions.sizes[axis] != b->variables[i].dimensions.sizes[axis])
                return false;
    return true;
}

enum td_status model_shapes_for(const struct model *model, struct shape input,
                                struct shape *outputs, struct td_error *err)
{
    const struct model_options *options = model->options;
    struct layer_description *descriptions = calloc(options->layer_count, sizeof *descriptions);
    if (!descriptions)
        return td_no_memory(err);
    enum td_status status = describe_layers(options, input, descriptions, err);
    for (int i = 0; status == TD_OK && i < options->layer_count; i++) {
        outputs[i] = descriptions[i].output;
        if (!same_variables(&descriptions[i], &model->layers[i].description)) {
            td_error_set(err, "its variables were made for an input of %s, not %s",
                         shape_format(model->topology.input).text, shape_format(input).text);
            status = blame(&options->layers[i], err);
        }
    }
    free(descriptions);
    return status;
}

bool model_is_fully_convolutional(const struct model *model)
{
    for (int i = 0; i < model->options->layer_count; i++)
        if (layer_reach(&model->options->layers[i]).whole_image)
            return false;
    return true;
}

double model_multiply_adds(const struct model *model, int layer)
{
    return model->layers[layer].description.multiply_adds;
}
