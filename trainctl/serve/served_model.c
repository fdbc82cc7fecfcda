#include "trainctl/serve/served_model.h"

#include <stdlib.h>
#include <time.h>

#include "base/log.h"
#include "session/evaluator.h"

static void destroy(struct served_model *model)
{
    tiler_destroy(model->tiler);
    network_destroy(model->network);
    inference_destroy(model->inference);
    engine_destroy(model->engine);
    chosen_model_close(&model->chosen);
    free(model);
}

static enum td_status prepare(struct served_model *model, const struct invocation *call,
                              struct td_error *err)
{
    TD_TRY(chosen_model_open(call, &model->chosen, err));
    const struct trained *trained = model->trained = model->chosen.trained;
    TD_TRY(answering_init(&model->answering, trained, call, err));
    model->max_batch = inference_batch_size(trained->model);
    TD_TRY(chosen_model_engine(&model->chosen, &model->engine, err));
    TD_TRY(inference_create(trained, model->engine, call->arithmetic, &model->inference, err));
    return takes_any_size(trained->model, &trained->options)
               ? tiler_create(trained->model, model->engine, call->arithmetic, &model->tiler, err)
               : TD_OK;
}

static enum td_status load(struct model_slot *slot, struct td_error *err)
{
    struct served_model *model = malloc(sizeof *model);
    if (!model)
        return td_no_memory(err);
    *model = (struct served_model){.running = PTHREAD_MUTEX_INITIALIZER, .users = 1};
    enum td_status st = prepare(model, &slot->call, err);
    if (st != TD_OK) {
        destroy(model);
        return st;
    }
    pthread_mutex_lock(&slot->lock);
    struct served_model *old = slot->current;
    slot->current = model;
    pthread_mutex_unlock(&slot->lock);
    log_info("%s %s", old ? "Changed to" : "Loaded", model->trained->prefix);
    if (old)
        model_slot_give_back(slot, old);
    return TD_OK;
}

/* TD_CANCELLED on SIGTERM or SIGINT. */
static enum td_status wait_for_checkpoint(struct model_slot *slot)
{
    const struct progress *bar = progress_bar();
    log_info("Waiting for a model in %s", slot->run_dir);
    while (!model_stamp_update(&slot->stamp, slot->run_dir)) {
        if (!progress_update(bar, "waiting", 0, 1))
            return TD_CANCELLED;
        nanosleep(&(struct timespec){.tv_nsec = 250000000}, NULL);
    }
    progress_bar_clear();
    return TD_OK;
}

enum td_status model_slot_open(struct model_slot *slot, const struct invocation *call,
                               struct td_error *err)
{
    *slot = (struct model_slot){.call = *call, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!call->checkpoint) {
        /* Later on, "the only job that is running" could be another. */
        TD_TRY(invocation_find_run(call, slot->run_dir, err));
        slot->call.run_dir = slot->run_dir;
        slot->call.instance = slot->call.socket_path = NULL;
    }
    if (!model_stamp_update(&slot->stamp, slot->run_dir) && call->wait)
        TD_TRY(wait_for_checkpoint(slot));
    return load(slot, err);
}

void model_slot_close(struct model_slot *slot)
{
    if (slot->current)
        model_slot_give_back(slot, slot->current);
}

void model_slot_refresh(struct model_slot *slot)
{
    if (!model_stamp_update(&slot->stamp, slot->run_dir))
        return;
    struct td_error err;
    enum td_status st = load(slot, &err);
    if (st != TD_OK && st != TD_CANCELLED)
        log_warning("keeping the model that is being served: %s", err.message);
}

struct served_model *model_slot_take(struct model_slot *slot)
{
    pthread_mutex_lock(&slot->lock);
    struct served_model *model = slot->current;
    model->users++;
    pthread_mutex_unlock(&slot->lock);
    return model;
}

void model_slot_give_back(struct model_slot *slot, struct served_model *model)
{
    pthread_mutex_lock(&slot->lock);
    bool last = --model->users == 0;
    pthread_mutex_unlock(&slot->lock);
    if (last)
        destroy(model);
}
