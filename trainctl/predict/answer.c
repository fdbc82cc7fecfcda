#include "trainctl/predict/answer.h"

#include <stdlib.h>
#include <string.h>

/* -1 if there is none. */
static int find_class(const struct trained *trained, const char *name, size_t length)
{
    const struct class_names *namings[] = {&trained->classes, &(struct class_names){0}};
    for (size_t k = 0; k < COUNT_OF(namings); k++)
        for (int i = 0; i < trained->options.classes; i++) {
            char number[16];
            const char *each = class_name(namings[k], i, number);
            if (strlen(each) == length && memcmp(each, name, length) == 0)
                return i;
        }
    return -1;
}

static enum td_status fail_for_class(const struct trained *trained, const char *option,
                                     const char *text, struct td_error *err)
{
    enum { SHOWN = 12 };
    struct buffer names = {0};
    for (int i = 0; i < trained->options.classes && i <= SHOWN; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "",
                      i < SHOWN ? CLASS_TEXT(&trained->classes, i) : "...");
    td_error_set(err, "%s %s: the model has no such class; it has %s", option, text,
                 buffer_text(&names));
    buffer_free(&names);
    return TD_BAD_USAGE;
}

enum td_status class_level_parse(const struct trained *trained, const char *option,
                                 const char *text, struct class_level *out, struct td_error *err)
{
    const char *equals = strrchr(text, '='); /* the last, as a name may hold one */
    char *end = NULL;
    out->level = equals ? strtod(equals + 1, &end) : NAN;
    if (!equals || end == equals + 1 || *end || !(out->level >= 0 && out->level <= 1))
        return td_fail(err, TD_BAD_USAGE,
                       "%s needs a class and a number from 0 to 1, such as %s=0.9, not '%s'",
                       option, CLASS_TEXT(&trained->classes, 0), text);
    out->class = find_class(trained, text, (size_t)(equals - text));
    return out->class < 0 ? fail_for_class(trained, option, text, err) : TD_OK;
}

enum td_status answering_init(struct answering *answering, const struct trained *trained,
                              const struct invocation *call, struct td_error *err)
{
    *answering = (struct answering){trained, call->all, .has_threshold = call->threshold != NULL};
    const struct target *target = target_of(&trained->options);
    if (call->all && (!target->answer || target->pick))
        return td_fail(err, TD_BAD_USAGE, "--all needs a model that gives classes or labels");
    if (!call->threshold)
        return TD_OK;
    if (!target_is_label(&trained->options))
        return td_fail(err, TD_BAD_USAGE,
                       "--threshold needs a model that gives one class for each example");
    return class_level_parse(trained, "--threshold", call->threshold, &answering->threshold, err);
}

/* The threshold's class if it reaches its level, and otherwise the likeliest of the others. */
static int class_by_threshold(struct class_level threshold, const float *probabilities, int classes)
{
    if (probabilities[threshold.class] >= (float)threshold.level)
        return threshold.class;
    int best = -1;
    for (int i = 0; i < classes; i++)
        if (i != threshold.class && (best < 0 || probabilities[i] > probabilities[best]))
            best = i;
    return best < 0 ? threshold.class : best;
}

struct answer answer_of(const struct answering *answering, float *outputs, size_t count)
{
    const struct target *target = target_of(&answering->trained->options);
    if (!target->answer)
        return (struct answer){.class = -1, .count = count};
    struct answer answer = target->answer(outputs, count);
    if (answering->has_threshold)
        answer.class = class_by_threshold(answering->threshold, outputs, (int)count);
    if (answer.class >= 0 && (answering->has_threshold || answering->all))
        answer.probability = outputs[answer.class];
    if (answering->all)
        answer.count = count;
    return answer;
}

json_t *answer_to_json(const struct answering *answering, json_t *object, float *outputs,
                       size_t count)
{
    const struct class_names *classes = &answering->trained->classes;
    struct answer answer = answer_of(answering, outputs, count);
    if (answer.class >= 0) {
        object = json_with(object, "class", json_string(CLASS_TEXT(classes, answer.class)));
        object = json_with(object, "probability", json_finite(answer.probability));
    }
    if (answer.count == 0)
        return object;
    bool named = target_of(&answering->trained->options)->answer;
    json_t *each = named ? json_object() : json_array();
    for (size_t i = 0; i < answer.count; i++)
        each = named ? json_with(each, CLASS_TEXT(classes, (int)i), json_finite(outputs[i]))
                     : json_appended(each, json_finite(outputs[i]));
    return json_with(object, named ? "probabilities" : "outputs", each);
}
