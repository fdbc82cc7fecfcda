/* Large pictures from record files, as they were fitted to the job. Decoding a photograph takes as
 * long as training a small network on it, so later passes take it from here. Import stores its
 * pictures fitted, and has no need of this. Any thread. */
#pragma once

#include <pthread.h>

#include "pipeline/element.h"

struct shrunk_cache {
    size_t limit_bytes;

    pthread_mutex_t mu;
    /* guarded by mu */
    void *tree;
    size_t held_bytes;
};

void shrunk_cache_init(struct shrunk_cache *cache, size_t limit_bytes);
/* Accepts a zeroed one. */
void shrunk_cache_free(struct shrunk_cache *cache);

/* One of a record's tensors, which lasts as long as the cache; or NULL. */
const struct samples *shrunk_cache_find(struct shrunk_cache *cache, const struct origin *origin,
                                        int tensor);
/* Keeps a copy, if there is room. */
void shrunk_cache_offer(struct shrunk_cache *cache, const struct origin *origin, int tensor,
                        const struct samples *picture);
