/* The optimizer's constants for a step, and the update of layers that do not apply it themselves.
 */
#include <math.h>

#include "model/layers/common.h"
#include "model/network_private.h"

/* An update moves up to five arrays, and Adam takes a root and divides. */
enum { UPDATE_COST = 2 };

struct update optimizer_begin_step(struct model *model, const struct step_request *request)
{
    const struct model_options *options = model->options;
    double updates = (double)request->step + 1;
    struct update update = {
        .optimizer = options->optimizer,
        .rate = (float)request->learning_rate,
        .momentum = (float)options->momentum,
        .beta1 = (float)options->beta1,
        .beta2 = (float)options->beta2,
        .epsilon = (float)options->epsilon,
        .l2 = (float)options->l2,
        .average_rate = (float)(1 - fmin(options->moving_average, (1 + updates) / (10 + updates))),
    };
    if (options->optimizer == OPTIMIZER_ADAM) {
        float *power1 = model->beta_powers[0]->values, *power2 = model->beta_powers[1]->values;
        update.rate *= sqrtf(1 - *power2) / (1 - *power1);
        *power1 *= update.beta1;
        *power2 *= update.beta2;
    }
    return update;
}

struct update_call {
    const struct kernels *kernels;
    const struct update *update;
    struct update_target target;
    const float *gradient;
};

static void update_range(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct update_call *call = context;
    call->kernels->update->apply(call->update, &call->target, call->gradient + first, first,
                                 one_run(end - first));
}

void optimizer_apply(const struct layer *layer, const struct update *update)
{
    for (int i = 0; i < MAX_LAYER_VARIABLES; i++) {
        const struct layer_variable *variable = &layer->variables[i];
        struct update_call call = {layer->kernels, update, variable_target(variable),
                                   variable->gradient};
        if (variable->gradient)
            pool_run_ranges(layer->pool, variable->count, items_per_task(UPDATE_COST), update_range,
                            &call);
    }
}
