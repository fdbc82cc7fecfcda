/* Where the Hugging Face cache keeps a model. The layout is that of their own clients:
 *
 *   CACHE/models--OWNER--NAME/refs/REVISION            a commit's hash, with no newline
 *                             blobs/CHECKSUM           a file's bytes
 *                             snapshots/COMMIT/FILE    a link to ../../blobs/CHECKSUM
 *   CACHE/.locks/models--OWNER--NAME/CHECKSUM.lock     held with flock(2) during a download
 *
 * Nothing here uses the network. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "base/status.h"

#define MODEL_CONFIG_FILE "config.json"
#define MODEL_WEIGHTS_FILE "model.safetensors"

enum { HUB_COMMIT_LENGTH = 40, HUB_MAX_NAME = 200 };

struct hub_model {
    const char *name, *revision; /* "timm/resnet18.a1_in1k", "main" */
    char cache[PATH_MAX];
    char entry[HUB_MAX_NAME + 16]; /* "models--timm--resnet18.a1_in1k" */
};

/* OWNER/NAME or NAME, by the hub's rules. */
bool hub_is_name(const char *text);
bool hub_is_commit(const char *text);

/* An environment variable's value; NULL if it is unset or empty. */
const char *hub_variable(const char *name);
/* $HF_HOME, or its default. */
enum td_status hub_home(char path[static PATH_MAX], struct td_error *err);

/* Borrows both strings; a NULL `revision` is "main". A malformed one is TD_BAD_USAGE. */
enum td_status hub_model_init(struct hub_model *model, const char *name, const char *revision,
                              struct td_error *err);

/* The snapshot that holds both of the model's files. If there is none it is TD_BAD_JOB, and the
 * message has the command that fetches it. */
enum td_status hub_cache_find(const struct hub_model *model, char folder[static PATH_MAX],
                              struct td_error *err);
