#include "pipeline/feeder.h"

#include <stdlib.h>

#include "pipeline/balance.h"
#include "pipeline/shuffle_queue.h"

enum { RUN_BYTES = 256 << 10 };

enum td_status cutter_init(struct cutter *cutter, const struct plan *plan, struct td_error *err)
{
    *cutter = (struct cutter){.elements = calloc((size_t)plan->crops, sizeof(struct element *))};
    return cutter->elements ? decoder_init(&cutter->decoder, plan, err) : td_no_memory(err);
}

void cutter_free(struct cutter *cutter)
{
    decoder_free(&cutter->decoder);
    free(cutter->elements);
}

void cutter_finish(struct cutter *cutter)
{
    struct td_error err;
    enum td_status st = decoder_cut(&cutter->decoder, cutter->elements, cutter->deferred, &err);
    if (st != TD_OK)
        elements_fail(cutter->elements, cutter->deferred, st, &err);
}

/* For a slot that is less than one turn past the ring's end. */
static int wrap(const struct plan *plan, int slot)
{
    return slot < plan->prefetch ? slot : slot - plan->prefetch;
}

/* With on_error = skip every rank decodes everything, so that all find the same bad pictures.
 * The forecast fails once the queue drains, and the consumer then loads what it lacks. */
static bool is_for_other_ranks(const struct feeder *feeder, int count)
{
    const struct plan *plan = feeder->plan;
    if (plan->ranks == 1 || plan->options.data.on_error == ON_ERROR_SKIP)
        return false;
    for (int i = 0; i < count; i++) {
        int64_t place =
            shuffle_queue_foresee(plan, feeder->first_draw, feeder->ahead + i) % plan->batch_size;
        if (place >= plan_share_start(plan, plan->batch_size, plan->rank) &&
            place < plan_share_start(plan, plan->batch_size, plan->rank + 1))
            return false;
    }
    return true;
}

/* Cuts the parsed record into the cutter's elements, now or, if that is slow, after the run. */
static enum td_status cut_or_defer(struct cutter *cutter, int count, struct td_error *err)
{
    if (!decoder_is_slow(&cutter->decoder))
        return decoder_cut(&cutter->decoder, cutter->elements, count, err);
    TD_TRY(decoder_keep_record(&cutter->decoder, err));
    cutter->deferred = count;
    return TD_OK;
}

/* Fills the ring from `slot` with the elements of one record, and returns their number. */
static int read_record(struct feeder *feeder, struct cutter *cutter, struct element *const *ring,
                       int slot, size_t *bytes)
{
    const struct plan *plan = feeder->plan;
    struct element *first = cutter->elements[0] = ring[slot];
    struct byte_span record = {0};
    struct td_error err;
    enum td_status st = record_stream_read(&feeder->stream, first, &record, &err);
    if (st == TD_OK)
        st = decoder_parse(&cutter->decoder, record, &first->origin, &err);
    *bytes += record.size;
    first->kind = st == TD_END ? ELEMENT_END_OF_FILE : ELEMENT_EXAMPLE;
    first->loaded = false;
    if (st == TD_OK && balance_leaves_out(plan->thinning.chances, plan->options.seed,
                                          first->origin.serial, cutter->decoder.label)) {
        first->kind = ELEMENT_LEFT_OUT;
        st = TD_END; /* like the end of a file, it is one element and no example */
    }
    if (st != TD_OK)
        first->origin.crop = plan->crops - 1;

    int count = plan->crops - first->origin.crop;
    for (int i = 1; i < count; i++) {
        struct element *element = cutter->elements[i] = ring[wrap(plan, slot + i)];
        *element = (struct element){.storage = element->storage,
                                    .origin = first->origin,
                                    .next_offset = first->next_offset};
        element->origin.crop += i;
    }
    bool can_wait =
        st == TD_OK && decoder_is_slow(&cutter->decoder) &&
        (is_for_other_ranks(feeder, count) || feature_cache_has(plan->features, &first->origin));
    if (st == TD_OK && !can_wait)
        st = cut_or_defer(cutter, count, &err);
    if (st == TD_OK) {
        feeder->ahead += count;
    } else if (st != TD_END) {
        elements_fail(cutter->elements, count, st, &err);
        feeder->halted = st != TD_BAD_DATA || plan->options.data.on_error == ON_ERROR_STOP;
    }
    for (int i = 0; i < count && !feeder->halted; i++)
        record_stream_step(&feeder->stream, cutter->elements[i]);
    return count;
}

int feeder_read_run(struct feeder *feeder, struct cutter *cutter, struct element *const *ring,
                    int slot, int space)
{
    const struct plan *plan = feeder->plan;
    int count = 0;
    for (size_t bytes = 0; count < RUN_ELEMENTS && bytes < RUN_BYTES;) {
        if (space - count > 3) {
            element_prefetch(ring[wrap(plan, slot + 3)], true);
            element_prefetch_storage(ring[wrap(plan, slot + 1)], true);
        }
        int added = read_record(feeder, cutter, ring, slot, &bytes);
        count += added;
        slot = wrap(plan, slot + added);
        if (cutter->deferred || feeder_is_over(feeder) || space - count < plan->crops)
            break;
    }
    return count;
}

static int compare_origins(const void *left, const void *right)
{
    const struct origin *a = &(*(struct element *const *)left)->origin;
    const struct origin *b = &(*(struct element *const *)right)->origin;
    if (a->file != b->file)
        return a->file < b->file ? -1 : 1;
    if (a->position.offset != b->position.offset)
        return a->position.offset < b->position.offset ? -1 : 1;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

void feeder_sort_loads(struct element **loads, int count)
{
    qsort(loads, (size_t)count, sizeof(struct element *), compare_origins);
}

int feeder_load(struct feeder *feeder, struct cutter *cutter, struct element *const *loads,
                int most)
{
    const struct origin *origin = &loads[0]->origin;
    int count = 0;
    for (; count < most && count < feeder->plan->crops &&
           loads[count]->origin.serial == origin->serial;
         count++)
        cutter->elements[count] = loads[count];
    struct byte_span record;
    struct td_error err;
    enum td_status st = record_stream_fetch(&feeder->stream, origin, &record, &err);
    if (st == TD_OK)
        st = decoder_parse(&cutter->decoder, record, origin, &err);
    if (st == TD_OK)
        st = cut_or_defer(cutter, count, &err);
    if (st != TD_OK)
        elements_fail(cutter->elements, count, st, &err);
    if (count == most)
        record_stream_end_fetching(&feeder->stream);
    return count;
}
