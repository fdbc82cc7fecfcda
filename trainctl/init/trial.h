/* Runs the network of a job in the making on this machine, to learn how fast it is and what it
 * makes of the data. */
#pragma once

#include "session/derived.h"
#include "trainctl/init/recipe.h"

/* Zero-initialise it. */
struct trial {
    struct job *job;
    struct derived derived;
    struct model_options options;
    struct model *model;
    struct engine *engine;
    struct network *network;
    bool training;
};

/* The recipe has its data, shapes, layers and batch size. A network for training starts from random
 * weights, and one for inference from its pretrained ones. Close `trial` whatever the result. */
enum td_status trial_open(struct trial *trial, const struct recipe *recipe, bool training,
                          struct td_error *err);
void trial_close(struct trial *trial);
/* Replaces the network by one of this precision. */
enum td_status trial_set_precision(struct trial *trial, enum precision precision,
                                   struct td_error *err);

/* Trains on a made-up batch for about `patience_seconds`, and for at least two steps. */
enum td_status trial_time_step(struct trial *trial, double patience_seconds, double *step_seconds,
                               struct td_error *err);
