/* Builds a run's moving parts from its job: data, model and pipeline. */
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/trainer/run.h"
#include "session/footprint.h"
#include "session/kept_features.h"

enum td_status run_open_data(struct run *run, const struct class_names *classes,
                             struct dataset **out, struct td_error *err)
{
    const struct job *job = run->request->job;
    char records[PATH_MAX];
    TD_TRY(path_format(records, err, "%s/" RECORDS_FOLDER, run->dir));
    struct dataset_request request = {
        .options = &job->pipeline,
        .records_dir = records,
        .threads = job->threads,
        .classes = classes && classes->count > 0 ? classes : NULL,
        .read_only = !run->leader,
        .progress = &run->mailbox->progress,
    };
    return dataset_open(&request, out, err);
}

struct fingerprints dataset_fingerprints(const struct dataset *data)
{
    const struct source *splits = data->splits;
    return (struct fingerprints){splits[SPLIT_TRAIN].fingerprint,
                                 splits[SPLIT_VALIDATION].fingerprint,
                                 splits[SPLIT_TEST].fingerprint};
}

void run_note_data(struct run *run)
{
    struct fingerprints before = run->state.data, now = dataset_fingerprints(run->data);
    bool validated = run->data->splits[SPLIT_VALIDATION].file_count > 0;
    if (now.validation != before.validation || (!validated && now.test != before.test))
        run_forget_scores(run);
    if (now.test != before.test)
        run->state.tested_step = -1;
    run->state.data = now;
    const struct source *splits = run->data->splits;
    run->state.origins = (struct fingerprints){
        splits[SPLIT_TRAIN].origin, splits[SPLIT_VALIDATION].origin, splits[SPLIT_TEST].origin};
}

/* They get no more than a quarter of the memory that the job leaves, and evaluation a quarter of
 * that. Ranks divide the quarter, since all may be on one machine. */
static enum td_status keep_features(struct run *run, double job_bytes, struct td_error *err)
{
    double room = ((double)available_memory_bytes() - job_bytes) / 4 / collective_size(run->ranks);
    size_t bytes = (size_t)fmin(run->request->job->kept_features_mb * 0x1p20, room);
    run->evaluation_feature_bytes = bytes / 4;
    bytes -= run->evaluation_feature_bytes;
    TD_TRY(kept_features_create(run->network, &run->data_options, PIPELINE_TRAIN, bytes,
                                &run->features, err));
    char each[16], all[16];
    if (run->features)
        log_info("Keeping the features of the frozen layers: %s for each example, up to %s",
                 text_bytes(each, (double)(network_features(run->network).count * sizeof(float))),
                 text_bytes(all, (double)bytes));
    return TD_OK;
}

enum td_status run_build_model(struct run *run, struct td_error *err)
{
    const struct job *job = run->request->job;
    run->data_options = derived_pipeline_options(job, &run->derived);
    run->model_options = derived_model_options(job, &run->derived);
    struct model_request model = model_request_for(&run->data_options, &run->model_options, true);
    TD_TRY(model_create(&model, &run->model, err));
    TD_TRY(engine_create(job->kernels, job->threads, &run->engine, err));

    int ranks = collective_size(run->ranks);
    struct network_request network = {
        .model = run->model,
        .engine = run->engine,
        .input = model.input,
        .max_batch = (job->pipeline.batch_size + ranks - 1) / ranks,
        .training = true,
        .precision = job->model.precision,
        .ranks = run->ranks,
    };
    double bytes;
    TD_TRY(footprint_check(&network, &run->data_options, &bytes, err));
    TD_TRY(network_create(&network, &run->network, err));
    return keep_features(run, bytes, err);
}

const char *run_precision(const struct run *run)
{
    bool wanted = run->request->job->model.precision == PRECISION_BFLOAT16;
    return wanted && engine_bfloat16_name(run->engine) ? "bfloat16" : "float32";
}

static void show_pipeline(struct run *run)
{
    mailbox_lock(run->mailbox)->pipeline = run->pipeline;
    if (run->pipeline && run->mailbox->stop_requested)
        pipeline_cancel(run->pipeline);
    mailbox_unlock(run->mailbox);
}

void run_stop_pipeline(struct run *run)
{
    struct pipeline *pipeline = run->pipeline;
    run->pipeline = NULL;
    show_pipeline(run);
    pipeline_destroy(pipeline);
}

static enum td_status start_pipeline(struct run *run, bool trial, struct td_error *err)
{
    run_stop_pipeline(run);
    struct pipeline_request request = {
        .options = &run->data_options,
        .source = &run->data->splits[SPLIT_TRAIN],
        .mode = PIPELINE_TRAIN,
        .state = run->position.data,
        .state_size = run->position.size,
        .features = trial ? NULL : run->features, /* a trial comes before the network is loaded */
        .threads = engine_pool(run->engine),
        .rank = collective_rank(run->ranks),
        .ranks = collective_size(run->ranks),
        .quiet = trial || !run->leader,
    };
    TD_TRY(pipeline_start(&request, &run->pipeline, err));
    show_pipeline(run);
    return TD_OK;
}

enum td_status run_start_pipeline(struct run *run, struct td_error *err)
{
    TD_TRY(start_pipeline(run, false, err));
    run->position_step = -1;
    return run_mark_position(run, err);
}

enum td_status run_try_data(struct run *run, struct td_error *err)
{
    TD_TRY(start_pipeline(run, true, err));
    struct batch batch;
    enum td_status st = pipeline_next(run->pipeline, &batch, err);
    run_stop_pipeline(run);
    return st == TD_END ? TD_OK : st;
}

enum td_status run_adopt_data(struct run *run, struct dataset *data, struct td_error *err)
{
    TD_TRY(pipeline_update_source(run->pipeline, &data->splits[SPLIT_TRAIN], err));
    label_check_end(&run->label_check, 0);
    evaluator_destroy(run->evaluator); /* with the features of the old data */
    run->evaluator = NULL;
    dataset_close(run->data);
    run->data = data;
    run->position_step = -1;
    run_note_data(run);
    return TD_OK;
}
