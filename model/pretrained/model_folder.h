/* A model as timm saves it: a folder with config.json and model.safetensors. */
#pragma once

#include "model/pretrained/hub_cache.h"

/* What config.json says. */
struct model_config {
    char architecture[128];
    int height, width;        /* of the pictures that it was trained on; 0 if not given */
    int channels;             /* that have a mean and a deviation here; 0 if not given */
    float mean[4], stddev[4]; /* of pixels from 0 to 1 */
};

/* Finds what `model = NAME` means: the folder at `path` if there is one, and otherwise the model of
 * that name in the cache. `revision` may be NULL. If there is neither it is TD_BAD_JOB. */
enum td_status model_folder_find(const char *name, const char *path, const char *revision,
                                 char folder[static PATH_MAX], struct td_error *err);

/* A network that cannot be built exactly as timm builds it is TD_BAD_JOB, and a damaged file
 * TD_BAD_DATA. */
enum td_status model_config_read(const char *folder, struct model_config *out,
                                 struct td_error *err);
