/* What starting a job means this time. A pure function decides it, from facts alone. */
#pragma once

#include "daemon/trainer/differences.h"
#include "daemon/trainer/trainer.h"

enum found {
    FOUND_NOTHING,    /* or only events of this very job, which it will write over */
    FOUND_LEFTOVERS,  /* another job's events, or a run that is half moved to previous/ */
    FOUND_UNREADABLE, /* checkpoints, of which none can be used */
    FOUND_RUN,
};

enum data_news { DATA_UNREAD, DATA_AS_BEFORE, DATA_NEW_HELD_OUT, DATA_NEW_TRAINING };

struct start_facts {
    enum start_mode mode;
    enum found found;
    bool warm_pending; /* a warm start was killed before its first checkpoint */
    /* Of FOUND_RUN. */
    bool finished;
    bool retrainable; /* start = auto, and it has finished or is a retraining that cannot resume */
    bool rejected;    /* `promote = better` keeps an earlier run's model in use in its place */
    bool at_limit;    /* of the job that is starting */
    struct differences changes;
    enum data_news data;
};

enum start_action {
    START_NEEDS_DATA, /* which is read only when it matters: find out `data`, and ask again */
    START_BEGIN,      /* from step 0 */
    START_CONTINUE,
    START_MEASURE, /* continue, but with no steps left */
    START_NOTHING,
    START_REFUSE_CHECKPOINTS,
    START_REFUSE_JOB,
    START_REFUSE_DATA,
};

/* What becomes of the model in use. */
enum use_change { USE_UNCHANGED, USE_REPLACED_RUN, USE_OWN };

struct start_plan {
    enum start_action action;
    enum use_change use;
    /* For START_BEGIN. */
    bool replace; /* what is there moves to previous/ */
    bool warm;    /* with the variables of the last run that has any */
    bool retrain; /* nobody asked for it: start = auto did */
};

struct start_plan start_decide(const struct start_facts *facts);
