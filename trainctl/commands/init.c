/* Looks (init/look.h), chooses (init/choose.h) and prints (init/recipe.h). */
#include "trainctl/command.h"
#include "trainctl/init/choose.h"
#include "trainctl/init/look.h"

static enum td_status run(const struct invocation *call, json_t *report, struct td_error *err)
{
    struct findings findings = {.progress = progress_bar()};
    struct recipe recipe = {0};
    struct buffer job = {0};
    enum td_status st = look_at(call->operands[0], call->targets, &findings, err);
    progress_bar_clear();
    if (st == TD_OK)
        st = choose_job(&findings, &recipe, err);
    if (st == TD_OK)
        st = recipe_print(&recipe, &job, err);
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
    .synopsis = "DATA [--targets DIR]",
    .summary = "Look at data, and print a job that trains on it.",
    .details = "DATA is a folder of pictures or sounds, an IDX or CSV file, or record files: one,\n"
               "a folder or a quoted glob. A subfolder per class gives a classifier, --targets a\n"
               "model that turns each file into the one of the same name there, and a plain\n"
               "folder a denoiser. Folders and files named train, val and test keep those roles.\n"
               "\n"
               "    trainctl init photos > job.conf && trainerd -c job.conf",
    .group = GROUP_DATA,
    .options = OPTION_TARGETS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
