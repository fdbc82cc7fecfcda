/* Looks (init/look.h), chooses (init/choose.h) and prints (init/recipe.h). */
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "pipeline/import/file_names.h"
#include "trainctl/command.h"
#include "trainctl/init/choose.h"
#include "trainctl/init/look.h"

static enum td_status read_goal(const char *task, enum goal *out, struct td_error *err)
{
    static const char *const names[] = {[GOAL_CLASSIFY] = "classify",
                                        [GOAL_RESTORE] = "restore",
                                        [GOAL_REGRESS] = "regress",
                                        [GOAL_MULTILABEL] = "multilabel",
                                        [GOAL_SEGMENT] = "segment"};
    for (*out = GOAL_CLASSIFY; *out < COUNT_OF(names); ++*out)
        if (strcmp(task, names[*out]) == 0)
            return TD_OK;
    return td_fail(err, TD_BAD_USAGE,
                   "--task takes classify, multilabel, segment, restore or regress, not '%s'",
                   task);
}

/* An option that only one task has also names that task. */
static enum td_status imply(struct asked *asked, const char *option, enum goal goal,
                            struct td_error *err)
{
    if (asked->goal && asked->goal != goal)
        return td_fail(err, TD_BAD_USAGE, "%s goes with --task %s", option,
                       goal == GOAL_SEGMENT ? "segment" : "restore");
    asked->goal = goal;
    return TD_OK;
}

static enum td_status read_task_options(const struct invocation *call, struct asked *out,
                                        struct td_error *err)
{
    if (call->ignore) {
        TD_TRY(masks_parse_value(call->ignore, &(uint64_t){0}, err));
        TD_TRY(imply(out, "--ignore", GOAL_SEGMENT, err));
    }
    if (call->scale) {
        char *end;
        long scale = strtol(call->scale, &end, 10);
        if (*end || scale < 2 || scale > MAX_ENLARGEMENT)
            return td_fail(err, TD_BAD_USAGE, "--scale takes a whole number from 2 to %d, not '%s'",
                           MAX_ENLARGEMENT, call->scale);
        out->scale = (int)scale;
    }
    if (!!call->scale + call->noisy + !!call->targets > 1)
        return td_fail(err, TD_BAD_USAGE, "give only one of --scale, --noisy and --targets");
    if (call->scale || call->noisy)
        TD_TRY(imply(out, call->noisy ? "--noisy" : "--scale", GOAL_RESTORE, err));
    return TD_OK;
}

/* Gives 1 for the first word, 2 for the second, and 0 if the option was not given. */
static enum td_status read_either(const char *option, const char *value, const char *first,
                                  const char *second, int *out, struct td_error *err)
{
    *out = !value ? 0 : strcmp(value, first) == 0 ? 1 : 2;
    if (*out == 2 && strcmp(value, second) != 0)
        return td_fail(err, TD_BAD_USAGE, "%s takes %s or %s, not '%s'", option, first, second,
                       value);
    return TD_OK;
}

static enum td_status read_table_options(const struct invocation *call, struct asked *out,
                                         struct td_error *err)
{
    int header, mark;
    TD_TRY(read_either("--header", call->header, "yes", "no", &header, err));
    TD_TRY(read_either("--decimal-mark", call->decimal_mark, "point", "comma", &mark, err));
    out->header_given = header != 0;
    out->tables = (struct table_style){header == 2, (enum decimal_mark)mark};
    return TD_OK;
}

static enum td_status read_options(const struct invocation *call, struct asked *out,
                                   struct td_error *err)
{
    *out = (struct asked){
        .targets = call->targets,
        .label = call->label,
        .labels = call->labels,
        .label_pattern = call->label_pattern,
        .group = call->group,
        .model = call->model,
        .ignore = call->ignore,
        .noisy = call->noisy,
        .minutes = call->minutes > 0 ? call->minutes : USUAL_MINUTES,
    };
    if (call->task)
        TD_TRY(read_goal(call->task, &out->goal, err));
    TD_TRY(read_task_options(call, out, err));
    TD_TRY(read_table_options(call, out, err));
    if (!!out->targets + !!out->labels + !!out->label_pattern > 1)
        return td_fail(err, TD_BAD_USAGE,
                       "give only one of --targets, --labels and --label-pattern");
    if (out->targets && name_is_table(out->targets)) {
        out->labels = out->targets;
        out->targets = NULL;
    }
    if (out->label_pattern &&
        (out->label || out->goal == GOAL_REGRESS || out->goal == GOAL_MULTILABEL))
        return td_fail(err, TD_BAD_USAGE, "--label-pattern gives classes, and has no columns");
    if ((out->goal == GOAL_RESTORE || out->goal == GOAL_SEGMENT) &&
        (out->labels || out->label_pattern))
        return td_fail(err, TD_BAD_USAGE, "--task %s takes no labels",
                       out->goal == GOAL_RESTORE ? "restore" : "segment");
    return TD_OK;
}

static enum td_status run(const struct invocation *call, json_t *report, struct td_error *err)
{
    struct findings findings = {.progress = progress_bar()};
    struct recipe recipe = {0};
    struct buffer job = {0};
    TD_TRY(read_options(call, &findings.asked, err));
    enum td_status st = look_at(call->operands[0], &findings, err);
    progress_bar_clear();
    if (st == TD_OK)
        st = choose_job(&findings, &recipe, err);
    if (st == TD_OK)
        st = recipe_print(&recipe, &job, err);
    const struct buffer *warnings = &findings.warnings;
    for (size_t at = 0; st == TD_OK && at < warnings->size; at += strlen(warnings->data + at) + 1)
        log_warning("%s", warnings->data + at);
    if (st == TD_OK && !call->json)
        fputs(job.data, stdout);
    else if (st == TD_OK && json_object_set_new(report, "job", json_string(job.data)) != 0)
        st = td_no_memory(err);
    buffer_free(&job);
    recipe_free(&recipe);
    findings_free(&findings);
    return st;
}

const struct command command_init = {
    .name = "init",
    .synopsis = "DATA [OPTION]...",
    .summary = "Look at data, and print a job that trains on it.",
    .details =
        "DATA is a folder of pictures or sounds, an IDX, NumPy or CSV file, or records: a file,\n"
        "a folder or a quoted glob. A subfolder per class gives a classifier, and a plain\n"
        "folder a denoiser. --targets pairs each file with the one of the same name there:\n"
        "masks give a segmenter, and clean or larger pictures a restoration network.\n"
        "Folders and files named train, val and test keep those roles.\n"
        "Where the data can be read in several ways, a warning names the option to give.\n"
        "Photographs start from a pretrained model, which init fetches if it must.\n"
        "\n"
        "    trainctl init photos > job.conf && trainerd -c job.conf",
    .group = GROUP_DATA,
    .options = OPTION_TARGETS | OPTION_INIT,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
