/* Works in rounds: finds as many items as fit the budget, decodes them on all cores, passes them
 * through the model, encodes and writes on all cores, and reports in order. */
#include <stdlib.h>

#include "base/pool.h"
#include "trainctl/chosen_model.h"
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

static enum td_status run_round(struct predicting *work, struct td_error *err)
{
    pool_run(work->pool, work->count, load_item, work);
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

static enum td_status prepare(struct predicting *work, const struct invocation *call,
                              struct td_error *err)
{
    TD_TRY(chosen_model_open(call, &work->chosen, err));
    const struct trained *trained = work->chosen.trained;
    TD_TRY(inputs_list(call, trained->options.input.shape.height == 1, &work->inputs, err));
    TD_TRY(destinations_plan(call, trained, &work->inputs, &work->destinations, err));
    TD_TRY(pool_create(work->chosen.threads, &work->pool, err));
    TD_TRY(chosen_model_engine(&work->chosen, &work->engine, err));
    TD_TRY(inference_create(trained, work->engine, &work->inference, err));
    work->reader = item_reader_create(&work->inputs, trained);
    work->items = calloc(ROUND_ITEMS, sizeof *work->items);
    return work->reader && work->items ? TD_OK : td_no_memory(err);
}

static enum td_status predict(struct predicting *work, const struct invocation *call,
                              json_t *report, struct td_error *err)
{
    TD_TRY(prepare(work, call, err));
    if (call->json)
        TD_TRY(chosen_model_report(&work->chosen, report, err));
    TD_TRY(results_init(&work->results, work->chosen.trained, call->json ? report : NULL, err));
    TD_TRY(answering_init(&work->results.answering, work->chosen.trained, call, err));
    work->results.kept = destinations_kept(work->destinations);
    for (find_items(work); work->count > 0; find_items(work)) {
        TD_TRY(run_round(work, err));
        clear_items(work);
    }
    return results_finish(&work->results, call, report, err);
}

static enum td_status run(const struct invocation *call, json_t *report, struct td_error *err)
{
    if (call->skip_existing && !call->out)
        return td_fail(err, TD_BAD_USAGE, "--skip-existing goes with --out");
    struct predicting work = {0};
    enum td_status st = predict(&work, call, report, err);
    clear_items(&work);
    free(work.items);
    page_stack_close(&work.stack);
    inference_destroy(work.inference);
    engine_destroy(work.engine);
    pool_destroy(work.pool);
    item_reader_destroy(work.reader);
    destinations_destroy(work.destinations);
    inputs_free(&work.inputs);
    chosen_model_close(&work.chosen);
    return st;
}

const struct command command_predict = {
    .name = "predict",
    .synopsis = "FILE_OR_FOLDER... [--out DIR] [--skip-existing]",
    .summary = "Apply a trained model to pictures, sounds, tables or records.",
    .details = "A classifier prints CSV: file, class and probability. A model that gives numbers\n"
               "prints a row of them for each input or row. One that gives pictures or sounds\n"
               "writes them into --out, under the inputs' names, and never over an input.\n"
               "A bad file is named, the rest are done, and the exit status is 65.",
    .group = GROUP_MODEL,
    .options =
        OPTION_OUT | OPTION_SKIP_EXISTING | OPTION_CHECKPOINT | OPTION_ALL | OPTION_THRESHOLD,
    .min_operands = 1,
    .max_operands = INT_MAX,
    .run = run,
};
