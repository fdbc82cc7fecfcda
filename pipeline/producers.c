#include "pipeline/producers.h"

#include <assert.h>
#include <stdlib.h>

#include "base/system.h"
#include "pipeline/feeder.h"

/* A batch that takes longer than this to produce is always worth a thread. */
static const double INLINE_SECONDS = 200e-6;
/* Longer than a quick run, or the consumer and the thread would each sleep between any two. */
static const double SPIN_SECONDS = 200e-6;

struct worker {
    struct producers *producers;
    struct thread thread;
    struct cutter cutter;
};

struct producers {
    /* fixed after start */
    const struct plan *plan;
    struct element_pool *pool;
    bool one_cpu;           /* so threads would only take turns */
    struct worker *workers; /* the consumer, then the threads */
    int worker_count;
    struct element **ring; /* [plan.prefetch]; a slot belongs to whoever the counts below say */

    /* the consumer's own */
    struct {
        _Alignas(64) int64_t taken, ready;
        int slot;
        bool started;
        double busy_seconds, wait_seconds;
    } own;

    /* whoever set `reading` */
    _Alignas(64) struct feeder feeder;

    /* guarded by mu; the atomics may also be watched without it */
    _Alignas(64) pthread_mutex_t mu;
    pthread_cond_t work, done;
    _Atomic int64_t freed, ready; /* freed <= ready <= claimed <= freed + plan.prefetch */
    int64_t claimed;
    int cutting; /* cutters with a slow cut under way */
    int asleep;  /* threads */
    bool reading, exhausted, stopping;
    bool delegated; /* the threads are to work */
    double element_seconds, bytes_per_record;
    struct element **loads;
    int load_count, loads_claimed, loads_done;
};

static struct element *ring_at(const struct producers *p, int64_t index)
{
    return p->ring[index % p->plan->prefetch];
}

static int room(const struct producers *p)
{
    return (int)(p->freed + p->plan->prefetch - p->claimed);
}

/* From here to the consumer's functions, `mu` is held on entry and on return. */

static void mark_decoding(struct worker *worker, bool decoding)
{
    for (int i = 0; i < worker->cutter.deferred; i++)
        worker->cutter.elements[i]->decoding = decoding;
    worker->producers->cutting += decoding ? 1 : -1;
}

static void publish(struct producers *p)
{
    int64_t ready = p->cutting > 0 ? p->ready : p->claimed;
    while (ready < p->claimed && !ring_at(p, ready)->decoding)
        ready++;
    p->ready = ready;
    pthread_cond_signal(&p->done);
}

static void cut_deferred(struct worker *worker)
{
    struct producers *p = worker->producers;
    mark_decoding(worker, true);
    publish(p);
    if (p->delegated)
        pthread_cond_signal(&p->work);
    pthread_mutex_unlock(&p->mu);
    cutter_finish(&worker->cutter);
    pthread_mutex_lock(&p->mu);
    mark_decoding(worker, false);
    worker->cutter.deferred = 0;
}

static bool has_loads(const struct producers *p)
{
    return p->loads_claimed < p->load_count;
}

static bool can_produce(const struct producers *p, int least_room)
{
    return !p->reading && (has_loads(p) || (!p->exhausted && room(p) >= least_room));
}

static void produce(struct worker *worker)
{
    struct producers *p = worker->producers;
    bool loading = has_loads(p);
    int64_t start = loading ? p->loads_claimed : p->claimed;
    int space = loading ? p->load_count - p->loads_claimed : room(p);
    p->reading = true;
    pthread_mutex_unlock(&p->mu);

    double began = monotonic_seconds();
    int count = loading ? feeder_load(&p->feeder, &worker->cutter, p->loads + start, space)
                        : feeder_read_run(&p->feeder, &worker->cutter, p->ring,
                                          (int)(start % p->plan->prefetch), space);
    double bytes_per_record = record_stream_bytes_per_record(&p->feeder.stream);

    pthread_mutex_lock(&p->mu);
    p->reading = false;
    p->exhausted = feeder_is_over(&p->feeder);
    p->bytes_per_record = bytes_per_record;
    if (loading)
        p->loads_claimed += count;
    else
        p->claimed += count;
    if (worker->cutter.deferred)
        cut_deferred(worker);
    if (loading)
        p->loads_done += count;
    p->element_seconds += ((monotonic_seconds() - began) / count - p->element_seconds) / 4;
    publish(p);
}

/* Waits a little without sleeping. Returns whether the counter moved. */
static bool spin(struct producers *p, const _Atomic int64_t *counter)
{
    int64_t before = *counter;
    pthread_mutex_unlock(&p->mu);
    double deadline = monotonic_seconds() + SPIN_SECONDS;
    while (*counter == before && monotonic_seconds() < deadline)
        for (int i = 0; i < 16; i++)
            cpu_relax();
    pthread_mutex_lock(&p->mu);
    return *counter != before;
}

/* A thread leaves less than this alone: short runs would spend their time on the lock. */
static int worthwhile_room(const struct plan *plan)
{
    int half = plan->prefetch / 2 < RUN_ELEMENTS ? plan->prefetch / 2 : RUN_ELEMENTS;
    return half > plan->crops ? half : plan->crops;
}

static bool is_quick(const struct producers *p)
{
    return p->element_seconds * p->plan->batch_size < INLINE_SECONDS;
}

static bool has_work_for_thread(const struct producers *p)
{
    return p->delegated && !plan_cancelled(p->plan) &&
           can_produce(p, is_quick(p) ? worthwhile_room(p->plan) : p->plan->crops);
}

static void *run_thread(void *argument)
{
    struct worker *worker = argument;
    struct producers *p = worker->producers;
    pthread_mutex_lock(&p->mu);
    for (bool produced = false; !p->stopping;) {
        if (has_work_for_thread(p)) {
            produce(worker);
            produced = true;
        } else if (produced && p->delegated && is_quick(p) && !p->reading) {
            produced = spin(p, &p->freed);
        } else {
            p->asleep++;
            pthread_cond_wait(&p->work, &p->mu);
            p->asleep--;
        }
    }
    pthread_mutex_unlock(&p->mu);
    return NULL;
}

static enum td_status start_threads(struct producers *p, struct td_error *err)
{
    p->own.started = true;
    for (int i = 1; i < p->worker_count; i++)
        TD_TRY(thread_start(&p->workers[i].thread, "producer", run_thread, &p->workers[i], err));
    return TD_OK;
}

/* Frees the slots that were taken, and decides who is to fill them. */
static enum td_status hand_back(struct producers *p, struct td_error *err)
{
    p->freed = p->own.taken;
    bool consumer_waits = p->element_seconds * p->plan->batch_size > p->own.busy_seconds;
    p->delegated = !is_quick(p) || (consumer_waits && !p->one_cpu);
    if (!has_work_for_thread(p))
        return TD_OK;
    if (!p->own.started)
        return start_threads(p, err);
    /* Quick work is all reading, which a second thread cannot share. */
    if (!is_quick(p) || p->asleep == p->worker_count - 1)
        pthread_cond_signal(&p->work);
    return TD_OK;
}

static bool has_element(const struct producers *p)
{
    return p->ready > p->own.taken;
}

static bool has_loaded(const struct producers *p)
{
    return p->loads_done == p->load_count;
}

/* The consumer sleeps only while a thread is at work, and is woken when that ends. So cancelling
 * needs no more than a flag. */
static enum td_status work_until(struct producers *p, bool (*condition)(const struct producers *),
                                 struct td_error *err)
{
    double began = monotonic_seconds();
    enum td_status st = TD_OK;
    for (bool spun = false; st == TD_OK && !condition(p);) {
        if (plan_cancelled(p->plan)) {
            st = TD_CANCELLED;
        } else if (can_produce(p, p->plan->crops)) {
            produce(&p->workers[0]);
            st = hand_back(p, err);
        } else if (!spun && is_quick(p) && !p->one_cpu) {
            spun = !spin(p, &p->ready);
        } else {
            pthread_cond_wait(&p->done, &p->mu);
        }
    }
    p->own.wait_seconds += monotonic_seconds() - began;
    return st;
}

enum td_status producers_peek(struct producers *p, struct element **out, struct td_error *err)
{
    if (p->own.taken == p->own.ready)
        p->own.ready = p->ready;
    if (p->own.taken == p->own.ready) {
        pthread_mutex_lock(&p->mu);
        assert(!p->exhausted || p->claimed > p->own.taken);
        p->freed = p->own.taken;
        enum td_status st = work_until(p, has_element, err);
        p->own.ready = p->ready;
        pthread_mutex_unlock(&p->mu);
        TD_TRY(st);
    }
    *out = p->ring[p->own.slot];
    return TD_OK;
}

void producers_take(struct producers *p)
{
    enum { LEAD = 6 };
    if (p->own.taken + LEAD < p->own.ready && p->own.slot + LEAD < p->plan->prefetch)
        element_prefetch(p->ring[p->own.slot + LEAD], false);
    p->ring[p->own.slot] = element_pool_take(p->pool);
    p->own.slot = p->own.slot + 1 == p->plan->prefetch ? 0 : p->own.slot + 1;
    p->own.taken++;
}

enum td_status producers_refill(struct producers *p, double busy_seconds, struct td_error *err)
{
    p->own.busy_seconds = busy_seconds;
    pthread_mutex_lock(&p->mu);
    enum td_status st = hand_back(p, err);
    if (!p->delegated) {
        double began = monotonic_seconds();
        int64_t enough = p->claimed + 2 * (int64_t)p->plan->batch_size;
        while (p->claimed < enough && is_quick(p) && can_produce(p, p->plan->crops))
            produce(&p->workers[0]);
        p->own.wait_seconds += monotonic_seconds() - began;
    }
    pthread_mutex_unlock(&p->mu);
    return st;
}

enum td_status producers_load(struct producers *p, struct element **elements, int count,
                              struct td_error *err)
{
    feeder_sort_loads(elements, count);
    pthread_mutex_lock(&p->mu);
    p->loads = elements;
    p->load_count = count;
    p->loads_claimed = p->loads_done = 0;
    enum td_status st = work_until(p, has_loaded, err);
    pthread_mutex_unlock(&p->mu);
    return st;
}

struct producers_stats producers_stats(struct producers *p)
{
    pthread_mutex_lock(&p->mu);
    struct producers_stats stats = {(int)(p->ready - p->own.taken), p->own.wait_seconds,
                                    p->bytes_per_record};
    pthread_mutex_unlock(&p->mu);
    return stats;
}

static enum td_status set_up(struct producers *p, const struct producers_request *request,
                             struct td_error *err)
{
    const struct plan *plan = p->plan;
    int worker_count = 1 + plan->options.num_threads;
    p->workers = calloc((size_t)worker_count, sizeof *p->workers);
    p->ring = calloc((size_t)plan->prefetch, sizeof(struct element *));
    if (!p->workers || !p->ring)
        return td_no_memory(err);
    p->worker_count = worker_count;
    for (int i = 0; i < plan->prefetch; i++)
        p->ring[i] = element_pool_take(p->pool);
    for (int i = 0; i < worker_count; i++) {
        p->workers[i].producers = p;
        TD_TRY(cutter_init(&p->workers[i].cutter, plan, err));
    }
    TD_TRY(record_stream_open(&p->feeder.stream, plan, request->from, err));
    p->exhausted = feeder_is_over(&p->feeder);
    return request->eager ? start_threads(p, err) : TD_OK;
}

enum td_status producers_start(const struct producers_request *request, struct producers **out,
                               struct td_error *err)
{
    struct producers *p = aligned_alloc(_Alignof(struct producers), sizeof *p);
    if (!p)
        return td_no_memory(err);
    *p = (struct producers){
        .plan = request->plan,
        .pool = request->pool,
        .one_cpu = available_cpus() == 1,
        .own.busy_seconds = INLINE_SECONDS,
        .feeder = {.plan = request->plan,
                   .first_draw = request->draws,
                   .ahead = request->window_size},
        .mu = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
        .work = PTHREAD_COND_INITIALIZER,
        .done = PTHREAD_COND_INITIALIZER,
        .delegated = request->eager,
    };
    enum td_status st = set_up(p, request, err);
    if (st == TD_OK)
        *out = p;
    else
        producers_destroy(p);
    return st;
}

void producers_destroy(struct producers *p)
{
    if (!p)
        return;
    pthread_mutex_lock(&p->mu);
    p->stopping = true;
    pthread_cond_broadcast(&p->work);
    pthread_mutex_unlock(&p->mu);
    for (int i = 0; i < p->worker_count; i++) {
        thread_join(&p->workers[i].thread);
        cutter_free(&p->workers[i].cutter);
    }
    record_stream_close(&p->feeder.stream);
    pthread_cond_destroy(&p->work);
    pthread_cond_destroy(&p->done);
    pthread_mutex_destroy(&p->mu);
    free(p->workers);
    free(p->ring);
    free(p);
}
