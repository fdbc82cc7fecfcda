#include "session/trained.h"

#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "base/scoped.h"
#include "model/checkpoint/locate.h"
#include "model/checkpoint/store.h"
#include "pipeline/import/listing.h"
#include "session/backbones.h"
#include "session/in_use.h"
#include "session/init_from.h"
#include "session/saved_run.h"

struct owned_trained {
    struct trained trained;
    struct saved_run saved; /* of a checkpoint that is not ours, only `bundle` and `derived` */
    struct model_options model_options;
};

static enum td_status create_model(struct owned_trained *owned, const struct job *job,
                                   struct td_error *err)
{
    struct trained *trained = &owned->trained;
    TD_TRY(job_require_layers(job, err));
    trained->job = job;
    trained->options = derived_pipeline_options(job, &owned->saved.derived);
    trained->classes = owned->saved.derived.classes;
    trained->prefix = bundle_prefix(owned->saved.bundle);
    owned->model_options = derived_model_options(job, &owned->saved.derived);
    struct model_request request =
        model_request_for(&trained->options, &owned->model_options, false);
    return model_create(&request, &trained->model, err);
}

static enum td_status restore_saved(struct owned_trained *owned, struct td_error *err)
{
    TD_TRY(create_model(owned, owned->saved.job, err));
    owned->trained.step = owned->saved.state.step;
    json_auto_t *state = json_loads(buffer_text(&owned->saved.description.state), 0, NULL);
    const char *release = json_string_value(json_object_get(state, "release"));
    snprintf(owned->trained.release, sizeof owned->trained.release, "%s", release ? release : "");
    return saved_run_restore(&owned->saved, owned->trained.model, err);
}

static enum td_status open_chosen(const struct trained_request *request, const char *folder,
                                  struct saved_run *saved, struct td_error *err)
{
    if (!path_exists(request->run_dir))
        return fail_to_read(request->run_dir, err);
    enum td_status st = saved_run_open_newest(request->run_dir, saved, err);
    if (st == TD_END)
        return td_fail(err, TD_BAD_DATA, "%s has no checkpoint", request->run_dir);
    TD_TRY(st);
    int64_t best = saved->state.best.step;
    bool chosen = saved->state.finished && saved->job->use_best && best >= 0;
    if (!(request->best || chosen) || best == saved->state.step)
        return TD_OK;
    if (best < 0)
        return td_fail(err, TD_BAD_DATA,
                       "%s has no best checkpoint: no evaluation has been saved, which takes "
                       "`validation` or `test` data",
                       request->run_dir);
    char prefix[PATH_MAX];
    TD_TRY(store_prefix(folder, best, prefix, err));
    struct buffer damage = saved->damage;
    saved->damage = (struct buffer){0};
    saved_run_close(saved);
    st = saved_run_open(prefix, saved, err);
    saved->damage = damage;
    return st;
}

/* Where the checkpoints of the model in use are, and how far they go. */
struct whereabouts {
    char name[IN_USE_NAME_SIZE], run_dir[PATH_MAX], folder[PATH_MAX];
    int64_t newest_step;
};

static enum td_status find_in_use(const char *run_dir, struct whereabouts *out,
                                  struct td_error *err)
{
    int64_t *steps;
    int count;
    TD_TRY(in_use_find(run_dir, out->name, err));
    TD_TRY(path_format(out->run_dir, err, "%s%s%s", run_dir, out->name[0] ? "/" : "", out->name));
    TD_TRY(path_format(out->folder, err, "%s/" CHECKPOINTS_FOLDER, out->run_dir));
    TD_TRY(store_list(out->folder, &steps, &count, err));
    out->newest_step = count ? steps[0] : -1;
    free(steps);
    return TD_OK;
}

/* A checkpoint can be pruned between being chosen and being opened, which looks like damage, but
 * only after a newer one has appeared. A retraining can move the whole run meanwhile. */
static enum td_status open_run(struct owned_trained *owned, const struct trained_request *request,
                               struct td_error *err)
{
    struct whereabouts before, after;
    struct trained_request there = *request;
    there.run_dir = before.run_dir;
    enum td_status st;
    TD_TRY(find_in_use(request->run_dir, &after, err));
    do {
        before = after;
        saved_run_close(&owned->saved);
        st = open_chosen(&there, before.folder, &owned->saved, err);
        TD_TRY(find_in_use(request->run_dir, &after, err));
    } while (strcmp(after.name, before.name) != 0 ||
             ((st == TD_BAD_DATA || owned->saved.damage.size > 0) &&
              after.newest_step != before.newest_step));
    saved_run_warn(&owned->saved);
    if (st == TD_OK && before.name[0])
        log_info("Using the model of %s, since its retraining is unfinished or was rejected",
                 before.run_dir);
    return st == TD_OK ? restore_saved(owned, err) : st;
}

/* Folders and tables can give classes names. Without the data, they go by their numbers. */
static bool data_names_classes(const struct pipeline_options *options)
{
    SCOPED(listing_close) struct listing listing = {0};
    const char *source = options->data.sources[SPLIT_TRAIN];
    return options->classes && source &&
           listing_open(source, &listing, &(struct td_error){{0}}) == TD_OK &&
           (source_kind_is_media(listing.kind) || listing.kind == SOURCE_CSV);
}

static enum td_status derive(const struct trained_request *request, struct derived *derived,
                             struct td_error *err)
{
    struct dataset *data;
    struct dataset_request wanted = {
        .options = &request->job->pipeline,
        .records_dir = request->records_dir,
        .threads = request->job->threads,
        .progress = request->progress,
        .splits = 1u << SPLIT_TRAIN,
    };
    TD_TRY(dataset_open(&wanted, &data, err));
    enum td_status st = derived_from_data(request->job, data, request->progress, derived, err);
    dataset_close(data);
    return st;
}

static enum td_status restore_foreign(struct owned_trained *owned,
                                      const struct trained_request *request, struct td_error *err)
{
    const struct job *job = request->job;
    const struct bundle *bundle = owned->saved.bundle;
    struct trained *trained = &owned->trained;
    if (!job)
        return td_fail(err, TD_BAD_USAGE,
                       "%s was not written by trainerd; describe its network with -c JOB",
                       bundle_prefix(bundle));
    if (scaling_is_open(&job->pipeline) || data_names_classes(&job->pipeline))
        TD_TRY(derive(request, &owned->saved.derived, err));
    TD_TRY(backbones_settle(job, NULL, &owned->saved.derived, err));
    TD_TRY(create_model(owned, job, err));
    model_initialize(trained->model);
    TD_TRY(init_from_bundle(trained->model, bundle, job->model.moving_average > 0, err));
    return checkpoint_step(bundle, &trained->step, err);
}

static enum td_status open_prefix(struct owned_trained *owned,
                                  const struct trained_request *request, struct td_error *err)
{
    TD_TRY(checkpoint_open(request->prefix, &owned->saved.bundle, err));
    if (!checkpoint_is_ours(owned->saved.bundle))
        return restore_foreign(owned, request, err);
    TD_TRY(saved_run_load(&owned->saved, err));
    return restore_saved(owned, err);
}

enum td_status trained_open(const struct trained_request *request, struct trained **out,
                            struct td_error *err)
{
    *out = NULL;
    struct owned_trained *owned = calloc(1, sizeof *owned);
    if (!owned)
        return td_no_memory(err);
    enum td_status st =
        request->prefix ? open_prefix(owned, request, err) : open_run(owned, request, err);
    if (st == TD_OK && owned->trained.step == 0)
        log_warning("%s is the model of step 0, from before any training", owned->trained.prefix);
    if (st == TD_OK)
        *out = &owned->trained;
    else
        trained_close(&owned->trained);
    return st;
}

void trained_close(struct trained *trained)
{
    struct owned_trained *owned = (struct owned_trained *)trained;
    if (!owned)
        return;
    model_destroy(trained->model);
    saved_run_close(&owned->saved);
    free(owned);
}
