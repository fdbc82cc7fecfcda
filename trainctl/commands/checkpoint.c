#include "daemon/control/status.h"
#include "trainctl/client.h"

static enum td_status run(const struct invocation *call, json_t *report, struct td_error *err)
{
    TD_TRY(client_request(call, REQUEST_CHECKPOINT, NULL, report, err));
    const char *prefix = status_text(report, "checkpoint");
    if (!call->json && prefix)
        printf("%s\n", prefix);
    return TD_OK;
}

const struct command command_checkpoint = {
    .name = "checkpoint",
    .summary = "Save now, and print the checkpoint's path once it is durable.",
    .group = GROUP_CONTROL,
    .run = run,
};
