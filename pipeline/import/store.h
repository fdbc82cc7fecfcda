/* The folder in which imports live, shared by any number of processes:
 *
 *     lock                     held, shared, by whoever is opening a dataset
 *     SPLIT-KEY/               a complete import; those who use it share a lock on its manifest
 *     SPLIT-KEY.partial-N/     one in the making, which gets its name when it is durable
 *
 * KEY is a hash of all that shapes the import. Only a process that has `lock` to itself removes
 * what others may have made. Two that make the same import both do the work, and one result stays.
 */
#pragma once

#include <limits.h>

#include "pipeline/import/manifest.h"

/* Creates the folder, unless `read_only`. Close `*lock` to leave. */
enum td_status store_enter(const char *records_dir, bool read_only, int *lock,
                           struct td_error *err);

enum td_status store_path(const char *records_dir, enum split split, uint64_t key,
                          char dir[static PATH_MAX], struct td_error *err);

/* Makes an empty folder for the import that is to be `dir`. */
enum td_status store_begin(const char *dir, char partial[static PATH_MAX], struct td_error *err);
enum td_status store_commit(const char *partial, const char *dir, struct td_error *err);

/* Keeps an import from being removed until `*lock` is closed. */
enum td_status store_hold(const char *dir, int *lock, struct td_error *err);

/* Removes what killed processes left and, with `imports`, those that nobody holds. Does nothing
 * while someone has entered. */
void store_sweep(const char *records_dir, bool imports);
