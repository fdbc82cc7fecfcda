#include <stdio.h>

#include "base/json.h"
#include "base/log.h"
#include "model/pretrained/model_folder.h"
#include "trainctl/command.h"
#include "trainctl/hub/pull.h"

static enum td_status run(const struct invocation *call, json_t *report, struct td_error *err)
{
    struct hub_model model;
    char folder[PATH_MAX];
    TD_TRY(invocation_adopt_service(call, err));
    TD_TRY(hub_model_init(&model, call->operands[0], call->revision, err));
    TD_TRY(hub_pull(&model, progress_bar(), folder, err));
    progress_bar_clear();

    struct model_config config;
    if (model_config_read(folder, &config, err) != TD_OK)
        log_warning("a job cannot use this model: %s", err->message);
    if (call->json)
        return json_object_set_new(report, "folder", json_text(folder)) ? td_no_memory(err) : TD_OK;
    puts(folder);
    return TD_OK;
}

const struct command command_pull = {
    .name = "pull",
    .synopsis = "MODEL [--revision REVISION]",
    .summary = "Download a pretrained model, and print its folder.",
    .details = "MODEL is a name on the Hugging Face hub, such as timm/resnet18.a1_in1k. It goes\n"
               "into the cache that Hugging Face's own clients use, or with --job into that of\n"
               "the services. HF_HOME, HF_HUB_CACHE, HF_ENDPOINT, HF_TOKEN and HF_HUB_OFFLINE\n"
               "apply.",
    .group = GROUP_DATA,
    .options = OPTION_REVISION,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
