/* What a run tells TensorBoard, and when. Nothing here changes the training. Every function
 * accepts NULL, which is what a follower has. `due` has a bit per enum periodic. */
#pragma once

#include "events/event_log.h"
#include "model/network.h"
#include "session/metrics.h"

/* In the run directory: the job as it was when its first events were written. */
#define STARTED_JOB_FILE "train/job.conf"

struct run;
struct summaries;

/* Writes nothing yet. */
enum td_status summaries_create(struct run *run, struct summaries **out, struct td_error *err);
void summaries_destroy(struct summaries *summaries);

/* Begins new event files at the run's step, unless that is done. The calls below need it. */
enum td_status summaries_open(struct summaries *summaries, struct td_error *err);

/* What is said of the weights as they stand. */
void summaries_before_step(struct summaries *summaries, unsigned due);
/* Adds an observer and a trace to the request, if they are due. */
void summaries_watch_step(struct summaries *summaries, unsigned due, struct span input,
                          struct step_request *request);
/* What is said of the batch. */
void summaries_after_step(struct summaries *summaries, unsigned due,
                          const struct step_request *request, const struct step_result *result);
void summaries_evaluation(struct summaries *summaries, enum split split,
                          const struct evaluation *result);

/* For a run that finishes: the last weights, and, after its last evaluation, its end. */
void summaries_before_end(struct summaries *summaries);
void summaries_end(struct summaries *summaries);

/* These two may come before summaries_open. */
void summaries_flush(struct summaries *summaries);
struct event_log *summaries_log(const struct summaries *summaries);
