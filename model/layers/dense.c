/* y[count, units] = x[count, inputs] weights[inputs, units] + biases
 *
 * Moving large weights between cores would cost more than multiplying by them, so every pass gives
 * a thread the same ones: some of the rows if there are many more inputs than units, else some
 * of the columns. In the first case the forward pass sums in parts, and then adds those. */
#include "model/layers/common.h"
#include "model/layers/product_tasks.h"

enum { WEIGHTS, BIASES };

enum {
    FEWEST_INPUTS_PER_PART = 256,
    MOST_PARTS = 32,
    SMALL_WEIGHTS = 8192, /* cheaper to move than the examples, which threads share out instead */
};

static enum td_status describe(const struct layer_options *options, const struct shape *inputs,
                               struct layer_description *out, struct td_error *err)
{
    (void)err;
    int64_t fan_in = (int64_t)shape_size(inputs[0]);
    out->output = shape_of_vector(options->units);
    out->variables[WEIGHTS] =
        (struct variable_spec){KIND_WEIGHTS, {2, {fan_in, options->units}}, (double)fan_in};
    out->variables[BIASES] = (struct variable_spec){KIND_BIASES, {1, {options->units}}, 0};
    out->variable_count = options->bias ? 2 : 1;
    out->multiply_adds = (double)fan_in * options->units;
    out->filter_stride = 1;
    return TD_OK;
}

static int input_count(const struct layer *layer)
{
    return (int)shape_size(layer->inputs[0].shape);
}

static bool has_small_weights(const struct layer *layer)
{
    return layer->variables[WEIGHTS].count <= SMALL_WEIGHTS;
}

/* This orders the sums, so it depends on the weights' shape alone. */
static int part_count(const struct layer *layer)
{
    int parts = 1, most = input_count(layer) / FEWEST_INPUTS_PER_PART;
    while (!has_small_weights(layer) && 2 * parts <= most && 2 * parts <= MOST_PARTS &&
           input_count(layer) / (2 * parts) / 2 >= layer->options->units)
        parts *= 2;
    return parts;
}

/* A few examples are multiplied as fast as the weights arrive from memory. So in prediction these
 * are packed in the order of reading, unless that adds much padding. 0 if they are not. */
static ptrdiff_t panel_floats(const struct layer *layer)
{
    int columns = layer->kernels->product->skipping_columns;
    bool packs =
        !layer->training && !has_small_weights(layer) && 2 * layer->options->units > columns;
    return packs ? (ptrdiff_t)input_count(layer) * columns : 0;
}

static int panel_count(const struct layer *layer)
{
    return (layer->options->units - 1) / layer->kernels->product->skipping_columns + 1;
}

static void plan(struct layer *layer, struct layer_needs *needs)
{
    size_t output_bytes = sizeof(float) * layer->max_batch * layer->options->units;
    size_t worker_bytes = layer->kernels->product->scratch_bytes, parts = part_count(layer);
    needs->forward = (struct scratch_size){parts > 1 ? parts * output_bytes : 0, worker_bytes};
    needs->backward = (struct scratch_size){layer->learns ? output_bytes : 0, worker_bytes};
    needs->packed_bytes = sizeof(float) * panel_floats(layer) * panel_count(layer);
    needs->packs_weights = needs->packed_bytes > 0;
    needs->backward_reads_input = layer->learns;
    needs->fuses_activation = needs->fuses_input_gradient = needs->fuses_update = true;
}

static void pack_panel(void *context, int panel, int worker)
{
    (void)worker;
    const struct layer *layer = context;
    size_t units = layer->options->units, columns = layer->kernels->product->skipping_columns;
    size_t first = panel * columns, width = units - first < columns ? units - first : columns;
    layer->kernels->elementwise->activate(
        ACTIVATION_NONE, layer->variables[WEIGHTS].values + first,
        (float *)layer->packed + panel * panel_floats(layer),
        (struct strided){input_count(layer), width, units, columns});
}

static void prepare(struct layer *layer)
{
    if (panel_floats(layer) > 0)
        pool_run(layer->pool, panel_count(layer), pack_panel, layer);
}

static void add_parts(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct layer_call *call = context;
    const struct layer *layer = call->layer;
    const struct elementwise_kernels *kernels = layer->kernels->elementwise;
    const size_t units = layer->options->units, size = output_elements(layer, call->pass);
    const float *part = (float *)call->pass->shared_scratch + first * units, *sum = part;
    float *y = call->pass->output + first * units;
    for (int left = part_count(layer) - 1; left > 0; left--, sum = y) {
        part += size;
        kernels->add(left == 1 ? call->pass->activation : ACTIVATION_NONE, sum, part, y,
                     (end - first) * units);
    }
}

static void forward(struct layer *layer, const struct pass *pass)
{
    const int parts = part_count(layer), units = layer->options->units;
    struct product product = {
        .rows = pass->count,
        .columns = units,
        .depth = input_count(layer),
        .a = layer->inputs[0].values,
        .a_row = input_count(layer),
        .a_step = 1,
        .b = panel_floats(layer) > 0 ? layer->packed : layer->variables[WEIGHTS].values,
        .b_panel = panel_floats(layer),
        .end = PRODUCT_STORE,
        .output = parts > 1 ? pass->shared_scratch : pass->output,
        .biases = layer->options->bias ? layer->variables[BIASES].values : NULL,
        .activation = parts > 1 ? ACTIVATION_NONE : pass->activation,
    };
    product_choose(layer, &product);
    product_run(layer, pass, &product,
                (struct product_cut){.by_rows = has_small_weights(layer), .parts = parts});
    if (parts > 1)
        layer_run(layer, pass, pass->count, (size_t)units * parts, add_parts);
}

/* dx = dy weights' */
static void send_input_gradient(const struct layer *layer, const struct pass *pass)
{
    struct product product = {
        .rows = pass->count,
        .columns = input_count(layer),
        .depth = layer->options->units,
        .a = pass->output_gradient,
        .a_row = layer->options->units,
        .a_step = 1,
        .b = layer->variables[WEIGHTS].values,
        .b_transposed = true,
        .end = PRODUCT_SEND,
        .sink = input_sink(&layer->inputs[0]),
    };
    product_choose(layer, &product);
    product_run(layer, pass, &product,
                (struct product_cut){.by_rows = has_small_weights(layer), .parts = 1});
}

/* The gradient of a variable is a' dy, where `a` is x for the weights and ones for the biases. */
static struct product variable_gradient(const struct layer *layer, const struct pass *pass,
                                        int which)
{
    static const float one = 1;
    return (struct product){
        .rows = which == WEIGHTS ? input_count(layer) : 1,
        .columns = layer->options->units,
        .depth = pass->count,
        .a = which == WEIGHTS ? layer->inputs[0].values : &one,
        .a_row = 1,
        .a_step = which == WEIGHTS ? input_count(layer) : 0,
        .b = pass->output_gradient,
        .end = pass->update ? PRODUCT_UPDATE : PRODUCT_STORE,
        .output = layer->variables[which].gradient,
        .update = pass->update,
        .target = variable_target(&layer->variables[which]),
    };
}

static void transpose_units(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct layer_call *call = context;
    const struct pass *pass = call->pass;
    call->layer->kernels->product->transpose(
        pass->output_gradient + first, (float *)pass->shared_scratch + first * pass->count,
        (struct strided){pass->count, end - first, call->layer->options->units, pass->count});
}

/* ReLU and dropout leave zeros in dy. To skip them, x' dy is computed as (dy' x)'. */
static void skip_zeros_of_dy(const struct layer *layer, const struct pass *pass,
                             struct product *product)
{
    enum { UNITS_PER_TASK = 64 };
    struct product turned = *product;
    turned.rows = product->columns;
    turned.columns = product->rows;
    turned.a = product->b;
    turned.b = product->a;
    turned.c_transposed = true;
    if (!product_should_skip_zeros(layer->kernels, &turned))
        return;
    struct layer_call call = {layer, pass};
    pool_run_ranges(layer->pool, turned.rows, UNITS_PER_TASK, transpose_units, &call);
    turned.a = pass->shared_scratch;
    turned.a_row = pass->count;
    turned.a_step = 1;
    turned.skips_zeros = true;
    turned.bfloat16 = NULL;
    *product = turned;
}

static void backward(struct layer *layer, const struct pass *pass)
{
    if (layer->inputs[0].gradient)
        send_input_gradient(layer, pass); /* first, while the weights are still the old ones */
    if (!layer->learns)
        return;
    struct product weights = variable_gradient(layer, pass, WEIGHTS);
    struct product biases = variable_gradient(layer, pass, BIASES);
    weights.bfloat16 = product_rounding(layer, &weights);
    skip_zeros_of_dy(layer, pass, &weights);
    bool by_inputs = part_count(layer) > 1 || has_small_weights(layer);
    product_run(layer, pass, &weights,
                (struct product_cut){.by_rows = by_inputs != weights.c_transposed,
                                     .one_strip_each = !by_inputs,
                                     .parts = 1,
                                     .beside = layer->options->bias ? &biases : NULL});
}

static const char *write_onnx(const struct onnx_layer *layer)
{
    return onnx_operator(layer, "Gemm");
}

DEFINE_LAYER(dense, "MatMul", "units bias" VARIABLE_KEYS, describe, reach_whole_image, write_onnx,
             plan, forward, backward, .onnx_form = FORM_FLAT, .prepare = prepare);
