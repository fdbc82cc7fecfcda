/* The first values of a model's variables. */
#include <string.h>

#include "base/random.h"
#include "model/model_private.h"

/* A normal distribution cut off at two deviations and, like TensorFlow's, not rescaled. Values are
 * read off its quantiles, ten times as fast as drawing and rejecting them. Between two quantiles
 * the line is within 1e-4 of the curve. */
enum { QUANTILE_BITS = 10, QUANTILES = 1 << QUANTILE_BITS, FRACTION_BITS = 24 };

struct truncated_normal {
    float quantiles[QUANTILES + 1];
};

static void find_quantiles(struct truncated_normal *normal)
{
    double x = -2, reach = erf(2 * M_SQRT1_2);
    for (int i = 0; i <= QUANTILES; i++) {
        double wanted = reach * (2.0 * i / QUANTILES - 1);
        for (int newton = 0; newton < 3; newton++)
            x -= (erf(x * M_SQRT1_2) - wanted) / (M_2_SQRTPI * M_SQRT1_2 * exp(-x * x / 2));
        normal->quantiles[i] = (float)x;
    }
}

static float draw(const struct truncated_normal *normal, uint64_t bits)
{
    const float *below = &normal->quantiles[bits >> (64 - QUANTILE_BITS)];
    float fraction = (float)(bits % (1 << FRACTION_BITS)) / (1 << FRACTION_BITS);
    return below[0] + fraction * (below[1] - below[0]);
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

static void initialize(const struct model_options *options, const struct truncated_normal *normal,
                       const struct variable_spec *spec, const struct variable *variable)
{
    if (spec->kind == KIND_WEIGHTS) {
        uint64_t key = random_bits(random_key(options->seed, RANDOM_WEIGHTS), variable->layer);
        float deviation = (float)weight_deviation(options, spec->fan_in);
        for (size_t i = 0; i < variable->count; i++)
            variable->values[i] = deviation * draw(normal, random_bits(key, i));
    } else if (spec->kind == KIND_BIASES) {
        fill(variable, options->bias_init);
    } else {
        fill(variable, spec->kind == KIND_GAMMA || spec->kind == KIND_MOVING_VARIANCE ? 1 : 0);
    }
}

void model_initialize(struct model *model)
{
    struct truncated_normal normal;
    find_quantiles(&normal);
    for (int i = 0; i < model->options->layer_count; i++) {
        const struct model_layer *layer = &model->layers[i];
        for (int j = 0; j < layer->description.variable_count; j++) {
            initialize(model->options, &normal, &layer->description.variables[j],
                       layer->variables[j].own);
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
