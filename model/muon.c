/* Muon (Jordan and others, 2024): a matrix of weights moves along its Nesterov momentum, once the
 * singular values of that have been brought near 1. Directions that the gradient barely shows then
 * learn as fast as the strongest.
 *
 * A Newton-Schulz round is x = x p(x'x), for a polynomial p. All the rounds are done on x'x alone,
 * which is small, and their product meets x once. Each matrix is one task. */
#include <math.h>

#include "model/layers/common.h"
#include "model/network_private.h"

enum { ROUNDS = 5, SQUARES = 4, NARROWEST = 8 };

static const float POLYNOMIAL[] = {3.4445f, -4.7750f, 2.0315f};
static const float LEAST_NORM = 1e-7f;
static const float ADAM_RMS = 0.2f; /* of its usual update, so that one rate suits both */

struct matrix {
    int rows, columns, side; /* the smaller */
};

/* Of no size unless Muon takes the variable. */
static struct matrix matrix_of(const struct model *model, int layer, int variable)
{
    const struct variable_spec *spec = &model->layers[layer].description.variables[variable];
    if (model->options->optimizer != OPTIMIZER_MUON || spec->kind != KIND_WEIGHTS ||
        spec->dimensions.rank < 2)
        return (struct matrix){0};
    double rows = 1, columns = (double)spec->dimensions.sizes[spec->dimensions.rank - 1];
    for (int i = 0; i < spec->dimensions.rank - 1; i++)
        rows *= (double)spec->dimensions.sizes[i];
    if (fmin(rows, columns) < NARROWEST || rows * columns > INT32_MAX)
        return (struct matrix){0};
    return (struct matrix){(int)rows, (int)columns, (int)fmin(rows, columns)};
}

bool muon_takes(const struct model *model, int layer, int variable)
{
    return matrix_of(model, layer, variable).side > 0;
}

static size_t square_floats(struct matrix matrix)
{
    return padded_count((size_t)matrix.side * (size_t)matrix.side);
}

static size_t product_bytes(const struct network *network)
{
    return loan_aligned(network->request.engine->kernels->product->scratch_bytes);
}

size_t muon_scratch_bytes(const struct network *network)
{
    size_t floats = 0;
    for (int i = 0; i < network->stage_count; i++) {
        for (int j = 0; j < MAX_LAYER_VARIABLES; j++) {
            size_t own = square_floats(matrix_of(network->request.model, i, j));
            floats = own > floats && is_trained(network, &network->stages[i], j) ? own : floats;
        }
    }
    size_t each = floats > 0 ? product_bytes(network) + SQUARES * floats * sizeof(float) : 0;
    return each * (size_t)pool_threads(network->request.engine->pool);
}

struct workspace {
    const struct product_kernels *kernels;
    void *scratch;
    int side;
    float *gram, *factor, *total, *spare; /* [side, side] */
};

static void multiply(const struct workspace *w, struct product product)
{
    w->kernels->multiply(&product, (struct product_block){0, product.rows, 0, product.columns},
                         w->scratch);
}

static struct product plain_product(int rows, int columns, int depth, const float *a,
                                    const float *b)
{
    return (struct product){rows, columns, depth, a, .a_row = depth, .a_step = 1, .b = b};
}

static void multiply_squares(const struct workspace *w, const float *a, const float *b, float *out)
{
    struct product product = plain_product(w->side, w->side, w->side, a, b);
    product.output = out;
    multiply(w, product);
}

/* x'x of a tall matrix, and x x' of a wide one. */
static void find_gram(const struct workspace *w, struct matrix matrix, const float *x)
{
    struct product product = plain_product(w->side, w->side, matrix.columns, x, x);
    product.output = w->gram;
    if (matrix.rows < matrix.columns) {
        product.b_transposed = true;
    } else {
        product.depth = matrix.rows;
        product.a_row = 1;
        product.a_step = matrix.columns;
    }
    multiply(w, product);
}

/* Makes `total` from `gram`, for x over its norm. Returns that norm. */
static float find_total(struct workspace *w)
{
    const size_t count = (size_t)w->side * (size_t)w->side, diagonal = (size_t)w->side + 1;
    float trace = 0;
    for (size_t i = 0; i < count; i += diagonal)
        trace += w->gram[i];
    trace = fmaxf(trace, LEAST_NORM * LEAST_NORM);
    for (size_t i = 0; i < count; i++)
        w->gram[i] *= 1 / trace;

    for (int round = 0; round < ROUNDS; round++) {
        float *factor = round == 0 ? w->total : w->factor;
        multiply_squares(w, w->gram, w->gram, factor);
        for (size_t i = 0; i < count; i++)
            factor[i] = POLYNOMIAL[2] * factor[i] + POLYNOMIAL[1] * w->gram[i];
        for (size_t i = 0; i < count; i += diagonal)
            factor[i] += POLYNOMIAL[0];
        if (round + 1 < ROUNDS) {
            multiply_squares(w, w->gram, factor, w->spare);
            multiply_squares(w, factor, w->spare, w->gram);
        }
        if (round > 0) {
            float *before = w->total;
            multiply_squares(w, before, factor, w->spare);
            w->total = w->spare;
            w->spare = before;
        }
    }
    return sqrtf(trace);
}

/* Leaves the direction in place of the gradient. */
static void follow_momentum(const struct layer_variable *variable, const struct update *update)
{
    float *restrict gradient = variable->gradient, *restrict velocity = variable->slots[0];
    const float *restrict values = variable->values;
    const float momentum = update->momentum, scale = update->gradient_scale, l2 = update->l2;
    for (size_t i = 0, count = variable->count; i < count; i++) {
        float g = scale * gradient[i] + l2 * values[i];
        velocity[i] = momentum * velocity[i] + g;
        gradient[i] = g + momentum * velocity[i];
    }
}

struct muon_call {
    const struct network *network;
    struct update update;
    size_t worker_bytes;
};

static void update_matrix(const struct muon_call *call, const struct layer *layer, int index,
                          int worker)
{
    const struct network *network = call->network;
    const struct layer_variable *variable = &layer->variables[index];
    struct matrix matrix = matrix_of(network->request.model, layer->index, index);
    char *scratch = (char *)network->muon_scratch + (size_t)worker * call->worker_bytes;
    float *squares = (float *)(scratch + product_bytes(network));
    size_t floats = square_floats(matrix);
    struct workspace w = {layer->kernels->product,
                          scratch,
                          matrix.side,
                          squares,
                          squares + floats,
                          squares + 2 * floats,
                          squares + 3 * floats};
    struct update update = optimizer_for_layer(layer, call->update);
    follow_momentum(variable, &update);
    find_gram(&w, matrix, variable->gradient);
    float norm = find_total(&w);

    bool wide = matrix.rows < matrix.columns;
    struct product step =
        plain_product(matrix.rows, matrix.columns, matrix.side, wide ? w.total : variable->gradient,
                      wide ? variable->gradient : w.total);
    step.end = PRODUCT_UPDATE;
    step.target = variable_target(variable);
    step.update = &(struct update){
        .optimizer = OPTIMIZER_SGD,
        .rate = update.rate * ADAM_RMS * sqrtf((float)(wide ? matrix.columns : matrix.rows)),
        .gradient_scale = 1 / norm,
        .decay = update.decay,
        .average_rate = update.average_rate,
    };
    multiply(&w, step);
}

static void update_layer(void *context, int task, int worker)
{
    const struct muon_call *call = context;
    const struct layer *layer = &call->network->stages[task].layer;
    for (int i = 0; i < MAX_LAYER_VARIABLES; i++)
        if (layer->variables[i].gradient && muon_takes(call->network->request.model, task, i) &&
            shards_own_part(call->network, &layer->variables[i]).count > 0)
            update_matrix(call, layer, i, worker);
}

void muon_apply(const struct network *network, struct update update, double learning_rate)
{
    update.rate = (float)learning_rate; /* without Adam's correction */
    struct pool *pool = network->request.engine->pool;
    struct muon_call call = {network, update,
                             network->muon_scratch_bytes / (size_t)pool_threads(pool)};
    pool_run(pool, network->stage_count, update_layer, &call);
}
