#include "daemon/trainer/mailbox.h"

#include "base/json.h"

static json_t *count_or_null(int64_t count)
{
    return count < 0 ? json_null() : json_integer(count);
}

static json_t *text_or_null(const char *text)
{
    return json_text(*text ? text : NULL);
}

static json_t *activity_to_json(const struct live_status *live)
{
    if (!live->activity.what[0])
        return json_null();
    uint64_t total = live->activity.total;
    return json_pack("{s:o, s:I, s:o}", "what", json_text(live->activity.what), "done",
                     (json_int_t)live->activity.done, "total",
                     count_or_null(total ? (int64_t)total : -1));
}

static json_t *write_error_to_json(const struct live_status *live)
{
    struct td_error error = live->save_error;
    if (!error.message[0] && live->events && !event_log_error(live->events, &error))
        return json_null();
    return text_or_null(error.message);
}

static json_t *warnings_to_json(const struct live_status *live)
{
    json_t *list = json_array(), *warning;
    const char *name;
    json_object_foreach(live->warnings, name, warning) list =
        json_appended(list, json_deep_copy(warning));
    return list;
}

static double seconds_left(const struct live_status *live)
{
    const struct figures *now = &live->figures;
    if (live->phase == RUN_FINISHED)
        return 0;
    if (live->phase >= RUN_STOPPED || now->total_steps < 0)
        return NAN;
    return fmax(0, (double)(now->total_steps - now->step)) / now->steps_per_second;
}

json_t *status_to_json(struct mailbox *mailbox, const struct job *job, int ranks)
{
    static const char *const states[] = {
        [RUN_STARTING] = "starting", [RUN_RUNNING] = "running",   [RUN_PAUSED] = "paused",
        [RUN_STOPPED] = "stopped",   [RUN_FINISHED] = "finished", [RUN_FAILED] = "failed",
    };
    const struct live_status *live = mailbox_lock(mailbox);
    const struct figures *now = &live->figures;
    const struct {
        const char *name;
        json_t *value;
    } fields[] = {
        {"state", json_string(states[live->phase])},
        {"error", text_or_null(live->error.message)},
        {"write_error", write_error_to_json(live)},
        {"activity", activity_to_json(live)},
        {"step", count_or_null(now->step)},
        {"total_steps", count_or_null(now->total_steps)},
        {"epoch", json_finite(now->epoch)},
        {"loss", json_finite(now->loss)},
        {"learning_rate", json_finite(now->learning_rate)},
        {"steps_per_second", json_finite(now->steps_per_second)},
        {"examples_per_second", json_finite(now->steps_per_second * job->pipeline.batch_size)},
        {"eta_seconds", json_finite(seconds_left(live))},
        {"queue", json_pack("{s:o, s:i}", "size", count_or_null(now->queue_size), "capacity",
                            job->pipeline.capacity)},
        {"input_wait_fraction", json_finite(now->input_wait_fraction)},
        {"skipped_records", count_or_null(now->skipped_records)},
        {"last_checkpoint", text_or_null(live->last_checkpoint)},
        {"in_use", text_or_null(live->in_use)},
        {"best_step", count_or_null(now->best_step)},
        {"test", live->evaluation ? json_deep_copy(live->evaluation) : json_null()},
        {"warnings", warnings_to_json(live)},
        {"kernels", text_or_null(live->kernels)},
        {"precision", text_or_null(live->precision)},
        {"threads", json_integer(job->threads)},
        {"ranks", json_integer(ranks)},
        {"communication_fraction", json_finite(now->communication_fraction)},
        {"job", json_text(job->path)},
        {"run_dir", json_text(job->run_dir)},
        {"logdir", json_text(job->run_dir)},
    };
    mailbox_unlock(mailbox);

    json_t *status = json_object();
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        status = json_with(status, fields[i].name, fields[i].value);
    return status;
}
