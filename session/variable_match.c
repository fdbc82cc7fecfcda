#include "session/variable_match.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/log.h"

enum { MAX_NAME = 512 };

/* Ours, then what else TensorFlow's libraries and their users call it. */
static const char *const usual_names[][6] = {
    {"weights", "kernel", "weight", "w", "filter"},
    {"biases", "bias", "b"},
    {"gamma", "scale"},
    {"beta", "offset"},
    {"moving_mean"},
    {"moving_variance"},
};

/* Our name for what `name` usually is, or NULL. Keras 3 writes `_kernel`. */
static const char *usual_meaning(const char *name)
{
    const char *leaf = catalog_leaf(name);
    for (size_t i = 0; i < COUNT_OF(usual_names); i++)
        for (const char *const *usual = usual_names[i]; *usual; usual++)
            if (strcasecmp(leaf + (*leaf == '_'), *usual) == 0)
                return usual_names[i][0];
    return NULL;
}

static bool means(const char *name, const char *variable)
{
    const char *meaning = usual_meaning(name);
    return meaning && strcmp(meaning, variable) == 0;
}

bool same_dimensions(const struct bundle_tensor *tensor, const struct dimensions *dimensions)
{
    return tensor->rank == dimensions->rank &&
           memcmp(tensor->sizes, dimensions->sizes, (size_t)tensor->rank * sizeof(int64_t)) == 0;
}

/* Leading ones do not count: a 1x1 convolution fits a dense layer, and a row a vector. */
static bool fits(const struct bundle_tensor *tensor, const struct dimensions *dimensions)
{
    for (int i = 1; i <= tensor->rank || i <= dimensions->rank; i++)
        if ((i <= tensor->rank ? tensor->sizes[tensor->rank - i] : 1) !=
            (i <= dimensions->rank ? dimensions->sizes[dimensions->rank - i] : 1))
            return false;
    return true;
}

/* How well a name lies in a scope; the lower, the better. */
enum nearness { IN_SCOPE, BELOW_SCOPE, IN_NESTED_SCOPE, BELOW_NESTED_SCOPE, OUTSIDE };

static enum nearness nearness(const char *name, const char *scope)
{
    size_t length = strlen(scope);
    if (length == 0)
        return strchr(name, '/') ? BELOW_SCOPE : IN_SCOPE;
    if (strcmp(name, scope) == 0)
        return IN_SCOPE;
    for (const char *at = name; (at = strstr(at, scope)); at++) {
        if ((at > name && at[-1] != '/') || at[length] != '/')
            continue;
        bool below = strchr(at + length + 1, '/');
        if (at == name)
            return below ? BELOW_SCOPE : IN_SCOPE;
        return below ? BELOW_NESTED_SCOPE : IN_NESTED_SCOPE;
    }
    return OUTSIDE;
}

struct search {
    const struct catalog_entry *best, *rival; /* the rival is as good */
    int rank;
};

static void consider(struct search *search, const struct catalog_entry *entry, int rank)
{
    if (!search->best || rank < search->rank)
        *search = (struct search){entry, NULL, rank};
    else if (rank == search->rank && entry->tensor != search->best->tensor)
        search->rival = entry;
}

/* A usual name comes first, even with the wrong shape, which the caller then reports. */
static struct search search_scope(const struct catalog *catalog, const char *scope,
                                  const struct topology_variable *variable)
{
    struct search search = {0};
    for (int i = 0; i < catalog->count; i++) {
        const struct catalog_entry *entry = &catalog->entries[i];
        enum nearness near = entry->slot ? OUTSIDE : nearness(entry->name, scope);
        if (near == OUTSIDE)
            continue;
        int nested = near >= IN_NESTED_SCOPE ? 100 : 0;
        if (means(entry->name, variable->name))
            consider(&search, entry,
                     nested + 2 * (int)near + !fits(entry->tensor, &variable->dimensions));
        else if (!usual_meaning(entry->name) &&
                 same_dimensions(entry->tensor, &variable->dimensions))
            consider(&search, entry, nested + 2 * OUTSIDE);
    }
    return search;
}

/* `name` may carry the `:0` that TensorFlow prints. */
static const struct catalog_entry *find_named(const struct catalog *catalog, const char *name)
{
    size_t length = strcspn(name, ":");
    for (int i = 0; i < catalog->count; i++) {
        const struct catalog_entry *entry = &catalog->entries[i];
        if ((strncmp(entry->name, name, length) == 0 && !entry->name[length]) ||
            strcmp(entry->tensor->name, name) == 0)
            return entry;
    }
    return NULL;
}

static enum td_status match_list(const struct catalog *catalog, const struct topology_layer *layer,
                                 const char *list, const struct catalog_entry **matches,
                                 struct td_error *err)
{
    char ours[32], theirs[MAX_NAME];
    for (int length; *list; list += length + strspn(list + length, " \t,")) {
        if (sscanf(list, "%31[^: \t] : %511[^, \t]%n", ours, theirs, &length) != 2)
            return td_fail(err, TD_BAD_JOB,
                           "init_from: expected names like `weights:W1 biases:b1`, found \"%s\"",
                           list);
        int i = 0;
        while (i < layer->variable_count && !means(ours, layer->variables[i].name))
            i++;
        if (i == layer->variable_count)
            return td_fail(err, TD_BAD_JOB, "init_from: the layer has no variable `%s`", ours);
        matches[i] = find_named(catalog, theirs);
        if (!matches[i])
            return td_fail(err, TD_BAD_JOB,
                           "the checkpoint has no floating-point variable `%s`; `trainctl inspect` "
                           "lists what it has",
                           theirs);
    }
    return TD_OK;
}

static enum td_status fail_unmatched(const struct catalog *catalog, const char *scope,
                                     const struct topology_variable *variable, struct td_error *err)
{
    const struct dimensions *dimensions = &variable->dimensions;
    char hint[MAX_NAME] = "";
    for (int i = 0; i < catalog->count && !*hint; i++)
        if (!catalog->entries[i].slot && same_dimensions(catalog->entries[i].tensor, dimensions))
            snprintf(hint, sizeof hint, " (`%.400s` has that shape)", catalog->entries[i].name);
    return td_fail(err, TD_BAD_JOB,
                   "the checkpoint has no %s of shape %s under `%s`%s; give the layer `init_from = "
                   "SCOPE`, `init_from = %s:NAME` or `init_from = none`",
                   variable->name, bundle_format_sizes(dimensions->rank, dimensions->sizes).text,
                   scope, hint, variable->name);
}

static enum td_status match_variable(const struct catalog *catalog, const char *scope,
                                     const struct topology_variable *variable,
                                     const struct catalog_entry **match, struct td_error *err)
{
    struct search search = {.best = *match};
    if (!search.best)
        search = search_scope(catalog, scope, variable);
    *match = search.best;
    /* TensorFlow's batch norms can do without either. */
    if (!search.best)
        return means(variable->name, "gamma") || means(variable->name, "beta")
                   ? TD_OK
                   : fail_unmatched(catalog, scope, variable, err);

    const struct bundle_tensor *tensor = search.best->tensor;
    const struct dimensions *dimensions = &variable->dimensions;
    if (!fits(tensor, dimensions))
        return td_fail(err, TD_BAD_JOB,
                       "its %s have shape %s, but `%s` has %s; `init_from = none` starts the layer "
                       "afresh",
                       variable->name,
                       bundle_format_sizes(dimensions->rank, dimensions->sizes).text,
                       search.best->name, bundle_format_sizes(tensor->rank, tensor->sizes).text);
    if (search.rival)
        return td_fail(err, TD_BAD_JOB,
                       "both `%s` and `%s` could be its %s; choose with `init_from = %s:NAME`",
                       search.best->name, search.rival->name, variable->name, variable->name);
    return TD_OK;
}

static void warn_of_unused_biases(const struct catalog *catalog, const struct topology_layer *layer,
                                  const char *scope)
{
    if (layer->variable_count != 1)
        return;
    const struct catalog_entry *biases =
        search_scope(catalog, scope, &(struct topology_variable){"biases", {.rank = -1}, true})
            .best;
    if (biases)
        log_warning("[layer %s] has `bias = no`, so `%s` is left out", layer->name, biases->name);
}

enum td_status match_layer(const struct catalog *catalog, const struct topology_layer *layer,
                           const char *init_from,
                           const struct catalog_entry *matches[static MAX_LAYER_VARIABLES],
                           struct td_error *err)
{
    for (int i = 0; i < MAX_LAYER_VARIABLES; i++)
        matches[i] = NULL;
    bool listed = init_from && strchr(init_from, ':');
    if (listed)
        TD_TRY(match_list(catalog, layer, init_from, matches, err));

    char scope[MAX_NAME];
    snprintf(scope, sizeof scope, "%s", init_from && !listed ? init_from : layer->name);
    for (size_t length = strlen(scope); length > 0 && scope[length - 1] == '/';)
        scope[--length] = '\0';
    for (int i = 0; i < layer->variable_count; i++)
        TD_TRY(match_variable(catalog, scope, &layer->variables[i], &matches[i], err));
    warn_of_unused_biases(catalog, layer, scope);
    return TD_OK;
}
