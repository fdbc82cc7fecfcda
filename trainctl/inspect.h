/* The two halves of `trainctl inspect`. Each adds its findings to `report`, and with `print` shows
 * them to a person too. On damage, what could be read is still reported. */
#pragma once

#include "trainctl/command.h"

/* Reads every record of the sources: files, folders or globs. */
enum td_status inspect_records(const char *const *sources, int count, bool print, json_t *report,
                               struct td_error *err);

/* `path` is whatever checkpoint_locate takes. Verifies every tensor. */
enum td_status inspect_checkpoint(const char *path, bool print, json_t *report,
                                  struct td_error *err);
