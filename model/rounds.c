/* The order in which a batch passes the stages.
 *
 * A network's first layers tend to have large outputs and few weights, and its last the reverse. So
 * one that only predicts takes the batch through its early stages in rounds of a few examples for
 * each thread, whose outputs are still in that thread's cache when the next stage reads them. The
 * late stages take the whole batch, and read their weights once. None of this changes any bits. */
#include "model/kernels/conv/integers.h"
#include "model/network_private.h"

enum { THREAD_FLOATS = 64 << 10 }; /* of the largest output, unless one example's is more */

/* By how many floats an example's traffic to memory falls if the stage is early. */
static double saving(const struct network *network, const struct stage *stage, double sharing)
{
    if (stage->maker != stage)
        return 0;
    int from = stage->layer.options->from[0];
    size_t input = from == TOPOLOGY_INPUT ? 0 : shape_size(network->stages[from].layer.shape);
    return (double)(input + shape_size(stage->layer.shape)) -
           (double)stage->layer.variables[0].count / sharing;
}

void rounds_plan(struct network *network)
{
    size_t largest = 1;
    for (int i = 0; i < network->stage_count; i++)
        largest = larger(largest, shape_size(network->stages[i].layer.shape));
    ptrdiff_t each = larger(1, THREAD_FLOATS / largest);
    ptrdiff_t size = each * pool_threads(network->request.engine->pool);
    if (size >= network->request.max_batch)
        return;

    network->round_size = (int)size;
    double saved = 0, most = 0;
    for (int i = 0; i < network->stage_count; i++) {
        saved += saving(network, &network->stages[i], (double)each);
        if (saved > most) {
            most = saved;
            network->early_stages = i + 1;
        }
    }
    for (int i = 0; i < network->early_stages; i++)
        network->stages[i].layer.max_batch = network->round_size;
}

bool next_turn(const struct network *network, int examples, struct turn *turn)
{
    struct stage *late = network->stages + network->early_stages;
    turn->stage = turn->stage ? turn->stage + 1 : network->stages;
    if (turn->stage == late && turn->first + network->round_size < examples &&
        network->early_stages > 0) {
        turn->stage = network->stages;
        turn->first += network->round_size;
    }
    if (turn->stage < late)
        turn->count = (int)smaller(network->round_size, examples - turn->first);
    else
        *turn = (struct turn){turn->stage, 0, examples};
    return turn->stage < network->stages + network->stage_count;
}
