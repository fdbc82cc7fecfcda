#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "trainctl/report/alarms.h"
#include "trainctl/report/curves.h"
#include "trainctl/report/mistakes.h"
#include "trainctl/report/page.h"
#include "trainctl/report/provenance.h"
#include "trainctl/report/verdict.h"

struct reporting {
    struct chosen_model chosen;
    struct atomic_file *file;
    struct examples measured;
    bool held_out;
    struct evaluation result;
    struct mistakes mistakes;
    struct buffer scores;
    struct inventory inventory;
    struct buffer page;
};

static enum td_status add_example(void *context, const struct example_name *name,
                                  const struct scored_example *example, struct td_error *err)
{
    struct reporting *work = context;
    alarms_add(&work->scores, &work->chosen.trained->options, example);
    return mistakes_add(&work->mistakes, name, example, err);
}

static enum td_status measure(struct reporting *work, const struct invocation *call,
                              struct td_error *err)
{
    struct chosen_model *chosen = &work->chosen;
    const struct data_options *data =
        &(chosen->job ? chosen->job : chosen->trained->job)->pipeline.data;
    work->held_out = call->data || call->targets || data_has_split(data, SPLIT_TEST) ||
                     data_has_split(data, SPLIT_VALIDATION) || !data_has_split(data, SPLIT_TRAIN);
    if (work->held_out)
        TD_TRY(examples_choose(&work->measured, chosen, call, err));
    else
        examples_choose_split(&work->measured, chosen, SPLIT_TRAIN);
    work->mistakes.trained = chosen->trained;
    return examples_run(&work->measured, add_example, work, &work->result, err);
}

static void write_warnings(struct reporting *work, const struct invocation *call)
{
    if (!work->held_out)
        page_add(&work->page,
                 "<p class=warning>The job has no test or validation data. Figures on "
                 "the training data say little of how the model does on new data.</p>");
    else if (!call->data && work->measured.split == SPLIT_VALIDATION)
        page_add(&work->page, "<p>Validation data may have guided the choice of this model, so "
                              "separate test data would be a fairer measure.</p>");
    if (work->chosen.trained->step == 0)
        page_add(&work->page, "<p class=warning>This model has not been trained at all.</p>");
}

static enum td_status write_page(struct reporting *work, const struct invocation *call,
                                 json_t *findings, struct td_error *err)
{
    static const char *const split_words[SPLIT_COUNT] = {"the training data", "the validation data",
                                                         "the test data"};
    const struct trained *trained = work->chosen.trained;
    struct buffer *page = &work->page;
    struct engine *engine = work->measured.engine;
    char prefix[PATH_MAX], run_dir[PATH_MAX];
    TD_TRY(path_format(prefix, err, "%s", trained->prefix));
    bool in_run = realpath(work->chosen.run_dir, run_dir) != NULL;

    page_begin(page, in_run ? strrchr(run_dir, '/') + 1 : trained->prefix);
    verdict_write(page, trained, &work->result,
                  call->data ? "the given data" : split_words[work->measured.split]);
    write_warnings(work, call);
    verdict_write_classes(page, &trained->classes, &work->result);
    alarms_write(page, &work->scores, &trained->classes);
    curves_write(page, dirname(dirname(prefix)), verdict_metric(trained, &work->result));
    TD_TRY(mistakes_write(page, &work->mistakes, engine, findings, err));
    TD_TRY(doubtful_labels_write(page, &work->inventory, engine, findings, err));
    TD_TRY(shared_copies_write(page, &work->inventory, findings, err));
    provenance_write(page, &work->inventory, work->measured.source);
    page_end(page);
    TD_TRY(buffer_status(page, err));
    TD_TRY(atomic_file_write(work->file, page->data, page->size, err));
    return atomic_file_commit(work->file, err);
}

static enum td_status add_verdict(const struct reporting *work, const struct invocation *call,
                                  json_t *findings, struct td_error *err)
{
    const struct trained *trained = work->chosen.trained;
    enum metric metric = verdict_metric(trained, &work->result);
    json_t *json = evaluation_to_json(&work->result, &trained->classes);
    json = json_with(json, "metric", json_string(metric_member(metric)));
    json =
        json_with(json, "trivial_baseline", json_finite(verdict_baseline(&work->result, metric)));
    json = json_with(json, "data", json_text(work->measured.source));
    json =
        json_with(json, "split", json_text(call->data ? NULL : split_name(work->measured.split)));
    if (json_object_update_new(findings, json_with(json, "out", json_text(call->out))) != 0)
        return td_no_memory(err);
    return chosen_model_report(&work->chosen, findings, err);
}

static enum td_status make_report(struct reporting *work, const struct invocation *call,
                                  json_t *findings, struct td_error *err)
{
    TD_TRY(chosen_model_open(call, &work->chosen, err));
    TD_TRY(atomic_file_open(call->out, &work->file, err));
    TD_TRY(measure(work, call, err));
    TD_TRY(inventory_take(&work->chosen, work->measured.engine, &work->inventory, err));
    TD_TRY(write_page(work, call, findings, err));
    return add_verdict(work, call, findings, err);
}

static bool names_page(const char *path)
{
    const char *extension = path ? strrchr(path, '.') : NULL;
    return extension && (!strcasecmp(extension, ".html") || !strcasecmp(extension, ".htm"));
}

static enum td_status run(const struct invocation *call, json_t *report, struct td_error *err)
{
    if (!names_page(call->out))
        return td_fail(err, TD_BAD_USAGE, "report needs --out FILE.html");
    log_set_level(LOG_LEVEL_WARNING); /* no news of imports that will not last */
    struct reporting work = {0};
    json_auto_t *findings = json_object();
    enum td_status st = make_report(&work, call, findings, err);
    progress_bar_clear();
    buffer_free(&work.page);
    buffer_free(&work.scores);
    inventory_free(&work.inventory);
    mistakes_free(&work.mistakes);
    examples_close(&work.measured);
    atomic_file_close(work.file);
    chosen_model_close(&work.chosen);
    TD_TRY(st);
    if (call->json)
        return json_object_update(report, findings) == 0 ? TD_OK : td_no_memory(err);
    size_t labels = json_array_size(json_object_get(findings, "doubtful_labels"));
    size_t copies = json_array_size(json_object_get(findings, "shared_copies"));
    char path[2 * PATH_MAX];
    printf("Wrote %s\n", text_printable(path, sizeof path, call->out));
    if (labels > 0)
        printf("Labels that may be wrong: %zu\n", labels);
    if (copies > 0)
        printf("Copies shared between splits: %zu\n", copies);
    return TD_OK;
}

const struct command command_report = {
    .name = "report",
    .synopsis = "--out FILE.html [--data SOURCE [--targets SOURCE]]",
    .summary = "Write one page on how good a model is, and where it fails.",
    .details = "The page needs no other file. It has the verdict beside a trivial baseline,\n"
               "learning curves, the worst mistakes as pictures, labels that may be wrong, and\n"
               "copies that splits share. The model is measured as `evaluate` would.",
    .group = GROUP_MODEL,
    .options = OPTION_OUT | OPTION_DATA | OPTION_TARGETS | OPTION_CHECKPOINT,
    .run = run,
};
