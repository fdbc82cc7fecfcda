/* Measures a trained model on a split of its job's data, or on other data, and can show each
 * example on the way. `evaluate`, `compare` and `report` are built on it. */
#pragma once

#include "pipeline/import/dataset.h"
#include "session/evaluator.h"
#include "trainctl/chosen_model.h"

/* "PATH" or "PATH:INDEX". */
struct example_text {
    char text[PATH_MAX + 24];
};
struct example_text example_name_format(const struct example_name *name);

/* The name lasts until examples_close, the example only for the call. A failure ends the pass. */
typedef enum td_status example_visitor(void *context, const struct example_name *name,
                                       const struct scored_example *example, struct td_error *err);

/* Zero it, choose, run once, and close it whatever has happened. */
struct examples {
    struct chosen_model *chosen;
    struct pipeline_options options; /* may be changed between choosing and running */
    enum split split;
    bool without_model; /* nothing is measured, and `visit` gets only each example's `batch` */
    const char *source; /* as the job or the command line gives it; set by running */

    struct dataset *dataset;
    struct engine *engine;
    struct evaluator *evaluator;
    struct buffer names; /* struct example_name, in the order of the records */
    struct arena arena;
};

/* Any split that the job has. */
void examples_choose_split(struct examples *examples, struct chosen_model *chosen,
                           enum split split);
/* --data and --targets; without them the job's test split, else its validation split. */
enum td_status examples_choose(struct examples *examples, struct chosen_model *chosen,
                               const struct invocation *call, struct td_error *err);

/* `visit` may be NULL. Otherwise the data is imported afresh, since a run's imports hold no names.
 * Examples come in the import's order, which is mixed. `out` borrows from `examples`. */
enum td_status examples_run(struct examples *examples, example_visitor *visit, void *context,
                            struct evaluation *out, struct td_error *err);
void examples_close(struct examples *examples);
