#include "trainctl/check/report.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/json.h"
#include "config/option.h"
#include "model/pretrained/parts.h"

enum { MOST_ALIKE = 20 };

static const char *const severity_names[] = {"warning", "error"};

/* Of the model's layers from `first` to before `end`. */
static int64_t count_parameters(const struct model *model, int first, int end)
{
    int count;
    const struct variable *variables = model_variables(model, &count);
    int64_t parameters = 0;
    for (const struct variable *v = variables; v < variables + count; v++)
        if (v->role == VARIABLE_PARAMETER && v->layer >= first && v->layer < end)
            parameters += (int64_t)v->count;
    return parameters;
}

/* One of the job's layers. A pretrained one is many of the model's. */
struct row {
    const struct layer_options *layer;
    int first, end;
    struct shape output;
    int64_t parameters;
};

/* Start from a zeroed row. */
static bool next_row(const struct model *model, struct row *row)
{
    const struct model_options *options = model_options(model);
    if (row->end == options->layer_count)
        return false;
    row->first = row->end++;
    const struct layer_options *first = &options->layers[row->first];
    row->layer = first->part.of ? first->part.of : first;
    while (row->end < options->layer_count && options->layers[row->end].part.of == row->layer)
        row->end++;
    row->output = model_topology(model)->layers[row->end - 1].output;
    row->parameters = count_parameters(model, row->first, row->end);
    return true;
}

static void print_feature_maps(const struct model *model, const struct row *row, int width)
{
    for (int i = row->first; i < row->end; i++) {
        const struct layer_options *layer = &model_options(model)->layers[i];
        if (layer->part.ends_stage)
            printf("  %s.%-*d  %-16s  %s\n", row->layer->name,
                   width - (int)strlen(row->layer->name) - 3, layer->part.stage,
                   layer->trainable ? "" : "frozen",
                   shape_format(model_topology(model)->layers[i].output).text);
    }
}

static void print_layers(const struct checkup *checkup)
{
    const struct model *model = checkup->model;
    int width = (int)strlen("input");
    for (struct row row = {0}; next_row(model, &row);)
        width =
            MAX(width, (int)(strlen(row.layer->name) + (row.layer->model ? strlen("  .32") : 0)));
    printf("%-*s  %-16s  %-14s %10s\n", width, "layer", "type", "output", "parameters");
    printf("%-*s  %-16s  %s\n", width, "input", "",
           shape_format(model_topology(model)->input).text);
    for (struct row row = {0}; next_row(model, &row);) {
        const char *architecture = architecture_of(checkup->derived.architectures, row.layer->name);
        printf("%-*s  %-16s  %-14s %10" PRId64 "%s%s\n", width, row.layer->name,
               layer_type_names[row.layer->type], shape_format(row.output).text, row.parameters,
               architecture ? "  " : "", architecture ? architecture : "");
        print_feature_maps(model, &row, width);
    }

    char bytes[16];
    printf("\n%" PRId64 " parameters", count_parameters(checkup->model, 0, INT_MAX));
    if (checkup->memory_bytes > 0)
        printf("; the model, its batch and the queue take up to %s",
               text_bytes(bytes, checkup->memory_bytes));
    printf(".\n\n");
}

/* Names come last in a row, where their width does not matter. */
static void print_counts(const struct checkup *checkup)
{
    const struct checked_split *splits = checkup->splits;
    for (enum split split = 0; split < SPLIT_COUNT; split++)
        if (splits[split].read)
            printf("%10s  ", split_name(split));
    printf("\n");
    for (int label = -1; label < checkup->job->pipeline.classes; label++) {
        for (enum split split = 0; split < SPLIT_COUNT; split++) {
            const struct survey *survey = &splits[split].survey;
            if (splits[split].read)
                printf("%10" PRId64 "  ",
                       label < 0 ? survey->records : survey->class_counts[label]);
        }
        if (label < 0)
            printf("examples\n");
        else
            printf("%sin class %s\n",
                   shape_is_spatial(checkup->job->pipeline.target.shape) ? "pixels " : "",
                   CLASS_TEXT(&checkup->classes, label));
    }
    printf("\n");
}

/* The same but for their numbers, as when one setting is wrong for every record. */
static bool are_alike(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "0123456789");
        b += strspn(b, "0123456789");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

static void print_problems(const struct checkup *checkup)
{
    int64_t errors = checkup->found[SEVERITY_ERROR], warnings = checkup->found[SEVERITY_WARNING];
    int64_t unshown = errors + warnings;
    for (int i = 0; i < checkup->problem_count; i++) {
        const struct problem *problem = &checkup->problems[i];
        int alike = 0;
        for (int j = 0; j < i && alike < MOST_ALIKE; j++)
            alike += are_alike(problem->message, checkup->problems[j].message);
        if (alike == MOST_ALIKE)
            continue;
        char text[2 * sizeof(struct td_error)];
        printf("%s: %s\n", severity_names[problem->severity],
               text_printable(text, sizeof text, problem->message));
        unshown--;
    }
    if (unshown > 0)
        printf("... and %" PRId64 " more like these\n", unshown);
    if (errors + warnings == 0)
        printf("No problems found.\n");
    else
        printf("%" PRId64 " error%s, %" PRId64 " warning%s: the job %s.\n", errors, plural(errors),
               warnings, plural(warnings), errors ? "would fail" : "can run");
}

void report_print(const struct checkup *checkup)
{
    const struct checked_split *splits = checkup->splits;
    if (checkup->model)
        print_layers(checkup);
    if (splits[SPLIT_TRAIN].read || splits[SPLIT_VALIDATION].read || splits[SPLIT_TEST].read)
        print_counts(checkup);
    print_problems(checkup);
}

static json_t *shape_to_json(struct shape shape)
{
    return shape.rank == 1 ? json_pack("[i]", shape.channels)
                           : json_pack("[iii]", shape.height, shape.width, shape.channels);
}

static json_t *layers_to_json(const struct checkup *checkup)
{
    json_t *layers = json_array();
    for (struct row row = {0}; next_row(checkup->model, &row);)
        layers = json_appended(
            layers, json_pack("{ss ss so sI ss*}", "name", row.layer->name, "type",
                              layer_type_names[row.layer->type], "shape", shape_to_json(row.output),
                              "parameters", (json_int_t)row.parameters, "architecture",
                              architecture_of(checkup->derived.architectures, row.layer->name)));
    return layers;
}

static json_t *split_to_json(const struct checkup *checkup, enum split split)
{
    const struct survey *survey = &checkup->splits[split].survey;
    if (!checkup->splits[split].read)
        return json_null();
    json_t *counts = json_array();
    for (int i = 0; i < checkup->job->pipeline.classes; i++)
        counts = json_appended(counts, json_integer(survey->class_counts[i]));
    return json_pack("{sI so}", "examples", (json_int_t)survey->records, "class_counts", counts);
}

static json_t *problems_to_json(const struct checkup *checkup)
{
    json_t *problems = json_array();
    for (int i = 0; i < checkup->problem_count; i++)
        problems =
            json_appended(problems, json_pack("{ss so}", "severity",
                                              severity_names[checkup->problems[i].severity],
                                              "message", json_text(checkup->problems[i].message)));
    return problems;
}

enum td_status report_fill(const struct checkup *checkup, json_t *report, struct td_error *err)
{
    const struct model *model = checkup->model;
    json_t *all =
        json_with(json_object(), "input_shape", shape_to_json(checkup->job->pipeline.input.shape));
    all = json_with(all, "layers", model ? layers_to_json(checkup) : json_null());
    all = json_with(all, "parameters",
                    model ? json_integer(count_parameters(model, 0, INT_MAX)) : json_null());
    all = json_with(all, "memory_bytes",
                    checkup->memory_bytes > 0
                        ? json_integer((json_int_t)fmin(checkup->memory_bytes, 0x1p62))
                        : json_null());
    all = json_with(all, "classes",
                    class_names_to_json(&checkup->classes, checkup->job->pipeline.classes));
    for (enum split split = 0; split < SPLIT_COUNT; split++)
        all = json_with(all, split_name(split), split_to_json(checkup, split));
    all = json_with(all, "errors", json_integer(checkup->found[SEVERITY_ERROR]));
    all = json_with(all, "warnings", json_integer(checkup->found[SEVERITY_WARNING]));
    all = json_with(all, "problems", problems_to_json(checkup));
    return json_object_update_new(report, all) == 0 ? TD_OK : td_no_memory(err);
}
