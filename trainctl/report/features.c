#include "trainctl/report/features.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "session/backbones.h"

enum { ADDED_LAYERS = 3 };

/* Ends the layers with the means of the first backbone's last two feature maps, if there is one. */
static bool cut_after_backbone(struct features *features, const struct topology *topology)
{
    struct layer_options *layers = features->layers;
    const struct layer_options *backbone = NULL;
    int last = -1, before = -1;
    for (int i = 0; i < topology->layer_count; i++) {
        backbone = backbone ? backbone : layers[i].part.of;
        if (backbone && layers[i].part.of == backbone && layers[i].part.ends_stage) {
            before = last < 0 ? i : last;
            last = i;
        }
    }
    if (last < 0)
        return false;
    int *from = features->from;
    memcpy(from, (int[]){before, last, last + 1, last + 2}, sizeof features->from);
    const struct layer_options added[ADDED_LAYERS] = {
        {"finer", backbone->place, LAYER_GLOBAL_AVG_POOL, &from[0], .from_count = 1},
        {"coarser", backbone->place, LAYER_GLOBAL_AVG_POOL, &from[1], .from_count = 1},
        {"features", backbone->place, LAYER_CONCAT, &from[2], .from_count = 2},
    };
    memcpy(&layers[last + 1], added, sizeof added);
    features->options.layer_count = last + 1 + ADDED_LAYERS;
    features->output_count =
        (size_t)topology->layers[before].output.channels + topology->layers[last].output.channels;
    return true;
}

static void copy_variables(struct model *model, const struct model *trained)
{
    int count;
    const struct variable *variables = model_variables(model, &count);
    for (const struct variable *v = variables; v < variables + count; v++) {
        const struct variable *source =
            model_inference_variable(trained, v->layer, basename(v->name));
        memcpy(v->values, source->values, v->count * sizeof *v->values);
    }
}

/* Cuts the trained model's layers short, and returns the shape of what they then give. */
static struct shape cut(struct features *features, const struct topology *topology)
{
    if (cut_after_backbone(features, topology))
        return shape_of_vector((int)features->output_count);
    int head = topology->layer_count - 1;
    while (head > 0 && topology->layers[head].variable_count == 0)
        head--;
    int last = topology->layers[head].from[0];
    features->origin = last == TOPOLOGY_INPUT ? FEATURES_INPUT : FEATURES_TRAINED;
    features->options.layer_count = last + 1;
    return last == TOPOLOGY_INPUT ? topology->input : topology->layers[last].output;
}

enum td_status features_open(const struct model *trained, struct engine *engine,
                             struct features *out, struct td_error *err)
{
    const struct topology *topology = model_topology(trained);
    *out = (struct features){FEATURES_PRETRAINED, .options = *model_options(trained)};
    out->layers = calloc((size_t)topology->layer_count + ADDED_LAYERS, sizeof *out->layers);
    if (!out->layers)
        return td_no_memory(err);
    memcpy(out->layers, out->options.layers, (size_t)topology->layer_count * sizeof *out->layers);
    out->options.layers = out->layers;
    out->options.init_from = NULL;
    out->options.moving_average = 0;
    out->options.loss = LOSS_MSE;
    out->options.class_weights = (struct class_weights){0};
    struct shape output = cut(out, topology);
    out->output_count = shape_size(output);
    out->count = out->output_count < MAX_FEATURES ? out->output_count : MAX_FEATURES;
    if (out->origin == FEATURES_INPUT)
        return TD_OK;

    struct model_request model = {&out->options, topology->input, output, false};
    TD_TRY(model_create(&model, &out->model, err));
    copy_variables(out->model, trained);
    if (out->origin == FEATURES_PRETRAINED && backbones_load(out->model, NULL, err) != TD_OK) {
        log_warning("fewer wrong labels will be found without the first weights: %s", err->message);
        out->origin = FEATURES_FINE_TUNED;
        copy_variables(out->model, trained);
    }
    struct network_request network = {out->model, engine, topology->input, .max_batch = 1};
    TD_TRY(network_create(&network, &out->network, err));
    network_load_variables(out->network);
    return TD_OK;
}

void features_append(const struct features *features, const float *input, struct buffer *out)
{
    const float *values = features->network ? network_infer(features->network, input, 1) : input;
    float *row = buffer_extend(out, features->count * sizeof *row);
    for (size_t k = 0; row && k < features->count; k++) {
        float sum = 0;
        for (size_t i = k; i < features->output_count; i += features->count)
            sum += values[i];
        row[k] = isfinite(sum) ? sum : 0;
    }
}

void features_close(struct features *features)
{
    network_destroy(features->network);
    model_destroy(features->model);
    free(features->layers);
}
