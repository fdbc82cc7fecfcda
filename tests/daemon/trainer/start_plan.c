#include "daemon/trainer/start_plan.h"

#include <criterion/criterion.h>

#define RUN .found = FOUND_RUN
#define ENDED RUN, .finished = true, .at_limit = true
#define AUTO ENDED, .retrainable = true
#define FRESH .mode = START_MODE_FRESH
#define WARM .mode = START_MODE_WARM
#define NEW_LAYER .changes = {.worst = KEY_FRESH, .beyond_place = true}
#define NEW_TRAIN_PATH .changes = {.training_source = true, .any_source = true}
#define OWN .use = USE_OWN
#define RETRAIN REPLACE, .retrain = true
#define REPLACE .action = START_BEGIN, .replace = true

static const struct {
    const char *name;
    struct start_facts facts;
    struct start_plan plan;
} cases[] = {
    {"first start", {.found = FOUND_NOTHING}, {.action = START_BEGIN}},
    {"leftovers", {.found = FOUND_LEFTOVERS}, {REPLACE}},
    {"killed warm start", {.warm_pending = true}, {.action = START_BEGIN, .warm = true}},
    {"killed in its move",
     {.found = FOUND_LEFTOVERS, .warm_pending = true},
     {REPLACE, .warm = true}},
    {"killed before it moved", {ENDED, .warm_pending = true}, {.action = START_NOTHING, OWN}},

    {"--fresh", {FRESH, RUN}, {REPLACE, OWN}},
    {"--fresh after a killed warm start", {FRESH, .warm_pending = true}, {REPLACE, OWN}},
    {"--fresh on damage", {FRESH, .found = FOUND_UNREADABLE}, {REPLACE, OWN}},
    {"--warm", {WARM, RUN}, {REPLACE, .warm = true, OWN}},
    {"--warm on damage", {WARM, .found = FOUND_UNREADABLE}, {.action = START_REFUSE_CHECKPOINTS}},
    {"damage", {.found = FOUND_UNREADABLE}, {.action = START_REFUSE_CHECKPOINTS}},

    {"unfinished", {RUN}, {.action = START_NEEDS_DATA}},
    {"unfinished, same data", {RUN, .data = DATA_AS_BEFORE}, {.action = START_CONTINUE}},
    {"unfinished, new data",
     {RUN, NEW_TRAIN_PATH, .data = DATA_NEW_TRAINING},
     {.action = START_CONTINUE}},
    {"killed at its limit",
     {RUN, .at_limit = true, .data = DATA_AS_BEFORE},
     {.action = START_CONTINUE}},
    {"unfinished, new layer", {RUN, NEW_LAYER}, {.action = START_REFUSE_JOB}},

    {"finished", {ENDED}, {.action = START_NOTHING, OWN}},
    {"finished, new layer", {ENDED, NEW_LAYER}, {.action = START_REFUSE_JOB, OWN}},
    {"raised limit",
     {RUN, .finished = true, .data = DATA_AS_BEFORE},
     {.action = START_CONTINUE, OWN}},
    {"new metric",
     {ENDED, .changes.measure = true, .data = DATA_AS_BEFORE},
     {.action = START_MEASURE, OWN}},
    {"new rate",
     {ENDED, .changes.learning_rate = true, .data = DATA_AS_BEFORE},
     {.action = START_MEASURE, OWN}},
    {"new path", {ENDED, NEW_TRAIN_PATH}, {.action = START_NEEDS_DATA, OWN}},
    {"moved data", {ENDED, NEW_TRAIN_PATH, .data = DATA_AS_BEFORE}, {.action = START_NOTHING, OWN}},
    {"moved, new test data",
     {ENDED, NEW_TRAIN_PATH, .data = DATA_NEW_HELD_OUT},
     {.action = START_MEASURE, OWN}},
    {"new training data",
     {ENDED, NEW_TRAIN_PATH, .data = DATA_NEW_TRAINING},
     {.action = START_REFUSE_DATA, OWN}},

    {"auto", {AUTO}, {.action = START_NEEDS_DATA, OWN}},
    {"auto, nothing new", {AUTO, .data = DATA_AS_BEFORE}, {.action = START_NOTHING, OWN}},
    {"auto, moved data",
     {AUTO, NEW_TRAIN_PATH, .data = DATA_AS_BEFORE},
     {.action = START_NOTHING, OWN}},
    {"auto, new data", {AUTO, .data = DATA_NEW_TRAINING}, {RETRAIN, .use = USE_REPLACED_RUN}},
    {"auto, new test data", {AUTO, .data = DATA_NEW_HELD_OUT}, {RETRAIN, .use = USE_REPLACED_RUN}},
    {"auto, new layer",
     {AUTO, NEW_LAYER, .data = DATA_AS_BEFORE},
     {RETRAIN, .use = USE_REPLACED_RUN}},

    {"rejected, nothing new",
     {AUTO, .rejected = true, .data = DATA_AS_BEFORE},
     {.action = START_NOTHING}},
    {"rejected, new data", {AUTO, .rejected = true, .data = DATA_NEW_TRAINING}, {RETRAIN}},
    {"rejected, --fresh", {FRESH, AUTO, .rejected = true}, {REPLACE, OWN}},
};

Test(start_plan, each_case)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct start_plan plan = start_decide(&cases[i].facts), expected = cases[i].plan;
        cr_expect(plan.action == expected.action && plan.use == expected.use &&
                      plan.replace == expected.replace && plan.warm == expected.warm &&
                      plan.retrain == expected.retrain,
                  "%s: action %d, use %d, replace %d, warm %d, retrain %d", cases[i].name,
                  plan.action, plan.use, plan.replace, plan.warm, plan.retrain);
    }
}
