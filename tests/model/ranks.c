/* Ranks as threads: together they must follow one process. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "tests/model/rig.h"

enum { MAX_RANKS = 3, MAX_SUMS = 8, STEPS = 3 };

struct rank {
    struct collective collective;
    struct world *world;
    struct rig rig;
    struct step_result result;
    /* A started sum's values are moved aside, so that touching them too early shows. */
    struct started_sum {
        float *values, *own;
        size_t count;
    } sums[MAX_SUMS];
    int sum_count, most_sums;
    double *doubles;
};

struct world {
    pthread_barrier_t barrier;
    struct rank ranks[MAX_RANKS];
};

static void sum_start(struct collective *self, float *values, size_t count)
{
    struct rank *rank = (struct rank *)self;
    float *own = arena_alloc(&rank->rig.arena, count, sizeof *own);
    for (size_t i = 0; i < count; i++) {
        own[i] = values[i];
        values[i] = NAN;
    }
    rank->sums[rank->sum_count++] = (struct started_sum){values, own, count};
}

static void sum_poll(struct collective *self)
{
    (void)self;
}

static void sum_wait(struct collective *self)
{
    struct rank *rank = (struct rank *)self;
    pthread_barrier_wait(&rank->world->barrier);
    for (int s = 0; s < rank->sum_count; s++) {
        for (size_t i = 0; i < rank->sums[s].count; i++) {
            rank->sums[s].values[i] = 0;
            for (int r = 0; r < self->size; r++)
                rank->sums[s].values[i] += rank->world->ranks[r].sums[s].own[i];
        }
    }
    pthread_barrier_wait(&rank->world->barrier);
    rank->most_sums = rank->sum_count;
    rank->sum_count = 0;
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
        rank->collective = (struct collective){i,        size,        sum_start,        sum_poll,
                                               sum_wait, sum_doubles, .broadcast = NULL};
        rig_open(&rank->rig, &design, NULL, 1, &rank->collective);
    }
    for (int i = 0; i < size; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, train, &world.ranks[i]), 0);
    for (int i = 0; i < size; i++)
        pthread_join(threads[i], NULL);

    for (int i = 0; i < size; i++) {
        const struct rank *rank = &world.ranks[i];
        cr_assert_gt(rank->most_sums, 1, "the gradients went in one piece");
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

Test(ranks, an_empty_share)
{
    check(3, 2);
}
