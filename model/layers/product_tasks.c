#include "model/layers/product_tasks.h"

#include <math.h>

#include "base/random.h"
#include "model/kernels/bfloat16.h"

enum {
    TASKS_PER_THREAD = 8,      /* so that others can make up for a thread that is held up */
    SMALLEST_TASK = 1 << 17,   /* multiply-adds */
    FEWEST_ROWS_PER_COPY = 64, /* each block of rows copies b anew */
    FLOATS_PER_LINE = 16,
};

/* Rows, columns or depth, cut between tiles. */
struct axis {
    int size, tile, blocks;
};

struct blocks {
    const struct product *product;
    const struct kernels *kernels;
    const struct pass *pass;
    struct product_cut cut;
    struct axis rows, columns, depth;
};

static int tile_count(struct axis axis)
{
    return (axis.size - 1) / axis.tile + 1;
}

static int edge(struct axis axis, int block)
{
    int64_t start = (int64_t)block * tile_count(axis) / axis.blocks * axis.tile;
    return start < axis.size ? (int)start : axis.size;
}

static int block_count(const struct blocks *b)
{
    return b->depth.blocks * b->rows.blocks * b->columns.blocks;
}

static struct product part_of(const struct blocks *b, int index)
{
    struct product part = *b->product;
    if (b->depth.blocks == 1)
        return part;
    ptrdiff_t first = edge(b->depth, index);
    part.depth = edge(b->depth, index + 1) - (int)first;
    part.a += first * part.a_step;
    part.b += first * (part.b_panel ? b->kernels->product->skipping_columns : part.columns);
    part.output += (ptrdiff_t)index * part.rows * part.columns;
    part.biases = index == 0 ? part.biases : NULL;
    return part;
}

static void multiply_block(void *context, int task, int worker)
{
    const struct blocks *b = context;
    void *scratch = pass_scratch(b->pass, worker);
    if (task == block_count(b)) {
        const struct product *small = b->cut.beside;
        b->kernels->product->multiply(
            small, (struct product_block){0, small->rows, 0, small->columns}, scratch);
        return;
    }
    int per_part = b->rows.blocks * b->columns.blocks, index = task % per_part;
    int i = b->cut.by_rows ? index / b->columns.blocks : index % b->rows.blocks;
    int j = b->cut.by_rows ? index % b->columns.blocks : index / b->rows.blocks;
    struct product part = part_of(b, task / per_part);
    struct product_block block = {edge(b->rows, i), edge(b->rows, i + 1), edge(b->columns, j),
                                  edge(b->columns, j + 1)};
    b->kernels->product->multiply(&part, block, scratch);
}

static int task_count(const struct blocks *b)
{
    return block_count(b) + (b->cut.beside != NULL);
}

static void multiply_all(void *context, int task, int worker)
{
    for (; task < task_count(context); task++)
        multiply_block(context, task, worker);
}

static int clamp(double value, int most)
{
    return value < 1 ? 1 : value > most ? most : (int)value;
}

/* A whole number for each thread, if there is work for all. */
static int tasks_worth(const struct blocks *b, int threads)
{
    /* However few rows there are, moving the operands costs about a tile's worth. */
    const struct product *p = b->product;
    int moving = b->kernels->tile_rows;
    double tasks = ((double)p->rows + moving) * p->columns * (p->depth + moving) / SMALLEST_TASK;
    if (threads == 1 || tasks < threads)
        return clamp(tasks, threads);
    return threads * clamp(tasks / threads, TASKS_PER_THREAD);
}

/* Rows are cut finer than pays for the copies of b only to give every thread something. */
static void cut_axis(const struct blocks *b, struct axis *axis, int tasks, int threads)
{
    double wanted = (double)tasks / block_count(b);
    if (axis == &b->rows) {
        double to_fill = ceil((double)threads / block_count(b));
        wanted = fmin(wanted, to_fill * clamp(axis->size / to_fill / FEWEST_ROWS_PER_COPY, tasks));
    }
    axis->blocks = clamp(wanted, tile_count(*axis));
}

void product_run(const struct layer *layer, const struct pass *pass, const struct product *product,
                 struct product_cut cut)
{
    const struct kernels *kernels = layer->kernels;
    int tile_columns = product->skips_zeros ? kernels->product->skipping_columns
                                            : kernels->tile_vectors * kernels->width;
    struct blocks b = {
        .product = product,
        .kernels = kernels,
        .pass = pass,
        .cut = cut,
        .rows = {product->rows, product->c_transposed ? FLOATS_PER_LINE : kernels->tile_rows, 1},
        .columns = {product->columns, tile_columns, 1},
        .depth = {product->depth, 8, cut.parts},
    };
    int threads = pool_width(layer->pool), tasks = tasks_worth(&b, threads);
    int strips = cut.one_strip_each && threads < tasks ? threads : tasks;
    cut_axis(&b, cut.by_rows ? &b.rows : &b.columns, strips, threads);
    cut_axis(&b, cut.by_rows ? &b.columns : &b.rows, tasks, threads);
    if (tasks > 1)
        pool_run(layer->pool, task_count(&b), multiply_block, &b);
    else
        pool_run(layer->pool, 1, multiply_all, &b);
}

const struct bfloat16_kernels *product_rounding(const struct layer *layer,
                                                const struct product *product)
{
    enum { LEAST_SIDE = 16 }; /* each value must serve enough terms to repay rounding it */
    bool pays = product->rows >= LEAST_SIDE && product->columns >= LEAST_SIDE &&
                product->depth >= LEAST_SIDE;
    return layer->learns && pays ? layer->bfloat16 : NULL;
}

bool product_should_skip_zeros(const struct kernels *kernels, const struct product *product)
{
    enum { RUNS = 32, RUN = 8, WORTH_A_SAMPLE = 1 << 20, SHALLOWEST = 16 };
    /* In terms done the plain way: one that is left in, looking at one, and rounding one. Two of
     * them take a cycle of the costs in bfloat16.h. */
    const double term_cost = 1.25, rounding_cost = 0.05,
                 looking_cost = product->c_transposed ? 0.2 : 0.12;

    int tile = kernels->product->skipping_columns;
    double padding = ceil((double)product->columns / tile) * tile / product->columns;
    if (product->depth < SHALLOWEST || padding > 2)
        return false;
    if (product->rows <= 2) /* a plain tile would have too few sums to keep the processor busy */
        return true;
    uint64_t size = (uint64_t)product->rows * product->depth;
    if ((double)size * product->columns < WORTH_A_SAMPLE)
        return false;
    int nonzero = 0;
    for (int i = 0; i < RUNS; i++) {
        const float *run = product->a + random_below(0, i, size - RUN);
        for (int j = 0; j < RUN; j++)
            nonzero += run[j] != 0;
    }
    double all_terms = product->bfloat16 ? product->bfloat16->word_cycles + rounding_cost : 1;
    return (term_cost * nonzero / (RUNS * RUN) + looking_cost) * padding < all_terms;
}

void product_choose(const struct layer *layer, struct product *product)
{
    product->bfloat16 = product_rounding(layer, product);
    product->skips_zeros = product_should_skip_zeros(layer->kernels, product);
    if (product->skips_zeros)
        product->bfloat16 = NULL;
}
