/* Asks a Hugging Face hub for a model's files, at ENDPOINT/NAME/resolve/REVISION/FILE. The token
 * goes only to the endpoint's own scheme, host and port.
 *
 * A hub that cannot be reached or is out of order is TD_IO. One that refuses is TD_BAD_DATA. */
#pragma once

#include "model/pretrained/hub_cache.h"
#include "trainctl/hub/http.h"

struct hub_file {
    const char *name; /* "config.json" */
    char commit[HUB_COMMIT_LENGTH + 1];
    char checksum[129];  /* safe as a file's name */
    uint64_t size_bytes; /* 0 if the hub did not say */
};

struct hub_client;

/* Reads HF_ENDPOINT and the token. Borrows both arguments; `progress` may be NULL. Close `out`
 * whatever the result. */
enum td_status hub_client_open(const struct hub_model *model, const struct progress *progress,
                               struct hub_client **out, struct td_error *err);
void hub_client_close(struct hub_client *client);

/* Fills the rest of a `file` that has its name. */
enum td_status hub_client_describe(struct hub_client *client, struct hub_file *file,
                                   struct td_error *err);
/* Writes what `fd` lacks of the file, and goes on after a broken connection as long as that gets
 * it further. The caller verifies the bytes. */
enum td_status hub_client_download(struct hub_client *client, const struct hub_file *file, int fd,
                                   struct td_error *err);
