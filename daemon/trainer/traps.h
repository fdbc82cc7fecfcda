/* Looks for traps in a classifier's labels while training gets under way, and logs them. */
#pragma once

#include <stdatomic.h>

#include "base/system.h"
#include "pipeline/import/dataset.h"

/* Zero-initialise it. */
struct trap_search {
    const struct pipeline_options *options;
    const struct dataset *data;
    struct thread thread;
    _Atomic double deadline_seconds;
};

/* `options` and `data` stay valid until trap_search_end. */
enum td_status trap_search_start(struct trap_search *search, const struct pipeline_options *options,
                                 const struct dataset *data, struct td_error *err);

/* Gives the search that much longer, and joins it. */
void trap_search_end(struct trap_search *search, double grace_seconds);
