/* Brings a model from a hub into the cache. This is all of the project that uses the network. */
#pragma once

#include "base/progress.h"
#include "model/pretrained/hub_cache.h"

/* Makes the cache hold what the hub has for the model's revision, and gives its folder. With
 * HF_HUB_OFFLINE, or a hub that is out of reach, it gives what the cache has.
 *
 * A file gets its name only once its checksum is right, and the revision leads to the folder only
 * once that is complete. A hub that is out of reach, or a broken download, is TD_IO; a refusal or
 * wrong bytes are TD_BAD_DATA; being offline without the model is TD_BAD_JOB. */
enum td_status hub_pull(const struct hub_model *model, const struct progress *progress,
                        char folder[static PATH_MAX], struct td_error *err);
