#include "trainctl/client.h"

static enum td_status run(const struct invocation *call, json_t *report, struct td_error *err)
{
    TD_TRY(client_request(call, REQUEST_SET, call->operands[0], report, err));
    if (!call->json)
        print_changes(report);
    return TD_OK;
}

const struct command command_set = {
    .name = "set",
    .synopsis = "SECTION.KEY=VALUE",
    .summary = "Change the learning rate, the step limit or an interval.",
    .details = "Returns once a checkpoint holds the change. It outlasts restarts, until the job\n"
               "file's own value for that key changes.",
    .min_operands = 1,
    .max_operands = 1,
    .group = GROUP_CONTROL,
    .run = run,
};
