#include "trainctl/report/inventory.h"

#include <string.h>

#include "base/checksum.h"
#include "base/log.h"

static enum td_status add_example(void *context, const struct example_name *name,
                                  const struct scored_example *example, struct td_error *err)
{
    struct inventory *inventory = context;
    const struct batch *batch = &example->batch;
    struct inventory_item item = {
        *name, inventory->reading,
        hash_extend(0, batch->inputs, shape_size(batch->input_shape) * sizeof *batch->inputs)};
    item.name.path = arena_strdup(&inventory->arena, name->path);
    if (!item.name.path)
        return td_no_memory(err);
    buffer_append(&inventory->items, &item, sizeof item);

    struct inventory_split *split = &inventory->splits[item.split];
    split->count++;
    split->fingerprint += batch->labels
                              ? hash_extend(item.hash, batch->labels,
                                            batch_labels_per_example(batch) * sizeof(int32_t))
                              : hash_extend(item.hash, batch->targets,
                                            shape_size(batch->target_shape) * sizeof(float));
    if (inventory->features.count &&
        inventory->labels.size < MAX_CHECKED_LABELS * sizeof(int32_t)) {
        features_append(&inventory->features, batch->inputs, &inventory->values);
        buffer_append(&inventory->labels, batch->labels, sizeof(int32_t));
    }
    bool failed = inventory->items.failed || inventory->values.failed || inventory->labels.failed;
    return failed ? td_no_memory(err) : TD_OK;
}

enum td_status inventory_visit(const struct inventory *inventory, enum split split,
                               example_visitor *visit, void *context, struct td_error *err)
{
    struct examples examples = {0};
    examples_choose_split(&examples, inventory->chosen, split);
    examples.options.augment.noise = examples.options.augment.blind_spot = 0;
    examples.without_model = true;
    enum td_status st = examples_run(&examples, visit, context, NULL, err);
    examples_close(&examples);
    return st;
}

static bool is_repeated(const struct data_options *data, enum split split)
{
    for (enum split earlier = 0; earlier < split; earlier++)
        if (data->sources[earlier] && data->sources[split] &&
            strcmp(data->sources[earlier], data->sources[split]) == 0)
            return true;
    return false;
}

enum td_status inventory_take(struct chosen_model *chosen, struct engine *engine,
                              struct inventory *out, struct td_error *err)
{
    const struct trained *trained = chosen->trained;
    const struct data_options *data = &(chosen->job ? chosen->job : trained->job)->pipeline.data;
    out->chosen = chosen;
    if (target_is_label(&trained->options))
        TD_TRY(features_open(trained->model, engine, &out->features, err));
    for (enum split split = 0; split < SPLIT_COUNT; split++) {
        out->splits[split].repeated = is_repeated(data, split);
        if (!data_has_split(data, split) || out->splits[split].repeated)
            continue;
        out->reading = split;
        enum td_status st = inventory_visit(out, split, add_example, out, err);
        if (st == TD_BAD_DATA) {
            log_warning("the report goes without the %s data: %s", split_name(split), err->message);
            out->splits[split].problem = *err;
        } else if (st != TD_OK) {
            return st;
        }
    }
    return TD_OK;
}

void inventory_free(struct inventory *inventory)
{
    features_close(&inventory->features);
    buffer_free(&inventory->items);
    buffer_free(&inventory->values);
    buffer_free(&inventory->labels);
    arena_free(&inventory->arena);
}
