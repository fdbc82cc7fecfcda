/* Largest first, each in the lowest gap that is free for its whole time. */
#include "model/loans.h"

#include <stdbool.h>
#include <stdlib.h>

static int larger_first(const void *left, const void *right)
{
    const struct loan *a = *(struct loan *const *)left, *b = *(struct loan *const *)right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return a < b ? -1 : a > b;
}

static size_t end_of(const struct loan *loan)
{
    return loan->offset + loan_aligned(loan->bytes);
}

/* `placed` is in the order of offsets. */
static size_t lowest_gap(const struct loan *loan, struct loan *const *placed, size_t count)
{
    size_t offset = 0;
    for (size_t i = 0; i < count && placed[i]->offset < offset + loan->bytes; i++) {
        bool together =
            placed[i]->first_time <= loan->last_time && loan->first_time <= placed[i]->last_time;
        if (together && end_of(placed[i]) > offset)
            offset = end_of(placed[i]);
    }
    return offset;
}

enum td_status loans_place(struct loan *loans, size_t count, size_t *total_bytes,
                           struct td_error *err)
{
    struct loan **order = calloc(count, sizeof *order);
    if (!order)
        return td_no_memory(err);
    for (size_t i = 0; i < count; i++)
        order[i] = &loans[i];
    qsort(order, count, sizeof *order, larger_first);

    *total_bytes = 0;
    for (size_t i = 0; i < count && order[i]->bytes > 0; i++) {
        struct loan *loan = order[i];
        loan->offset = lowest_gap(loan, order, i);
        if (end_of(loan) > *total_bytes)
            *total_bytes = end_of(loan);
        size_t place = i;
        for (; place > 0 && order[place - 1]->offset > loan->offset; place--)
            order[place] = order[place - 1];
        order[place] = loan;
    }
    free(order);
    return TD_OK;
}
