#include "pipeline/element.h"

#include <stdlib.h>

void elements_fail(struct element *const *elements, int count, enum td_status status,
                   const struct td_error *err)
{
    for (int i = 0; i < count; i++) {
        struct element *element = elements[i];
        buffer_clear(&element->storage);
        if (status != TD_CANCELLED)
            buffer_printf(&element->storage, "%s", err->message);
        element->status = element->storage.failed ? TD_NO_MEMORY : status;
        element->kind = element->status == TD_BAD_DATA ? ELEMENT_BAD_RECORD : ELEMENT_FAILURE;
        element->loaded = false;
    }
}

enum td_status element_error(const struct element *element, struct td_error *err)
{
    TD_TRY(buffer_status(&element->storage, err));
    return td_fail(err, element->status, "%s", buffer_text(&element->storage));
}

enum td_status element_pool_init(struct element_pool *pool, size_t count, struct td_error *err)
{
    *pool = (struct element_pool){.elements = calloc(count, sizeof(struct element)),
                                  .spare = calloc(count, sizeof(struct element *))};
    if (!pool->elements || !pool->spare)
        return td_no_memory(err);
    pool->count = count;
    element_pool_reclaim(pool, NULL, 0);
    return TD_OK;
}

void element_pool_free(struct element_pool *pool)
{
    for (size_t i = 0; i < pool->count; i++)
        free(pool->elements[i].storage.data);
    free(pool->elements);
    free(pool->spare);
}

void element_pool_reclaim(struct element_pool *pool, struct element *const *kept, int kept_count)
{
    for (size_t i = 0; i < pool->count; i++)
        pool->spare[i] = &pool->elements[i];
    for (int i = 0; i < kept_count; i++)
        pool->spare[kept[i] - pool->elements] = NULL;
    pool->spare_count = 0;
    for (size_t i = 0; i < pool->count; i++)
        if (pool->spare[i])
            element_pool_give(pool, pool->spare[i]);
}
