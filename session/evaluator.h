/* Measures a model on a source, for the trainer and for `trainctl evaluate`. */
#pragma once

#include "base/progress.h"
#include "config/job.h"
#include "pipeline/source.h"
#include "session/metrics.h"

struct evaluator_request {
    struct model *model; /* these outlive the evaluator */
    struct engine *engine;
    const struct pipeline_options *options;
    struct collective *ranks;     /* share the examples, and all get the same result and status */
    const struct network *lender; /* as in struct network_request */
    enum precision precision;     /* likewise */
};

/* All of it is borrowed. */
struct scored_example {
    struct batch batch;   /* of this example alone */
    const float *outputs; /* of the last layer */
    struct shape output_shape;
    const struct evaluation *own; /* the figures of this example alone */
};

struct evaluation_request {
    const struct source *source;
    int64_t max_examples; /* 0 for all */
    bool quiet;           /* skipped records are not logged */
    /* For keeping the features of frozen layers until the next time, or 0. All requests that give
     * any must be for the same, unchanged source. */
    size_t feature_bytes;
    const struct progress *progress;
    /* Gets each of this rank's examples, in the order of the records; or NULL. Not with
     * `feature_bytes`. */
    enum td_status (*visit)(void *context, const struct scored_example *example,
                            struct td_error *err);
    void *context;
};

struct evaluator;

/* `*out` is to be destroyed whatever the result. */
enum td_status evaluator_create(const struct evaluator_request *request, struct evaluator **out,
                                struct td_error *err);
void evaluator_destroy(struct evaluator *evaluator);

/* With the model's variables as they are now. The result's arrays last until the next run. */
enum td_status evaluator_run(struct evaluator *evaluator, const struct evaluation_request *request,
                             struct evaluation *out, struct td_error *err);

/* How many examples to give network_infer at a time. */
int inference_batch_size(const struct model *model);
