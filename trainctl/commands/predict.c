/* Works in rounds: finds as many items as fit the budget, decodes them on all cores, passes them
 * through the model, encodes and writes on all cores, and reports in order. --watch does the
 * same for one file at a time. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "base/pool.h"
#include "base/scoped.h"
#include "daemon/control/protocol.h"
#include "trainctl/cells.h"
#include "trainctl/chosen_model.h"
#include "trainctl/model_stamp.h"
#include "trainctl/predict/arrivals.h"
#include "trainctl/predict/destinations.h"
#include "trainctl/predict/inference.h"
#include "trainctl/predict/item_reader.h"
#include "trainctl/predict/media_writer.h"
#include "trainctl/predict/results.h"

enum { ROUND_ITEMS = 480, ROUND_BYTES = 64 << 20 };

struct predicting {
    struct chosen_model chosen;
    struct inputs inputs;
    struct destinations *destinations;
    struct item_reader *reader;
    struct pool *pool;
    struct engine *engine;
    struct inference *inference;
    struct page_stack stack;
    struct results results;

    struct item *items; /* [ROUND_ITEMS] */
    int count;

    struct arrivals *arrivals; /* with --watch */
    struct model_stamp stamp;
};

static bool is_page_of_stack(const struct item *item)
{
    return item->input->output && item->found.pages > 1;
}

static void find_items(struct predicting *work)
{
    const struct pipeline_options *options = &work->chosen.trained->options;
    double outputs = (double)shape_size(target_output_shape(options));
    double growth = 1 + outputs / (double)shape_size(options->input.shape), bytes = 0;
    while (work->count < ROUND_ITEMS && bytes < ROUND_BYTES &&
           item_reader_next(work->reader, &work->items[work->count])) {
        const struct item *item = &work->items[work->count++];
        bytes += (double)item->bytes.size + (double)item->expected_values * growth * sizeof(float);
    }
}

static void load_item(void *context, int task, int worker)
{
    (void)worker;
    const struct predicting *work = context;
    struct item *item = &work->items[task];
    if (progress_bar_signal())
        item->status = TD_CANCELLED;
    if (item->status == TD_OK)
        item_load(item, work->chosen.trained);
    if (item->status == TD_OK && item->input->output)
        destinations_assign(work->destinations, item);
}

static void write_item(void *context, int task, int worker)
{
    (void)worker;
    const struct predicting *work = context;
    struct item *item = &work->items[task];
    if (item->status == TD_OK && item->output && !item->kept && !is_page_of_stack(item))
        media_write(item, &work->chosen.trained->options);
}

static bool show_progress(void *context, const char *activity, uint64_t done, uint64_t total)
{
    (void)activity, (void)total;
    const struct predicting *work = context;
    return progress_update(progress_bar(), "predicting", done,
                           (uint64_t)work->inputs.count * PROGRESS_PER_FILE);
}

/* False if there are no more items. */
static bool load_round(struct predicting *work)
{
    find_items(work);
    if (work->count > 0)
        pool_run(work->pool, work->count, load_item, work);
    return work->count > 0;
}

static enum td_status run_round(struct predicting *work, struct td_error *err)
{
    TD_TRY(inference_run(work->inference, work->items, work->count,
                         &(struct progress){show_progress, work}, err));
    pool_run(work->pool, work->count, write_item, work);
    for (struct item *item = work->items; item < work->items + work->count; item++) {
        bool complete = !is_page_of_stack(item) ||
                        media_write_page(&work->stack, item, &work->chosen.trained->options);
        if (complete || item->status != TD_OK)
            TD_TRY(results_add(&work->results, item, err));
    }
    return TD_OK;
}

static void clear_items(struct predicting *work)
{
    while (work->count > 0)
        item_clear(&work->items[--work->count]);
}

static bool takes_tables(const struct predicting *work)
{
    return work->chosen.trained->options.input.shape.height == 1;
}

static enum td_status open_inputs(struct predicting *work, const struct invocation *call,
                                  struct td_error *err)
{
    const struct trained *trained = work->chosen.trained;
    TD_TRY(destinations_plan(call, trained, &work->inputs, &work->destinations, err));
    work->reader = item_reader_create(&work->inputs, trained);
    return work->reader ? TD_OK : td_no_memory(err);
}

static void close_inputs(struct predicting *work)
{
    clear_items(work);
    page_stack_close(&work->stack);
    item_reader_destroy(work->reader);
    destinations_destroy(work->destinations);
    inputs_free(&work->inputs);
    work->stack = (struct page_stack){0};
    work->reader = NULL;
    work->destinations = NULL;
    work->inputs = (struct inputs){0};
}

static enum td_status prepare(struct predicting *work, const struct invocation *call,
                              struct td_error *err)
{
    TD_TRY(chosen_model_open(call, &work->chosen, err));
    const struct trained *trained = work->chosen.trained;
    TD_TRY(pool_create(work->chosen.threads, &work->pool, err));
    TD_TRY(chosen_model_engine(&work->chosen, &work->engine, err));
    TD_TRY(inference_create(trained, work->engine, work->chosen.arithmetic, &work->inference, err));
    work->items = calloc(ROUND_ITEMS, sizeof *work->items);
    return work->items ? TD_OK : td_no_memory(err);
}

static enum td_status predict(struct predicting *work, const struct invocation *call,
                              json_t *report, struct td_error *err)
{
    TD_TRY(prepare(work, call, err));
    TD_TRY(inputs_list(call, takes_tables(work), &work->inputs, err));
    TD_TRY(open_inputs(work, call, err));
    if (call->json)
        TD_TRY(chosen_model_report(&work->chosen, report, err));
    TD_TRY(results_init(&work->results, work->chosen.trained, call->json ? report : NULL, err));
    TD_TRY(answering_init(&work->results.answering, work->chosen.trained, call, err));
    work->results.kept = destinations_kept(work->destinations);
    while (load_round(work)) {
        TD_TRY(run_round(work, err));
        clear_items(work);
    }
    return results_finish(&work->results, call, report, err);
}

/* Whether the lines of one model can follow those of the other, under the same header. */
static bool answers_alike(const struct trained *a, const struct trained *b)
{
    const struct pipeline_options *x = &a->options, *y = &b->options;
    if (x->target_kind != y->target_kind || x->classes != y->classes ||
        shape_is_spatial(x->target.shape) != shape_is_spatial(y->target.shape))
        return false;
    for (int i = 0; i < x->classes; i++)
        if (strcmp(class_name(&a->classes, i, (char[16]){0}),
                   class_name(&b->classes, i, (char[16]){0})) != 0)
            return false;
    return shape_is_spatial(x->target.shape) || shape_equal(x->target.shape, y->target.shape);
}

static enum td_status change_model(struct predicting *work, const struct invocation *call,
                                   struct td_error *err)
{
    struct trained_request request = {work->chosen.run_dir, call->best, .job = work->chosen.job};
    struct trained *trained;
    struct inference *inference = NULL;
    TD_TRY(trained_open(&request, &trained, err));
    enum td_status st =
        answers_alike(trained, work->chosen.trained)
            ? inference_create(trained, work->engine, work->chosen.arithmetic, &inference, err)
            : td_fail(err, TD_BAD_JOB, "%s has other classes or outputs", trained->prefix);
    inference_destroy(st == TD_OK ? work->inference : inference);
    trained_close(st == TD_OK ? work->chosen.trained : trained);
    TD_TRY(st);
    work->inference = inference;
    work->results.answering.trained = work->chosen.trained = trained;
    log_info("Now using %s", trained->prefix);
    return TD_OK;
}

static void follow_model(struct predicting *work, const struct invocation *call)
{
    if (!model_stamp_update(&work->stamp, work->chosen.run_dir))
        return;
    struct td_error err;
    if (change_model(work, call, &err) != TD_OK)
        log_warning("going on with the earlier model: %s", err.message);
}

static enum td_status print_json_line(const json_t *json, struct td_error *err)
{
    SCOPED(buffer_free) struct buffer line = {0};
    if (!json)
        return td_no_memory(err);
    json_append_line(json, &line);
    TD_TRY(buffer_status(&line, err));
    fputs(line.data, stdout);
    return TD_OK;
}

/* Prints and empties the report's lists. */
static enum td_status flush_lines(const struct results *results, const char *path,
                                  struct td_error *err)
{
    for (size_t i = 0; i < json_array_size(results->predictions); i++)
        TD_TRY(print_json_line(json_array_get(results->predictions, i), err));
    for (size_t i = 0; i < json_array_size(results->errors); i++) {
        json_auto_t *line = json_pack("{so sO}", "file", json_path(path), "error",
                                      json_array_get(results->errors, i));
        TD_TRY(print_json_line(line, err));
    }
    json_array_clear(results->predictions);
    json_array_clear(results->errors);
    return fflush(stdout) == 0 ? TD_OK : td_fail_errno(err, TD_IO, "writing to standard output");
}

static bool has_bad_item(const struct predicting *work)
{
    for (int i = 0; i < work->count; i++)
        if (work->items[i].status == TD_BAD_DATA)
            return true;
    return false;
}

static enum td_status predict_arrival(struct predicting *work, const struct invocation *call,
                                      const struct arrival *arrival, struct td_error *err)
{
    TD_TRY(inputs_of_file(arrival->path, arrival->name_offset, &work->inputs, err));
    TD_TRY(open_inputs(work, call, err));
    for (bool first = true; load_round(work); first = false) {
        if (first && arrival->recent && has_bad_item(work)) {
            arrivals_put_back(work->arrivals, arrival);
            return TD_OK;
        }
        TD_TRY(run_round(work, err));
        progress_bar_clear();
        TD_TRY(flush_lines(&work->results, arrival->path, err));
        clear_items(work);
    }
    return TD_OK;
}

static enum td_status watch(struct predicting *work, const struct invocation *call, json_t *report,
                            struct td_error *err)
{
    char run_dir[PATH_MAX] = "";
    if (!call->checkpoint)
        TD_TRY(invocation_find_run(call, run_dir, err));
    model_stamp_update(&work->stamp, run_dir);
    TD_TRY(prepare(work, call, err));
    struct shape target = work->chosen.trained->options.target.shape;
    if (!call->out && shape_is_spatial(target) && target.height > 1)
        return td_fail(err, TD_BAD_USAGE, "this model makes pictures; give --out DIR");
    if (call->out && !shape_is_spatial(target))
        return td_fail(err, TD_BAD_USAGE, "--out has no use, as this model's results are printed");
    TD_TRY(results_init(&work->results, work->chosen.trained, call->json ? report : NULL, err));
    TD_TRY(answering_init(&work->results.answering, work->chosen.trained, call, err));
    work->results.lists_outputs = true;
    struct arrivals_request request = {call->operands, call->operand_count, call->out,
                                       takes_tables(work)};
    TD_TRY(arrivals_create(&request, &work->arrivals, err));

    enum td_status st = TD_OK;
    while ((st == TD_OK || st == TD_END) && !progress_bar_signal()) {
        struct arrival arrival;
        st = arrivals_next(work->arrivals, &arrival, err);
        if (st != TD_OK)
            continue;
        follow_model(work, call);
        st = predict_arrival(work, call, &arrival, err);
        close_inputs(work);
    }
    return st == TD_END || st == TD_CANCELLED ? TD_OK : st;
}

static enum td_status run(const struct invocation *call, json_t *report, struct td_error *err)
{
    if (call->skip_existing && !call->out)
        return td_fail(err, TD_BAD_USAGE, "--skip-existing goes with --out");
    struct predicting work = {0};
    enum td_status st =
        call->watch ? watch(&work, call, report, err) : predict(&work, call, report, err);
    close_inputs(&work);
    arrivals_destroy(work.arrivals);
    free(work.items);
    inference_destroy(work.inference);
    engine_destroy(work.engine);
    pool_destroy(work.pool);
    chosen_model_close(&work.chosen);
    return st;
}

const struct command command_predict = {
    .name = "predict",
    .synopsis = "FILE_OR_FOLDER... [--out DIR] [--skip-existing] [--watch]",
    .summary = "Apply a trained model to pictures, sounds, tables or records.",
    .details = "A classifier prints CSV: file, class and probability. A model that gives numbers\n"
               "prints a row of them for each input or row. One that gives pictures or sounds\n"
               "writes them into --out, under the inputs' names, and never over an input.\n"
               "A bad file is named, the rest are done, and the exit status is 65.\n"
               "--watch goes on with each file that arrives in the folders, until SIGTERM.",
    .group = GROUP_MODEL,
    .options = OPTION_OUT | OPTION_SKIP_EXISTING | OPTION_CHECKPOINT | OPTION_ALL |
               OPTION_THRESHOLD | OPTION_WATCH | OPTION_ARITHMETIC,
    .min_operands = 1,
    .max_operands = INT_MAX,
    .run = run,
};
