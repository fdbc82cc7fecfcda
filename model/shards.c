/* With ranks, each updates one shard of the kept gradients' variables. The others send it their
 * gradients for that shard while the backward pass goes on, and get the new values back. The
 * optimizer's slots and the moving averages stay with their shard until they are asked for. */
#include "model/layers/common.h"
#include "model/network_private.h"

/* Large enough to outweigh a network's latency; small enough to start early. */
enum { BUCKET_FLOATS = 64 * 1024 };
enum { STATE_ARRAYS = 3 }; /* two slots and the average */

static int count_ranks(const struct network *network)
{
    return collective_size(network->request.ranks);
}

static struct range shard_of(const struct network *network, int rank)
{
    const ptrdiff_t *starts = network->shards.starts;
    return (struct range){starts[rank], starts[rank + 1] - starts[rank]};
}

struct range shards_own(const struct network *network)
{
    return shard_of(network, collective_rank(network->request.ranks));
}

static struct range overlap(struct range a, struct range b)
{
    ptrdiff_t first = larger(a.first, b.first);
    return (struct range){first, larger(0, smaller(range_end(a), range_end(b)) - first)};
}

/* Among the kept gradients. */
static struct range place_of(const struct network *network, const struct layer_variable *variable)
{
    return (struct range){variable->gradient - network->all_gradients, (ptrdiff_t)variable->count};
}

/* The elements of a trained variable that a rank updates. */
static struct range part_for(const struct network *network, const struct layer_variable *variable,
                             int rank)
{
    struct range place = place_of(network, variable);
    struct range part = overlap(place, shard_of(network, rank));
    return (struct range){part.count > 0 ? part.first - place.first : 0, part.count};
}

struct range shards_own_part(const struct network *network, const struct layer_variable *variable)
{
    if (!network->request.ranks)
        return (struct range){0, (ptrdiff_t)variable->count};
    return part_for(network, variable, network->request.ranks->rank);
}

/* Muon needs a matrix whole, so a cut through one moves to its nearer end. */
static ptrdiff_t cut_near(const struct network *network, ptrdiff_t cut)
{
    for (int i = 0; i < network->stage_count; i++) {
        for (int j = 0; j < MAX_LAYER_VARIABLES; j++) {
            const struct layer_variable *variable = &network->stages[i].layer.variables[j];
            if (!variable->gradient || !muon_takes(network->request.model, i, j))
                continue;
            struct range place = place_of(network, variable);
            if (cut > place.first && cut < range_end(place))
                return cut - place.first < place.count / 2 ? place.first : range_end(place);
        }
    }
    return cut;
}

enum td_status shards_plan(struct network *network, struct td_error *err)
{
    struct shards *shards = &network->shards;
    ptrdiff_t ranks = count_ranks(network), total = (ptrdiff_t)network->all_gradient_count;
    shards->starts = arena_alloc(&network->arena, ranks + 1, sizeof *shards->starts);
    if (!shards->starts)
        return td_no_memory(err);
    for (int rank = 1; rank < ranks; rank++)
        shards->starts[rank] = cut_near(network, total / LINE_FLOATS * rank / ranks * LINE_FLOATS);
    shards->starts[ranks] = total;
    if (!network->request.ranks)
        return TD_OK;

    shards->received =
        arena_alloc(&network->arena, (ranks - 1) * shards_own(network).count, sizeof(float));
    /* Variables outnumber buckets. Each cut adds a piece, and a piece goes to every other rank. */
    size_t pieces =
        (size_t)network->stage_count * MAX_LAYER_VARIABLES + ranks + total / COLLECTIVE_MOST_FLOATS;
    struct collective *collective = network->request.ranks;
    bool reserved = collective->reserve(collective, STATE_ARRAYS * pieces * ranks);
    return reserved && !network->arena.failed ? TD_OK : td_no_memory(err);
}

static void transfer(struct collective *ranks, int from, int to, float *values, struct range part)
{
    for (ptrdiff_t done = 0; done < part.count; done += COLLECTIVE_MOST_FLOATS) {
        size_t count = smaller(COLLECTIVE_MOST_FLOATS, part.count - done);
        if (from == ranks->rank)
            ranks->send(ranks, to, values + part.first + done, count);
        else
            ranks->receive(ranks, from, values + part.first + done, count);
    }
}

static void send_bucket(struct network *network, ptrdiff_t end)
{
    struct collective *ranks = network->request.ranks;
    struct shards *shards = &network->shards;
    struct range bucket = {shards->sent, end - shards->sent}, own = shards_own(network);
    struct range arriving = overlap(bucket, own);
    arriving.first -= own.first;
    for (int i = 1; i < ranks->size; i++, arriving.first += own.count) {
        int other = (ranks->rank + i) % ranks->size;
        transfer(ranks, other, ranks->rank, shards->received, arriving);
        transfer(ranks, ranks->rank, other, network->all_gradients,
                 overlap(bucket, shard_of(network, other)));
    }
    shards->sent = end;
}

void shards_offer_gradients(struct network *network, const struct stage *stage)
{
    ptrdiff_t end = stage->gradients + stage->gradient_count - network->all_gradients;
    if (end - network->shards.sent >= BUCKET_FLOATS)
        send_bucket(network, end);
    network->request.ranks->poll(network->request.ranks);
}

static void add_received(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct network *network = context;
    struct range own = shards_own(network);
    float *sums = network->all_gradients + own.first + first;
    for (int i = 0; i < count_ranks(network) - 1; i++)
        network->request.engine->kernels->elementwise->add(
            ACTIVATION_NONE, sums, network->shards.received + i * own.count + first, sums,
            end - first);
}

void shards_sum_gradients(struct network *network)
{
    send_bucket(network, (ptrdiff_t)network->all_gradient_count);
    network->request.ranks->wait(network->request.ranks);
    network->shards.sent = 0;
    pool_run_ranges(network->request.engine->pool, shards_own(network).count, ELEMENTS_PER_TASK,
                    add_received, network);
}

/* Starts giving each rank the others' parts of an array that is laid out like the variable. */
static void exchange(const struct network *network, const struct layer_variable *variable,
                     float *values)
{
    struct collective *ranks = network->request.ranks;
    for (int i = 1; values && variable->gradient && i < ranks->size; i++) {
        int other = (ranks->rank + i) % ranks->size;
        transfer(ranks, other, ranks->rank, values, part_for(network, variable, other));
        transfer(ranks, ranks->rank, other, values, shards_own_part(network, variable));
    }
}

void shards_exchange_values(struct network *network)
{
    for (int i = 0; i < network->stage_count; i++) {
        const struct layer_variable *variables = network->stages[i].layer.variables;
        for (int j = 0; j < MAX_LAYER_VARIABLES; j++)
            exchange(network, &variables[j], variables[j].values);
    }
    network->request.ranks->wait(network->request.ranks);
    network->shards.scattered = true;
}

void network_gather_state(struct network *network)
{
    if (!network->shards.scattered)
        return;
    for (int i = 0; i < network->stage_count; i++) {
        for (int j = 0; j < MAX_LAYER_VARIABLES; j++) {
            const struct layer_variable *variable = &network->stages[i].layer.variables[j];
            float *arrays[STATE_ARRAYS] = {variable->slots[0], variable->slots[1],
                                           variable->average};
            for (int k = 0; k < STATE_ARRAYS; k++)
                exchange(network, variable, arrays[k]);
        }
    }
    network->request.ranks->wait(network->request.ranks);
    network->shards.scattered = false;
}
