#include "session/saved_run.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "model/checkpoint/store.h"

#define STEP_TENSOR "global_step"
#define VERSION_TENSOR "trainerd/format_version"
#define JOB_TENSOR "trainerd/job"
#define STATE_TENSOR "trainerd/state"
#define PIPELINE_TENSOR "trainerd/pipeline"

enum td_status run_description_encode(struct run_description *out, const struct job *job,
                                      const struct run_state *state, const struct derived *derived,
                                      struct td_error *err)
{
    out->step = state->step;
    buffer_clear(&out->job);
    buffer_clear(&out->state);
    job_format(job, &out->job);
    json_auto_t *json = json_pack("{s:o, s:o, s:s}", "run", run_state_to_json(state), "learned",
                                  derived_to_json(derived), "release", TRAINERD_VERSION);
    bool dumped = json_dump_callback(json, json_to_buffer, &out->state, JSON_COMPACT) == 0;
    return !dumped || out->job.failed || out->state.failed ? td_no_memory(err) : TD_OK;
}

enum td_status run_description_decode(const struct run_description *description,
                                      struct run_state *state, struct derived *derived,
                                      struct td_error *err)
{
    json_error_t problem;
    json_auto_t *json = json_loads(buffer_text(&description->state), 0, &problem);
    if (!json && json_error_code(&problem) == json_error_out_of_memory)
        return td_no_memory(err);
    if (!json)
        return td_fail(err, TD_BAD_DATA, STATE_TENSOR ": %s", problem.text);
    TD_TRY(run_state_from_json(json_object_get(json, "run"), state, err));
    return derived_from_json(json_object_get(json, "learned"), derived, err);
}

static struct bundle_tensor scalar_tensor(const char *name, const int64_t *value)
{
    return (struct bundle_tensor){name, BUNDLE_INT64, .size_bytes = sizeof *value, .data = value};
}

static struct bundle_tensor blob_tensor(const char *name, const struct buffer *bytes)
{
    return (struct bundle_tensor){name,
                                  BUNDLE_UINT8,
                                  .rank = 1,
                                  .sizes = {(int64_t)bytes->size},
                                  .size_bytes = bytes->size,
                                  .data = buffer_text(bytes)};
}

void run_description_tensors(const struct run_description *description,
                             struct bundle_tensor tensors[static RUN_DESCRIPTION_TENSORS])
{
    static const int64_t version = RUN_FORMAT_VERSION;
    tensors[0] = scalar_tensor(STEP_TENSOR, &description->step);
    tensors[1] = scalar_tensor(VERSION_TENSOR, &version);
    tensors[2] = blob_tensor(JOB_TENSOR, &description->job);
    tensors[3] = blob_tensor(STATE_TENSOR, &description->state);
    tensors[4] = blob_tensor(PIPELINE_TENSOR, &description->pipeline);
}

void run_description_free(struct run_description *description)
{
    buffer_free(&description->job);
    buffer_free(&description->state);
    buffer_free(&description->pipeline);
}

static enum td_status read_exactly(const struct bundle *bundle, const char *name, int type,
                                   void *out, size_t size_bytes, struct td_error *err)
{
    const struct bundle_tensor *tensor = bundle_find(bundle, name);
    if (!tensor || tensor->type != type || tensor->size_bytes != size_bytes)
        return td_fail(err, TD_BAD_DATA, "%s: %s is %s", bundle_prefix(bundle), name,
                       tensor ? "of another type or size than the job needs" : "missing");
    return bundle_read(bundle, tensor, out, err);
}

static enum td_status read_blob(const struct bundle *bundle, const char *name, struct buffer *out,
                                struct td_error *err)
{
    const struct bundle_tensor *tensor = bundle_find(bundle, name);
    if (!buffer_extend(out, tensor ? tensor->size_bytes : 0))
        return td_no_memory(err);
    return read_exactly(bundle, name, BUNDLE_UINT8, out->data, out->size, err);
}

bool checkpoint_is_ours(const struct bundle *bundle)
{
    return bundle_find(bundle, VERSION_TENSOR) != NULL;
}

enum td_status checkpoint_step(const struct bundle *bundle, int64_t *step, struct td_error *err)
{
    const struct bundle_tensor *tensor = bundle_find(bundle, STEP_TENSOR);
    *step = -1;
    if (!tensor || tensor->type != BUNDLE_INT64 || tensor->rank != 0)
        return TD_OK;
    int64_t verified;
    TD_TRY(bundle_read(bundle, tensor, &verified, err));
    *step = verified;
    return TD_OK;
}

static enum td_status check_version(const struct bundle *bundle, struct td_error *err)
{
    if (!checkpoint_is_ours(bundle))
        return td_fail(err, TD_BAD_DATA,
                       "%s: not written by trainerd, so it needs a job file that describes it",
                       bundle_prefix(bundle));
    int64_t version;
    TD_TRY(read_exactly(bundle, VERSION_TENSOR, BUNDLE_INT64, &version, sizeof version, err));
    if (version > RUN_FORMAT_VERSION)
        return td_fail(err, TD_BAD_JOB,
                       "%s: written by a later trainerd, in format %" PRId64 "; this one reads %d",
                       bundle_prefix(bundle), version, RUN_FORMAT_VERSION);
    return TD_OK;
}

enum td_status saved_run_load(struct saved_run *run, struct td_error *err)
{
    const char *prefix = bundle_prefix(run->bundle);
    struct run_description *description = &run->description;
    TD_TRY(check_version(run->bundle, err));
    TD_TRY(bundle_verify(run->bundle, err));
    TD_TRY(read_blob(run->bundle, JOB_TENSOR, &description->job, err));
    TD_TRY(read_blob(run->bundle, STATE_TENSOR, &description->state, err));
    TD_TRY(read_blob(run->bundle, PIPELINE_TENSOR, &description->pipeline, err));
    TD_TRY(job_parse(prefix, buffer_text(&description->job), &run->job, err));
    enum td_status st = run_description_decode(description, &run->state, &run->derived, err);
    description->step = run->state.step;
    return st == TD_OK ? st : td_wrap(err, st, "%s", prefix);
}

enum td_status saved_run_open(const char *prefix, struct saved_run *out, struct td_error *err)
{
    *out = (struct saved_run){0};
    TD_TRY(bundle_open(prefix, &out->bundle, err));
    return saved_run_load(out, err);
}

static bool is_denied(const char *prefix, const char *suffix)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s%s", prefix, suffix);
    return access(path, R_OK) != 0 && errno == EACCES;
}

static enum td_status open_first_good(const char *folder, const int64_t *steps, int count,
                                      struct saved_run *out, struct td_error *err)
{
    struct buffer damage = {0};
    enum td_status st = TD_BAD_DATA;
    for (int i = 0; i < count && st == TD_BAD_DATA; i++) {
        char prefix[PATH_MAX];
        saved_run_close(out);
        st = store_prefix(folder, steps[i], prefix, err);
        if (st == TD_OK)
            st = saved_run_open(prefix, out, err);
        /* One that we may not read is not damaged, and falling back would lose its steps. */
        if (st == TD_BAD_DATA &&
            (is_denied(prefix, BUNDLE_INDEX_SUFFIX) || is_denied(prefix, BUNDLE_DATA_SUFFIX))) {
            buffer_free(&damage);
            return st;
        }
        if (st == TD_BAD_DATA)
            buffer_append(&damage, err->message, strlen(err->message) + 1);
    }
    if (st == TD_BAD_DATA) {
        td_error_set(err, "no good checkpoint among %d: %s", count, buffer_text(&damage));
        buffer_clear(&damage);
    }
    out->damage = damage;
    return st;
}

enum td_status saved_run_open_newest(const char *run_dir, struct saved_run *out,
                                     struct td_error *err)
{
    *out = (struct saved_run){0};
    char folder[PATH_MAX], list[PATH_MAX];
    TD_TRY(path_format(folder, err, "%s/" CHECKPOINTS_FOLDER, run_dir));
    TD_TRY(path_format(list, err, "%s/checkpoint", folder));
    /* Asked first: a daemon writes the list after the bundle. */
    bool listed = path_exists(list);
    int64_t *steps = NULL;
    int count = 0;
    enum td_status st = store_list(folder, &steps, &count, err);
    if (st == TD_OK && count > 0)
        st = open_first_good(folder, steps, count, out, err);
    else if (st == TD_OK && listed)
        st = td_fail(err, TD_BAD_DATA, "no good checkpoint: those that %s names are gone", list);
    else if (st == TD_OK)
        st = TD_END;
    free(steps);
    return st;
}

void saved_run_warn(const struct saved_run *run)
{
    const struct buffer *damage = &run->damage;
    for (size_t at = 0; at < damage->size; at += strlen(damage->data + at) + 1)
        log_warning("passing over a damaged checkpoint: %s", damage->data + at);
}

void saved_run_close(struct saved_run *run)
{
    bundle_close(run->bundle);
    job_destroy(run->job);
    run_state_free(&run->state);
    derived_free(&run->derived);
    run_description_free(&run->description);
    buffer_free(&run->damage);
    *run = (struct saved_run){0};
}

enum td_status saved_run_restore(const struct saved_run *run, struct model *model,
                                 struct td_error *err)
{
    int count;
    const struct variable *variables = model_variables(model, &count);
    for (const struct variable *v = variables; v < variables + count; v++)
        TD_TRY(read_exactly(run->bundle, v->name, BUNDLE_FLOAT, v->values, v->count * sizeof(float),
                            err));
    return TD_OK;
}
