#include "tests/model/reference.h"

#include <math.h>

struct tensor {
    double *values;
    struct shape shape;
    int count;
};

static double *at(struct tensor t, int example, int y, int x)
{
    return t.values + ((example * t.shape.height + y) * t.shape.width + x) * t.shape.channels;
}

static size_t size_of(struct tensor t)
{
    return t.count * shape_size(t.shape);
}

/* The place along one axis of cell `tap` of the window that gives output `index`. */
static int place(enum padding padding, int pad, int inputs, int outputs, int size, int stride,
                 int dilation, int index, int tap)
{
    dilation += dilation == 0;
    int missing = (outputs - 1) * stride + (size - 1) * dilation + 1 - inputs;
    return index * stride + tap * dilation -
           (padding == PADDING_SAME && missing > 0 ? missing / 2 : pad);
}

/* The pixel of `image` under cell `tap` of the window that gives `pixel` of `result`, or NULL. */
static double *under(const struct layer_options *layer, struct extent size, struct tensor image,
                     struct tensor result, int pixel, int tap)
{
    struct shape in = image.shape, out = result.shape;
    int y = place(layer->padding, layer->pad.height, in.height, out.height, size.height,
                  layer->stride.height, layer->dilation.height, pixel / out.width % out.height,
                  tap / size.width);
    int x = place(layer->padding, layer->pad.width, in.width, out.width, size.width,
                  layer->stride.width, layer->dilation.width, pixel % out.width, tap % size.width);
    if (y < 0 || y >= in.height || x < 0 || x >= in.width)
        return NULL;
    return at(image, pixel / out.width / out.height, y, x);
}

static int pixels(struct tensor t)
{
    return t.count * t.shape.height * t.shape.width;
}

/* The transposed kind sends the same products the other way. */
static void convolve(const struct layer_options *layer, const double *w, struct tensor x,
                     struct tensor y)
{
    bool transposed = layer->type == LAYER_CONV2D_TRANSPOSE;
    struct tensor image = transposed ? y : x, result = transposed ? x : y;
    int groups = layer->groups ? layer->groups : 1;
    int in = image.shape.channels / groups, out = result.shape.channels;
    for (int pixel = 0; pixel < pixels(result); pixel++) {
        for (int tap = 0; tap < layer->kernel.height * layer->kernel.width; tap++) {
            double *cell = under(layer, layer->kernel, image, result, pixel, tap);
            for (int i = 0; cell && i < in; i++) {
                for (int o = 0; o < out; o++) {
                    double weight = w[(tap * in + i) * out + o];
                    if (transposed)
                        cell[i] += weight * result.values[pixel * out + o];
                    else
                        result.values[pixel * out + o] +=
                            weight * cell[o / (out / groups) * in + i];
                }
            }
        }
    }
}

static void pool(struct layer_options layer, struct tensor x, struct tensor y)
{
    bool maximum = layer.type == LAYER_MAX_POOL || layer.type == LAYER_GLOBAL_MAX_POOL;
    if (layer.type == LAYER_GLOBAL_MAX_POOL || layer.type == LAYER_GLOBAL_AVG_POOL)
        layer.size = layer.stride = (struct extent){x.shape.height, x.shape.width};
    for (size_t i = 0; i < size_of(y); i++) {
        double sum = 0, cells = 0, largest = -INFINITY;
        for (int tap = 0; tap < layer.size.height * layer.size.width; tap++) {
            const double *cell = under(&layer, layer.size, x, y, (int)i / y.shape.channels, tap);
            if (cell) {
                sum += cell[i % y.shape.channels];
                largest = fmax(largest, cell[i % y.shape.channels]);
                cells++;
            }
        }
        y.values[i] = maximum ? largest : sum / cells;
    }
}

static void dense(const double *w, struct tensor x, struct tensor y)
{
    size_t inputs = shape_size(x.shape), units = shape_size(y.shape);
    for (int n = 0; n < x.count; n++)
        for (size_t i = 0; i < inputs; i++)
            for (size_t j = 0; j < units; j++)
                y.values[n * units + j] += x.values[n * inputs + i] * w[i * units + j];
}

static void batch_norm(double *const *v, double epsilon, bool measure, struct tensor x,
                       struct tensor y)
{
    size_t channels = x.shape.channels;
    for (size_t c = 0; c < channels; c++) {
        double mean = measure ? 0 : v[2][c], variance = measure ? 0 : v[3][c];
        for (size_t i = c; measure && i < size_of(x); i += channels)
            mean += x.values[i] / pixels(x);
        for (size_t i = c; measure && i < size_of(x); i += channels)
            variance += (x.values[i] - mean) * (x.values[i] - mean) / pixels(x);
        for (size_t i = c; i < size_of(x); i += channels)
            y.values[i] = v[0][c] * (x.values[i] - mean) / sqrt(variance + epsilon) + v[1][c];
    }
}

static void layer_norm(double *const *v, double epsilon, struct tensor x, struct tensor y)
{
    size_t channels = x.shape.channels;
    for (size_t first = 0; first < size_of(x); first += channels) {
        double mean = 0, variance = 0;
        for (size_t c = 0; c < channels; c++)
            mean += x.values[first + c] / (double)channels;
        for (size_t c = 0; c < channels; c++)
            variance += pow(x.values[first + c] - mean, 2) / (double)channels;
        for (size_t c = 0; c < channels; c++)
            y.values[first + c] =
                v[0][c] * (x.values[first + c] - mean) / sqrt(variance + epsilon) + v[1][c];
    }
}

/* Element i of `y`, in an operand that may have one pixel. */
static double operand(struct tensor t, struct tensor y, size_t i)
{
    return t.values[i / shape_size(y.shape) * shape_size(t.shape) + i % shape_size(t.shape)];
}

/* How much of input `cell` is in output `index`, along one axis. */
static double share(enum interpolation interpolation, int factor, int cells, int cell, int index)
{
    if (interpolation == INTERPOLATION_NEAREST)
        return index / factor == cell;
    double centre = fmin(fmax((index + 0.5) / factor, 0.5), cells - 0.5);
    return fmax(0, 1 - fabs(centre - (cell + 0.5)));
}

static void enlarge(const struct layer_options *layer, struct tensor x, struct tensor y)
{
    struct extent f = layer->factor;
    for (int pixel = 0; pixel < pixels(y); pixel++) {
        int n = pixel / y.shape.width / y.shape.height;
        int row = pixel / y.shape.width % y.shape.height, column = pixel % y.shape.width;
        double *out = at(y, n, row, column);
        for (int c = 0; layer->type == LAYER_PIXEL_SHUFFLE && c < y.shape.channels; c++)
            out[c] =
                at(x, n, row / f.height,
                   column / f.width)[(c * f.height + row % f.height) * f.width + column % f.width];
        for (int i = 0; layer->type == LAYER_UPSAMPLE && i < x.shape.height * x.shape.width; i++) {
            int r = i / x.shape.width, s = i % x.shape.width;
            double weight = share(layer->interpolation, f.height, x.shape.height, r, row) *
                            share(layer->interpolation, f.width, x.shape.width, s, column);
            for (int c = 0; weight > 0 && c < y.shape.channels; c++)
                out[c] += weight * at(x, n, r, s)[c];
        }
    }
}

static struct tensor tensor_of(const struct reference *r, int layer)
{
    const struct topology *topology = model_topology(r->rig->model);
    if (layer == TOPOLOGY_INPUT)
        return (struct tensor){r->inputs, topology->input, r->rig->batch.size};
    return (struct tensor){r->outputs[layer], topology->layers[layer].output, r->rig->batch.size};
}

static void merge(const struct reference *r, const struct layer_options *layer, struct tensor y)
{
    for (int j = 0, channel = 0; j < layer->from_count; j++) {
        struct tensor x = tensor_of(r, layer->from[j]);
        int own = x.shape.channels;
        for (size_t i = 0; i < size_of(x); i++)
            y.values[i / own * y.shape.channels + channel + i % own] += x.values[i];
        channel += layer->type == LAYER_CONCAT ? own : 0;
    }
}

static double activate(enum activation activation, double x)
{
    switch (activation) {
    case ACTIVATION_RELU:
        return fmax(x, 0);
    case ACTIVATION_LEAKY_RELU:
        return fmax(x, 0.2 * x);
    case ACTIVATION_SIGMOID:
        return 1 / (1 + exp(-x));
    case ACTIVATION_TANH:
        return tanh(x);
    case ACTIVATION_GELU:
        return x * erfc(-x / sqrt(2)) / 2;
    case ACTIVATION_SILU:
        return x / (1 + exp(-x));
    case ACTIVATION_HARD_SWISH:
        return x * fmin(fmax(x + 3, 0), 6) / 6;
    case ACTIVATION_HARD_SIGMOID:
        return fmin(fmax(x + 3, 0), 6) / 6;
    case ACTIVATION_RELU6:
        return fmin(fmax(x, 0), 6);
    default:
        return x;
    }
}

static void run_layer(const struct reference *r, int index)
{
    const struct layer_options *layer = &r->rig->layers[index];
    double *const *v = r->variables[index];
    struct tensor x = tensor_of(r, layer->from[0]), y = tensor_of(r, index);
    bool learns = layer->trainable && model_topology(r->rig->model)->layers[index].has_gradient;
    memset(y.values, 0, size_of(y) * sizeof *y.values);
    if (layer->type == LAYER_DENSE)
        dense(v[0], x, y);
    else if (layer->type == LAYER_CONV2D || layer->type == LAYER_CONV2D_TRANSPOSE)
        convolve(layer, v[0], x, y);
    else if (layer->type == LAYER_BATCH_NORM)
        batch_norm(v, layer->epsilon,
                   r->training && learns && layer->statistics == STATISTICS_BATCH, x, y);
    else if (layer->type == LAYER_LAYER_NORM)
        layer_norm(v, layer->epsilon, x, y);
    else if (layer->type == LAYER_UPSAMPLE || layer->type == LAYER_PIXEL_SHUFFLE)
        enlarge(layer, x, y);
    else if (layer->type == LAYER_MULTIPLY)
        for (size_t i = 0; i < size_of(y); i++)
            y.values[i] = operand(x, y, i) * operand(tensor_of(r, layer->from[1]), y, i);
    else if (layer->type == LAYER_SCALE)
        for (size_t i = 0; i < size_of(y); i++)
            y.values[i] = x.values[i] * v[0][i % y.shape.channels];
    else if (layer->type == LAYER_ADD || layer->type == LAYER_CONCAT ||
             layer->type == LAYER_DROPOUT)
        merge(r, layer, y);
    else
        pool(*layer, x, y);
    for (size_t i = 0; i < size_of(y); i++) {
        if (layer->type == LAYER_DROPOUT && r->training)
            y.values[i] *= r->kept[index][i] / layer->keep_probability;
        double bias = layer->bias ? v[1][i % y.shape.channels] : 0;
        y.values[i] = activate(layer->activation, y.values[i] + bias);
    }
}

static double data_loss(const struct rig *rig, struct tensor y)
{
    double sum = 0;
    if (rig->options.loss != LOSS_SOFTMAX_CROSS_ENTROPY) {
        for (size_t i = 0; i < size_of(y); i++)
            sum += pow(fabs(y.values[i] - rig->batch.targets[i]),
                       rig->options.loss == LOSS_MSE ? 2 : 1);
        return sum / (double)size_of(y);
    }
    for (int n = 0; n < y.count; n++) {
        const double *logits = at(y, n, 0, 0);
        const float *weights = rig->options.class_weights.values;
        int label = rig->batch.labels[n];
        size_t classes = shape_size(y.shape);
        double total = 0, smoothing = rig->options.label_smoothing;
        for (size_t i = 0; i < classes; i++)
            total += exp(logits[i]);
        for (size_t i = 0; i < classes; i++) {
            double truth = (1 - smoothing) * (i == (size_t)label) + smoothing / (double)classes;
            sum += (weights ? weights[label] : 1) * truth * (log(total) - logits[i]);
        }
    }
    return sum / y.count;
}

double reference_run(struct reference *reference)
{
    const struct rig *rig = reference->rig;
    double squares = 0;
    for (int i = 0; i < rig->options.layer_count; i++) {
        run_layer(reference, i);
        const struct variable *weights = model_inference_variable(rig->model, i, "weights");
        for (size_t j = 0; weights && j < weights->count; j++)
            squares += reference->variables[i][0][j] * reference->variables[i][0][j];
    }
    return data_loss(rig, tensor_of(reference, rig->options.layer_count - 1)) +
           rig->options.l2 * squares / 2;
}

static double *widened(struct rig *rig, const float *values, size_t count)
{
    double *copy = arena_alloc(&rig->arena, count, sizeof *copy);
    for (size_t i = 0; i < count; i++)
        copy[i] = values[i];
    return copy;
}

void reference_create(struct reference *reference, struct rig *rig, bool training)
{
    const struct topology *topology = model_topology(rig->model);
    *reference = (struct reference){.rig = rig, .training = training};
    reference->inputs =
        widened(rig, rig->batch.inputs, rig->batch.size * shape_size(topology->input));
    for (int i = 0; i < topology->layer_count; i++) {
        const struct topology_layer *layer = &topology->layers[i];
        size_t count = rig->batch.size * shape_size(layer->output);
        reference->outputs[i] = arena_alloc(&rig->arena, count, sizeof(double));
        reference->kept[i] = arena_alloc(&rig->arena, count, sizeof(bool));
        for (int j = 0; j < layer->variable_count; j++) {
            const char *name = layer->variables[j].name;
            const struct variable *variable =
                training ? rig_find(rig, arena_printf(&rig->arena, "%s/%s", layer->name, name))
                         : model_inference_variable(rig->model, i, name);
            reference->variables[i][j] = widened(rig, variable->values, variable->count);
        }
    }
}
