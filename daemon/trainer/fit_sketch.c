#include "daemon/trainer/fit_sketch.h"

#include <stdlib.h>

#include "daemon/trainer/run.h"
#include "pipeline/scaling.h"

enum { MAX_POINTS = 1000, CURVE_POINTS = 200 };

struct fit_sketch {
    struct network *network;
    struct scaling input, target;
    struct fit_plot plot;
    int64_t drawn_step;
    float point_x[MAX_POINTS], point_y[MAX_POINTS];
    float curve_inputs[CURVE_POINTS], curve_x[CURVE_POINTS], curve_y[CURVE_POINTS];
};

/* Takes the first points, up to whatever is wrong with the data: that is for training to report. */
static enum td_status gather_points(struct fit_sketch *sketch, const struct run *run,
                                    struct td_error *err)
{
    struct pipeline_request request = {
        .options = &run->data_options,
        .source = &run->data->splits[SPLIT_TRAIN],
        .mode = PIPELINE_EVALUATE,
        .max_examples = MAX_POINTS,
        .quiet = true,
    };
    struct pipeline *pipeline = NULL;
    TD_TRY(pipeline_start(&request, &pipeline, err));
    float low = INFINITY, high = -INFINITY;
    int *count = &sketch->plot.point_count;
    for (struct batch batch; pipeline_next(pipeline, &batch, err) == TD_OK; *count += batch.size) {
        scaling_undo(&sketch->input, batch.inputs, (size_t)batch.size, sketch->point_x + *count);
        scaling_undo(&sketch->target, batch.targets, (size_t)batch.size, sketch->point_y + *count);
        for (int i = 0; i < batch.size; i++) {
            low = fminf(low, batch.inputs[i]);
            high = fmaxf(high, batch.inputs[i]);
        }
    }
    pipeline_destroy(pipeline);
    for (int i = 0; i < CURVE_POINTS; i++)
        sketch->curve_inputs[i] = low + (high - low) * (float)i / (CURVE_POINTS - 1);
    scaling_undo(&sketch->input, sketch->curve_inputs, CURVE_POINTS, sketch->curve_x);
    return TD_OK;
}

enum td_status fit_sketch_create(const struct run *run, struct fit_sketch **out,
                                 struct td_error *err)
{
    const struct pipeline_options *data = &run->data_options;
    if (shape_size(data->input.shape) != 1 || shape_size(data->target.shape) != 1)
        return TD_OK;
    struct fit_sketch *sketch = *out = calloc(1, sizeof *sketch);
    if (!sketch)
        return td_no_memory(err);
    scaling_init(&sketch->input, &data->input, SAMPLE_FLOAT32);
    scaling_init(&sketch->target, &data->target, SAMPLE_FLOAT32);
    sketch->drawn_step = -1;
    sketch->plot = (struct fit_plot){
        .x_label = data->input.feature,
        .y_label = data->target_is_input ? data->input.feature : data->target.feature,
        .point_x = sketch->point_x,
        .point_y = sketch->point_y,
        .curve_x = sketch->curve_x,
        .curve_y = sketch->curve_y,
        .curve_count = CURVE_POINTS,
    };
    struct network_request request = {run->model, run->engine, data->input.shape,
                                      .max_batch = CURVE_POINTS};
    TD_TRY(network_create(&request, &sketch->network, err));
    return gather_points(sketch, run, err);
}

void fit_sketch_draw(struct fit_sketch *sketch, struct event_point at)
{
    if (!sketch || sketch->drawn_step == at.step)
        return;
    sketch->drawn_step = at.step;
    network_load_variables(sketch->network);
    const float *outputs = network_infer(sketch->network, sketch->curve_inputs, CURVE_POINTS);
    scaling_undo(&sketch->target, outputs, CURVE_POINTS, sketch->curve_y);
    summary_plot(at, "fit/image/0", &sketch->plot);
}

void fit_sketch_destroy(struct fit_sketch *sketch)
{
    if (sketch)
        network_destroy(sketch->network);
    free(sketch);
}
