/* Gathers the facts that a start is decided from. It changes nothing of the run that it finds. */
#pragma once

#include "daemon/trainer/run.h"
#include "daemon/trainer/start_plan.h"

/* The job file alone could not make a warm start's variables again. So from moving the old run away
 * until the new one's first checkpoint, this file has a plain start complete it. */
#define WARM_START_FILE "warm-start"

struct start_survey {
    struct start_facts facts;
    struct saved_run saved; /* the newest good checkpoint; its `bundle` is NULL without one */
    enum td_status problem; /* of FOUND_UNREADABLE, with `error` */
    struct td_error error;
};

/* Also settles the job in force. The caller closes `out->saved` whatever the result. */
enum td_status start_survey(struct run *run, struct start_survey *out, struct td_error *err);
/* Opens the run's data, and compares it with the saved run's. */
enum td_status start_survey_data(struct run *run, struct start_survey *survey,
                                 struct td_error *err);
