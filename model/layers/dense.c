/* y[count, units] = x[count, inputs] weights[inputs, units] + biases */
#include "model/layers/common.h"

enum { WEIGHTS, BIASES };

enum {
    TASKS_PER_THREAD = 4,      /* so that others can make up for a thread that is held up */
    SMALLEST_TASK = 1 << 17,   /* multiply-adds */
    FEWEST_TILES_PER_COPY = 8, /* each block of rows copies b anew */
};

/* A product cut into blocks. Tasks go down each strip of columns in turn, so the forward pass and
 * the update give a thread the same weights. */
struct blocks {
    struct product product;
    const struct product *first_row_too; /* one more row for the blocks at the top, or NULL */
    const struct kernels *kernels;
    const struct pass *pass;
    int row_tiles, column_tiles, row_blocks, column_blocks;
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
    return TD_OK;
}

static void plan(struct layer *layer, struct layer_needs *needs)
{
    needs->forward.worker_bytes = layer->kernels->product->scratch_bytes;
    needs->backward = needs->forward;
    needs->backward_reads_input = layer->learns;
    needs->fuses_activation = needs->fuses_input_gradient = needs->fuses_update = true;
}

static int tile_columns(const struct kernels *kernels)
{
    return kernels->tile_vectors * kernels->width;
}

/* Where part `index` of `parts` starts, among `size` elements in `tiles` of `tile_size`. */
static int edge(int index, int parts, int tiles, int tile_size, int size)
{
    int64_t start = (int64_t)index * tiles / parts * tile_size;
    return start < size ? (int)start : size;
}

static void multiply_block(void *context, int task, int worker)
{
    const struct blocks *b = context;
    int i = task % b->row_blocks, j = task / b->row_blocks;
    int height = b->kernels->tile_rows, width = tile_columns(b->kernels);
    struct product_block block = {
        edge(i, b->row_blocks, b->row_tiles, height, b->product.rows),
        edge(i + 1, b->row_blocks, b->row_tiles, height, b->product.rows),
        edge(j, b->column_blocks, b->column_tiles, width, b->product.columns),
        edge(j + 1, b->column_blocks, b->column_tiles, width, b->product.columns),
    };
    void *scratch = pass_scratch(b->pass, worker);
    b->kernels->product->multiply(&b->product, block, scratch);
    if (b->first_row_too && i == 0) {
        block.end_row = 1;
        b->kernels->product->multiply(b->first_row_too, block, scratch);
    }
}

static int clamp(double value, int most)
{
    return value < 1 ? 1 : value > most ? most : (int)value;
}

static void multiply(const struct layer *layer, const struct pass *pass, struct product product,
                     const struct product *first_row_too)
{
    const struct kernels *kernels = layer->kernels;
    struct blocks b = {
        .product = product,
        .first_row_too = first_row_too,
        .kernels = kernels,
        .pass = pass,
        .row_tiles = (product.rows - 1) / kernels->tile_rows + 1,
        .column_tiles = (product.columns - 1) / tile_columns(kernels) + 1,
    };
    int threads = pool_width(layer->pool);
    /* However few rows there are, moving the operands costs about a tile's worth. */
    double work = (double)b.row_tiles * kernels->tile_rows * product.columns *
                  (product.depth + kernels->tile_rows);
    int tasks = clamp(work / SMALLEST_TASK, threads == 1 ? 1 : threads * TASKS_PER_THREAD);
    b.column_blocks = clamp(tasks, b.column_tiles);
    int to_fill_threads = clamp((double)threads / b.column_blocks, b.row_tiles);
    int worth_a_copy = b.row_tiles / FEWEST_TILES_PER_COPY;
    b.row_blocks = clamp((double)tasks / b.column_blocks,
                         worth_a_copy > to_fill_threads ? worth_a_copy : to_fill_threads);
    pool_run(layer->pool, b.row_blocks * b.column_blocks, multiply_block, &b);
}

static void forward(struct layer *layer, const struct pass *pass)
{
    int inputs = (int)shape_size(layer->inputs[0].shape);
    struct product product = {
        .rows = pass->count,
        .columns = layer->options->units,
        .depth = inputs,
        .a = layer->inputs[0].values,
        .a_row = inputs,
        .a_step = 1,
        .b = layer->variables[WEIGHTS].values,
        .end = PRODUCT_STORE,
        .output = pass->output,
        .biases = layer->options->bias ? layer->variables[BIASES].values : NULL,
        .activation = pass->activation,
    };
    multiply(layer, pass, product, NULL);
}

/* dx = dy weights' */
static void send_input_gradient(const struct layer *layer, const struct pass *pass)
{
    struct product product = {
        .rows = pass->count,
        .columns = (int)shape_size(layer->inputs[0].shape),
        .depth = layer->options->units,
        .a = pass->output_gradient,
        .a_row = layer->options->units,
        .a_step = 1,
        .b = layer->variables[WEIGHTS].values,
        .b_transposed = true,
        .end = PRODUCT_SEND,
        .sink = input_sink(&layer->inputs[0]),
    };
    multiply(layer, pass, product, NULL);
}

/* The gradient of a variable is a' dy, where `a` is x for the weights and ones for the biases. */
static struct product variable_gradient(const struct layer *layer, const struct pass *pass,
                                        int which)
{
    static const float one = 1;
    int inputs = (int)shape_size(layer->inputs[0].shape);
    return (struct product){
        .rows = which == WEIGHTS ? inputs : 1,
        .columns = layer->options->units,
        .depth = pass->count,
        .a = which == WEIGHTS ? layer->inputs[0].values : &one,
        .a_row = 1,
        .a_step = which == WEIGHTS ? inputs : 0,
        .b = pass->output_gradient,
        .end = pass->update ? PRODUCT_UPDATE : PRODUCT_STORE,
        .output = layer->variables[which].gradient,
        .update = pass->update,
        .target = variable_target(&layer->variables[which]),
    };
}

static void backward(struct layer *layer, const struct pass *pass)
{
    if (layer->inputs[0].gradient)
        send_input_gradient(layer, pass); /* first, while the weights are still the old ones */
    if (layer->learns) {
        struct product biases = variable_gradient(layer, pass, BIASES);
        multiply(layer, pass, variable_gradient(layer, pass, WEIGHTS),
                 layer->options->bias ? &biases : NULL);
    }
}

const struct layer_ops dense_ops = {
    .op = "MatMul",
    .describe = describe,
    .plan = plan,
    .forward = forward,
    .backward = backward,
};
