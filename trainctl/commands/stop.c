#include <math.h>

#include "daemon/control/status.h"
#include "trainctl/client.h"
#include "trainctl/stored_status.h"

/* Says why the job's end is not the clean one that was asked for. */
static enum td_status check_end(const struct client *client, const json_t *status,
                                struct td_error *err)
{
    if (status_is(status, "dead"))
        return td_fail(err, TD_NO_DAEMON, "%s: the daemon died before it had saved",
                       client->run_dir);
    return status_failure(status, err);
}

/* Leaves the job's last status in `status`. */
static enum td_status stop_daemon(struct client *client, json_t *status, bool *was_running,
                                  struct td_error *err)
{
    for (;;) {
        enum td_status st = client_send(client, REQUEST_STOP, NULL, INFINITY, err);
        if (st == TD_OK)
            st = client_receive(client, status, err);
        if (st == TD_NO_DAEMON && client->failure == LINK_ABSENT)
            return stored_status_read(client->run_dir, status, err);
        *was_running = true;
        if (st != TD_NO_DAEMON || client->failure != LINK_LOST)
            return st;
    }
}

static enum td_status run(const struct invocation *call, json_t *report, struct td_error *err)
{
    struct client client;
    bool was_running = false;
    TD_TRY(client_init(&client, call, err));
    TD_TRY(stop_daemon(&client, report, &was_running, err));
    if (was_running)
        TD_TRY(check_end(&client, report, err));
    if (call->json)
        return TD_OK;
    const char *checkpoint = status_text(report, "last_checkpoint");
    if (!was_running)
        printf("Not running: the job's state is %s.\n", status_text(report, "state"));
    else if (checkpoint)
        printf("%s at step %.0f, saved as %s\n",
               status_is(report, "finished") ? "Finished" : "Stopped",
               status_number(report, "step"), checkpoint);
    else
        printf("Stopped before training began.\n");
    return TD_OK;
}

const struct command command_stop = {
    .name = "stop",
    .summary = "Finish the step, save, and end the daemon.",
    .details = "Returns once the daemon has let go of the run, and fails if the save was lost.\n"
               "Started again, the job goes on from that step.",
    .group = GROUP_CONTROL,
    .run = run,
};
