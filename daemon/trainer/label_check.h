/* Looks for problems in a classifier's labels while training gets under way, and logs them. */
#pragma once

#include <stdatomic.h>

#include "base/system.h"
#include "pipeline/import/dataset.h"

/* Zero-initialise it. */
struct label_check {
    const struct pipeline_options *options;
    const struct dataset *data;
    struct thread thread;
    _Atomic double deadline_seconds;
};

/* `options` and `data` stay valid until label_check_end. */
enum td_status label_check_start(struct label_check *search, const struct pipeline_options *options,
                                 const struct dataset *data, struct td_error *err);

/* Gives the search that much longer, and joins it. */
void label_check_end(struct label_check *search, double grace_seconds);
