/* The import of one split: finds its items in sequence, then decodes and writes them on all
 * threads. */
#pragma once

#include "pipeline/import/manifest.h"
#include "pipeline/import/source_reader.h"

/* What is wanted of the source. The numbers are part of an import's key. */
enum portion { PORTION_ALL, PORTION_KEPT, PORTION_TEST, PORTION_VALIDATION };

struct import {
    const struct dataset_request *request;
    const struct pipeline_options *options;
    enum split split;
    enum portion portion;
    const struct source_files *files;
    const char *input_feature, *target_feature;
    /* How the training data numbers its classes; NULL while that is what is being imported. */
    const struct class_names *known_classes;

    const char *dir;
    char activity[32];
    struct manifest manifest; /* filled as it goes */
    struct arena arena;
};

/* Writes the shards into `dir`, and fills the manifest. */
enum td_status import_run(struct import *import, struct td_error *err);

/* Whether examples are written in a mixed order, and not in that of their files or rows. */
bool import_mixes(const struct import *import);
bool import_skips_bad_items(const struct import *import);

/* Handles the outcome of one item. TD_BAD_DATA is reported and becomes TD_OK if bad items are
 * skipped; anything else is returned. */
enum td_status import_tolerate(struct import *import, enum td_status st, struct td_error *err);
