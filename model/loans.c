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

static bool in_use_during(const struct loan *loan, int first, int last)
{
    bool idle = first > loan->idle_after && last < loan->idle_until;
    return first <= loan->last_time && loan->first_time <= last && !idle;
}

static bool in_use_together(const struct loan *a, const struct loan *b)
{
    if (a->idle_until == 0)
        return in_use_during(b, a->first_time, a->last_time);
    return in_use_during(b, a->first_time, a->idle_after) ||
           in_use_during(b, a->idle_until, a->last_time);
}

static struct loan *owner_of(struct loan *loan)
{
    while (loan->host)
        loan = loan->host;
    return loan;
}

/* `placed` is in the order of offsets. */
static size_t lowest_gap(const struct loan *loan, struct loan *const *placed, size_t count,
                         enum loan_sharing sharing)
{
    size_t offset = 0;
    for (size_t i = 0; i < count && placed[i]->offset < offset + loan->bytes; i++) {
        bool unequal = sharing == SHARE_WITH_EQUALS && placed[i]->bytes != loan->bytes;
        if ((unequal || in_use_together(loan, placed[i])) && end_of(placed[i]) > offset)
            offset = end_of(placed[i]);
    }
    return offset;
}

enum td_status loans_place(struct loan *loans, size_t count, enum loan_sharing sharing,
                           size_t *total_bytes, struct td_error *err)
{
    struct loan **order = calloc(count, sizeof *order);
    if (!order)
        return td_no_memory(err);
    size_t owners = 0;
    for (size_t i = 0; i < count; i++) {
        struct loan *owner = owner_of(&loans[i]);
        if (loans[i].last_time > owner->last_time)
            owner->last_time = loans[i].last_time;
        if (owner == &loans[i] && owner->bytes > 0)
            order[owners++] = owner;
    }
    qsort(order, owners, sizeof *order, larger_first);

    *total_bytes = 0;
    for (size_t i = 0; i < owners; i++) {
        struct loan *loan = order[i];
        loan->offset = lowest_gap(loan, order, i, sharing);
        if (end_of(loan) > *total_bytes)
            *total_bytes = end_of(loan);
        size_t place = i;
        for (; place > 0 && order[place - 1]->offset > loan->offset; place--)
            order[place] = order[place - 1];
        order[place] = loan;
    }
    for (size_t i = 0; i < count; i++)
        loans[i].offset = owner_of(&loans[i])->offset;
    free(order);
    return TD_OK;
}
