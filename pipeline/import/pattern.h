/* A regular expression, as Perl and Python write them, whose first group picks a part of a file's
 * name. One thread at a time. */
#pragma once

#include "base/status.h"

struct pattern;

/* TD_BAD_JOB unless it is sound and has a group. `key` says where it was given, for the message.
 * A NULL text gives a NULL pattern. */
enum td_status pattern_create(const char *key, const char *text, struct pattern **out,
                              struct td_error *err);
/* Accepts NULL. */
void pattern_destroy(struct pattern *pattern);

/* Seeks it in the last part of `name` and, failing that, in all of it. Sets `*out` to the group,
 * which lasts until the next call; TD_BAD_DATA if it matches nothing. */
enum td_status pattern_pick(struct pattern *pattern, const char *name, const char **out,
                            struct td_error *err);
