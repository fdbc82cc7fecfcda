/* Tells what has become of each item: as CSV and log lines, or in the command's JSON report. */
#pragma once

#include "trainctl/predict/answer.h"
#include "trainctl/predict/item.h"

struct results {
    struct answering answering;   /* plain, until answering_init is called on it */
    json_t *predictions, *errors; /* the report's; NULL without --json */
    bool on_terminal;
    bool lists_outputs; /* whether each file that is written gets a row of CSV */
    int64_t printed, written, kept;
    int failed_files;
};

/* `report` is NULL without --json. */
enum td_status results_init(struct results *results, const struct trained *trained, json_t *report,
                            struct td_error *err);

/* Items come in order, a file of several pages once. A failure that is not the data's is passed on.
 */
enum td_status results_add(struct results *results, const struct item *item, struct td_error *err);

/* A good item as one of the report's "predictions". Call it instead of results_add. */
json_t *results_item_to_json(const struct answering *answering, const struct item *item);

/* Sums up. TD_BAD_DATA if any item was bad. */
enum td_status results_finish(const struct results *results, const struct invocation *call,
                              json_t *report, struct td_error *err);
