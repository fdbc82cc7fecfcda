/* From a model's outputs to what is said of an example, with --all and --threshold. */
#pragma once

#include "pipeline/target/target.h"
#include "session/trained.h"
#include "trainctl/command.h"

/* A class and a number from 0 to 1, as in `--recall crack=0.95`. */
struct class_level {
    int class;
    double level;
};

/* `option` is for messages. The class goes by its name, else by its number. */
enum td_status class_level_parse(const struct trained *trained, const char *option,
                                 const char *text, struct class_level *out, struct td_error *err);

/* With only `trained` set, it answers the likeliest class. */
struct answering {
    const struct trained *trained;
    bool all, has_threshold;
    struct class_level threshold;
};

/* TD_BAD_USAGE if --all or --threshold does not suit this model. */
enum td_status answering_init(struct answering *answering, const struct trained *trained,
                              const struct invocation *call, struct td_error *err);

/* Call one of these two, once for an example: they turn logits into probabilities in place. Any
 * thread. */
struct answer answer_of(const struct answering *answering, float *outputs, size_t count);
/* Takes `object`, and returns it with "class", "probability", "probabilities" or "outputs". NULL if
 * it is, or memory runs out. */
json_t *answer_to_json(const struct answering *answering, json_t *object, float *outputs,
                       size_t count);
