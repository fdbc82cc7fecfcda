#include <unistd.h>

#include "base/log.h"
#include "base/system.h"
#include "daemon/control/run_lock.h"
#include "daemon/control/status.h"
#include "trainctl/client.h"
#include "trainctl/progress_bar.h"
#include "trainctl/stored_status.h"

#define LAUNCH_SECONDS 0.5
#define REFRESH_SECONDS 0.2

/* In `trainerd & trainctl wait`, the daemon may not have reached its run directory yet. */
static enum td_status find_job(struct client *client, const struct invocation *call,
                               struct td_error *err)
{
    for (double deadline = monotonic_seconds() + LAUNCH_SECONDS;; run_lock_pause()) {
        enum td_status st = client_init(client, call, err);
        if ((st == TD_OK && run_lock_probe(client->run_dir) == LOCK_HELD) ||
            monotonic_seconds() > deadline)
            return st;
    }
}

static void show_progress(const struct client *client)
{
    struct client second = *client;
    struct buffer text = {0};
    struct td_error unused;
    json_t *status = json_object();
    second.fd = -1;
    if (client_status(&second, status, &unused) == TD_OK) {
        status_summarize(status, &text);
        progress_bar_draw(status_number(status, "step") / status_number(status, "total_steps"),
                          buffer_text(&text));
    }
    json_decref(status);
    buffer_free(&text);
}

/* The daemon answers as it lets go of the run. When it cannot be asked, or dies, its lock and
 * status.json tell the same. */
static enum td_status await_end(struct client *client, json_t *status, struct td_error *err)
{
    enum td_status st = client_send(client, REQUEST_WAIT, NULL, REFRESH_SECONDS, err);
    if (st != TD_OK && (st != TD_NO_DAEMON || run_lock_probe(client->run_dir) == LOCK_HIDDEN))
        return st;
    progress_bar();
    while (!progress_bar_signal()) {
        if (client->fd < 0 && run_lock_probe(client->run_dir) != LOCK_HELD) {
            TD_TRY(stored_status_read(client->run_dir, status, err));
            if (status_has_ended(status))
                return TD_OK;
        }
        if (isatty(STDERR_FILENO))
            show_progress(client);
        if (client_await(client, REFRESH_SECONDS) && client_receive(client, status, err) == TD_OK)
            return TD_OK;
    }
    client_hang_up(client);
    return TD_CANCELLED;
}

static enum td_status run(const struct invocation *call, json_t *report, struct td_error *err)
{
    struct client client;
    TD_TRY(find_job(&client, call, err));
    TD_TRY(await_end(&client, report, err));
    progress_bar_clear();
    TD_TRY(status_failure(report, err));
    if (status_is(report, "dead"))
        return td_fail(err, TD_NO_DAEMON, "%s: the daemon died", client.run_dir);
    if (!status_is(report, "finished"))
        return td_fail(err, TD_UNFINISHED, "%s: the job was stopped before it finished",
                       client.run_dir);
    if (!call->json)
        printf("Finished at step %.0f.\n", status_number(report, "step"));
    if (!call->json && status_uses_best(report))
        printf("The model in use is that of step %.0f, the best on validation data.\n",
               status_number(report, "best_step"));
    for (size_t i = 0; status_warning(report, i); i++)
        log_warning("%s", status_warning(report, i));
    return TD_OK;
}

const struct command command_wait = {
    .name = "wait",
    .summary = "Block until the job ends.",
    .details = "Exits 0 if the job finished, 75 if it was stopped, 69 if its daemon died, and\n"
               "with the job's own status if it failed.",
    .group = GROUP_CONTROL,
    .run = run,
};
