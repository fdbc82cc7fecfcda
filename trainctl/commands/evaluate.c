#include "base/files.h"
#include "base/json.h"
#include "base/scoped.h"
#include "pipeline/import/source_reader.h"
#include "session/evaluator.h"
#include "session/saved_run.h"
#include "session/tiler.h"
#include "trainctl/chosen_model.h"
#include "trainctl/evaluation_table.h"

struct evaluating {
    struct chosen_model chosen;
    struct pipeline_options options;
    enum split split;
    struct dataset *dataset;
    struct engine *engine;
    struct evaluator *evaluator;
};

static enum td_status choose_own_split(struct evaluating *work, struct td_error *err)
{
    const struct data_options *data = &work->options.data;
    bool has_test = data_has_split(data, SPLIT_TEST);
    if (!has_test && !data_has_split(data, SPLIT_VALIDATION))
        return td_fail(err, TD_BAD_USAGE,
                       "the job has no test or validation data; give --data SOURCE");
    work->split = has_test ? SPLIT_TEST : SPLIT_VALIDATION;

    const char *source = data->sources[work->split];
    SCOPED(listing_close) struct listing listing;
    enum td_status st = listing_open(source ? source : data->sources[SPLIT_TRAIN], &listing, err);
    if (st != TD_BAD_DATA)
        return st;
    return td_fail(err, st, "%s; if the job's data has moved, give --data SOURCE or -c JOB",
                   err->message);
}

/* Puts --data and --targets in the place of the job's test data. */
static enum td_status choose_given_data(struct evaluating *work, const struct invocation *call,
                                        struct td_error *err)
{
    struct pipeline_options *options = &work->options;
    work->split = SPLIT_TEST;
    options->data.sources[SPLIT_TEST] = call->data;
    options->data.targets[SPLIT_TEST] = call->targets;
    /* Real pairs take the place of those that such a job makes. */
    if (call->targets && (options->augment.shrink > 1 || options->augment.blind_spot > 0)) {
        options->target_is_input = false;
        options->augment = (struct augment_options){0};
    }

    SCOPED(source_files_close) struct source_files files = {0};
    TD_TRY(listing_open(call->data, &files.inputs, err));
    enum td_status st = source_files_complete(&files, options, SPLIT_TEST, err);
    enum source_kind kind = files.inputs.kind;
    if (st == TD_BAD_JOB && !call->targets)
        return td_fail(err, TD_BAD_USAGE, "%s holds no targets; give --targets SOURCE", call->data);
    if (st == TD_BAD_JOB)
        return td_fail(err, TD_BAD_USAGE, "--targets has no use, as %s (%s) gives the targets",
                       call->data, source_kind_name(kind));
    TD_TRY(st);
    bool media = source_kind_is_media(kind);
    /* Under `crop`, such a model is evaluated on whole pictures, whatever their size. */
    if (media && options->fit == FIT_EXACT && takes_any_size(work->chosen.trained->model, options))
        options->fit = FIT_CROP;
    return TD_OK;
}

/* Uses what the run has imported, if that is this data; else imports into a private folder. */
static enum td_status open_data(struct evaluating *work, struct td_error *err)
{
    struct chosen_model *chosen = &work->chosen;
    char records[PATH_MAX];
    struct dataset_request request = {
        .options = &work->options,
        .records_dir = records,
        .threads = chosen->threads,
        .classes = &chosen->trained->classes,
        .read_only = true,
        .progress = progress_bar(),
        .splits = 1u << work->split,
    };
    if (chosen->run_dir[0]) {
        TD_TRY(path_format(records, err, "%s/" RECORDS_FOLDER, chosen->run_dir));
        enum td_status st = dataset_open(&request, &work->dataset, err);
        if (st != TD_BAD_DATA && st != TD_IO)
            return st;
    }
    TD_TRY(chosen_model_make_scratch(chosen, err));
    request.records_dir = chosen->scratch;
    request.read_only = false;
    return dataset_open(&request, &work->dataset, err);
}

static enum td_status measure(struct evaluating *work, struct evaluation *out, struct td_error *err)
{
    TD_TRY(chosen_model_engine(&work->chosen, &work->engine, err));
    struct evaluator_request model = {work->chosen.trained->model, work->engine, &work->options,
                                      .ranks = NULL};
    TD_TRY(evaluator_create(&model, &work->evaluator, err));
    struct evaluation_request data = {.source = &work->dataset->splits[work->split],
                                      .progress = progress_bar()};
    return evaluator_run(work->evaluator, &data, out, err);
}

static enum td_status evaluate(struct evaluating *work, const struct invocation *call,
                               json_t *report, struct td_error *err)
{
    TD_TRY(chosen_model_open(call, &work->chosen, err));
    const struct trained *trained = work->chosen.trained;
    work->options = trained->options;
    if (work->chosen.job) /* the data may have moved since the checkpoint was written */
        work->options.data = work->chosen.job->pipeline.data;
    TD_TRY(call->data ? choose_given_data(work, call, err) : choose_own_split(work, err));
    TD_TRY(open_data(work, err));
    struct evaluation result;
    TD_TRY(measure(work, &result, err));
    progress_bar_clear();

    const char *source = work->dataset->splits[work->split].name;
    const char *split = call->data ? NULL : split_name(work->split);
    if (!call->json) {
        print_evaluation(trained, source, split, &result);
        return TD_OK;
    }
    json_t *json = evaluation_to_json(&result, &trained->classes);
    json = json_with(json_with(json, "data", json_text(source)), "split", json_text(split));
    if (json_object_update_new(report, json) != 0)
        return td_no_memory(err);
    return chosen_model_report(&work->chosen, report, err);
}

static enum td_status run(const struct invocation *call, json_t *report, struct td_error *err)
{
    if (call->targets && !call->data)
        return td_fail(err, TD_BAD_USAGE, "--targets goes with --data");
    struct evaluating work = {0};
    enum td_status st = evaluate(&work, call, report, err);
    evaluator_destroy(work.evaluator);
    engine_destroy(work.engine);
    dataset_close(work.dataset);
    chosen_model_close(&work.chosen);
    return st;
}

const struct command command_evaluate = {
    .name = "evaluate",
    .synopsis = "[--data SOURCE [--targets SOURCE]]",
    .summary = "Measure a trained model on test data.",
    .details = "Reports the loss, and either accuracy, precision, recall and a confusion matrix,\n"
               "or PSNR. Without --data it takes the job's test data, else its validation data.\n"
               "For a checkpoint that TensorFlow wrote, give -c JOB with --checkpoint.",
    .group = GROUP_MODEL,
    .options = OPTION_DATA | OPTION_TARGETS | OPTION_CHECKPOINT,
    .run = run,
};
