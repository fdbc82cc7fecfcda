/* The import of one split, as the importer of each kind of source sees it. An importer numbers its
 * items (files, pages, rows), and shards_write asks it for the records of each. */
#pragma once

#include "pipeline/import/listing.h"
#include "pipeline/import/manifest.h"

/* Which side of `test_fraction` is wanted. */
enum portion { PORTION_ALL, PORTION_KEPT, PORTION_HELD_OUT };

struct import {
    const struct dataset_request *request;
    const struct pipeline_options *options;
    enum split split;
    enum portion portion;
    struct listing inputs, targets; /* `targets` may have no files */
    const char *input_feature, *target_feature;
    /* How the training data numbers its classes; NULL while that is what is being imported. */
    const struct class_names *known_classes;

    const char *dir;
    char activity[32];
    struct manifest manifest; /* filled as it goes */
    struct arena arena;
};

enum td_status import_folder(struct import *import, struct td_error *err);
enum td_status import_idx(struct import *import, struct td_error *err);
enum td_status import_csv(struct import *import, struct td_error *err);
enum td_status import_records(struct import *import, struct td_error *err);

/* Whether the example that these bytes identify is in the wanted portion. Any thread. */
bool import_takes(const struct import *import, const void *identity, size_t size);

/* Whether examples are written in a mixed order, and not in that of their files or rows. */
bool import_mixes(const struct import *import);

/* Whether the targets come from the data, and are not labels. */
bool import_has_target_values(const struct import *import);
bool import_skips_bad_items(const struct import *import);

void import_warn(const struct import *import, const char *format, ...) TD_PRINTF(2, 3);

/* Handles the outcome of one item. TD_BAD_DATA is reported and becomes TD_OK if bad items are
 * skipped; anything else is returned. */
enum td_status import_tolerate(struct import *import, enum td_status st, struct td_error *err);
/* The same for an item that cannot be assigned to a portion, and is reported with the kept one. */
enum td_status import_tolerate_once(struct import *import, enum td_status st, struct td_error *err);

/* TD_BAD_DATA unless `value` is one of the job's classes. */
enum td_status import_check_label(const struct import *import, double value, struct td_error *err);

/* Sets the manifest's classes to `names`, which are in byte order, or to the known ones; then
 * numbers[i] is the class of names[i], or -1 if there is no such class. */
enum td_status import_number_classes(struct import *import, const char *const *names, int count,
                                     int *numbers, struct td_error *err);
/* For a name that got -1. Returns TD_BAD_DATA. */
enum td_status import_fail_on_class(const struct import *import, const char *name,
                                    struct td_error *err);
