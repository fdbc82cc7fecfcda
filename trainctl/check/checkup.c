#include "trainctl/check/checkup.h"

#include "base/files.h"
#include "base/scoped.h"
#include "pipeline/import/listing.h"
#include "pipeline/pipeline.h"
#include "session/backbones.h"
#include "session/footprint.h"
#include "session/init_from.h"
#include "session/saved_run.h"
#include "trainctl/check/copies.h"
#include "trainctl/scratch_folder.h"

/* `outcome` is what the daemon would end with; TD_OK makes it a warning. */
static void add_problem(struct checkup *checkup, enum td_status outcome, const char *message)
{
    struct problem problem = {.severity = outcome == TD_OK ? SEVERITY_WARNING : SEVERITY_ERROR};
    checkup->found[problem.severity]++;
    if (checkup->verdict == TD_OK && outcome != TD_OK) {
        checkup->verdict = outcome;
        td_error_set(&checkup->first_error, "%s", message);
    }
    problem.message = arena_strdup(&checkup->arena, message);
    buffer_append(&checkup->list, &problem, sizeof problem);
}

static void add_warning(void *checkup, const char *message)
{
    add_problem(checkup, TD_OK, message);
}

/* A bad file, row or record, of which there may be millions. */
static void add_bad_item(void *context, const char *message)
{
    struct checkup *checkup = context;
    if (checkup->items_known)
        return;
    bool skipped = checkup->job->pipeline.data.on_error == ON_ERROR_SKIP;
    if (checkup->listed_items++ < MAX_LISTED_ITEMS)
        add_problem(checkup, skipped ? TD_OK : TD_BAD_DATA, message);
    else
        checkup->found[skipped ? SEVERITY_WARNING : SEVERITY_ERROR]++;
}

/* Notes what is wrong with the job or its data, and passes on only failures of the system. */
static enum td_status tolerate(struct checkup *checkup, enum td_status st,
                               const struct td_error *err)
{
    if (st != TD_BAD_DATA && st != TD_BAD_JOB)
        return st;
    add_problem(checkup, st, err->message);
    return TD_OK;
}

/* Lets the pipeline itself say what is wrong with a source that cannot fill a batch. */
static enum td_status draw_first_batch(const struct job *job, enum split split,
                                       const struct source *source, struct td_error *err)
{
    struct pipeline_options options = job->pipeline;
    options.data.on_error = ON_ERROR_SKIP;
    struct pipeline_request request = {
        .options = &options,
        .source = source,
        .mode = split == SPLIT_TRAIN ? PIPELINE_TRAIN : PIPELINE_EVALUATE,
        .quiet = true,
    };
    struct pipeline *pipeline = NULL;
    struct batch batch;
    enum td_status st = pipeline_start(&request, &pipeline, err);
    if (st == TD_OK)
        st = pipeline_next(pipeline, &batch, err);
    pipeline_destroy(pipeline);
    return st == TD_END ? TD_OK : st;
}

static enum td_status open_and_survey(struct checkup *checkup,
                                      const struct pipeline_options *options, enum split split,
                                      struct checked_split *out, struct td_error *err)
{
    const struct dataset *train = checkup->splits[SPLIT_TRAIN].data;
    struct dataset_request opening = {
        .options = options,
        .records_dir = checkup->records_dir,
        .threads = checkup->job->threads,
        .classes = train ? &train->classes : NULL,
        .progress = checkup->progress,
        .splits = 1u << split,
        .warn = add_warning,
        .problem = add_bad_item,
        .context = checkup,
    };
    checkup->listed_items = 0;
    TD_TRY(dataset_open(&opening, &out->data, err));
    if (split == SPLIT_TRAIN)
        checkup->classes = out->data->classes;
    struct survey_request reading = {
        .options = options,
        .source = &out->data->splits[split],
        .hash_inputs = options->input.shape.rank > 1, /* a table's rows may be equal by chance */
        .problem = add_bad_item,
        .context = checkup,
        .progress = checkup->progress,
    };
    return survey_run(&reading, &out->survey, err);
}

static bool is_records(const char *source)
{
    SCOPED(listing_close) struct listing listing;
    return listing_open(source, &listing, &(struct td_error){{0}}) == TD_OK &&
           listing.kind == SOURCE_RECORDS;
}

/* A fraction divides records by copying them. Bad ones are sought in the user's own files, so
 * that the messages name those. */
static enum td_status read_undivided(struct checkup *checkup, struct td_error *err)
{
    struct pipeline_options options = checkup->job->pipeline;
    options.data.test_fraction = options.data.validation_fraction = 0;
    struct checked_split whole = {0};
    enum td_status st = open_and_survey(checkup, &options, SPLIT_TRAIN, &whole, err);
    survey_free(&whole.survey);
    dataset_close(whole.data);
    return st;
}

static enum td_status read_split(struct checkup *checkup, enum split split, struct td_error *err)
{
    const struct pipeline_options *options = &checkup->job->pipeline;
    struct checked_split *checked = &checkup->splits[split];
    bool copied = data_is_divided(&options->data) &&
                  (split == SPLIT_TRAIN || !options->data.sources[split]) &&
                  is_records(options->data.sources[SPLIT_TRAIN]);
    if (copied && split == SPLIT_TRAIN)
        TD_TRY(read_undivided(checkup, err));
    checkup->items_known = copied;
    TD_TRY(open_and_survey(checkup, options, split, checked, err));
    checked->read = true;
    if (split == SPLIT_TRAIN)
        survey_warn(&checked->survey, options, &checkup->classes, add_warning, checkup);
    if (checked->survey.records * options->crops < options->batch_size)
        return draw_first_batch(checkup->job, split, &checked->data->splits[split], err);
    return TD_OK;
}

/* A part of a source that cannot be opened would only repeat its problem. */
static bool is_wanted(const struct checkup *checkup, enum split split)
{
    const struct data_options *data = &checkup->job->pipeline.data;
    return data->sources[split] ||
           (data_has_split(data, split) && checkup->splits[SPLIT_TRAIN].read);
}

static enum td_status read_data(struct checkup *checkup, struct td_error *err)
{
    TD_TRY(scratch_folder_make(checkup->records_dir, err));
    enum td_status st = TD_OK;
    for (enum split split = 0; st == TD_OK && split < SPLIT_COUNT; split++)
        if (is_wanted(checkup, split))
            st = tolerate(checkup, read_split(checkup, split, err), err);
    copies_warn(checkup, add_warning);
    remove_tree(checkup->records_dir, &(struct td_error){{0}});
    return st;
}

static enum td_status plan_network(struct checkup *checkup, struct td_error *err)
{
    const struct job *job = checkup->job;
    struct network_request network = {
        .model = checkup->model,
        .input = job->pipeline.input.shape,
        .max_batch = job->pipeline.batch_size,
        .training = true,
        .precision = job->model.precision,
    };
    TD_TRY(engine_create(job->kernels, job->threads, &network.engine, err));
    enum td_status st = footprint_check(&network, &job->pipeline, &checkup->memory_bytes, err);
    engine_destroy(network.engine);
    return st;
}

/* `saved` is the job's run, or NULL. It stands in for the pretrained models that it started from.
 */
static enum td_status build_model(struct checkup *checkup, const struct saved_run *saved,
                                  struct td_error *err)
{
    const struct job *job = checkup->job;
    TD_TRY(job_require_layers(job, err));
    TD_TRY(backbones_settle(job, saved, &checkup->derived, err));
    checkup->model_options = job->model;
    checkup->model_options.architectures = checkup->derived.architectures;
    struct model_request request = model_request_for(&job->pipeline, &checkup->model_options, true);
    TD_TRY(model_create(&request, &checkup->model, err));
    TD_TRY(tolerate(checkup, plan_network(checkup, err), err));
    bool loads = job->model.init_from || checkup->derived.architectures.count > 0;
    return loads ? init_from_job(checkup->model, saved, err) : TD_OK;
}

static void warn_of_change(void *checkup, const struct job_change *change)
{
    if (change->kind != KEY_FRESH)
        return;
    struct td_error note;
    td_error_set(&note, "%s differs from the run in %s, so the job needs --fresh or --warm",
                 change->key, ((struct checkup *)checkup)->job->run_dir);
    add_warning(checkup, note.message);
}

enum td_status checkup_run(const struct job *job, const struct progress *progress,
                           struct checkup *out, struct td_error *err)
{
    *out = (struct checkup){.job = job, .progress = progress};
    for (int i = 0; i < job->warning_count; i++)
        add_warning(out, job->warnings[i]);
    SCOPED(saved_run_close) struct saved_run saved = {0};
    bool resumes = saved_run_open_newest(job->run_dir, &saved, &(struct td_error){{0}}) == TD_OK &&
                   !(saved.state.finished && job->start == START_AUTO);
    if (resumes)
        job_compare(saved.job, job, warn_of_change, out);
    TD_TRY(read_data(out, err));
    TD_TRY(tolerate(out, build_model(out, resumes ? &saved : NULL, err), err));
    out->problems = (const struct problem *)out->list.data;
    out->problem_count = (int)(out->list.size / sizeof *out->problems);
    return out->arena.failed ? td_no_memory(err) : buffer_status(&out->list, err);
}

void checkup_free(struct checkup *checkup)
{
    for (enum split split = 0; split < SPLIT_COUNT; split++) {
        survey_free(&checkup->splits[split].survey);
        dataset_close(checkup->splits[split].data);
    }
    model_destroy(checkup->model);
    derived_free(&checkup->derived);
    buffer_free(&checkup->list);
    arena_free(&checkup->arena);
}
