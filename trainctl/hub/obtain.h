/* Finds or fetches the model that a user names, for a job that is about to be written. */
#pragma once

#include "base/progress.h"
#include "model/pretrained/model_folder.h"

/* `name` is a folder, or a model on the hub. One that is not in the cache is pulled, which is
 * logged; otherwise the network is not used. Fails as hub_pull and model_config_read do. */
enum td_status model_obtain(const char *name, const struct progress *progress,
                            struct model_config *config, struct td_error *err);
