/* The consumer's end of the producers: follows the interleave, deals with bad records, and counts
 * passes. Nothing here depends on timing. */
#pragma once

#include "pipeline/producers.h"

/* How far the order has been taken. */
struct intake_position {
    struct interleave at;
    int64_t pass_examples;      /* taken of the current pass */
    int64_t pass_left_out;      /* of its examples, by `balance` */
    int64_t last_pass_examples; /* 0 before one has ended; under `balance`, those to be expected */
};

struct intake {
    /* borrowed */
    struct plan *plan;
    struct element_pool *pool;
    struct producers *producers;

    struct intake_position position;
    int least_pass_examples; /* a pass with fewer is an error */
    int64_t skipped_records;
    struct td_error first_problem; /* the cause, should nothing be readable */
    /* Hears of each record that is skipped, once in the run. May be NULL. */
    void (*skipped)(void *context, const char *message);
    void *context;
};

/* Blocks for the next example. TD_END after the last pass. */
enum td_status intake_next(struct intake *intake, struct element **out, struct td_error *err);

/* Blocks until it is clear whether the current pass has another example, and ends it if not.
 * Leaves errors to intake_next. */
enum td_status intake_look_ahead(struct intake *intake, struct td_error *err);

/* For an example that was taken, and has failed to load again. TD_OK if it is to be skipped. */
enum td_status intake_lost(struct intake *intake, const struct element *element,
                           struct td_error *err);
