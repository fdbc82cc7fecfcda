#include "trainctl/examples.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/scoped.h"
#include "pipeline/import/source_reader.h"
#include "pipeline/pipeline.h"
#include "session/saved_run.h"
#include "session/tiler.h"

struct example_text example_name_format(const struct example_name *name)
{
    struct example_text out;
    if (name->index < 0)
        snprintf(out.text, sizeof out.text, "%s", name->path);
    else
        snprintf(out.text, sizeof out.text, "%s:%" PRId64, name->path, name->index);
    return out;
}

void examples_choose_split(struct examples *examples, struct chosen_model *chosen, enum split split)
{
    examples->chosen = chosen;
    examples->split = split;
    examples->options = chosen->trained->options;
    if (chosen->job) /* the data may have moved since the checkpoint was written */
        examples->options.data = chosen->job->pipeline.data;
}

static enum td_status choose_own_split(struct examples *examples, struct td_error *err)
{
    const struct data_options *data = &examples->options.data;
    bool has_test = data_has_split(data, SPLIT_TEST);
    if (!has_test && !data_has_split(data, SPLIT_VALIDATION))
        return td_fail(err, TD_BAD_USAGE,
                       "the job has no test or validation data; give --data SOURCE");
    examples->split = has_test ? SPLIT_TEST : SPLIT_VALIDATION;

    const char *source = data->sources[examples->split];
    SCOPED(listing_close) struct listing listing;
    enum td_status st = listing_open(source ? source : data->sources[SPLIT_TRAIN], &listing, err);
    if (st != TD_BAD_DATA)
        return st;
    return td_fail(err, st, "%s; if the job's data has moved, give --data SOURCE or -c JOB",
                   err->message);
}

/* Puts --data and --targets in the place of the job's test data. */
static enum td_status choose_given_data(struct examples *examples, const struct invocation *call,
                                        struct td_error *err)
{
    struct pipeline_options *options = &examples->options;
    options->data.sources[SPLIT_TEST] = call->data;
    options->data.targets[SPLIT_TEST] = call->targets;
    /* Real pairs take the place of those that such a job makes. */
    if (call->targets && augment_makes_pairs(&options->augment)) {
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
    if (media && options->fit == FIT_EXACT &&
        takes_any_size(examples->chosen->trained->model, options))
        options->fit = FIT_CROP;
    return TD_OK;
}

enum td_status examples_choose(struct examples *examples, struct chosen_model *chosen,
                               const struct invocation *call, struct td_error *err)
{
    if (call->targets && !call->data)
        return td_fail(err, TD_BAD_USAGE, "--targets goes with --data");
    examples_choose_split(examples, chosen, SPLIT_TEST);
    return call->data ? choose_given_data(examples, call, err) : choose_own_split(examples, err);
}

static struct dataset_request request_for(struct examples *examples, const char *records_dir)
{
    return (struct dataset_request){
        .options = &examples->options,
        .records_dir = records_dir,
        .threads = examples->chosen->threads,
        .classes = &examples->chosen->trained->classes,
        .progress = progress_bar(),
        .splits = 1u << examples->split,
        .context = examples,
    };
}

/* Uses what the run has imported, if that is this data; else imports into a private folder. */
static enum td_status open_data(struct examples *examples, struct td_error *err)
{
    struct chosen_model *chosen = examples->chosen;
    if (chosen->run_dir[0]) {
        char records[PATH_MAX];
        TD_TRY(path_format(records, err, "%s/" RECORDS_FOLDER, chosen->run_dir));
        struct dataset_request request = request_for(examples, records);
        request.read_only = true;
        enum td_status st = dataset_open(&request, &examples->dataset, err);
        if (st != TD_BAD_DATA && st != TD_IO)
            return st;
    }
    TD_TRY(chosen_model_make_scratch(chosen, err));
    struct dataset_request request = request_for(examples, chosen->scratch);
    return dataset_open(&request, &examples->dataset, err);
}

static void keep_name(void *context, struct example_name name)
{
    struct examples *examples = context;
    size_t count = examples->names.size / sizeof name;
    const char *last = count ? ((struct example_name *)examples->names.data)[count - 1].path : NULL;
    name.path =
        last && strcmp(last, name.path) == 0 ? last : arena_strdup(&examples->arena, name.path);
    buffer_append(&examples->names, &name, sizeof name);
}

static enum td_status import_with_names(struct examples *examples, struct td_error *err)
{
    TD_TRY(chosen_model_make_scratch(examples->chosen, err));
    char records[PATH_MAX];
    TD_TRY(path_format(records, err, "%s/XXXXXX", examples->chosen->scratch));
    if (!mkdtemp(records))
        return td_fail_errno(err, TD_IO, "creating %s", records);
    struct dataset_request request = request_for(examples, records);
    request.copy_records = true;
    request.imported = keep_name;
    TD_TRY(dataset_open(&request, &examples->dataset, err));
    return examples->arena.failed ? td_no_memory(err) : buffer_status(&examples->names, err);
}

struct naming {
    const struct example_name *names;
    size_t count, next;
    example_visitor *visit;
    void *context;
};

static enum td_status visit_with_name(void *context, const struct scored_example *example,
                                      struct td_error *err)
{
    struct naming *naming = context;
    size_t at = naming->next++;
    return at < naming->count ? naming->visit(naming->context, &naming->names[at], example, err)
                              : TD_OK;
}

static enum td_status only_read(const struct examples *examples, const struct source *source,
                                struct naming *naming, struct td_error *err)
{
    struct pipeline_options options = examples->options;
    options.batch_size = 1;
    struct pipeline_request request = {
        .options = &options,
        .source = source,
        .mode = PIPELINE_EVALUATE,
        .whole_images =
            options.fit == FIT_CROP && takes_any_size(examples->chosen->trained->model, &options),
    };
    struct pipeline *pipeline = NULL;
    struct scored_example example = {0};
    enum td_status st = pipeline_start(&request, &pipeline, err);
    while (st == TD_OK && (st = pipeline_next(pipeline, &example.batch, err)) == TD_OK)
        st = progress_update(progress_bar(), "reading", naming->next, naming->count)
                 ? visit_with_name(naming, &example, err)
                 : TD_CANCELLED;
    pipeline_destroy(pipeline);
    return st == TD_END ? TD_OK : st;
}

static enum td_status measure(struct examples *examples, const struct source *source,
                              struct naming *naming, struct evaluation *out, struct td_error *err)
{
    TD_TRY(chosen_model_engine(examples->chosen, &examples->engine, err));
    struct evaluator_request model = {examples->chosen->trained->model, examples->engine,
                                      &examples->options,
                                      .precision = examples->chosen->arithmetic};
    TD_TRY(evaluator_create(&model, &examples->evaluator, err));
    struct evaluation_request data = {.source = source,
                                      .progress = progress_bar(),
                                      .visit = naming->visit ? visit_with_name : NULL,
                                      .context = naming};
    return evaluator_run(examples->evaluator, &data, out, err);
}

enum td_status examples_run(struct examples *examples, example_visitor *visit, void *context,
                            struct evaluation *out, struct td_error *err)
{
    TD_TRY(visit ? import_with_names(examples, err) : open_data(examples, err));
    const struct source *source = &examples->dataset->splits[examples->split];
    examples->source = source->name;
    struct naming naming = {(const struct example_name *)examples->names.data,
                            examples->names.size / sizeof *naming.names, 0, visit, context};
    TD_TRY(visit && examples->without_model ? only_read(examples, source, &naming, err)
                                            : measure(examples, source, &naming, out, err));
    progress_bar_clear();
    if (naming.next != naming.count)
        return td_fail(err, TD_BAD_DATA,
                       "%s: only %zu of its %zu records suit the job, so the examples cannot be "
                       "named; remove the others",
                       source->name, naming.next, naming.count);
    return TD_OK;
}

void examples_close(struct examples *examples)
{
    evaluator_destroy(examples->evaluator);
    engine_destroy(examples->engine);
    dataset_close(examples->dataset);
    buffer_free(&examples->names);
    arena_free(&examples->arena);
}
