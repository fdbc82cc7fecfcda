/* Draws the batches that a fresh run of the job would train on. */
#include <inttypes.h>
#include <stdio.h>

#include "base/json.h"
#include "base/system.h"
#include "base/text.h"
#include "pipeline/pipeline.h"
#include "session/derived.h"
#include "session/saved_run.h"
#include "trainctl/command.h"
#include "trainctl/npy_file.h"

struct drawing {
    struct job *job;
    struct dataset *data;
    struct derived derived;
    struct pipeline_options options;
    int64_t max_batches;
    struct pipeline *pipeline;
    struct npy_file inputs, targets; /* with --out */
    struct buffer labels;

    int64_t batches, examples, skipped_records;
    double seconds;
};

static enum td_status open_data(struct drawing *drawing, struct td_error *err)
{
    const struct job *job = drawing->job;
    char records[PATH_MAX];
    TD_TRY(path_format(records, err, "%s/" RECORDS_FOLDER, job->run_dir));
    struct dataset_request request = {.options = &job->pipeline,
                                      .records_dir = records,
                                      .threads = job->threads,
                                      .progress = progress_bar(),
                                      .splits = 1u << SPLIT_TRAIN};
    TD_TRY(dataset_open(&request, &drawing->data, err));
    TD_TRY(derived_from_data(job, drawing->data, progress_bar(), &drawing->derived, err));
    drawing->options = derived_pipeline_options(job, &drawing->derived);
    return require_memory(pipeline_memory_bytes(&drawing->options), "the batch and the queue", err);
}

static void set_limit(struct drawing *drawing, int64_t steps)
{
    drawing->max_batches = steps > 0 ? steps : drawing->job->max_steps;
    if (drawing->max_batches >= 0)
        return;
    drawing->max_batches = INT64_MAX;
    if (drawing->options.num_epochs == 0)
        drawing->options.num_epochs = 1;
}

static enum td_status open_arrays(struct drawing *drawing, const char *out, struct td_error *err)
{
    const struct pipeline_options *options = &drawing->options;
    bool labels = target_of(options)->exclusive;
    TD_TRY(make_directories(out, err));
    TD_TRY(
        npy_file_open(&drawing->inputs, out, "inputs.npy", NPY_FLOAT32, options->input.shape, err));
    return npy_file_open(&drawing->targets, out, "targets.npy", labels ? NPY_INT64 : NPY_FLOAT32,
                         options->target.shape, err);
}

static enum td_status write_batch(struct drawing *drawing, const struct batch *batch,
                                  struct td_error *err)
{
    TD_TRY(npy_file_append(&drawing->inputs, batch->inputs, batch->size, err));
    if (batch->targets)
        return npy_file_append(&drawing->targets, batch->targets, batch->size, err);
    buffer_clear(&drawing->labels);
    for (size_t i = 0; i < (size_t)batch->size * batch_labels_per_example(batch); i++)
        buffer_append(&drawing->labels, &(int64_t){batch->labels[i]}, sizeof(int64_t));
    TD_TRY(buffer_status(&drawing->labels, err));
    return npy_file_append(&drawing->targets, drawing->labels.data, batch->size, err);
}

static bool show_progress(const struct drawing *drawing)
{
    enum { PARTS = 1000 };
    double done = (double)drawing->batches / (double)drawing->max_batches;
    if (drawing->options.num_epochs > 0)
        done = fmax(done,
                    pipeline_stats(drawing->pipeline).epoch / (double)drawing->options.num_epochs);
    return progress_update(progress_bar(), "drawing batches", (uint64_t)(done * PARTS), PARTS);
}

static enum td_status draw_batches(struct drawing *drawing, struct td_error *err)
{
    while (drawing->batches < drawing->max_batches) {
        struct batch batch;
        TD_TRY(pipeline_next(drawing->pipeline, &batch, err));
        drawing->batches++;
        drawing->examples += batch.size;
        if (drawing->inputs.file)
            TD_TRY(write_batch(drawing, &batch, err));
        if (!show_progress(drawing))
            return TD_CANCELLED;
    }
    return TD_OK;
}

static enum td_status run_pipeline(struct drawing *drawing, struct td_error *err)
{
    struct pipeline_request request = {.options = &drawing->options,
                                       .source = &drawing->data->splits[SPLIT_TRAIN],
                                       .mode = PIPELINE_TRAIN};
    double began = monotonic_seconds();
    TD_TRY(pipeline_start(&request, &drawing->pipeline, err));
    enum td_status st = draw_batches(drawing, err);
    drawing->seconds = monotonic_seconds() - began;
    drawing->skipped_records =
        pipeline_stats(drawing->pipeline).skipped_records + drawing->data->skipped_files;
    return st == TD_END ? TD_OK : st;
}

static enum td_status report_result(const struct drawing *drawing, bool json, json_t *report,
                                    struct td_error *err)
{
    double rate = (double)drawing->examples / drawing->seconds;
    if (!json) {
        progress_bar_clear();
        printf("examples: %" PRId64 "\nbatches: %" PRId64
               "\nexamples_per_second: %.0f\nskipped_records: %" PRId64 "\n",
               drawing->examples, drawing->batches, rate, drawing->skipped_records);
        return TD_OK;
    }
    json_t *figures =
        json_pack("{sI sI so sI}", "examples", (json_int_t)drawing->examples, "batches",
                  (json_int_t)drawing->batches, "examples_per_second", json_finite(rate),
                  "skipped_records", (json_int_t)drawing->skipped_records);
    return json_object_update_new(report, figures) == 0 ? TD_OK : td_no_memory(err);
}

static enum td_status draw(struct drawing *drawing, const struct invocation *call, json_t *report,
                           struct td_error *err)
{
    TD_TRY(invocation_load_job(call, &drawing->job, err));
    TD_TRY(open_data(drawing, err));
    set_limit(drawing, call->steps);
    if (call->out)
        TD_TRY(open_arrays(drawing, call->out, err));
    TD_TRY(run_pipeline(drawing, err));
    if (call->out) {
        TD_TRY(npy_file_commit(&drawing->inputs, err));
        TD_TRY(npy_file_commit(&drawing->targets, err));
    }
    return report_result(drawing, call->json, report, err);
}

static enum td_status run(const struct invocation *call, json_t *report, struct td_error *err)
{
    struct drawing drawing = {0};
    enum td_status st = draw(&drawing, call, report, err);
    pipeline_destroy(drawing.pipeline);
    npy_file_close(&drawing.inputs);
    npy_file_close(&drawing.targets);
    buffer_free(&drawing.labels);
    derived_free(&drawing.derived);
    dataset_close(drawing.data);
    job_destroy(drawing.job);
    return st;
}

const struct command command_batches = {
    .name = "batches",
    .synopsis = "-c JOB [--steps N] [--out DIR]",
    .summary = "Run the training pipeline alone, and report its rate.",
    .details = "It runs to the job's num_epochs or max_steps, or for one epoch if it has\n"
               "neither. --steps takes the place of max_steps. With --out, it writes what the\n"
               "model would have seen to inputs.npy and targets.npy in DIR.",
    .group = GROUP_DATA,
    .options = OPTION_OUT | OPTION_STEPS,
    .run = run,
};
