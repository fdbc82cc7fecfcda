/* The files in some folders, to any depth, each handed out once when it is complete: first those
 * that are there, then those that arrive. A file that changes or is renamed arrives anew.
 *
 * inotify tells of them at once. The folders are also read again now and then, which finds what it
 * cannot see: after its queue overflowed, past its limit of folders, or on a network share. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/status.h"

struct arrivals_request {
    const char *const *folders;
    int folder_count;
    const char *left_out; /* a folder to pass over, which need not exist yet; or NULL */
    bool tables;          /* whether CSV files are data, and not notes */
};

struct arrival {
    char path[PATH_MAX];
    size_t name_offset; /* where the part below its watched folder begins */
    bool recent;        /* so if it seems damaged, its writer may yet add the rest */
};

struct arrivals;

/* The request's strings outlive `*out`, which is to be destroyed whatever the result. */
enum td_status arrivals_create(const struct arrivals_request *request, struct arrivals **out,
                               struct td_error *err);
void arrivals_destroy(struct arrivals *all);

/* Blocks for a fraction of a second at most. TD_END if no file is complete yet. */
enum td_status arrivals_next(struct arrivals *all, struct arrival *out, struct td_error *err);

/* Hands a recent file out again when it has changed, or is no longer recent. */
void arrivals_put_back(struct arrivals *all, const struct arrival *arrival);
