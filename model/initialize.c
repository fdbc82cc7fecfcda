/* The first values of a model's variables. */
#include <string.h>

#include "daemon/base/random.h"
#include "model/model_private.h"

/* As TensorFlow's: drawn again beyond two deviations, and not rescaled. */
static float truncated_normal(uint64_t key, uint64_t position)
{
    uint64_t draws = random_bits(key, position);
    for (uint64_t attempt = 0;; attempt++) {
        float value = random_normal(draws, attempt);
        if (fabsf(value) <= 2)
            return value;
    }
}

static double weight_deviation(const struct model_options *options, double fan_in)
{
    if (options->weight_init == WEIGHT_INIT_HE)
        return sqrt(2 / fan_in);
    return options->weight_stddev > 0 ? options->weight_stddev : 1 / sqrt(fan_in);
}

static void fill(const struct variable *variable, double value)
{
    for (size_t i = 0; variable && i < variable->count; i++)
        variable->values[i] = (float)value;
}

static void initialize(const struct model_options *options, const struct variable_spec *spec,
                       const struct variable *variable)
{
    if (spec->kind == KIND_WEIGHTS) {
        uint64_t key = random_bits(random_key(options->seed, RANDOM_WEIGHTS), variable->layer);
        float deviation = (float)weight_deviation(options, spec->fan_in);
        for (size_t i = 0; i < variable->count; i++)
            variable->values[i] = deviation * truncated_normal(key, i);
    } else if (spec->kind == KIND_BIASES) {
        fill(variable, options->bias_init);
    } else {
        fill(variable, spec->kind == KIND_GAMMA || spec->kind == KIND_MOVING_VARIANCE ? 1 : 0);
    }
}

void model_initialize(struct model *model)
{
    for (int i = 0; i < model->options->layer_count; i++) {
        const struct model_layer *layer = &model->layers[i];
        for (int j = 0; j < layer->description.variable_count; j++) {
            initialize(model->options, &layer->description.variables[j], layer->variables[j].own);
            fill(layer->variables[j].slots[0], 0);
            fill(layer->variables[j].slots[1], 0);
        }
    }
    fill(model->beta_powers[0], model->options->beta1);
    fill(model->beta_powers[1], model->options->beta2);
    model_reset_averages(model);
}

void model_reset_averages(struct model *model)
{
    for (int i = 0; i < model->options->layer_count; i++) {
        for (int j = 0; j < model->layers[i].description.variable_count; j++) {
            const struct variable_family *family = &model->layers[i].variables[j];
            if (family->average)
                memcpy(family->average->values, family->own->values,
                       family->own->count * sizeof(float));
        }
    }
}
