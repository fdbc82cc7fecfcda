/* A lane is a network's plan made once more, for one thread. It has its own buffers for a round of
 * the early stages. Their weights, and the outputs that late stages read, are those of the whole.
 */
#include <string.h>

#include "model/network_private.h"

enum td_status lanes_plan(struct network *network, double *bytes, struct td_error *err)
{
    if (network->lane_count == 0)
        return TD_OK;
    struct engine *alone = arena_alloc(&network->arena, 1, sizeof *alone);
    network->lanes = arena_alloc(&network->arena, network->lane_count, sizeof *network->lanes);
    if (network->arena.failed)
        return td_no_memory(err);
    *alone = *network->request.engine;
    alone->pool = NULL;
    for (struct network *lane = network->lanes; lane < network->lanes + network->lane_count;
         lane++) {
        *lane = (struct network){.request = network->request, .whole = network};
        lane->request.engine = alone;
        double lane_bytes;
        TD_TRY(network_plan(lane, &lane_bytes, err));
        *bytes += lane_bytes;
    }
    return TD_OK;
}

bool keeps_packed(const struct network *network, const struct stage *stage)
{
    return !network->whole ||
           (stage->layer.index < network->early_stages && !stage->needs.packs_weights);
}

void lanes_load(const struct network *network)
{
    for (int index = 0; index < network->lane_count; index++) {
        const struct network *lane = &network->lanes[index];
        for (int i = 0; i < lane->early_stages; i++) {
            struct stage *stage = &lane->stages[i];
            const struct layer *original = &network->stages[i].layer;
            memcpy(stage->layer.variables, original->variables, sizeof original->variables);
            if (keeps_packed(lane, stage))
                stage_prepare(lane, stage);
            else
                stage->layer.packed = original->packed;
        }
    }
}

void lanes_free(struct network *network)
{
    for (int i = 0; network->lanes && i < network->lane_count; i++)
        arena_free(&network->lanes[i].arena);
}
