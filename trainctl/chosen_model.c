#include "trainctl/chosen_model.h"

#include <string.h>

#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "base/system.h"
#include "trainctl/scratch_folder.h"

enum td_status chosen_model_make_scratch(struct chosen_model *chosen, struct td_error *err)
{
    return chosen->scratch[0] ? TD_OK : scratch_folder_make(chosen->scratch, err);
}

static void remove_scratch(struct chosen_model *chosen)
{
    if (chosen->scratch[0])
        remove_tree(chosen->scratch, &(struct td_error){{0}});
    chosen->scratch[0] = '\0';
}

static void warn_of_difference(void *warned, const struct job_change *change)
{
    static const char *const describing[] = {"input.", "target.", "layer"};
    for (size_t i = 0; i < COUNT_OF(describing) && !*(bool *)warned; i++) {
        if (strncmp(change->key, describing[i], strlen(describing[i])) != 0)
            continue;
        log_warning("%s is %s in the job, but the checkpoint was trained with %s, which is used",
                    change->key, *change->after ? change->after : "unset",
                    *change->before ? change->before : "unset");
        *(bool *)warned = true;
    }
}

enum td_status chosen_model_open(const struct invocation *call, struct chosen_model *out,
                                 struct td_error *err)
{
    *out = (struct chosen_model){.threads = available_cpus(), .arithmetic = call->arithmetic};
    if (call->job_path || (call->instance && call->checkpoint)) {
        TD_TRY(invocation_load_job(call, &out->job, err));
        out->threads = out->job->threads;
    }
    if (!call->checkpoint)
        TD_TRY(invocation_find_run(call, out->run_dir, err));
    else if (out->job)
        TD_TRY(chosen_model_make_scratch(out, err));
    struct trained_request request = {
        .run_dir = out->run_dir,
        .best = call->best,
        .prefix = call->checkpoint,
        .job = out->job,
        .records_dir = out->scratch,
        .progress = progress_bar(),
    };
    enum td_status st = trained_open(&request, &out->trained, err);
    progress_bar_clear();
    remove_scratch(out); /* now, as a closed pipe may end the command at any time */
    if (st == TD_OK && out->job)
        job_compare(out->trained->job, out->job, warn_of_difference, &(bool){false});
    return st;
}

void chosen_model_close(struct chosen_model *chosen)
{
    trained_close(chosen->trained);
    job_destroy(chosen->job);
    remove_scratch(chosen);
}

enum td_status chosen_model_engine(const struct chosen_model *chosen, struct engine **out,
                                   struct td_error *err)
{
    const struct job *job = chosen->job ? chosen->job : chosen->trained->job;
    enum td_status st = engine_create(job->kernels, chosen->threads, out, err);
    if (st == TD_BAD_JOB && !chosen->job)
        st = engine_create(KERNELS_AUTO, chosen->threads, out, err);
    if (st == TD_OK && chosen->arithmetic == PRECISION_BFLOAT16 && !engine_bfloat16_name(*out))
        log_warning("computing in float32: bfloat16 needs AVX-512 BF16 or AMX, which the %s "
                    "kernels lack on this processor",
                    engine_kernels_name(*out));
    return st;
}

enum td_status chosen_model_report(const struct chosen_model *chosen, json_t *report,
                                   struct td_error *err)
{
    const struct trained *trained = chosen->trained;
    json_t *step = trained->step < 0 ? json_null() : json_integer(trained->step);
    int failed = json_object_set_new(report, "checkpoint", json_text(trained->prefix));
    failed |= json_object_set_new(report, "step", step);
    return failed ? td_no_memory(err) : TD_OK;
}
