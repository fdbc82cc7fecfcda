#include "base/collective.h"

#include <string.h>

/* An error outranks a cancellation, which outranks the end of input. */
static int gravity(enum td_status status)
{
    return status > TD_CANCELLED ? TD_CANCELLED + 1 : (int)status;
}

enum td_status collective_agree(struct collective *ranks, enum td_status status,
                                struct td_error *err)
{
    if (!ranks)
        return status;
    double counts[TD_CANCELLED + 2] = {0};
    counts[gravity(status)] = 1;
    collective_sum(ranks, counts, COUNT_OF(counts));
    if (counts[TD_CANCELLED + 1] == 0)
        return counts[TD_CANCELLED] > 0 ? TD_CANCELLED : counts[TD_END] > 0 ? TD_END : TD_OK;

    for (int rank = 0;; rank++) {
        enum td_status theirs = status;
        ranks->broadcast(ranks, rank, &theirs, sizeof theirs, false);
        if (theirs <= TD_CANCELLED)
            continue;
        ranks->broadcast(ranks, rank, err, sizeof *err, false);
        if (strncmp(err->message, "rank ", 5) != 0)
            td_error_prefix(err, "rank %d", rank);
        return theirs;
    }
}
