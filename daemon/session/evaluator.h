/* Measures a model on a source, for the trainer and for `trainctl evaluate`. */
#pragma once

#include <jansson.h>

#include "config/job.h"
#include "daemon/base/progress.h"
#include "pipeline/import/dataset.h"

struct evaluation {
    int64_t examples, skipped_records;
    double loss;                        /* without L2 and class weights */
    double accuracy, balanced_accuracy; /* NaN unless the model is a classifier */
    double psnr;                        /* NaN unless the target is an image or a sound */
    int classes;
    const int64_t
        *confusion; /* [true class, predicted class]; the evaluator's, until its next run */
};

struct evaluator_request {
    struct model *model; /* these outlive the evaluator */
    struct engine *engine;
    const struct pipeline_options *options;
    struct collective *ranks; /* share the examples, and all get the same result and status */
};

struct evaluation_request {
    const struct source *source;
    int64_t max_examples; /* 0 for all */
    bool quiet;           /* skipped records are not logged */
    const struct progress *progress;
    /* Sees each batch with the model's outputs. Or NULL. */
    void (*observe)(void *context, const struct batch *batch, const float *outputs);
    void *context;
};

struct evaluator;

enum td_status evaluator_create(const struct evaluator_request *request, struct evaluator **out,
                                struct td_error *err);
void evaluator_destroy(struct evaluator *evaluator);

/* With the model's variables as they are now. */
enum td_status evaluator_run(struct evaluator *evaluator, const struct evaluation_request *request,
                             struct evaluation *out, struct td_error *err);

/* What `evaluate --json` prints and `status --json` holds. NULL when memory runs out. */
json_t *evaluation_to_json(const struct evaluation *evaluation, const struct class_names *classes);

/* The sum of the PSNRs of a batch's images, or NaN if such a target has none. */
double psnr_sum(const struct tensor_options *target, const struct batch *batch,
                const float *outputs);
