#include <sys/stat.h>

#include "base/files.h"
#include "base/json.h"
#include "base/scoped.h"
#include "pipeline/codec/format.h"
#include "trainctl/evaluation_table.h"
#include "trainctl/predict/answer.h"
#include "trainctl/verdicts.h"

struct evaluating {
    struct chosen_model chosen;
    struct examples examples;
    struct verdicts verdicts;
    struct class_level recall;
    struct operating_point point; /* that reaches it */
};

static enum td_status choose_recall(struct evaluating *work, const char *text, struct td_error *err)
{
    const struct trained *trained = work->chosen.trained;
    if (!target_of(&trained->options)->answer || target_of(&trained->options)->pick)
        return td_fail(err, TD_BAD_USAGE, "--recall needs a model that gives classes or labels");
    TD_TRY(class_level_parse(trained, "--recall", text, &work->recall, err));
    if (work->recall.level == 0)
        return td_fail(err, TD_BAD_USAGE, "--recall needs a recall above 0");
    work->verdicts.class = work->recall.class;
    return TD_OK;
}

static bool is_file(const char *path, const struct stat *file)
{
    struct stat other;
    return path && stat(path, &other) == 0 && other.st_dev == file->st_dev &&
           other.st_ino == file->st_ino;
}

static bool is_source(const struct data_options *data, const struct stat *file)
{
    for (enum split split = 0; split < SPLIT_COUNT; split++)
        if (is_file(data->sources[split], file) || is_file(data->targets[split], file))
            return true;
    return false;
}

/* The list replaces an earlier one, but nothing that is more likely to be named by mistake. */
static enum td_status check_list(const struct evaluating *work, const char *path,
                                 struct td_error *err)
{
    struct stat file;
    if (lstat(path, &file) != 0)
        return TD_OK;
    if (!S_ISREG(file.st_mode))
        return td_fail(err, TD_BAD_USAGE, "--list %s: not an ordinary file", path);
    if (format_of_name(path) != FORMAT_UNKNOWN || is_source(&work->examples.options.data, &file) ||
        is_source(&work->chosen.trained->options.data, &file))
        return td_fail(err, TD_BAD_USAGE, "--list %s would replace the data; give another name",
                       path);
    return TD_OK;
}

static enum td_status write_list(const struct verdicts *verdicts, const char *path,
                                 struct td_error *err)
{
    SCOPED(buffer_free) struct buffer text = {0};
    verdicts_to_csv(verdicts, &text);
    TD_TRY(buffer_status(&text, err));
    return replace_file(path, text.data, text.size, err);
}

static enum td_status measure(struct evaluating *work, const struct invocation *call,
                              struct evaluation *out, struct td_error *err)
{
    struct verdicts *verdicts = &work->verdicts;
    verdicts->examples = &work->examples;
    if (call->recall)
        TD_TRY(choose_recall(work, call->recall, err));
    if (call->list)
        TD_TRY(check_list(work, call->list, err));
    TD_TRY(examples_run(&work->examples, call->list || call->recall ? verdicts_add : NULL, verdicts,
                        out, err));
    if (call->recall && !verdicts_reach_recall(verdicts, work->recall.level, &work->point))
        return td_fail(err, TD_BAD_DATA, "%s has no example of the class %s, so it has no recall",
                       work->examples.source,
                       CLASS_TEXT(&work->chosen.trained->classes, work->recall.class));
    verdicts_sort(verdicts);
    return call->list ? write_list(verdicts, call->list, err) : TD_OK;
}

static enum td_status evaluate(struct evaluating *work, const struct invocation *call,
                               json_t *report, struct td_error *err)
{
    TD_TRY(chosen_model_open(call, &work->chosen, err));
    TD_TRY(examples_choose(&work->examples, &work->chosen, call, err));
    struct evaluation result;
    TD_TRY(measure(work, call, &result, err));

    const struct trained *trained = work->chosen.trained;
    const struct operating_point *point = &work->point;
    const char *source = work->examples.source;
    const char *split = call->data ? NULL : split_name(work->examples.split);
    if (!call->json) {
        print_evaluation(trained, source, split, &result);
        if (call->recall) /* nine digits give the same float back */
            printf("\nthreshold   %s=%.9g (recall %.4f, precision %.4f)\n",
                   CLASS_TEXT(&trained->classes, work->recall.class), point->threshold,
                   point->recall, point->precision);
        return TD_OK;
    }
    json_t *json = evaluation_to_json(&result, &trained->classes);
    json = json_with(json_with(json, "data", json_text(source)), "split", json_text(split));
    if (call->recall) {
        json = json_with(json, "threshold", json_finite(point->threshold));
        json = json_with(json, "precision_at_threshold", json_finite(point->precision));
        json = json_with(json, "recall_at_threshold", json_finite(point->recall));
    }
    if (json_object_update_new(report, json) != 0)
        return td_no_memory(err);
    return chosen_model_report(&work->chosen, report, err);
}

static enum td_status run(const struct invocation *call, json_t *report, struct td_error *err)
{
    struct evaluating work = {0};
    enum td_status st = evaluate(&work, call, report, err);
    verdicts_free(&work.verdicts);
    examples_close(&work.examples);
    chosen_model_close(&work.chosen);
    return st;
}

const struct command command_evaluate = {
    .name = "evaluate",
    .synopsis = "[--data SOURCE [--targets SOURCE]] [OPTION]...",
    .summary = "Measure a trained model on test data.",
    .details = "Reports the loss, and either accuracy, precision, recall and a confusion matrix,\n"
               "or PSNR. Without --data it takes the job's test data, else its validation data.\n"
               "For a checkpoint that TensorFlow wrote, give -c JOB with --checkpoint.",
    .group = GROUP_MODEL,
    .options =
        OPTION_DATA | OPTION_TARGETS | OPTION_CHECKPOINT | OPTION_EVALUATE | OPTION_ARITHMETIC,
    .run = run,
};
