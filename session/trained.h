/* A model that is ready for inference, with all that is needed to feed it and to read its outputs.
 * It needs no daemon, and can be opened while its job is training and pruning. */
#pragma once

#include "session/derived.h"

/* Where the model comes from: `prefix` if it is set, else `run_dir`. */
struct trained_request {
    const char *run_dir; /* its model in use, or with `best` its best checkpoint */
    bool best;
    const char *prefix; /* or a file of a checkpoint, or a folder that holds one */

    /* Describes a checkpoint that TensorFlow wrote; ours describe themselves. Or NULL. It must
     * outlive the result. */
    const struct job *job;
    /* Where that job's data is imported if it has `mean = auto` or the like, or class folders. */
    const char *records_dir;
    const struct progress *progress;
};

struct trained {
    const struct job *job;
    struct pipeline_options options; /* with `auto` filled in */
    struct class_names classes;
    struct model *model; /* without optimizer slots */
    const char *prefix;
    int64_t step;     /* -1 if the checkpoint has no global_step */
    char release[32]; /* that wrote it; "" if it does not say */
};

/* No good checkpoint is TD_BAD_DATA. One of TensorFlow's without a job is TD_BAD_USAGE. */
enum td_status trained_open(const struct trained_request *request, struct trained **out,
                            struct td_error *err);
void trained_close(struct trained *trained);
