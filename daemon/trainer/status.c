#include "daemon/trainer/status.h"

#include "base/json.h"

static json_t *count_or_null(int64_t count)
{
    return count < 0 ? json_null() : json_integer(count);
}

static json_t *text_or_null(const char *text)
{
    return json_text(*text ? text : NULL);
}

static json_t *activity_to_json(const struct board *board)
{
    if (!board->activity.what[0])
        return json_null();
    uint64_t total = board->activity.total;
    return json_pack("{s:o, s:I, s:o}", "what", json_text(board->activity.what), "done",
                     (json_int_t)board->activity.done, "total",
                     count_or_null(total ? (int64_t)total : -1));
}

static json_t *write_error_to_json(const struct board *board)
{
    struct td_error error = board->save_error;
    if (!error.message[0] && board->events && !event_log_error(board->events, &error))
        return json_null();
    return text_or_null(error.message);
}

static double seconds_left(const struct board *board)
{
    const struct figures *now = &board->figures;
    if (board->phase == RUN_FINISHED)
        return 0;
    if (board->phase >= RUN_STOPPED || now->total_steps < 0)
        return NAN;
    return fmax(0, (double)(now->total_steps - now->step)) / now->steps_per_second;
}

json_t *status_to_json(struct desk *desk, const struct job *job, int ranks)
{
    static const char *const states[] = {
        [RUN_STARTING] = "starting", [RUN_RUNNING] = "running",   [RUN_PAUSED] = "paused",
        [RUN_STOPPED] = "stopped",   [RUN_FINISHED] = "finished", [RUN_FAILED] = "failed",
    };
    const struct board *board = desk_lock(desk);
    const struct figures *now = &board->figures;
    const struct {
        const char *name;
        json_t *value;
    } fields[] = {
        {"state", json_string(states[board->phase])},
        {"error", text_or_null(board->error.message)},
        {"write_error", write_error_to_json(board)},
        {"activity", activity_to_json(board)},
        {"step", count_or_null(now->step)},
        {"total_steps", count_or_null(now->total_steps)},
        {"epoch", json_finite(now->epoch)},
        {"loss", json_finite(now->loss)},
        {"learning_rate", json_finite(now->learning_rate)},
        {"steps_per_second", json_finite(now->steps_per_second)},
        {"examples_per_second", json_finite(now->steps_per_second * job->pipeline.batch_size)},
        {"eta_seconds", json_finite(seconds_left(board))},
        {"queue", json_pack("{s:o, s:i}", "size", count_or_null(now->queue_size), "capacity",
                            job->pipeline.capacity)},
        {"input_wait_fraction", json_finite(now->input_wait_fraction)},
        {"skipped_records", count_or_null(now->skipped_records)},
        {"last_checkpoint", text_or_null(board->last_checkpoint)},
        {"best_step", count_or_null(now->best_step)},
        {"test", board->evaluation ? json_deep_copy(board->evaluation) : json_null()},
        {"kernels", text_or_null(board->kernels)},
        {"threads", json_integer(job->threads)},
        {"ranks", json_integer(ranks)},
        {"communication_fraction", json_finite(now->communication_fraction)},
        {"job", json_text(job->path)},
        {"run_dir", json_text(job->run_dir)},
        {"logdir", json_text(job->run_dir)},
    };
    desk_unlock(desk);

    json_t *status = json_object();
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        status = json_with(status, fields[i].name, fields[i].value);
    return status;
}
