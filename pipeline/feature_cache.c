#include "pipeline/feature_cache.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "pipeline/target/target.h"

enum { OVERHEAD_BYTES = 48 }; /* of an entry: the tree's node, and malloc's own */

/* An entry of the cache. */
struct kept {
    uint64_t offset;
    int file;
    float values[]; /* the features, then the target or the label */
};

struct feature_cache {
    /* fixed after create */
    struct feature_maker maker;
    size_t target_bytes, entry_bytes, limit_bytes;
    struct arena arena;

    pthread_mutex_t mu;
    void *tree; /* of entries. The consumer changes it under mu, and others read it under mu. */

    /* the consumer's own */
    size_t held_bytes;
    bool inputs_wanted;
    /* The batch under way. The arrays have a row for each of its examples. */
    struct element *const *drawn;
    int drawn_count, new_count;
    struct element **assembled;
    float **features, **made; /* of those drawn, NULL while unknown; and of those assembled */
    char *spare;              /* entries for the examples that cannot be kept */
    char *targets;
};

enum td_status feature_cache_create(struct feature_maker maker,
                                    const struct pipeline_options *options, size_t limit_bytes,
                                    struct feature_cache **out, struct td_error *err)
{
    struct feature_cache *cache = *out = malloc(sizeof *cache);
    if (!cache)
        return td_no_memory(err);
    size_t rows = (size_t)options->batch_size;
    size_t target_count = target_is_label(options) ? 1 : shape_size(options->target.shape);
    *cache = (struct feature_cache){
        .maker = maker,
        .target_bytes = target_count * sizeof(float),
        .entry_bytes = sizeof(struct kept) + (maker.count + target_count) * sizeof(float),
        .limit_bytes = limit_bytes,
        .mu = PTHREAD_MUTEX_INITIALIZER,
    };
    cache->assembled = arena_alloc(&cache->arena, rows, sizeof(struct element *));
    cache->features = arena_alloc(&cache->arena, rows, sizeof(float *));
    cache->made = arena_alloc(&cache->arena, rows, sizeof(float *));
    cache->spare = arena_alloc(&cache->arena, rows, cache->entry_bytes);
    cache->targets = arena_alloc(&cache->arena, rows, cache->target_bytes);
    return cache->arena.failed ? td_no_memory(err) : TD_OK;
}

void feature_cache_clear(struct feature_cache *cache)
{
    if (!cache)
        return;
    tdestroy(cache->tree, free);
    cache->tree = NULL;
    cache->held_bytes = 0;
}

void feature_cache_destroy(struct feature_cache *cache)
{
    if (!cache)
        return;
    feature_cache_clear(cache);
    arena_free(&cache->arena);
    free(cache);
}

void feature_cache_want_inputs(struct feature_cache *cache, bool wanted)
{
    if (cache)
        cache->inputs_wanted = wanted;
}

static int compare_entries(const void *left, const void *right)
{
    const struct kept *a = left, *b = right;
    if (a->file != b->file)
        return a->file < b->file ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* NULL if the example is not kept. */
static float *find(const struct feature_cache *cache, const struct origin *origin)
{
    struct kept key = {.offset = origin->position.offset, .file = origin->file};
    struct kept **found = tfind(&key, &cache->tree, compare_entries);
    return found ? (*found)->values : NULL;
}

bool feature_cache_has(struct feature_cache *cache, const struct origin *origin)
{
    if (!cache || cache->maker.needs_inputs)
        return false;
    pthread_mutex_lock(&cache->mu);
    bool kept = find(cache, origin) != NULL;
    pthread_mutex_unlock(&cache->mu);
    return kept;
}

/* Room for an example's values; NULL if there is none, which memory that runs out also means. */
static float *add(struct feature_cache *cache, const struct origin *origin)
{
    size_t bytes = cache->entry_bytes + OVERHEAD_BYTES;
    struct kept *entry =
        cache->held_bytes + bytes <= cache->limit_bytes ? malloc(cache->entry_bytes) : NULL;
    if (!entry)
        return NULL;
    entry->offset = origin->position.offset;
    entry->file = origin->file;
    pthread_mutex_lock(&cache->mu);
    bool added = tsearch(entry, &cache->tree, compare_entries) != NULL;
    pthread_mutex_unlock(&cache->mu);
    if (!added) {
        free(entry);
        return NULL;
    }
    cache->held_bytes += bytes;
    return entry->values;
}

static bool assembles_all(const struct feature_cache *cache)
{
    return cache->inputs_wanted || cache->maker.needs_inputs;
}

struct element *const *feature_cache_begin(struct feature_cache *cache,
                                           struct element *const *drawn, int *count)
{
    cache->drawn = drawn;
    cache->drawn_count = *count;
    cache->new_count = 0;
    for (int i = 0; i < *count; i++) {
        cache->features[i] = find(cache, &drawn[i]->origin);
        if (!cache->features[i])
            cache->assembled[cache->new_count++] = drawn[i];
    }
    if (assembles_all(cache))
        return drawn;
    *count = cache->new_count;
    return cache->assembled;
}

/* Makes the features of all that was assembled. What is kept already, or comes twice, is not
 * written over: it goes to a spare entry. */
static void make_features(struct feature_cache *cache, const struct batch *batch)
{
    const char *targets =
        batch->labels ? (const char *)batch->labels : (const char *)batch->targets;
    size_t row = 0;
    for (int i = 0; i < cache->drawn_count; i++) {
        const struct origin *origin = &cache->drawn[i]->origin;
        if (cache->features[i] && !assembles_all(cache))
            continue;
        float *values = find(cache, origin) ? NULL : add(cache, origin);
        if (!values)
            values = (float *)(void *)(cache->spare + row * cache->entry_bytes);
        memcpy(values + cache->maker.count, targets + row * cache->target_bytes,
               cache->target_bytes);
        cache->features[i] = cache->made[row++] = values;
    }
    cache->maker.make(cache->maker.context, batch->inputs, batch->size, cache->made);
}

void feature_cache_finish(struct feature_cache *cache, struct batch *batch)
{
    if (cache->new_count > 0)
        make_features(cache, batch);
    batch->features = cache->features;
    if (assembles_all(cache))
        return;
    batch->size = cache->drawn_count;
    batch->inputs = NULL;
    for (int i = 0; i < batch->size; i++)
        memcpy(cache->targets + i * cache->target_bytes, cache->features[i] + cache->maker.count,
               cache->target_bytes);
    if (batch->labels)
        batch->labels = (const void *)cache->targets;
    else
        batch->targets = (const void *)cache->targets;
}
