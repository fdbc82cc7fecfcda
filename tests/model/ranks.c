/* Ranks as threads: together they must follow one process. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "tests/model/rig.h"

enum { MAX_RANKS = 3, MAX_TRANSFERS = 512, STEPS = 3 };

struct rank {
    struct collective collective;
    struct world *world;
    struct rig rig;
    struct step_result result;
    /* Nothing moves until `wait`, so touching the values too early shows. */
    struct transfer {
        int other;
        const float *sent;
        float *received;
        size_t count;
    } transfers[MAX_TRANSFERS];
    size_t transfer_count, reserved;
    int early_transfers; /* that had begun when it polled */
    double *doubles;
};

struct world {
    pthread_barrier_t barrier;
    struct rank ranks[MAX_RANKS];
};

static bool reserve(struct collective *self, size_t transfers)
{
    ((struct rank *)self)->reserved = transfers;
    return true;
}

static void start(struct collective *self, struct transfer transfer)
{
    struct rank *rank = (struct rank *)self;
    if (rank->transfer_count == MAX_TRANSFERS || rank->transfer_count == rank->reserved)
        abort();
    rank->transfers[rank->transfer_count++] = transfer;
}

static void start_sending(struct collective *self, int to, const float *values, size_t count)
{
    start(self, (struct transfer){to, values, NULL, count});
}

static void start_receiving(struct collective *self, int from, float *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = NAN;
    start(self, (struct transfer){from, NULL, values, count});
}

static void poll_transfers(struct collective *self)
{
    struct rank *rank = (struct rank *)self;
    rank->early_transfers += (int)rank->transfer_count;
}

/* The first of a rank's transfers from `*next` on that sends to `to`, or NULL. */
static const struct transfer *next_sent(const struct rank *sender, size_t *next, int to)
{
    while (*next < sender->transfer_count) {
        const struct transfer *transfer = &sender->transfers[(*next)++];
        if (transfer->sent && transfer->other == to)
            return transfer;
    }
    return NULL;
}

static void wait_for_transfers(struct collective *self)
{
    struct rank *rank = (struct rank *)self, *all = rank->world->ranks;
    size_t next[MAX_RANKS] = {0};
    pthread_barrier_wait(&rank->world->barrier);
    for (struct transfer *t = rank->transfers; t < rank->transfers + rank->transfer_count; t++) {
        if (!t->received)
            continue;
        const struct transfer *sent = next_sent(&all[t->other], &next[t->other], self->rank);
        if (!sent || sent->count != t->count)
            abort();
        memcpy(t->received, sent->sent, t->count * sizeof(float));
    }
    for (int other = 0; other < self->size; other++)
        if (next_sent(&all[other], &next[other], self->rank))
            abort();
    pthread_barrier_wait(&rank->world->barrier);
    rank->transfer_count = 0;
}

static void sum_doubles(struct collective *self, double *values, size_t count)
{
    struct rank *rank = (struct rank *)self;
    rank->doubles = memcpy(arena_alloc(&rank->rig.arena, count, sizeof *values), values,
                           count * sizeof *values);
    pthread_barrier_wait(&rank->world->barrier);
    for (size_t i = 0; i < count; i++) {
        values[i] = 0;
        for (int r = 0; r < self->size; r++)
            values[i] += rank->world->ranks[r].doubles[i];
    }
    pthread_barrier_wait(&rank->world->barrier);
}

static void *train(void *argument)
{
    struct rank *rank = argument;
    for (int step = 0; step < STEPS; step++)
        rank->result = rig_step(&rank->rig, NULL);
    network_gather_state(rank->rig.network);
    return NULL;
}

static void check_design(struct design design, int size, int batch_size)
{
    design.batch_size = batch_size;
    struct rank alone = {0};
    rig_open(&alone.rig, &design, NULL, 1, NULL);
    train(&alone);

    struct world world = {0};
    pthread_t threads[MAX_RANKS];
    pthread_barrier_init(&world.barrier, NULL, size);
    for (int i = 0; i < size; i++) {
        struct rank *rank = &world.ranks[i];
        rank->world = &world;
        rank->collective = (struct collective){i,
                                               size,
                                               reserve,
                                               start_sending,
                                               start_receiving,
                                               poll_transfers,
                                               wait_for_transfers,
                                               sum_doubles,
                                               .broadcast = NULL};
        rig_open(&rank->rig, &design, NULL, 1, &rank->collective);
    }
    for (int i = 0; i < size; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, train, &world.ranks[i]), 0);
    for (int i = 0; i < size; i++)
        pthread_join(threads[i], NULL);

    for (int i = 0; i < size; i++) {
        const struct rank *rank = &world.ranks[i];
        cr_assert(size == 1 || rank->early_transfers > 0, "no gradient left before the end");
        cr_assert_float_eq(rank->result.data_loss, alone.result.data_loss, 1e-5);
        cr_assert_float_eq(rank->result.l2_loss, alone.result.l2_loss, 1e-5);
        cr_assert_float_eq(rank->result.gradient_norm, alone.result.gradient_norm,
                           1e-4 * alone.result.gradient_norm);
        cr_assert_eq(rank->result.correct, alone.result.correct);
        assert_same_variables(&rank->rig, &alone.rig, size == 1 ? 0 : 1e-4);
        assert_same_variables(&rank->rig, &world.ranks[0].rig, 0);
    }
    for (int i = 0; i < size; i++)
        rig_close(&world.ranks[i].rig);
    rig_close(&alone.rig);
    pthread_barrier_destroy(&world.barrier);
}

static void check(int size, int batch_size)
{
    check_design(every_layer, size, batch_size);
    check_design(mobile_blocks, size, batch_size);
}

Test(ranks, one_gives_the_bits_of_a_single_process)
{
    check(1, 5);
}

Test(ranks, uneven_shares)
{
    check(2, 5);
    check(3, 7);
}

Test(ranks, clip_the_sum_of_their_gradients)
{
    struct design design = every_layer;
    design.options.clip_norm = 0.5;
    check_design(design, 1, 5);
    check_design(design, 3, 7);
}

Test(ranks, keep_the_matrices_of_muon_whole)
{
    struct design design = every_layer;
    design.options.optimizer = OPTIMIZER_MUON;
    design.options.beta1 = design.options.beta2 = 0.9;
    design.options.epsilon = 0.01;
    check_design(design, 3, 7);
}

Test(ranks, an_empty_share)
{
    check(3, 2);
}
