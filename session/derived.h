/* What a job leaves to its data and its pretrained models. It is settled at a run's first start and
 * stored, so that later changes to them cannot change the meaning of the weights. */
#pragma once

#include <jansson.h>

#include "config/job.h"
#include "pipeline/import/dataset.h"

enum { INPUT_MEAN, INPUT_STDDEV, TARGET_MEAN, TARGET_STDDEV, SCALING_KEYS };

/* Zero-initialise it. */
struct derived {
    struct class_names classes;
    struct channel_values scaling[SCALING_KEYS]; /* for `auto` */
    struct class_weights class_weights;          /* for `balanced` */
    struct thinning thinning;                    /* for `balance` */
    int64_t decay_steps;                         /* for a cosine without any */
    struct architectures architectures;          /* from backbones_settle */
    struct target_style style;
    struct found_type input_type, target_type;
    struct arena arena;
};

/* Whether a `mean` or `stddev` is `auto`. */
bool scaling_is_open(const struct pipeline_options *options);

/* Surveys the training data, if the job leaves anything to it. */
enum td_status derived_from_data(const struct job *job, const struct dataset *data,
                                 const struct progress *progress, struct derived *out,
                                 struct td_error *err);
enum td_status derived_add_architecture(struct derived *derived, const char *layer,
                                        const char *name, struct td_error *err);
void derived_free(struct derived *derived);

/* NULL when memory runs out. */
json_t *derived_to_json(const struct derived *derived);
enum td_status derived_from_json(const json_t *json, struct derived *out, struct td_error *err);

/* The job's options with the gaps filled. They borrow from both arguments. */
struct pipeline_options derived_pipeline_options(const struct job *job,
                                                 const struct derived *derived);
struct model_options derived_model_options(const struct job *job, const struct derived *derived);

/* The model that such options describe. */
static inline struct model_request model_request_for(const struct pipeline_options *data,
                                                     const struct model_options *options,
                                                     bool training)
{
    return (struct model_request){options, data->input.shape, target_output_shape(data), training};
}
