/* The order in which a batch passes the stages.
 *
 * A network's first layers tend to have large outputs and few weights, and its last the reverse. So
 * one that only predicts takes the batch through its early stages in rounds of one or a few
 * examples. A thread does a whole round in a lane: a copy of the plan with buffers of its own,
 * which stay in its cache. It waits for no other thread meanwhile. The late stages take the whole
 * batch on all threads, and read their weights once. None of this changes any bits. */
#include "model/kernels/conv/integers.h"
#include "model/network_private.h"

enum { ROUND_FLOATS = 64 << 10 }; /* of the largest output, unless one example's is more */
enum { MOST_SHARED_ROUNDS = 2 };

/* By how many floats an example's traffic to memory falls if the stage is early. */
static double saving(const struct network *network, const struct stage *stage)
{
    if (stage->maker != stage)
        return 0;
    int from = stage->layer.options->from[0];
    size_t input = from == TOPOLOGY_INPUT ? 0 : shape_size(network->stages[from].layer.shape);
    return (double)(input + shape_size(stage->layer.shape)) -
           (double)stage->layer.variables[0].count / network->round_size;
}

static void choose_rounds(struct network *network)
{
    int batch = network->request.max_batch, threads = pool_threads(network->request.engine->pool);
    size_t largest = 1;
    for (int i = 0; i < network->stage_count; i++)
        largest = larger(largest, shape_size(network->stages[i].layer.shape));
    network->round_size = (int)clamped(ROUND_FLOATS / largest, 1, larger(1, batch / threads));
    if (network->round_size == batch || batch < threads / 2)
        return;
    double saved = 0, most = 0;
    for (int i = 0; i < network->stage_count; i++) {
        saved += saving(network, &network->stages[i]);
        if (saved > most) {
            most = saved;
            network->early_stages = i + 1;
        }
    }
    network->lane_count = network->early_stages > 0 && threads > 1 ? threads : 0;
}

void rounds_plan(struct network *network)
{
    if (network->whole) {
        network->round_size = network->whole->round_size;
        network->early_stages = network->whole->early_stages;
    } else {
        choose_rounds(network);
    }
    for (int i = 0; i < network->early_stages; i++)
        network->stages[i].layer.max_batch = network->round_size;
}

struct sweep {
    const struct network *network;
    int examples;
    turn_task *run;
    const void *context;
};

static void run_round(const struct sweep *sweep, const struct network *network, int round)
{
    struct range part = range_piece(sweep->examples, round, network->round_size);
    for (int i = 0; i < network->early_stages; i++)
        sweep->run(network, (struct turn){&network->stages[i], (int)part.first, (int)part.count},
                   sweep->context);
}

static void run_in_lane(void *context, int round, int worker)
{
    const struct sweep *sweep = context;
    run_round(sweep, &sweep->network->lanes[worker], round);
}

/* Last rounds that would leave most lanes idle are faster one by one, on all threads. */
static int rounds_for_lanes(const struct network *network, int rounds)
{
    if (network->lane_count == 0)
        return 0;
    int left = rounds % network->lane_count;
    return left <= smaller(network->lane_count / 2, MOST_SHARED_ROUNDS) ? rounds - left : rounds;
}

void take_turns(const struct network *network, int examples, turn_task *run, const void *context)
{
    struct sweep sweep = {network, examples, run, context};
    if (network->early_stages > 0) {
        int rounds = (int)divide_up(examples, network->round_size);
        int round = rounds_for_lanes(network, rounds);
        pool_run(network->request.engine->pool, round, run_in_lane, &sweep);
        for (; round < rounds; round++)
            run_round(&sweep, network, round);
    }
    for (int i = network->early_stages; i < network->stage_count; i++)
        run(network, (struct turn){&network->stages[i], 0, examples}, context);
}
