#include "model/checkpoint/catalog.h"

#include <stdio.h>
#include <string.h>

#include "base/message.h"
#include "model/checkpoint/bundle.pb-c.h"
#include "model/checkpoint/table.h"

#define OBJECT_GRAPH_KEY "_CHECKPOINTABLE_OBJECT_GRAPH"
#define OBJECT_VALUE_SUFFIX "/.ATTRIBUTES/VARIABLE_VALUE"

const char *catalog_leaf(const char *name)
{
    const char *slash = strrchr(name, '/');
    return slash ? slash + 1 : name;
}

const char *catalog_name(struct catalog *catalog, const struct bundle_tensor *tensor)
{
    const char *key = tensor->name, *suffix = strstr(key, OBJECT_VALUE_SUFFIX);
    return suffix ? arena_printf(&catalog->arena, "%.*s", (int)(suffix - key), key) : key;
}

static bool is_floating(const struct bundle_tensor *tensor)
{
    return tensor->type == BUNDLE_FLOAT || tensor->type == BUNDLE_DOUBLE;
}

/* Slots of any optimizer lie below their variable. Under a name scope they do not, and then their
 * own names give them away. */
static bool is_slot(const struct bundle *bundle, const char *key)
{
    static const char *const names[] = {
        "Adam",
        "Momentum",
        "RMSProp",
        "Adagrad",
        "Adadelta",
        "Ftrl",
        "ExponentialMovingAverage",
        "beta1_power",
        "beta2_power",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strncmp(catalog_leaf(key), names[i], strlen(names[i])) == 0)
            return true;
    /* A key is the shortest path to an object. In Keras 3, that to a model's own variable can lead
     * through the optimizer's list of what it trains. */
    if (strstr(key, OBJECT_VALUE_SUFFIX))
        return strstr(key, "/.OPTIMIZER_SLOT/") ||
               (strstr(key, "optimizer/") && !strstr(key, "/_trainable_variables/"));
    char parent[1024];
    snprintf(parent, sizeof parent, "%.*s", (int)(catalog_leaf(key) - key) - 1, key);
    return strchr(key, '/') && bundle_find(bundle, parent);
}

/* The graph is one string: a varint length, a checksum of that, and the bytes. */
static enum td_status read_object_graph(const struct bundle *bundle, struct arena *arena,
                                        void **graph, struct td_error *err)
{
    const struct bundle_tensor *tensor = bundle_find(bundle, OBJECT_GRAPH_KEY);
    if (!tensor || tensor->type != BUNDLE_STRING || tensor->rank != 0)
        return TD_OK;
    uint8_t *data = arena_alloc(arena, tensor->size_bytes, 1);
    if (!data)
        return td_no_memory(err);
    TD_TRY(bundle_read(bundle, tensor, data, err));
    struct byte_span rest = {data, tensor->size_bytes};
    uint64_t size;
    if (!take_varint(&rest, &size) || rest.size < 4 || rest.size - 4 != size)
        return td_fail(err, TD_BAD_DATA, "%s: malformed object graph", bundle_prefix(bundle));
    enum td_status st =
        message_unpack(&bundle__object_graph__descriptor, rest.data + 4, size, arena, graph, err);
    return st == TD_OK ? st : td_wrap(err, st, "%s", bundle_prefix(bundle));
}

static void add(struct catalog *catalog, const struct bundle *bundle, const char *name,
                const struct bundle_tensor *tensor)
{
    if (tensor && is_floating(tensor))
        catalog->entries[catalog->count++] =
            (struct catalog_entry){name, tensor, is_slot(bundle, tensor->name)};
}

static void add_python_names(struct catalog *catalog, const struct bundle *bundle,
                             const Bundle__ObjectGraph *graph)
{
    for (size_t i = 0; i < graph->n_nodes; i++) {
        if (graph->nodes[i]->n_attributes == 0)
            continue;
        const Bundle__ObjectGraph__Attribute *value = graph->nodes[i]->attributes[0];
        if (strchr(value->full_name, '/'))
            add(catalog, bundle, value->full_name, bundle_find(bundle, value->checkpoint_key));
    }
}

enum td_status catalog_load(const struct bundle *bundle, struct catalog *out, struct td_error *err)
{
    *out = (struct catalog){0};
    void *message = NULL;
    TD_TRY(read_object_graph(bundle, &out->arena, &message, err));
    const Bundle__ObjectGraph *graph = message;

    int count;
    const struct bundle_tensor *tensors = bundle_tensors(bundle, &count);
    out->entries = arena_alloc(&out->arena, (size_t)count + (graph ? graph->n_nodes : 0),
                               sizeof *out->entries);
    if (!out->entries)
        return td_no_memory(err);
    for (int i = 0; i < count; i++)
        add(out, bundle, catalog_name(out, &tensors[i]), &tensors[i]);
    if (graph)
        add_python_names(out, bundle, graph);
    return out->arena.failed ? td_no_memory(err) : TD_OK;
}

void catalog_free(struct catalog *catalog)
{
    arena_free(&catalog->arena);
}
