#include "pipeline/shrunk_cache.h"

#include <search.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

struct kept {
    uint64_t offset;
    int file, tensor;
    struct samples picture;
    alignas(max_align_t) char data[];
};

void shrunk_cache_init(struct shrunk_cache *cache, size_t limit_bytes)
{
    *cache = (struct shrunk_cache){.limit_bytes = limit_bytes, .mu = PTHREAD_MUTEX_INITIALIZER};
}

void shrunk_cache_free(struct shrunk_cache *cache)
{
    tdestroy(cache->tree, free);
}

static int compare_entries(const void *left, const void *right)
{
    const struct kept *a = left, *b = right;
    if (a->file != b->file)
        return a->file < b->file ? -1 : 1;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return a->tensor - b->tensor;
}

static struct kept key_of(const struct origin *origin, int tensor)
{
    return (struct kept){.offset = origin->position.offset, .file = origin->file, .tensor = tensor};
}

const struct samples *shrunk_cache_find(struct shrunk_cache *cache, const struct origin *origin,
                                        int tensor)
{
    struct kept key = key_of(origin, tensor);
    pthread_mutex_lock(&cache->mu);
    struct kept **found = tfind(&key, &cache->tree, compare_entries);
    const struct samples *picture = found ? &(*found)->picture : NULL;
    pthread_mutex_unlock(&cache->mu);
    return picture;
}

void shrunk_cache_offer(struct shrunk_cache *cache, const struct origin *origin, int tensor,
                        const struct samples *picture)
{
    size_t bytes = sizeof(struct kept) + samples_size_bytes(picture);
    pthread_mutex_lock(&cache->mu);
    struct kept *entry = cache->held_bytes + bytes <= cache->limit_bytes ? malloc(bytes) : NULL;
    if (entry) {
        *entry = key_of(origin, tensor);
        entry->picture = *picture;
        entry->picture.data = memcpy(entry->data, picture->data, samples_size_bytes(picture));
        struct kept **placed = tsearch(entry, &cache->tree, compare_entries);
        if (placed && *placed == entry)
            cache->held_bytes += bytes;
        else
            free(entry);
    }
    pthread_mutex_unlock(&cache->mu);
}
