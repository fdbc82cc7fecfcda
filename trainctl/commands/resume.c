#include "trainctl/client.h"

static enum td_status run(const struct invocation *call, json_t *report, struct td_error *err)
{
    TD_TRY(client_request(call, REQUEST_RESUME, NULL, report, err));
    if (!call->json)
        printf("Resumed.\n");
    return TD_OK;
}

const struct command command_resume = {
    .name = "resume",
    .summary = "Let a paused job go on.",
    .details = "A job that has stopped is resumed by starting trainerd again.",
    .group = GROUP_CONTROL,
    .run = run,
};
