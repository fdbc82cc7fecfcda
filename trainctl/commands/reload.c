#include "trainctl/client.h"

static enum td_status run(const struct invocation *call, json_t *report, struct td_error *err)
{
    TD_TRY(client_request(call, REQUEST_RELOAD, NULL, report, err));
    if (!call->json)
        print_changes(report);
    return TD_OK;
}

const struct command command_reload = {
    .name = "reload",
    .summary = "Read the job file again, and apply it as `set` would.",
    .details = "A file that is rejected changes nothing.",
    .group = GROUP_CONTROL,
    .run = run,
};
