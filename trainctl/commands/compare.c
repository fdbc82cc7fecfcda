#include <string.h>

#include "base/log.h"
#include "trainctl/cells.h"
#include "trainctl/interval.h"
#include "trainctl/verdicts.h"

enum { LISTED_CHANGES = 20 };

struct side {
    const char *run;
    struct chosen_model chosen;
    struct examples examples;
    struct verdicts verdicts;
    struct grouped_metrics grouped;
    struct evaluation result;
    double figure;
};

struct comparing {
    struct side first, second;
    enum metric metric;
    bool has_verdicts;                       /* classes or labels */
    size_t changed, only_first, only_second; /* the last two: that it alone gets right */
    double difference;                       /* the first's figure less the second's */
    struct bounds interval;
    bool no_worse;
};

static enum td_status open_side(struct side *side, const char *run, const struct invocation *call,
                                struct td_error *err)
{
    struct invocation own = *call;
    own.run_dir = side->run = run;
    TD_TRY(chosen_model_open(&own, &side->chosen, err));
    side->verdicts.examples = &side->examples;
    side->grouped.options = &side->examples.options;
    side->grouped.loss = model_options(side->chosen.trained->model)->loss;
    side->grouped.scale = 1;
    return TD_OK;
}

static void close_side(struct side *side)
{
    grouped_metrics_free(&side->grouped);
    verdicts_free(&side->verdicts);
    examples_close(&side->examples);
    chosen_model_close(&side->chosen);
}

/* The first run says what the examples are, and how they are made harder. */
static enum td_status choose_examples(struct comparing *work, const struct invocation *call,
                                      struct td_error *err)
{
    struct side *first = &work->first, *second = &work->second;
    struct pipeline_options *a = &first->examples.options, *b = &second->examples.options;
    TD_TRY(examples_choose(&first->examples, &first->chosen, call, err));
    if (call->data)
        TD_TRY(examples_choose(&second->examples, &second->chosen, call, err));
    else
        examples_choose_split(&second->examples, &second->chosen, first->examples.split);
    if (target_of(a) != target_of(b) || a->target_is_input != b->target_is_input ||
        a->augment.shrink != b->augment.shrink)
        return td_fail(err, TD_BAD_USAGE, "%s and %s were trained for different tasks", first->run,
                       second->run);
    if (work->metric == METRIC_LOSS && first->grouped.loss != second->grouped.loss)
        return td_fail(err, TD_BAD_USAGE,
                       "the metric of %s is its loss, %s, but the loss of %s is %s", first->run,
                       loss_names[first->grouped.loss], second->run,
                       loss_names[second->grouped.loss]);
    b->data = a->data;
    b->augment = a->augment;
    b->seed = a->seed;
    work->has_verdicts = a->classes > 0 && !target_of(a)->pick;
    return TD_OK;
}

static enum td_status add_example(void *context, const struct example_name *name,
                                  const struct scored_example *example, struct td_error *err)
{
    struct side *side = context;
    TD_TRY(verdicts_add(&side->verdicts, name, example, err));
    return grouped_metrics_add(&side->grouped, name->order, &example->batch, example->outputs, err);
}

static enum td_status measure(struct side *side, enum metric metric, struct td_error *err)
{
    enum td_status st = examples_run(&side->examples, add_example, side, &side->result, err);
    if (st != TD_OK)
        return st == TD_CANCELLED ? st : td_wrap(err, st, "%s", side->run);
    verdicts_sort(&side->verdicts);
    side->figure = side->result.figures[metric];
    if (isnan(side->figure))
        return td_fail(err, TD_BAD_DATA, "%s has no %s on %s", side->run, metric_names[metric],
                       side->examples.source);
    return TD_OK;
}

static bool is_changed(const struct comparing *work, size_t index)
{
    return work->has_verdicts && strcmp(verdicts_at(&work->first.verdicts, index)->answer,
                                        verdicts_at(&work->second.verdicts, index)->answer) != 0;
}

static enum td_status pair_verdicts(struct comparing *work, struct td_error *err)
{
    size_t count = verdicts_count(&work->first.verdicts);
    bool same = count == verdicts_count(&work->second.verdicts);
    for (size_t i = 0; same && i < count; i++) {
        const struct verdict *a = verdicts_at(&work->first.verdicts, i);
        const struct verdict *b = verdicts_at(&work->second.verdicts, i);
        same = a->name.order == b->name.order && a->name.index == b->name.index &&
               strcmp(a->name.path, b->name.path) == 0;
        bool first_right = strcmp(a->answer, a->target) == 0;
        bool second_right = strcmp(b->answer, b->target) == 0;
        work->changed += is_changed(work, i);
        work->only_first += first_right && !second_right;
        work->only_second += second_right && !first_right;
    }
    if (same)
        return TD_OK;
    return td_fail(err, TD_BAD_DATA, "the models do not take the same examples of %s (%zu and %zu)",
                   work->first.examples.source, count, verdicts_count(&work->second.verdicts));
}

static enum td_status weigh(struct comparing *work, struct td_error *err)
{
    struct side *first = &work->first, *second = &work->second;
    /* The targets of two runs may be scaled differently, and their losses with them. */
    if (work->metric == METRIC_LOSS && first->result.constant_loss > 0 &&
        second->result.constant_loss > 0)
        second->grouped.scale = first->result.constant_loss / second->result.constant_loss;
    second->figure *= second->grouped.scale;
    work->difference = first->figure - second->figure;
    work->no_worse = work->metric == METRIC_LOSS ? work->difference <= 0 : work->difference >= 0;
    if (work->metric != METRIC_ACCURACY)
        return interval_by_jackknife(&first->grouped, &second->grouped, work->metric,
                                     work->difference, &work->interval, err);
    work->interval = interval_of_accuracy((double)work->only_first, (double)work->only_second,
                                          (double)first->result.examples);
    return TD_OK;
}

static bool is_beyond_chance(const struct comparing *work)
{
    return work->difference != 0 && (work->interval.low > 0 || work->interval.high < 0);
}

#define PRINTABLE(text) text_printable((char[PATH_MAX]){0}, PATH_MAX, text)

static void print_changes(const struct comparing *work)
{
    printf("\n%zu verdict%s changed: only the first is right on %zu, only the second on %zu\n",
           work->changed, plural((long long)work->changed), work->only_first, work->only_second);
    size_t count = verdicts_count(&work->first.verdicts);
    for (size_t i = 0, shown = 0; i < count && shown < LISTED_CHANGES; i++) {
        if (!is_changed(work, i))
            continue;
        const struct verdict *a = verdicts_at(&work->first.verdicts, i);
        const struct verdict *b = verdicts_at(&work->second.verdicts, i);
        printf("  %s  is '%s'; first '%s', second '%s'\n",
               PRINTABLE(example_name_format(&a->name).text), PRINTABLE(a->target),
               PRINTABLE(a->answer), PRINTABLE(b->answer));
        shown++;
    }
    if (work->changed > LISTED_CHANGES)
        printf("  and %zu more, which --json lists\n", work->changed - LISTED_CHANGES);
}

static void print_comparison(const struct comparing *work)
{
    const struct side *first = &work->first, *second = &work->second;
    printf("data        %s\n", PRINTABLE(first->examples.source));
    printf("examples    %zu\n", verdicts_count(&first->verdicts));
    printf("metric      %s\n", metric_names[work->metric]);
    printf("first       %-11.6g %s\n", first->figure, PRINTABLE(first->chosen.trained->prefix));
    printf("second      %-11.6g %s\n", second->figure, PRINTABLE(second->chosen.trained->prefix));
    printf("difference  %+.4g", work->difference);
    if (!isnan(work->interval.low))
        printf(" (95%% interval %+.4g to %+.4g)", work->interval.low, work->interval.high);
    if (work->difference == 0)
        printf("\n\nThe two are level.\n");
    else
        printf("\n\nThe first is %s, %s.\n", work->no_worse ? "better" : "worse",
               isnan(work->interval.low) ? "but there are too few examples to rule out chance"
               : is_beyond_chance(work)  ? "by more than chance"
                                         : "but that may be chance");
    if (work->has_verdicts)
        print_changes(work);
}

static json_t *changes_to_json(const struct comparing *work)
{
    json_t *list = json_array();
    for (size_t i = 0; i < verdicts_count(&work->first.verdicts); i++) {
        if (!is_changed(work, i))
            continue;
        const struct verdict *a = verdicts_at(&work->first.verdicts, i);
        const struct verdict *b = verdicts_at(&work->second.verdicts, i);
        json_t *change = json_with(json_object(), "file", json_path(a->name.path));
        if (a->name.index >= 0)
            change = json_with(change, "index", json_integer(a->name.index));
        change = json_with(change, "target", json_text(a->target));
        change = json_with(change, "first", json_text(a->answer));
        list = json_appended(list, json_with(change, "second", json_text(b->answer)));
    }
    return list;
}

static json_t *side_to_json(const struct side *side)
{
    json_t *json = json_with(json_object(), "run", json_text(side->run));
    json = json_with(json, "checkpoint", json_text(side->chosen.trained->prefix));
    return json_with(json, "figure", json_finite(side->figure));
}

static json_t *comparison_to_json(const struct comparing *work)
{
    json_t *json = json_with(json_object(), "data", json_text(work->first.examples.source));
    json = json_with(json, "examples", json_integer(work->first.result.examples));
    json = json_with(json, "metric", json_string(metric_names[work->metric]));
    json = json_with(json, "first", side_to_json(&work->first));
    json = json_with(json, "second", side_to_json(&work->second));
    json = json_with(json, "difference", json_finite(work->difference));
    struct bounds interval = work->interval;
    json = json_with(json, "interval",
                     isnan(interval.low) ? json_null()
                                         : json_pack("[ff]", interval.low, interval.high));
    json = json_with(json, "beyond_chance", json_boolean(is_beyond_chance(work)));
    return json_with(json, "changed", work->has_verdicts ? changes_to_json(work) : json_null());
}

static enum td_status compare(struct comparing *work, const struct invocation *call, json_t *report,
                              struct td_error *err)
{
    log_set_level(LOG_LEVEL_WARNING); /* no news of imports that will not last */
    TD_TRY(open_side(&work->first, call->operands[0], call, err));
    TD_TRY(open_side(&work->second, call->operands[1], call, err));
    work->metric = work->first.chosen.trained->job->metric;
    TD_TRY(choose_examples(work, call, err));
    TD_TRY(measure(&work->first, work->metric, err));
    TD_TRY(measure(&work->second, work->metric, err));
    TD_TRY(pair_verdicts(work, err));
    TD_TRY(weigh(work, err));
    if (!call->json)
        print_comparison(work);
    else if (json_object_update_new(report, comparison_to_json(work)) != 0)
        return td_no_memory(err);
    return json_object_set_new(report, "no_worse", json_boolean(work->no_worse)) ? td_no_memory(err)
                                                                                 : TD_OK;
}

static enum td_status run(const struct invocation *call, json_t *report, struct td_error *err)
{
    if (call->run_dir || call->instance || call->job_path || call->socket_path)
        return td_fail(err, TD_BAD_USAGE,
                       "compare takes two run directories, and not --run, --job, -c or -s");
    struct comparing work = {0};
    enum td_status st = compare(&work, call, report, err);
    close_side(&work.second);
    close_side(&work.first);
    return st;
}

const struct command command_compare = {
    .name = "compare",
    .synopsis = "RUN RUN [--data SOURCE [--targets SOURCE]]",
    .summary = "Measure two runs' models on the same examples.",
    .details = "Takes the first run's [evaluate] metric, and without --data its test data, else\n"
               "its validation data. Shows whether the difference is more than chance, and the\n"
               "verdicts that changed. Exits with 0 if the first is no worse, else with 1.",
    .group = GROUP_MODEL,
    .options = OPTION_DATA | OPTION_TARGETS,
    .min_operands = 2,
    .max_operands = 2,
    .run = run,
    .verdict = "no_worse",
};
