#include "daemon/control/status.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/files.h"
#include "base/json.h"
#include "base/scoped.h"
#include "base/system.h"
#include "daemon/control/protocol.h"
#include "daemon/control/run_lock.h"

enum { MAX_STATUS_BYTES = 256 << 20, SETTLE_SECONDS = 2 };

double status_number(const json_t *status, const char *key)
{
    const json_t *value = json_object_get(status, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *status_text(const json_t *status, const char *key)
{
    return json_string_value(json_object_get(status, key));
}

bool status_is(const json_t *status, const char *state)
{
    const char *actual = status_text(status, "state");
    return actual && strcmp(actual, state) == 0;
}

bool status_has_ended(const json_t *status)
{
    return status_is(status, "stopped") || status_is(status, "finished") ||
           status_is(status, "failed") || status_is(status, "dead");
}

bool status_uses_best(const json_t *status)
{
    double tested = status_number(json_object_get(status, "test"), "step");
    return status_is(status, "finished") && tested == status_number(status, "best_step") &&
           tested < status_number(status, "step");
}

const char *status_warning(const json_t *status, size_t index)
{
    return json_string_value(json_array_get(json_object_get(status, "warnings"), index));
}

enum td_status status_failure(const json_t *status, struct td_error *err)
{
    if (!status_is(status, "failed"))
        return TD_OK;
    const char *error = status_text(status, "error");
    json_int_t exit_status = json_integer_value(json_object_get(status, "exit_status"));
    return td_fail(err, failure_of_exit_status(exit_status), "the job failed: %s",
                   error ? error : "no reason was recorded");
}

/* The status of a daemon that has locked the run and written nothing yet. */
static json_t *blank_status(const char *run_dir)
{
    return json_pack("{s:i, s:s, s:n, s:n, s:n, s:n, s:n, s:n, s:{s:n, s:n}, s:n, s:n, s:n, s:n, "
                     "s:o, s:n}",
                     "format_version", STATUS_FORMAT_VERSION, "state", "starting", "error", "step",
                     "epoch", "loss", "steps_per_second", "eta_seconds", "queue", "size",
                     "capacity", "input_wait_fraction", "last_checkpoint", "skipped_records",
                     "kernels", "logdir", json_text(run_dir), "test");
}

/* The caller releases `*out`, whatever the result. */
static enum td_status load_status(const char *run_dir, json_t **out, struct td_error *err)
{
    char path[PATH_MAX];
    TD_TRY(path_format(path, err, "%s/" STATUS_FILE_NAME, run_dir));
    if (!path_exists(path)) {
        if (run_lock_probe(run_dir) == LOCK_ABSENT)
            return td_fail(err, TD_NO_DAEMON, "no job has run in %s", run_dir);
        *out = blank_status(run_dir);
        return *out ? TD_OK : td_no_memory(err);
    }
    SCOPED(buffer_free) struct buffer text = {0};
    TD_TRY(read_file(path, MAX_STATUS_BYTES, &text, err));
    json_error_t problem;
    *out = json_loadb(buffer_text(&text), text.size, 0, &problem);
    if (!*out)
        return td_fail(err, TD_BAD_DATA, "%s:%d: %s", path, problem.line, problem.text);
    if (status_number(*out, "format_version") > STATUS_FORMAT_VERSION)
        return td_fail(err, TD_BAD_DATA, "%s: written by a newer release of trainerd", path);
    if (!status_text(*out, "state"))
        return td_fail(err, TD_BAD_DATA, "%s: not the status of a trainerd job", path);
    return TD_OK;
}

/* For a run whose lock is free: puts right a status that was not its daemon's last. */
static bool mark_end(json_t *status, int outcome)
{
    static const char *const states[] = {[LOCK_SAYS_NOTHING] = "dead",
                                         [LOCK_SAYS_STOPPED] = "stopped",
                                         [LOCK_SAYS_FINISHED] = "finished"};
    if (outcome == LOCK_SAYS_NOTHING && status_has_ended(status))
        return true;
    bool failed = outcome > LOCK_SAYS_FINISHED;
    const char *error = "the disk had no space left, so the final checkpoint may be lost; the log "
                        "says more";
    json_t *end = json_pack(
        "{s:s, s:s?, s:o, s:n, s:n}", "state", failed ? "failed" : states[outcome], "error",
        failed ? error : NULL, "exit_status",
        outcome ? json_integer(failed ? outcome : 0) : json_null(), "eta_seconds", "activity");
    return json_object_update_new(status, end) == 0;
}

enum td_status status_read(const char *run_dir, json_t *status, struct td_error *err)
{
    double deadline = monotonic_seconds() + SETTLE_SECONDS;
    json_auto_t *after = NULL;
    bool held;
    TD_TRY(load_status(run_dir, &after, err));
    for (;; run_lock_pause()) {
        json_auto_t *before = after;
        after = NULL;
        held = run_lock_probe(run_dir) == LOCK_HELD;
        TD_TRY(load_status(run_dir, &after, err));
        /* A free lock says something about the file only if that stood still around the probe. An
         * ended job under a held lock is about to let go, or is being started again. */
        bool settled = held ? !status_has_ended(after) : json_equal(before, after);
        if (settled || monotonic_seconds() > deadline)
            break;
    }
    json_t *truth = held && status_has_ended(after) ? blank_status(run_dir) : json_incref(after);
    if (json_object_update_new(status, truth) != 0 ||
        (!held && !mark_end(status, run_lock_outcome(run_dir))))
        return td_no_memory(err);
    return TD_OK;
}

char *text_duration(char out[static 32], double seconds)
{
    long long whole = llround(fmin(fmax(seconds, 0), 1e12));
    if (whole < 60)
        snprintf(out, 32, "%lld s", whole);
    else if (whole < 3600)
        snprintf(out, 32, "%lld min %02lld s", whole / 60, whole % 60);
    else if (whole < 86400)
        snprintf(out, 32, "%lld h %02lld min", whole / 3600, whole / 60 % 60);
    else
        snprintf(out, 32, "%lld d %lld h", whole / 86400, whole / 3600 % 24);
    return out;
}

void status_describe_activity(const json_t *status, struct buffer *out)
{
    const json_t *activity = json_object_get(status, "activity");
    const char *what = status_text(activity, "what");
    if (!what)
        return;
    double done = status_number(activity, "done"), total = status_number(activity, "total");
    buffer_printf(out, ", %s", what);
    if (total > 0)
        buffer_printf(out, " (%.0f%%)", floor(100 * fmin(1, done / total)));
    else if (done > 0)
        buffer_printf(out, " (%.0f so far)", done);
}

void status_summarize(const json_t *status, struct buffer *out)
{
    double step = status_number(status, "step"), total = status_number(status, "total_steps");
    double loss = status_number(status, "loss"), left = status_number(status, "eta_seconds");
    char duration[32];
    buffer_printf(out, "%s", status_text(status, "state"));
    status_describe_activity(status, out);
    if (isnan(step))
        return;
    buffer_printf(out, ", step %.0f", step);
    if (total > 0)
        buffer_printf(out, " of %.0f (%.0f%%)", total, floor(100 * fmin(1, step / total)));
    if (!isnan(loss))
        buffer_printf(out, ", loss %.3g", loss);
    if (!isnan(left) && status_is(status, "running"))
        buffer_printf(out, ", %s left", text_duration(duration, left));
}
