#include "session/init_from.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/log.h"
#include "model/checkpoint/locate.h"
#include "session/backbones.h"
#include "session/variable_match.h"

#define AVERAGE_SUFFIX "/ExponentialMovingAverage"

struct loader {
    struct model *model;
    const struct bundle *bundle;
    struct catalog catalog;
    bool prefer_averages;
};

static const struct variable *find_variable(const struct model *model, int layer, const char *name)
{
    int count;
    const struct variable *variable = model_variables(model, &count);
    while (variable->layer != layer || strcmp(catalog_leaf(variable->name), name) != 0)
        variable++;
    return variable;
}

static enum td_status read_doubles(const struct bundle *bundle, const struct bundle_tensor *tensor,
                                   const struct variable *variable, struct td_error *err)
{
    double *values = calloc(variable->count, sizeof *values);
    if (!values)
        return td_no_memory(err);
    enum td_status st = bundle_read(bundle, tensor, values, err);
    for (size_t i = 0; i < variable->count; i++)
        variable->values[i] = (float)values[i];
    free(values);
    return st;
}

static enum td_status load_variable(const struct bundle *bundle, const struct bundle_tensor *tensor,
                                    const struct variable *variable, struct td_error *err)
{
    TD_TRY(tensor->type == BUNDLE_DOUBLE ? read_doubles(bundle, tensor, variable, err)
                                         : bundle_read(bundle, tensor, variable->values, err));
    for (size_t i = 0; i < variable->count; i++)
        if (!isfinite(variable->values[i]))
            return td_fail(err, TD_BAD_DATA, "%s: %s holds NaN or infinity", bundle_prefix(bundle),
                           tensor->name);
    return TD_OK;
}

/* A scope around the averaging puts its name in front. Returns `plain` if there is no average. */
static const struct catalog_entry *find_average(const struct catalog *catalog,
                                                const struct catalog_entry *plain)
{
    const struct catalog_entry *found = plain;
    size_t length = strlen(plain->name), tail = length + strlen(AVERAGE_SUFFIX);
    for (int i = 0; i < catalog->count; i++) {
        const struct catalog_entry *entry = &catalog->entries[i];
        if (strlen(entry->name) < tail ||
            bundle_element_count(entry->tensor) != bundle_element_count(plain->tensor))
            continue;
        const char *at = entry->name + strlen(entry->name) - tail;
        if (strncmp(at, plain->name, length) != 0 || strcmp(at + length, AVERAGE_SUFFIX) != 0)
            continue;
        if (at == entry->name)
            return entry;
        if (at[-1] == '/')
            found = entry;
    }
    return found;
}

/* A pretrained layer has hundreds of parts, so only its first is logged. */
static bool is_first_part(const struct model *model, int index)
{
    const struct layer_options *layers = model_options(model)->layers;
    return index == 0 || layers[index - 1].part.of != layers[index].part.of;
}

static enum td_status load_layer(struct loader *loader, int index, struct td_error *err)
{
    const struct topology_layer *layer = &model_topology(loader->model)->layers[index];
    const struct layer_options *options = &model_options(loader->model)->layers[index];
    if (options->init_from && strcasecmp(options->init_from, "none") == 0) {
        if (!options->part.of)
            log_info("  %s starts afresh", layer->name);
        return TD_OK;
    }
    const struct catalog_entry *matches[MAX_LAYER_VARIABLES];
    enum td_status st = match_layer(&loader->catalog, layer, options->init_from, matches, err);
    if (st != TD_OK)
        return td_wrap(err, st, "%s: [layer %s]", options->place, layer->name);

    for (int i = 0; i < layer->variable_count; i++) {
        const struct variable *variable =
            find_variable(loader->model, index, layer->variables[i].name);
        const struct catalog_entry *source = matches[i];
        if (!source) {
            log_info("  %s is not in the checkpoint, and starts afresh", variable->name);
            continue;
        }
        if (loader->prefer_averages)
            source = find_average(&loader->catalog, source);
        TD_TRY(load_variable(loader->bundle, source->tensor, variable, err));
        if (!options->part.of || (i == 0 && is_first_part(loader->model, index)))
            log_info("  %s from %s%s", variable->name, source->name,
                     options->part.of ? ", and so on" : "");
    }
    return TD_OK;
}

enum td_status init_from_bundle(struct model *model, const struct bundle *bundle,
                                bool prefer_averages, struct td_error *err)
{
    log_info("Loading variables from %s", bundle_prefix(bundle));

    struct loader loader = {.model = model, .bundle = bundle, .prefer_averages = prefer_averages};
    const struct topology *topology = model_topology(model);
    enum td_status st = catalog_load(bundle, &loader.catalog, err);
    for (int i = 0; i < topology->layer_count && st == TD_OK; i++)
        if (topology->layers[i].variable_count > 0)
            st = load_layer(&loader, i, err);
    model_reset_averages(model);
    catalog_free(&loader.catalog);
    return st;
}

enum td_status init_from_job(struct model *model, const struct saved_run *warm,
                             struct td_error *err)
{
    model_initialize(model);
    TD_TRY(backbones_load(model, warm, err));
    model_reset_averages(model);
    const char *path = model_options(model)->init_from;
    if (!path)
        return TD_OK;
    struct bundle *bundle;
    TD_TRY(checkpoint_open(path, &bundle, err));
    enum td_status st = init_from_bundle(model, bundle, false, err);
    bundle_close(bundle);
    return st;
}

static enum td_status warm_layer(struct model *model, int index, const struct saved_run *old,
                                 struct td_error *err)
{
    const struct topology_layer *layer = &model_topology(model)->layers[index];
    const struct layer_options *backbone = model_options(model)->layers[index].part.of;
    bool same = !backbone || backbone_is_same(old, model, backbone);
    if (backbone && is_first_part(model, index))
        log_info("  %s %s", backbone->name,
                 same ? "is carried over" : "starts afresh: its model is new");
    if (!same)
        return TD_OK;
    const struct variable *variables[MAX_LAYER_VARIABLES];
    const struct bundle_tensor *tensors[MAX_LAYER_VARIABLES];
    int count = layer->variable_count;
    for (int i = 0; i < count; i++) {
        variables[i] = find_variable(model, index, layer->variables[i].name);
        tensors[i] = bundle_find(old->bundle, variables[i]->name);
        if (!tensors[i] || tensors[i]->type != BUNDLE_FLOAT ||
            !same_dimensions(tensors[i], &variables[i]->dimensions)) {
            if (!backbone)
                log_info("  %s starts afresh: %s %s", layer->name, variables[i]->name,
                         tensors[i] ? "has another shape" : "is new");
            return TD_OK;
        }
    }
    for (int i = 0; i < count; i++)
        TD_TRY(load_variable(old->bundle, tensors[i], variables[i], err));
    if (!backbone)
        log_info("  %s is carried over", layer->name);
    return TD_OK;
}

enum td_status init_from_matching(struct model *model, const struct saved_run *old,
                                  struct td_error *err)
{
    log_info("Starting warm from %s", bundle_prefix(old->bundle));
    const struct topology *topology = model_topology(model);
    for (int i = 0; i < topology->layer_count; i++)
        if (topology->layers[i].variable_count > 0)
            TD_TRY(warm_layer(model, i, old, err));
    model_reset_averages(model);
    return TD_OK;
}
