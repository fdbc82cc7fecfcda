#include "session/tiler.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "model/layers/layer.h"
#include "pipeline/codec/image.h"
#include "pipeline/target/target.h"

enum { ROWS, COLUMNS };

/* A tile is about TILE_SIDE square. Where a model sees far it is larger, so that less of it is
 * overlap, as far as the layers' outputs stay within TILE_BYTES. */
enum { TILE_SIDE = 256, OVERLAPS_PER_TILE = 6, TILE_BYTES = 96 << 20 };

/* What a layer's output is to the image, along one axis. */
struct reach {
    int64_t up, down; /* its size over the image's, in lowest terms */
    int64_t margin;   /* outputs at each end that feel the edge */
};

/* How one axis is cut. All in input pixels, but for those that say `output`. */
struct axis {
    struct reach reach; /* of the last layer */
    int64_t alignment;  /* shifting the input by this shifts every layer by whole elements */
    int64_t overlap;    /* between neighbouring tiles, at least */
    int64_t trained, trained_output; /* the sizes that the model was made for */

    int64_t size, padded, tile, advance;
    int64_t output_size, output_tile;
    int tiles;
};

struct tiler {
    struct model *model;
    struct engine *engine;
    enum precision precision;
    struct axis axes[2];
    int64_t tile_pixels;
    struct shape *shapes; /* scratch: [layer_count] */

    struct network *network;
    struct shape tile, output_tile; /* of `network` */
    struct buffer window;           /* its input */
};

static int64_t gcd(int64_t a, int64_t b)
{
    assert(a > 0);
    return b == 0 ? a : gcd(b, a % b);
}

static int64_t divide_up(int64_t a, int64_t b)
{
    assert(b > 0);
    return (a + b - 1) / b;
}

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static int along(struct extent extent, int axis)
{
    return axis == ROWS ? extent.height : extent.width;
}

static struct reach reach_through(const struct layer_options *layer, struct reach in, int axis)
{
    struct layer_reach own = layer_reach(layer);
    int64_t up = larger(along(own.up, axis), 1), down = larger(along(own.down, axis), 1);
    in = (struct reach){in.up * up, in.down * down,
                        divide_up(in.margin * up + along(own.border, axis), down)};
    int64_t common = gcd(in.up, in.down);
    return (struct reach){in.up / common, in.down / common, in.margin};
}

struct layer_extent {
    struct reach reaches[2];
    int last_reader;
};

static void measure_axis(struct axis *out, const struct model *model, int axis,
                         struct layer_extent *extents)
{
    const struct model_options *options = model_options(model);
    out->alignment = 1;
    for (int i = 0; i < options->layer_count; i++) {
        const struct layer_options *layer = &options->layers[i];
        struct reach in = {1, 1, 0};
        for (const int *from = layer->from; from < layer->from + layer->from_count; from++) {
            if (*from == TOPOLOGY_INPUT)
                continue;
            extents[*from].last_reader = i;
            if (extents[*from].reaches[axis].margin >= in.margin)
                in = extents[*from].reaches[axis];
        }
        out->reach = extents[i].reaches[axis] = reach_through(layer, in, axis);
        out->alignment *= out->reach.down / gcd(out->alignment, out->reach.down);
    }

    const struct topology *topology = model_topology(model);
    struct shape input = topology->input,
                 output = topology->layers[options->layer_count - 1].output;
    out->trained = axis == ROWS ? input.height : input.width;
    out->trained_output = axis == ROWS ? output.height : output.width;
    /* Sizes that are congruent differ in their outputs by exactly the scale, so `valid` padding
     * takes as much from any of them. */
    int64_t shrinkage =
        divide_up(out->trained * out->reach.up, out->reach.down) - out->trained_output;
    int64_t lost = 2 * out->reach.margin + larger(shrinkage, 0) + 1;
    out->overlap = divide_up(lost * out->reach.down, out->reach.up);
}

/* Per input pixel, of the layers' outputs that are needed at one time. The network's own figure
 * would not do: it varies with the threads, and so then would the tiles, and the rounding. */
static double peak_bytes(const struct topology *topology, const struct layer_extent *extents)
{
    double peak = 0;
    for (int now = 0; now < topology->layer_count; now++) {
        double values = topology->input.channels;
        for (int i = 0; i <= now; i++) {
            struct reach rows = extents[i].reaches[ROWS], columns = extents[i].reaches[COLUMNS];
            if (i == now || extents[i].last_reader >= now)
                values += topology->layers[i].output.channels * (double)(rows.up * columns.up) /
                          (double)(rows.down * columns.down);
        }
        peak = fmax(peak, values * sizeof(float));
    }
    return peak;
}

static void measure(struct tiler *tiler, struct layer_extent *extents)
{
    double wanted = 1;
    for (int axis = ROWS; axis <= COLUMNS; axis++) {
        measure_axis(&tiler->axes[axis], tiler->model, axis, extents);
        wanted *= (double)larger(TILE_SIDE, OVERLAPS_PER_TILE * tiler->axes[axis].overlap);
    }
    tiler->tile_pixels =
        (int64_t)fmin(wanted, TILE_BYTES / peak_bytes(model_topology(tiler->model), extents));
}

/* Global pooling inside a network takes any size too, but what it gives depends on the tile. That
 * would show as seams in a picture; in a mask it seldom changes a class. */
static bool has_variables_of_fixed_size(const struct model *model)
{
    const struct topology *topology = model_topology(model);
    for (int i = 0; i < topology->layer_count; i++) {
        const struct topology_layer *layer = &topology->layers[i];
        int from = layer->from[0];
        if (layer->variable_count > 0 &&
            layer_reach(&model_options(model)->layers[i]).whole_image &&
            shape_is_spatial(from == TOPOLOGY_INPUT ? topology->input
                                                    : topology->layers[from].output))
            return true;
    }
    return false;
}

bool takes_any_size(const struct model *model, const struct pipeline_options *options)
{
    const struct topology *topology = model_topology(model);
    struct shape output = topology->layers[topology->layer_count - 1].output;
    return shape_is_spatial(options->target.shape) &&
           shape_equal(output, target_output_shape(options)) &&
           (target_of(options)->discrete ? !has_variables_of_fixed_size(model)
                                         : model_is_fully_convolutional(model));
}

enum td_status tiler_create(struct model *model, struct engine *engine, enum precision precision,
                            struct tiler **out, struct td_error *err)
{
    size_t layers = (size_t)model_options(model)->layer_count;
    struct tiler *tiler = malloc(sizeof *tiler);
    struct layer_extent *extents = calloc(layers, sizeof *extents);
    struct shape *shapes = calloc(layers, sizeof *shapes);
    *out = NULL;
    if (!tiler || !extents || !shapes) {
        free(tiler), free(extents), free(shapes);
        return td_no_memory(err);
    }
    *tiler =
        (struct tiler){.model = model, .engine = engine, .precision = precision, .shapes = shapes};
    measure(tiler, extents);
    free(extents);
    *out = tiler;
    return TD_OK;
}

void tiler_destroy(struct tiler *tiler)
{
    if (!tiler)
        return;
    network_destroy(tiler->network);
    buffer_free(&tiler->window);
    free(tiler->shapes);
    free(tiler);
}

struct extent tiler_alignment(const struct tiler *tiler)
{
    return (struct extent){(int)tiler->axes[ROWS].alignment, (int)tiler->axes[COLUMNS].alignment};
}

static int enlargement(const struct axis *axis)
{
    bool exact = axis->reach.down == 1 && axis->trained * axis->reach.up == axis->trained_output;
    return exact ? (int)axis->reach.up : 0;
}

struct extent tiler_enlargement(const struct tiler *tiler)
{
    return (struct extent){enlargement(&tiler->axes[ROWS]), enlargement(&tiler->axes[COLUMNS])};
}

void tiler_load_variables(struct tiler *tiler)
{
    if (tiler->network)
        network_load_variables(tiler->network);
}

static int64_t to_output(const struct axis *axis, int64_t pixels)
{
    return pixels * axis->reach.up / axis->reach.down;
}

/* The least size from `size` on at which every layer pads as it did in training. */
static int64_t congruent(const struct axis *axis, int64_t size)
{
    return size + ((axis->trained - size) % axis->alignment + axis->alignment) % axis->alignment;
}

/* Cuts the axis into the fewest equal tiles of about `side`. */
static void cut_axis(struct axis *axis, int64_t size, int64_t side)
{
    int64_t overlap = axis->overlap;
    side = larger(side, 2 * overlap);
    axis->size = size;
    axis->padded = congruent(axis, size);
    int64_t tiles = axis->padded <= side ? 1 : divide_up(axis->padded - overlap, side - overlap);
    axis->advance =
        divide_up(divide_up(axis->padded - overlap, tiles), axis->alignment) * axis->alignment;
    axis->tile = congruent(axis, axis->advance + overlap);
    if (tiles == 1 || axis->tile >= axis->padded)
        axis->tile = axis->advance = axis->padded;
    axis->tiles = 1 + (int)divide_up(axis->padded - axis->tile, axis->advance);
    axis->output_tile = axis->trained_output + to_output(axis, axis->tile - axis->trained);
    axis->output_size = axis->output_tile + to_output(axis, axis->padded - axis->tile) -
                        to_output(axis, axis->padded - size);
}

static enum td_status fail_too_small(struct shape input, struct td_error *err)
{
    return td_fail(err, TD_BAD_DATA, "%s is too small for the model's `valid` padding",
                   shape_format(input).text);
}

static enum td_status plan_network(struct tiler *tiler, struct shape tile, struct shape input,
                                   struct td_error *err)
{
    network_destroy(tiler->network);
    tiler->network = NULL;
    enum td_status st = model_shapes_for(tiler->model, tile, tiler->shapes, err);
    if (st != TD_OK)
        return st == TD_BAD_JOB ? fail_too_small(input, err) : st;
    tiler->tile = tile;
    tiler->output_tile = tiler->shapes[model_options(tiler->model)->layer_count - 1];
    buffer_clear(&tiler->window);
    if (!buffer_extend(&tiler->window, shape_size(tile) * sizeof(float)))
        return td_no_memory(err);
    struct network_request request = {tiler->model, tiler->engine, tile, .max_batch = 1,
                                      .precision = tiler->precision};
    TD_TRY(network_create(&request, &tiler->network, err));
    network_load_variables(tiler->network);
    return TD_OK;
}

enum td_status tiler_plan(struct tiler *tiler, struct shape input, struct shape *output,
                          struct td_error *err)
{
    struct axis *rows = &tiler->axes[ROWS], *columns = &tiler->axes[COLUMNS];
    cut_axis(rows, input.height, (int64_t)sqrt((double)tiler->tile_pixels));
    /* A low image, such as a sound, gets wide tiles. */
    cut_axis(columns, input.width, tiler->tile_pixels / rows->tile);
    if (rows->output_size < 1 || columns->output_size < 1)
        return fail_too_small(input, err);
    if ((double)rows->output_size * (double)columns->output_size > MAX_IMAGE_PIXELS)
        return td_fail(err, TD_BAD_DATA, "the output for %s would pass the limit of %d megapixels",
                       shape_format(input).text, MAX_IMAGE_PIXELS / 1000000);

    struct shape tile = shape_of_image((int)rows->tile, (int)columns->tile, input.channels);
    if (!tiler->network || !shape_equal(tile, tiler->tile))
        TD_TRY(plan_network(tiler, tile, input, err));
    *output = shape_of_image((int)rows->output_size, (int)columns->output_size,
                             tiler->output_tile.channels);
    return TD_OK;
}

static int64_t mirrored(const struct axis *axis, int64_t position)
{
    position %= 2 * axis->size;
    return position < axis->size ? position : 2 * axis->size - 1 - position;
}

static void load(const struct tiler_image *image, int64_t first, int64_t count, float *out)
{
    if (!image->scaling) {
        memcpy(out, (const float *)image->values + first, (size_t)count * sizeof *out);
        return;
    }
    size_t offset = (size_t)first * sample_type_info(image->scaling->type).size_bytes;
    scaling_apply(image->scaling, (const char *)image->values + offset, (size_t)count, out);
}

static void store(const struct tiler_image *image, int64_t first, int64_t count, const float *in)
{
    if (!image->scaling) {
        memcpy((float *)image->values + first, in, (size_t)count * sizeof *in);
        return;
    }
    size_t offset = (size_t)first * sample_type_info(image->scaling->type).size_bytes;
    scaling_undo(image->scaling, in, (size_t)count, (char *)image->values + offset);
}

/* One tile along one axis: where it reads, and the outputs [first, end) that it is trusted with. */
struct piece {
    int64_t origin, output_origin, first, end;
};

static struct piece piece_of(const struct axis *axis, int index)
{
    bool last = index == axis->tiles - 1;
    int64_t origin = last ? axis->padded - axis->tile : index * axis->advance;
    int64_t output_origin = to_output(axis, origin);
    int64_t end = output_origin + axis->output_tile - (last ? 0 : axis->reach.margin);
    return (struct piece){origin, output_origin, index ? output_origin + axis->reach.margin : 0,
                          end < axis->output_size ? end : axis->output_size};
}

static void read_tile(struct tiler *tiler, const struct tiler_image *image, int64_t top,
                      int64_t left)
{
    const struct axis *rows = &tiler->axes[ROWS], *columns = &tiler->axes[COLUMNS];
    int64_t channels = tiler->tile.channels;
    int64_t inside = columns->size - left < columns->tile ? columns->size - left : columns->tile;
    float *out = (float *)tiler->window.data;
    for (int64_t y = 0; y < rows->tile; y++, out += columns->tile * channels) {
        int64_t row = mirrored(rows, top + y) * columns->size;
        load(image, (row + left) * channels, inside * channels, out);
        for (int64_t x = inside; x < columns->tile; x++)
            load(image, (row + mirrored(columns, left + x)) * channels, channels,
                 out + x * channels);
    }
}

static void write_tile(const struct tiler *tiler, const struct tiler_image *image,
                       const float *tile, struct piece row, struct piece column)
{
    int64_t channels = tiler->output_tile.channels;
    for (int64_t y = row.first; y < row.end && column.first < column.end; y++) {
        int64_t from = (y - row.output_origin) * tiler->output_tile.width + column.first -
                       column.output_origin;
        int64_t to = y * tiler->axes[COLUMNS].output_size + column.first;
        if (image->pick)
            image->pick(tile + from * channels, (int)channels, (size_t)(column.end - column.first),
                        (uint8_t *)image->values + to);
        else
            store(image, to * channels, (column.end - column.first) * channels,
                  tile + from * channels);
    }
}

enum td_status tiler_run(struct tiler *tiler, const struct tiler_image *input,
                         const struct tiler_image *output, const struct progress *progress)
{
    int across = tiler->axes[COLUMNS].tiles, count = tiler->axes[ROWS].tiles * across;
    for (int i = 0; i < count; i++) {
        if (!progress_update(progress, "tiles", (uint64_t)i, (uint64_t)count))
            return TD_CANCELLED;
        struct piece row = piece_of(&tiler->axes[ROWS], i / across);
        struct piece column = piece_of(&tiler->axes[COLUMNS], i % across);
        read_tile(tiler, input, row.origin, column.origin);
        const float *tile = network_infer(tiler->network, (const float *)tiler->window.data, 1);
        write_tile(tiler, output, tile, row, column);
    }
    return TD_OK;
}
