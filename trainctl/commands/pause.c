#include "trainctl/client.h"

static enum td_status run(const struct invocation *call, json_t *report, struct td_error *err)
{
    TD_TRY(client_request(call, REQUEST_PAUSE, NULL, report, err));
    if (!call->json)
        printf("Paused. Continue with `trainctl resume`.\n");
    return TD_OK;
}

const struct command command_pause = {
    .name = "pause",
    .summary = "Hold the job between two steps, using no CPU.",
    .group = GROUP_CONTROL,
    .run = run,
};
