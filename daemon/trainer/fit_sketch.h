/* For a model with one input and one output: the training points, and the model's curve through
 * them, in the data's own units. */
#pragma once

#include "events/event_log.h"

struct run;
struct fit_sketch;

/* Gives NULL for any other model. `*out` is to be destroyed whatever the result. */
enum td_status fit_sketch_create(const struct run *run, struct fit_sketch **out,
                                 struct td_error *err);

/* These accept NULL. A step is drawn once. */
void fit_sketch_draw(struct fit_sketch *sketch, struct event_point at);
void fit_sketch_destroy(struct fit_sketch *sketch);
