/* A job: the job file and its overrides, checked, with every default filled in. Immutable. */
#pragma once

#include "base/buffer.h"
#include "model/network.h"
#include "pipeline/target/target.h"

enum interval_unit { INTERVAL_NEVER, INTERVAL_STEPS, INTERVAL_EPOCHS, INTERVAL_SECONDS };

struct interval {
    enum interval_unit unit;
    double count; /* whole for steps and epochs */
    bool grows;   /* with the event files: a default of [summary] */
};

/* What a job does at intervals. */
enum periodic {
    PERIODIC_LOG,
    PERIODIC_SCALARS,
    PERIODIC_VARIABLES,
    PERIODIC_ACTIVATIONS,
    PERIODIC_IMAGES,
    PERIODIC_AUDIO,
    PERIODIC_TRACE,
    PERIODIC_FLUSH,
    PERIODIC_EVALUATE,
    PERIODIC_CHECKPOINT,
    PERIODIC_COUNT,
};

enum start_policy { START_RESUME, START_AUTO };

/* What it takes for a changed value to apply. */
enum key_kind { KEY_LIVE, KEY_RESTART, KEY_FRESH };

/* One key, in a canonical spelling: equal meanings have equal text. */
struct setting {
    const char *key;   /* "train.learning_rate", "layer.conv1.filters" */
    const char *value; /* "" when unset */
    enum key_kind kind;
    bool given;   /* by the file or an override, not by default */
    bool numeric; /* the value is one number */
};

struct job {
    const char *path; /* absolute; for a job from job_parse, the name it was given */

    const char *run_dir; /* absolute */
    enum start_policy start;
    bool promote_better;
    int threads; /* at least 1 */
    enum kernel_set kernels;

    struct pipeline_options pipeline;
    struct model_options model;
    const char *layer_names; /* in order, with spaces between */
    int kept_features_mb;
    int64_t max_steps; /* -1 for no limit */

    int64_t evaluate_examples; /* 0 for all */
    enum metric metric;
    bool use_best;
    int patience; /* 0 for none */

    struct interval intervals[PERIODIC_COUNT];
    int max_images;
    int keep;

    const struct setting *settings; /* every key that applies to this job, in the table's order */
    int setting_count;

    /* Keys that were given but have no effect on this job, and layers that lead nowhere. */
    const char *const *warnings;
    int warning_count;
};

/* Reads a job file and applies `overrides` (SECTION.KEY=VALUE) in order. Touches no data.
 * All that is wrong with either is TD_BAD_JOB, but an override without that form is TD_BAD_USAGE.
 */
enum td_status job_load(const char *path, const char *const *overrides, int override_count,
                        struct job **out, struct td_error *err);
/* Appends the message of every mistake for which job_load would refuse, each ended by a NUL. */
void job_list_errors(const char *path, const char *const *overrides, int override_count,
                     struct buffer *errors);
/* A copy with more overrides. The file is not read again. */
enum td_status job_override(const struct job *job, const char *const *overrides, int override_count,
                            struct job **out, struct td_error *err);
void job_destroy(struct job *job);

/* A job without layers still describes data, to import or to draw batches from. Whoever needs its
 * model asks here first: TD_BAD_JOB if it has none. */
enum td_status job_require_layers(const struct job *job, struct td_error *err);

void job_log_warnings(const struct job *job);

/* The resolved job as a job file, which job_parse reads back to the same keys and values.
 * Checkpoints store this text, so every later release must parse it. */
void job_format(const struct job *job, struct buffer *out);
/* Reads a stored job. A release has accepted it, so it faces only the checks that guard against
 * damage, and keys that it lacks take their defaults. Looks at no file and no environment variable;
 * relative paths stay relative, and `run_dir` is "" unless the text gives it. */
enum td_status job_parse(const char *name, const char *text, struct job **out,
                         struct td_error *err);
/* Appends a path or other text as a job file's value, in quotes if it needs them. */
void job_quote(const char *text, struct buffer *out);

/* The setting that SECTION.KEY names, in any accepted spelling; "=VALUE" may follow. Or NULL. */
const struct setting *job_find(const struct job *job, const char *key);

struct job_change {
    const char *key, *before, *after;
    enum key_kind kind;
};

/* Calls `visit` for each difference; added, removed and reordered layers are one difference, with
 * the key "layers". The strings are the jobs'. Defaults that follow the
 * machine, such as `threads`, are never differences. */
void job_compare(const struct job *before, const struct job *after,
                 void (*visit)(void *context, const struct job_change *change), void *context);
