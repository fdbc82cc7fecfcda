#include "trainctl/predict/results.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/log.h"
#include "base/scoped.h"
#include "pipeline/import/table.h"
#include "trainctl/cells.h"
#include "trainctl/examples.h"

/* A wrong feature or shape is wrong with each of a million records. */
enum { MAX_FAILURES_SHOWN_PER_FILE = 20 };

static void print_cell(const struct results *results, enum cell_kind kind, const char *text)
{
    char printable[2 * PATH_MAX];
    SCOPED(buffer_free) struct buffer cell = {0};
    cell_append(&cell, kind,
                results->on_terminal ? text_printable(printable, sizeof printable, text) : text);
    fputs(buffer_text(&cell), stdout);
}

/* Outputs go by their classes, or by the target's columns if the job names one for each. */
static void print_header(const struct results *results, struct answer answer)
{
    fputs(answer.class < 0 ? "file" : "file,class,probability", stdout);
    const struct pipeline_options *options = &results->answering.trained->options;
    const char *feature =
        options->target_is_input ? options->input.feature : options->target.feature;
    size_t count = answer.count;
    struct columns columns = {0};
    struct arena arena = {0};
    bool named = columns_append(&columns, feature, count, &arena, &(struct td_error){{0}}) == TD_OK;
    for (size_t i = 0; i < count; i++) {
        putchar(',');
        if (target_of(options)->answer)
            print_cell(results, CELL_TEXT,
                       class_name(&results->answering.trained->classes, (int)i, (char[16]){0}));
        else if (named)
            print_cell(results, CELL_TEXT, columns.names[i]);
        else
            printf("output%zu", i);
    }
    putchar('\n');
    arena_free(&arena);
}

static void print_row(const struct results *results, const struct item *item, struct answer answer)
{
    char number[16];
    struct example_name name = {.path = item->input->path, .index = item->found.index};
    print_cell(results, CELL_PATH, example_name_format(&name).text);
    if (answer.class >= 0) {
        putchar(',');
        print_cell(results, CELL_TEXT,
                   class_name(&results->answering.trained->classes, answer.class, number));
        printf(",%.6f", answer.probability);
    }
    for (size_t i = 0; i < answer.count; i++)
        printf(",%.7g", ((const float *)item->result.data)[i]);
    putchar('\n');
}

static void print_output_row(struct results *results, const struct item *item)
{
    progress_bar_clear();
    if (results->printed++ == 0)
        puts("file,output");
    print_cell(results, CELL_PATH, item->input->path);
    putchar(',');
    print_cell(results, CELL_PATH, item->output);
    putchar('\n');
}

json_t *results_item_to_json(const struct answering *answering, const struct item *item)
{
    json_t *json = json_with(json_object(), "file", json_path(item->input->path));
    if (item->found.index >= 0 && (!item->output || input_is_collection(item->input)))
        json = json_with(json, "index", json_integer(item->found.index));
    if (item->output)
        return json_with(json, "output", json_path(item->output));
    return answer_to_json(answering, json, item->result.data, shape_size(item->result.shape));
}

static enum td_status add_failure(struct results *results, const struct item *item,
                                  struct td_error *err)
{
    struct td_error shown = item->error;
    int64_t earlier = item->input->failures++;
    results->failed_files += earlier == 0;
    if (earlier > MAX_FAILURES_SHOWN_PER_FILE)
        return TD_OK;
    if (earlier == MAX_FAILURES_SHOWN_PER_FILE)
        td_error_set(&shown, "%s: more of it is bad, and is left out unnamed", item->input->path);
    progress_bar_clear();
    log_error("%s", shown.message);
    if (results->errors && json_array_append_new(results->errors, json_text(shown.message)) != 0)
        return td_no_memory(err);
    return TD_OK;
}

/* Once for a file, however many pages or records it has. */
static void warn_of_scale(const struct pipeline_options *options, const struct item *item)
{
    if (item->input->warned || (!item->brightest && !item->clipped))
        return;
    item->input->warned = true;
    progress_bar_clear();
    if (item->brightest)
        log_warning("%s reaches %.10g, above the model's full_scale of %.10g, so its result may be "
                    "poor",
                    item->input->path, item->brightest, options->input.full_scale);
    if (item->clipped)
        log_warning("%s: the result is clipped to full_scale, %.10g, in %zu place%s; a job with "
                    "[target] clip = no would keep such values",
                    item->input->path, options->target.full_scale, item->clipped,
                    item->clipped == 1 ? "" : "s");
}

enum td_status results_init(struct results *results, const struct trained *trained, json_t *report,
                            struct td_error *err)
{
    *results = (struct results){.answering.trained = trained, .on_terminal = isatty(STDOUT_FILENO)};
    if (!report)
        return TD_OK;
    int failed = json_object_set_new(report, "predictions", results->predictions = json_array());
    failed |= json_object_set_new(report, "errors", results->errors = json_array());
    return failed ? td_no_memory(err) : TD_OK;
}

enum td_status results_add(struct results *results, const struct item *item, struct td_error *err)
{
    if (item->status == TD_BAD_DATA)
        return add_failure(results, item, err);
    if (item->status != TD_OK)
        return td_fail(err, item->status, "%s", item->error.message);
    if (item->kept) {
        results->kept++;
        return TD_OK;
    }
    warn_of_scale(&results->answering.trained->options, item);
    results->written += item->output != NULL;
    if (results->predictions)
        return json_array_append_new(results->predictions,
                                     results_item_to_json(&results->answering, item))
                   ? td_no_memory(err)
                   : TD_OK;
    if (item->output && results->lists_outputs)
        print_output_row(results, item);
    if (item->output)
        return TD_OK;
    if (results->on_terminal)
        progress_bar_clear();
    struct answer answer =
        answer_of(&results->answering, item->result.data, shape_size(item->result.shape));
    if (results->printed++ == 0)
        print_header(results, answer);
    print_row(results, item, answer);
    return ferror(stdout) ? td_fail_errno(err, TD_IO, "writing to standard output") : TD_OK;
}

enum td_status results_finish(const struct results *results, const struct invocation *call,
                              json_t *report, struct td_error *err)
{
    progress_bar_clear();
    if (call->json && json_object_set_new(report, "skipped_existing", json_integer(results->kept)))
        return td_no_memory(err);
    if (!call->json && results->kept > 0)
        log_info("Wrote %" PRId64 " file%s to %s, and kept %" PRId64, results->written,
                 plural(results->written), call->out, results->kept);
    else if (!call->json && results->written > 0)
        log_info("Wrote %" PRId64 " file%s to %s", results->written, plural(results->written),
                 call->out);
    if (results->failed_files > 0)
        return td_fail(err, TD_BAD_DATA, "bad data in %d of the inputs", results->failed_files);
    return TD_OK;
}
