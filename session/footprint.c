#include "session/footprint.h"

#include "base/system.h"
#include "pipeline/pipeline.h"

enum td_status footprint_check(const struct network_request *network,
                               const struct pipeline_options *data, double *bytes,
                               struct td_error *err)
{
    TD_TRY(network_memory_bytes(network, bytes, err));
    int count;
    const struct variable *variables = model_variables(network->model, &count);
    /* With ranks, a sum under way may hold two more copies of the gradients. */
    double copies = network->ranks ? 4 : 2;
    for (int i = 0; i < count; i++)
        *bytes += copies * (double)variables[i].count * sizeof(float);
    *bytes += pipeline_memory_bytes(data);
    return require_memory(*bytes, "the model, its batch and the queue", err);
}
