#include "daemon/trainer/start_plan.h"

#include <criterion/criterion.h>

#define RUN .found = FOUND_RUN
#define ENDED RUN, .finished = true, .at_limit = true
#define AUTO ENDED, .retrainable = true
#define FRESH .mode = START_MODE_FRESH
#define WARM .mode = START_MODE_WARM
#define NEW_LAYER .changes = {.worst = KEY_FRESH, .beyond_place = true}
#define NEW_TRAIN_PATH .changes = {.training_source = true, .any_source = true}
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
    {"killed before it moved", {ENDED, .warm_pending = true}, {.action = START_NOTHING}},

    {"--fresh", {FRESH, RUN}, {REPLACE}},
    {"--fresh after a killed warm start", {FRESH, .warm_pending = true}, {REPLACE}},
    {"--fresh on damage", {FRESH, .found = FOUND_UNREADABLE}, {REPLACE}},
    {"--warm", {WARM, RUN}, {REPLACE, .warm = true}},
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

    {"finished", {ENDED}, {.action = START_NOTHING}},
    {"finished, new layer", {ENDED, NEW_LAYER}, {.action = START_REFUSE_JOB}},
    {"raised limit", {RUN, .finished = true, .data = DATA_AS_BEFORE}, {.action = START_CONTINUE}},
    {"new metric",
     {ENDED, .changes.measure = true, .data = DATA_AS_BEFORE},
     {.action = START_MEASURE}},
    {"new rate",
     {ENDED, .changes.learning_rate = true, .data = DATA_AS_BEFORE},
     {.action = START_MEASURE}},
    {"new path", {ENDED, NEW_TRAIN_PATH}, {.action = START_NEEDS_DATA}},
    {"moved data", {ENDED, NEW_TRAIN_PATH, .data = DATA_AS_BEFORE}, {.action = START_NOTHING}},
    {"moved, new test data",
     {ENDED, NEW_TRAIN_PATH, .data = DATA_NEW_HELD_OUT},
     {.action = START_MEASURE}},
    {"new training data",
     {ENDED, NEW_TRAIN_PATH, .data = DATA_NEW_TRAINING},
     {.action = START_REFUSE_DATA}},

    {"auto", {AUTO}, {.action = START_NEEDS_DATA}},
    {"auto, nothing new", {AUTO, .data = DATA_AS_BEFORE}, {.action = START_NOTHING}},
    {"auto, moved data", {AUTO, NEW_TRAIN_PATH, .data = DATA_AS_BEFORE}, {.action = START_NOTHING}},
    {"auto, new data", {AUTO, .data = DATA_NEW_TRAINING}, {REPLACE, .retrain = true}},
    {"auto, new test data", {AUTO, .data = DATA_NEW_HELD_OUT}, {REPLACE, .retrain = true}},
    {"auto, new layer", {AUTO, NEW_LAYER, .data = DATA_AS_BEFORE}, {REPLACE, .retrain = true}},
};

Test(start_plan, each_case)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct start_plan plan = start_decide(&cases[i].facts), expected = cases[i].plan;
        cr_expect(plan.action == expected.action && plan.replace == expected.replace &&
                      plan.warm == expected.warm && plan.retrain == expected.retrain,
                  "%s: action %d, replace %d, warm %d, retrain %d", cases[i].name, plan.action,
                  plan.replace, plan.warm, plan.retrain);
    }
}
