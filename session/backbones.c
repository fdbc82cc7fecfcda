#include "session/backbones.h"

#include <string.h>
#include <strings.h>

#include "base/log.h"
#include "base/scoped.h"
#include "model/checkpoint/locate.h"
#include "model/pretrained/model_folder.h"
#include "model/pretrained/parts.h"
#include "model/pretrained/weights.h"
#include "session/variable_match.h"

static enum td_status find_folder(const struct layer_options *layer, char folder[static PATH_MAX],
                                  struct td_error *err)
{
    return model_folder_find(layer->model, layer->model_path, layer->revision, folder, err);
}

static enum td_status blame(const struct layer_options *layer, enum td_status status,
                            struct td_error *err)
{
    return status == TD_OK ? status
                           : td_wrap(err, status, "%s: layer %s", layer->place, layer->name);
}

static bool takes_checkpoint(const struct model_options *options, const struct layer_options *layer)
{
    return options->init_from && !(layer->init_from && strcasecmp(layer->init_from, "none") == 0);
}

/* The folders above a model's own may have moved, so only the last part of `model` counts. */
static bool names_same_model(const struct layer_options *a, const struct layer_options *b)
{
    return (strcmp(a->model, b->model) == 0 ||
            strcmp(basename(a->model_path), basename(b->model_path)) == 0) &&
           strcmp(a->revision ? a->revision : "main", b->revision ? b->revision : "main") == 0;
}

/* The architecture of the layer `name` in `old`, if that came from the model that `layer` names. */
static const char *stored_architecture(const struct saved_run *old, const char *name,
                                       const struct layer_options *layer)
{
    for (int i = 0; old && old->job && i < old->job->model.layer_count; i++) {
        const struct layer_options *stored = &old->job->model.layers[i];
        if (stored->model && strcmp(stored->name, name) == 0 && names_same_model(stored, layer))
            return architecture_of(old->derived.architectures, name);
    }
    return NULL;
}

bool backbone_is_same(const struct saved_run *old, const struct model *model,
                      const struct layer_options *backbone)
{
    const char *stored = stored_architecture(old, backbone->name, backbone);
    return stored && strcmp(stored, architecture_of(model_options(model)->architectures,
                                                    backbone->name)) == 0;
}

static void warn_of_plain_input(const struct job *job, const struct layer_options *layer,
                                const struct model_config *config)
{
    const struct tensor_options *input = &job->pipeline.input;
    bool scaled = input->mean.count || input->mean.automatic || input->range.low != 0 ||
                  input->range.high != 1;
    if (!scaled && layer->from[0] == TOPOLOGY_INPUT && input->shape.channels == 3 &&
        config->channels == 3 && config->mean[0] != 0)
        log_warning("%s was trained with `mean = %g %g %g` and `stddev = %g %g %g`, which [input] "
                    "lacks",
                    layer->model, config->mean[0], config->mean[1], config->mean[2],
                    config->stddev[0], config->stddev[1], config->stddev[2]);
}

/* `source` is the checkpoint of [train] init_from; it has no job unless it is one of ours. */
static enum td_status settle_layer(const struct job *job, const struct layer_options *layer,
                                   const struct saved_run *warm, const struct saved_run *source,
                                   struct derived *out, struct td_error *err)
{
    bool from_source = takes_checkpoint(&job->model, layer);
    const char *scope = layer->init_from ? layer->init_from : layer->name;
    const char *architecture = stored_architecture(warm, layer->name, layer);
    if (!architecture && from_source)
        architecture = stored_architecture(source, scope, layer);

    char folder[PATH_MAX];
    struct model_config config;
    enum td_status st = find_folder(layer, folder, err);
    if (st == TD_OK) {
        TD_TRY(model_config_read(folder, &config, err));
        warn_of_plain_input(job, layer, &config);
        architecture = config.architecture;
    } else if (!architecture) {
        return st;
    }

    const char *other = from_source ? architecture_of(source->derived.architectures, scope) : NULL;
    if (other && strcmp(other, architecture) != 0)
        return td_fail(err, TD_BAD_JOB,
                       "it is a %s, but in %s it is a %s; `init_from = none` starts the layer from "
                       "its model",
                       architecture, job->model.init_from, other);
    return derived_add_architecture(out, layer->name, architecture, err);
}

static enum td_status open_source(const char *path, struct saved_run *source, struct td_error *err)
{
    TD_TRY(checkpoint_open(path, &source->bundle, err));
    return checkpoint_is_ours(source->bundle) ? saved_run_load(source, err) : TD_OK;
}

enum td_status backbones_settle(const struct job *job, const struct saved_run *warm,
                                struct derived *out, struct td_error *err)
{
    SCOPED(saved_run_close) struct saved_run source = {0};
    for (int i = 0; i < job->model.layer_count; i++) {
        const struct layer_options *layer = &job->model.layers[i];
        if (layer->type != LAYER_PRETRAINED)
            continue;
        if (!source.bundle && takes_checkpoint(&job->model, layer))
            TD_TRY(open_source(job->model.init_from, &source, err));
        TD_TRY(blame(layer, settle_layer(job, layer, warm, &source, out, err), err));
    }
    return TD_OK;
}

/* The part that a weight or a statistic belongs to, if it is one of `backbone`'s. */
static const struct layer_options *part_holding(const struct model *model,
                                                const struct variable *variable,
                                                const struct layer_options *backbone)
{
    if (variable->role != VARIABLE_PARAMETER && variable->role != VARIABLE_STATISTIC)
        return NULL;
    const struct layer_options *layer = &model_options(model)->layers[variable->layer];
    return layer->part.of == backbone ? layer : NULL;
}

static bool is_wholly_in(const struct saved_run *warm, const struct model *model,
                         const struct layer_options *backbone)
{
    if (!backbone_is_same(warm, model, backbone))
        return false;
    int count;
    const struct variable *variables = model_variables(model, &count);
    for (const struct variable *v = variables; v < variables + count; v++) {
        const struct bundle_tensor *tensor = bundle_find(warm->bundle, v->name);
        if (part_holding(model, v, backbone) &&
            !(tensor && same_dimensions(tensor, &v->dimensions)))
            return false;
    }
    return true;
}

static enum td_status load_backbone(struct model *model, const struct layer_options *backbone,
                                    struct td_error *err)
{
    char folder[PATH_MAX];
    TD_TRY(find_folder(backbone, folder, err));
    const char *architecture = architecture_of(model_options(model)->architectures, backbone->name);
    log_info("Loading %s, a %s, from %s", backbone->name, architecture, folder);

    struct weights *weights;
    enum td_status st = weights_open(folder, architecture, &weights, err);
    int count;
    const struct variable *variables = model_variables(model, &count);
    for (const struct variable *v = variables; v < variables + count && st == TD_OK; v++) {
        const struct layer_options *part = part_holding(model, v, backbone);
        if (part)
            st = weights_read(weights, part, basename(v->name), v->dimensions, v->values, err);
    }
    weights_close(weights);
    return st;
}

enum td_status backbones_load(struct model *model, const struct saved_run *warm,
                              struct td_error *err)
{
    const struct model_options *options = model_options(model);
    for (int i = 0; i < options->layer_count; i++) {
        const struct layer_options *backbone = options->layers[i].part.of;
        if (backbone && (i == 0 || options->layers[i - 1].part.of != backbone) &&
            !takes_checkpoint(options, backbone) && !is_wholly_in(warm, model, backbone))
            TD_TRY(blame(backbone, load_backbone(model, backbone, err), err));
    }
    return TD_OK;
}
