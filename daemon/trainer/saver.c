#include "daemon/trainer/saver.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/json.h"
#include "base/log.h"
#include "daemon/trainer/run.h"
#include "model/checkpoint/store.h"

enum { RETRY_SECONDS = 1, ATTEMPTS_TO_WAIT_FOR = 3 };

/* More than this is written straight from the model while the trainer waits. That takes about as
 * long as one step of such a model, and a copy would add a fourth to the memory of its run. */
enum { LARGEST_COPY_BYTES = 64 << 20 };

struct saver {
    /* fixed after create */
    struct mailbox *mailbox;
    const struct variable *variables;
    int variable_count;
    char *copy; /* room for them all, which costs no memory until it is used */
    size_t copy_bytes;
    struct arena arena;
    struct thread thread;
    struct store store; /* the saver thread's */

    /* The snapshot: the saver thread's while `writing`, else guarded by mutex. */
    struct bundle_tensor *tensors; /* the variables or their copies, then the description */
    struct run_description description;
    struct best best;
    struct event_log *events; /* synced first, so that a resume finds no gap; or NULL */
    struct order *order;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    /* guarded by mutex */
    bool unsaved, writing, closing;
    int attempts; /* at this snapshot */
    enum td_status result;
    struct td_error error;
    struct best durable_best;
};

static void show_result(struct saver *saver, enum td_status st, const char *prefix,
                        const struct td_error *err)
{
    struct live_status *live = mailbox_lock(saver->mailbox);
    bool was_failing = live->save_error.message[0];
    if (st == TD_OK) {
        live->save_error.message[0] = '\0';
        snprintf(live->last_checkpoint, sizeof live->last_checkpoint, "%s", prefix);
    } else {
        live->save_error = *err;
    }
    mailbox_unlock(saver->mailbox);
    saver->mailbox->heartbeat++;
    if (st != TD_OK && !was_failing)
        log_warning("%s; the older checkpoints are kept, and saving will be tried again",
                    err->message);
    if (st == TD_OK && was_failing)
        log_info("Saving works again: %s", prefix);
    if ((st != TD_OK) != was_failing)
        saver->mailbox->wake(saver->mailbox->wake_context);
}

static void answer(struct saver *saver, enum td_status st, const char *prefix, struct td_error err)
{
    struct order *order = saver->order;
    saver->order = NULL;
    if (st == TD_OK) {
        json_t *result = order->result ? order->result : json_object();
        result = json_with(result, "checkpoint", json_text(prefix));
        order->result = json_with(result, "step", json_integer(saver->description.step));
        st = order->result ? TD_OK : td_no_memory(&err);
    } else if (order->kind != ORDER_CHECKPOINT) {
        td_error_prefix(&err, "the change is in force, but no checkpoint holds it yet");
    }
    mailbox_reply(saver->mailbox, order, st, &err);
}

static enum td_status write_snapshot(struct saver *saver, struct td_error *err)
{
    /* Lost events show in the status by themselves, and are no reason to lose the weights too. */
    if (saver->events)
        (void)event_log_sync(saver->events, err);

    int64_t step = saver->description.step;
    char path[PATH_MAX], prefix[PATH_MAX];
    enum td_status st = store_prefix(saver->store.folder, step, path, err);
    text_unalias(prefix, sizeof prefix, path);
    if (st == TD_OK)
        st = store_save(&saver->store, step, saver->best.step, saver->tensors,
                        saver->variable_count + RUN_DESCRIPTION_TENSORS, err);
    if (st != TD_OK)
        td_error_prefix(err, "saving step %" PRId64, step);
    show_result(saver, st, prefix, err);
    if (saver->order)
        answer(saver, st, prefix, *err);
    return st;
}

/* Returns whether there is a snapshot to write. */
static bool wait_for_work(struct saver *saver)
{
    struct timespec retry;
    clock_gettime(CLOCK_MONOTONIC, &retry);
    retry.tv_sec += RETRY_SECONDS;
    while (!saver->unsaved || saver->attempts > 0) {
        if (saver->closing)
            return false;
        if (!saver->unsaved)
            pthread_cond_wait(&saver->changed, &saver->mutex);
        else if (pthread_cond_clockwait(&saver->changed, &saver->mutex, CLOCK_MONOTONIC, &retry) &&
                 saver->unsaved)
            break;
    }
    return true;
}

static void *saver_main(void *argument)
{
    struct saver *saver = argument;
    pthread_mutex_lock(&saver->mutex);
    while (wait_for_work(saver)) {
        saver->writing = true;
        pthread_mutex_unlock(&saver->mutex);
        struct td_error err = {""};
        enum td_status st = write_snapshot(saver, &err);
        pthread_mutex_lock(&saver->mutex);
        saver->writing = false;
        saver->attempts++;
        saver->result = st;
        saver->error = err;
        saver->unsaved = st != TD_OK;
        if (st == TD_OK)
            saver->durable_best = saver->best;
        pthread_cond_broadcast(&saver->changed);
    }
    pthread_mutex_unlock(&saver->mutex);
    return NULL;
}

static enum td_status plan_snapshot(struct saver *saver, struct td_error *err)
{
    size_t count = (size_t)saver->variable_count;
    saver->tensors =
        arena_alloc(&saver->arena, count + RUN_DESCRIPTION_TENSORS, sizeof *saver->tensors);
    for (size_t i = 0; saver->tensors && i < count; i++) {
        const struct variable *variable = &saver->variables[i];
        saver->tensors[i] = (struct bundle_tensor){
            .name = variable->name,
            .type = BUNDLE_FLOAT,
            .rank = variable->dimensions.rank,
            .size_bytes = variable->count * sizeof(float),
        };
        saver->copy_bytes += saver->tensors[i].size_bytes;
        memcpy(saver->tensors[i].sizes, variable->dimensions.sizes,
               sizeof variable->dimensions.sizes);
    }
    saver->copy = arena_alloc(&saver->arena, saver->copy_bytes, 1);
    return saver->arena.failed ? td_no_memory(err) : TD_OK;
}

enum td_status saver_create(const struct run *run, struct saver **out, struct td_error *err)
{
    struct saver *saver = *out = malloc(sizeof *saver);
    if (!saver)
        return td_no_memory(err);
    *saver = (struct saver){.mailbox = run->mailbox,
                            .mutex = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER,
                            .durable_best = run->state.best};
    saver->variables = model_variables(run->model, &saver->variable_count);
    TD_TRY(store_open(&saver->store, run->dir, run->in_force.job->keep, err));
    TD_TRY(plan_snapshot(saver, err));
    return thread_start(&saver->thread, "saver", saver_main, saver, err);
}

void saver_destroy(struct saver *saver)
{
    if (!saver)
        return;
    pthread_mutex_lock(&saver->mutex);
    saver->closing = true;
    pthread_cond_broadcast(&saver->changed);
    pthread_mutex_unlock(&saver->mutex);
    thread_join(&saver->thread);
    store_close(&saver->store);
    run_description_free(&saver->description);
    arena_free(&saver->arena);
    free(saver);
}

static enum td_status require_finite(const struct saver *saver, int64_t step, struct td_error *err)
{
    for (int i = 0; i < saver->variable_count; i++) {
        const struct variable *variable = &saver->variables[i];
        bool finite = true;
        for (size_t k = 0; k < variable->count; k++)
            finite &= isfinite(variable->values[k]) != 0;
        if (!finite)
            return td_fail(err, TD_BAD_DATA,
                           "the model has diverged: %s holds NaN or infinity at step %" PRId64
                           "; lower train.learning_rate",
                           variable->name, step);
    }
    return TD_OK;
}

static enum td_status take_snapshot(struct run *run, struct order *order, struct td_error *err)
{
    struct saver *saver = run->saver;
    struct run_state *state = &run->state;
    json_decref(state->overrides);
    state->overrides = json_incref(run->in_force.overrides);
    if (state->best.step >= 0 && state->best.step != state->step)
        state->best = saver->durable_best;
    saver->unsaved = false;

    struct run_description *description = &saver->description;
    TD_TRY(run_description_encode(description, run->in_force.own, state, &run->derived, err));
    buffer_clear(&description->pipeline);
    buffer_append(&description->pipeline, run->position.data, run->position.size);
    TD_TRY(buffer_status(&description->pipeline, err));
    run_description_tensors(description, saver->tensors + saver->variable_count);
    for (int i = 0; i < saver->variable_count; i++)
        saver->tensors[i].data = saver->variables[i].values;

    saver->best = state->best;
    saver->events = summaries_log(run->summaries);
    saver->order = order;
    saver->attempts = 0;
    saver->unsaved = true;
    return TD_OK;
}

static void wait_for_an_attempt(struct saver *saver)
{
    while (saver->writing || (saver->unsaved && saver->attempts == 0))
        pthread_cond_wait(&saver->changed, &saver->mutex);
}

static void copy_variables(struct saver *saver)
{
    char *to = saver->copy;
    for (int i = 0; i < saver->variable_count; to += saver->tensors[i++].size_bytes)
        saver->tensors[i].data =
            memcpy(to, saver->variables[i].values, saver->tensors[i].size_bytes);
}

enum td_status run_save(struct run *run, struct order *order, struct td_error *err)
{
    struct saver *saver = run->saver;
    if (!run->leader)
        return TD_OK;
    TD_TRY(run_mark_position(run, err));
    TD_TRY(require_finite(saver, run->state.step, err));
    pthread_mutex_lock(&saver->mutex);
    wait_for_an_attempt(saver);
    enum td_status st = take_snapshot(run, order, err);
    pthread_cond_broadcast(&saver->changed);
    if (saver->copy_bytes > LARGEST_COPY_BYTES)
        wait_for_an_attempt(saver);
    if (saver->unsaved)
        copy_variables(saver);
    pthread_mutex_unlock(&saver->mutex);
    return st;
}

enum td_status saver_wait(struct saver *saver, struct td_error *err)
{
    pthread_mutex_lock(&saver->mutex);
    while (saver->unsaved && saver->attempts < ATTEMPTS_TO_WAIT_FOR)
        pthread_cond_wait(&saver->changed, &saver->mutex);
    enum td_status st = saver->result;
    if (st != TD_OK)
        *err = saver->error;
    pthread_mutex_unlock(&saver->mutex);
    return st;
}
