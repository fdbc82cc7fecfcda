/* The model that answers requests. When the run's model in use changes, the new one is loaded
 * beside it and takes the requests that come after; the old one goes with its last request. */
#pragma once

#include <pthread.h>

#include "session/tiler.h"
#include "trainctl/chosen_model.h"
#include "trainctl/model_stamp.h"
#include "trainctl/predict/answer.h"
#include "trainctl/predict/inference.h"

struct served_model {
    /* fixed after loading */
    struct chosen_model chosen;
    const struct trained *trained;
    struct engine *engine;
    struct answering answering;
    int max_batch;

    /* guarded by `running`, since a forward pass takes every CPU */
    pthread_mutex_t running;
    struct inference *inference; /* for files */
    struct network *network;     /* for tensors of the model's own shape; made for the first */
    struct tiler *tiler;         /* for other tensors; NULL unless the model takes any size */

    int users; /* guarded by the slot's lock */
};

struct model_slot {
    /* the opening thread only */
    struct invocation call;
    char run_dir[PATH_MAX]; /* "" with --checkpoint */
    struct model_stamp stamp;

    pthread_mutex_t lock;
    struct served_model *current;
};

/* Close it whatever the result, once no model is taken. */
enum td_status model_slot_open(struct model_slot *slot, const struct invocation *call,
                               struct td_error *err);
void model_slot_close(struct model_slot *slot);
/* Changes to the run's model in use, if that is another. One that cannot be loaded is logged. */
void model_slot_refresh(struct model_slot *slot);

/* Any thread. */
struct served_model *model_slot_take(struct model_slot *slot);
void model_slot_give_back(struct model_slot *slot, struct served_model *model);
