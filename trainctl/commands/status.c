#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/scoped.h"
#include "base/system.h"
#include "daemon/control/status.h"
#include "trainctl/client.h"
#include "trainctl/progress_bar.h"

/* Above this share of the time spent waiting for batches, faster input would be felt. */
#define INPUT_BOUND_FRACTION 0.1

/* Appends a number to a list, unless it is unknown. */
static void add_number(struct buffer *out, const char *before, double value, const char *after)
{
    if (isnan(value))
        return;
    int digits = fabs(value) >= 1000 && fabs(value) < 1e15 ? 15 : 4;
    buffer_printf(out, "%s%s%.*g%s", out->size ? ", " : "", before, digits,
                  digits == 4 ? value : round(value), after);
}

static void add_text(struct buffer *out, const char *text)
{
    if (text)
        buffer_printf(out, "%s%s", out->size ? ", " : "", text);
}

static void describe_state(const json_t *status, struct buffer *out)
{
    char ago[32];
    double time = status_number(status, "time");
    add_text(out, status_text(status, "state"));
    if (status_has_ended(status) && !isnan(time))
        buffer_printf(out, "%s %s ago", status_is(status, "dead") ? ", last seen" : "",
                      text_duration(ago, wall_seconds() - time));
    if (!status_has_ended(status))
        status_describe_activity(status, out);
}

static void describe_progress(const json_t *status, struct buffer *out)
{
    char bar[BAR_TEXT_SIZE];
    double step = status_number(status, "step"), total = status_number(status, "total_steps");
    if (isnan(step))
        return;
    if (total > 0)
        buffer_printf(out, "%s %.0f%%, step %.0f of %.0f", text_bar(bar, step / total),
                      floor(100 * fmin(1, step / total)), step, total);
    else
        buffer_printf(out, "step %.0f", step);
    add_number(out, "epoch ", round(100 * status_number(status, "epoch")) / 100, "");
}

static void describe_speed(const json_t *status, struct buffer *out)
{
    char left[32];
    double seconds = status_number(status, "eta_seconds");
    add_number(out, "", status_number(status, "steps_per_second"), " steps/s");
    add_number(out, "", status_number(status, "examples_per_second"), " examples/s");
    if (!isnan(seconds) && !status_has_ended(status)) {
        add_text(out, text_duration(left, seconds));
        buffer_printf(out, " left");
    }
}

static void describe_training(const json_t *status, struct buffer *out)
{
    add_number(out, "loss ", status_number(status, "loss"), "");
    add_number(out, "learning rate ", status_number(status, "learning_rate"), "");
}

static void describe_evaluation(const json_t *status, struct buffer *out)
{
    const json_t *test = json_object_get(status, "test");
    add_number(out, "loss ", status_number(test, "loss"), "");
    for (enum metric i = METRIC_LOSS + 1; i < METRIC_COUNT; i++) {
        char title[32];
        snprintf(title, sizeof title, "%s ", metric_styles[i].title);
        add_number(out, title, status_number(test, metric_member(i)), metric_styles[i].unit);
    }
    struct psnr_scale scale = {status_number(test, "peak"),
                               json_string_value(json_object_get(test, "baseline")),
                               status_number(test, "baseline_psnr")};
    buffer_printf(out, "%s", psnr_scale_format(scale).text);
    add_number(out, "best at step ", status_number(status, "best_step"),
               status_uses_best(status) ? " (in use)" : "");
}

static void describe_bottleneck(const json_t *status, struct buffer *out)
{
    const json_t *queue = json_object_get(status, "queue");
    double waiting = status_number(status, "input_wait_fraction");
    if (isnan(waiting) || status_has_ended(status))
        return;
    buffer_printf(out, "%s (%.0f%% of the time waiting for input",
                  waiting > INPUT_BOUND_FRACTION ? "input" : "compute", 100 * waiting);
    add_number(out, "queue ", status_number(queue, "size"), "");
    if (!isnan(status_number(queue, "capacity")))
        buffer_printf(out, " of %.0f", status_number(queue, "capacity"));
    buffer_printf(out, ")");
}

static void describe_skipped(const json_t *status, struct buffer *out)
{
    double count = status_number(status, "skipped_records");
    if (count > 0)
        buffer_printf(out, "%.0f bad record%s, named in the log", count, count == 1 ? "" : "s");
}

static void describe_process(const json_t *status, struct buffer *out)
{
    double threads = status_number(status, "threads"), ranks = status_number(status, "ranks");
    if (status_has_ended(status))
        return;
    add_number(out, "pid ", status_number(status, "pid"), "");
    add_number(out, "", threads, threads == 1 ? " thread" : " threads");
    add_text(out, status_text(status, "kernels"));
    add_text(out, status_text(status, "precision"));
    if (ranks > 1) {
        add_number(out, "", ranks, " ranks");
        add_number(out, "", round(100 * status_number(status, "communication_fraction")),
                   "% of the time communicating");
    }
}

static void describe_in_use(const json_t *status, struct buffer *out)
{
    const char *earlier = status_text(status, "in_use");
    if (earlier)
        buffer_printf(out, "the model of %s, %s", earlier,
                      status_is(status, "finished") ? "since this run's was rejected"
                                                    : "while this run is unfinished");
}

/* A row shows one member, or what `describe` makes of several. Empty rows are left out. */
static const struct {
    const char *label, *member;
    void (*describe)(const json_t *status, struct buffer *out);
} rows[] = {
    {"Job", .member = "job"},
    {"State", .describe = describe_state},
    {"Error", .member = "error"},
    {"Disk error", .member = "write_error"},
    {"Progress", .describe = describe_progress},
    {"Speed", .describe = describe_speed},
    {"Training", .describe = describe_training},
    {"Evaluation", .describe = describe_evaluation},
    {"Bottleneck", .describe = describe_bottleneck},
    {"Skipped", .describe = describe_skipped},
    {"Process", .describe = describe_process},
    {"Checkpoint", .member = "last_checkpoint"},
    {"In use", .describe = describe_in_use},
    {"Logdir", .member = "logdir"},
};

static enum td_status print_status(const json_t *status, struct td_error *err)
{
    SCOPED(buffer_free) struct buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(rows) && !text.failed; i++) {
        buffer_clear(&text);
        if (rows[i].describe)
            rows[i].describe(status, &text);
        else
            add_text(&text, status_text(status, rows[i].member));
        if (text.size > 0)
            printf("%10s: %s\n", rows[i].label, text.data);
    }
    for (size_t i = 0; status_warning(status, i); i++)
        printf("%10s: %s\n", "Warning", status_warning(status, i));
    return buffer_status(&text, err);
}

static enum td_status run(const struct invocation *call, json_t *report, struct td_error *err)
{
    struct client client;
    TD_TRY(client_init(&client, call, err));
    TD_TRY(client_status(&client, report, err));
    if (client.failure == LINK_SILENT)
        log_warning("the daemon does not answer; this is the last status that it wrote");
    return call->json ? TD_OK : print_status(report, err);
}

const struct command command_status = {
    .name = "status",
    .summary = "Show progress, speed, time left and the bottleneck.",
    .details = "Works on a job that has ended or was killed, too.",
    .group = GROUP_CONTROL,
    .run = run,
};
