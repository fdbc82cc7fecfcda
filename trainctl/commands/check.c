#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "trainctl/check/report.h"
#include "trainctl/command.h"

static void list_job_errors(const struct invocation *call, json_t *report)
{
    struct buffer errors = {0};
    char path[PATH_MAX];
    if (call->job_path) {
        job_list_errors(call->job_path, call->overrides, call->override_count, &errors);
    } else {
        snprintf(path, sizeof path, TRAINERD_JOBS_DIR "/%s.conf", call->instance);
        job_list_errors(path, NULL, 0, &errors);
    }
    json_t *problems = json_array();
    for (size_t at = 0; at < errors.size; at += strlen(errors.data + at) + 1) {
        json_t *message = json_text(errors.data + at);
        if (!call->json && message)
            printf("error: %s\n", json_string_value(message));
        problems =
            json_appended(problems, json_pack("{ss so}", "severity", "error", "message", message));
    }
    json_object_set_new(report, "problems", problems);
    buffer_free(&errors);
}

static enum td_status run(const struct invocation *call, json_t *report, struct td_error *err)
{
    struct job *job;
    enum td_status st = invocation_load_job(call, &job, err);
    if (st == TD_BAD_JOB)
        list_job_errors(call, report);
    TD_TRY(st);
    log_set_level(LOG_LEVEL_WARNING); /* no news of imports that will not last */
    struct checkup checkup;
    st = checkup_run(job, progress_bar(), &checkup, err);
    progress_bar_clear();
    if (st == TD_OK && call->json)
        st = report_fill(&checkup, report, err);
    else if (st == TD_OK)
        report_print(&checkup);
    if (st == TD_OK && checkup.verdict != TD_OK)
        st = td_fail(err, checkup.verdict, "%s", checkup.first_error.message);
    checkup_free(&checkup);
    job_destroy(job);
    return st;
}

const struct command command_check = {
    .name = "check",
    .synopsis = "-c JOB",
    .summary = "Read a job and all its data, and list every problem.",
    .details = "Prints each layer's shape and parameters, the memory that training takes, and\n"
               "the examples in each class. The exit status is the one that trainerd would fail\n"
               "with; warnings leave it 0. The run directory is not touched: data is imported\n"
               "into $TMPDIR, or /var/tmp, and removed again.",
    .group = GROUP_DATA,
    .run = run,
};
