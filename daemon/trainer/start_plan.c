#include "daemon/trainer/start_plan.h"

static enum start_action action_for_run(const struct start_facts *facts)
{
    const struct differences *changes = &facts->changes;
    bool no_steps_left = facts->finished && facts->at_limit;
    bool same_task = no_steps_left && !changes->measure && !changes->learning_rate;
    if (!facts->retrainable && changes->worst == KEY_FRESH)
        return START_REFUSE_JOB;
    if (!facts->retrainable && same_task && !changes->any_source)
        return START_NOTHING;
    if (facts->data == DATA_UNREAD)
        return START_NEEDS_DATA;
    if (facts->retrainable)
        return changes->beyond_place || facts->data != DATA_AS_BEFORE ? START_BEGIN : START_NOTHING;
    if (same_task && facts->data == DATA_AS_BEFORE)
        return START_NOTHING;
    if (no_steps_left && changes->training_source && facts->data == DATA_NEW_TRAINING)
        return START_REFUSE_DATA;
    return no_steps_left ? START_MEASURE : START_CONTINUE;
}

struct start_plan start_decide(const struct start_facts *facts)
{
    if (facts->found == FOUND_UNREADABLE && facts->mode != START_MODE_FRESH)
        return (struct start_plan){.action = START_REFUSE_CHECKPOINTS};
    if (facts->mode != START_MODE_RESUME)
        return (struct start_plan){.action = START_BEGIN,
                                   .use = USE_OWN,
                                   .replace = true,
                                   .warm = facts->mode == START_MODE_WARM};
    if (facts->found != FOUND_RUN)
        return (struct start_plan){.action = START_BEGIN,
                                   .replace = facts->found == FOUND_LEFTOVERS,
                                   .warm = facts->warm_pending};
    enum start_action action = action_for_run(facts);
    bool anew = action == START_BEGIN;
    bool in_use = facts->finished && !facts->rejected;
    enum use_change use = !in_use ? USE_UNCHANGED : anew ? USE_REPLACED_RUN : USE_OWN;
    return (struct start_plan){.action = action, .use = use, .replace = anew, .retrain = anew};
}
