#include "trainctl/hub/obtain.h"

#include "base/files.h"
#include "base/log.h"
#include "trainctl/hub/pull.h"

enum td_status model_obtain(const char *name, const struct progress *progress,
                            struct model_config *config, struct td_error *err)
{
    char folder[PATH_MAX];
    enum td_status st = model_folder_find(name, name, NULL, folder, err);
    if (st == TD_BAD_JOB && hub_is_name(name) && !path_exists(name)) {
        struct hub_model model;
        TD_TRY(hub_model_init(&model, name, NULL, err));
        log_info("Fetching %s into %s", name, model.cache);
        st = hub_pull(&model, progress, folder, err);
    }
    return st == TD_OK ? model_config_read(folder, config, err) : st;
}
