#include "pipeline/augment.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "pipeline/windows.h"

/* Results depend on these numbers, so a new choice goes last. */
enum choice {
    CHOICE_TURNS,
    CHOICE_FLIP_ROWS,
    CHOICE_FLIP_COLUMNS,
    CHOICE_DOWN,
    CHOICE_RIGHT,
    CHOICE_ANGLE,
    CHOICE_ZOOM,
    CHOICE_BRIGHTNESS,
    CHOICE_CONTRAST,
    CHOICE_SATURATION,
    CHOICE_BLUR,
};

struct shift {
    int input, target;
};

/* The least movement that is whole pixels of both. Where neither side is a multiple of the other,
 * they differ by a border, and their pixels are of one size. */
static struct shift common_unit(int input, int target)
{
    return (struct shift){input % target == 0 ? input / target : 1,
                          target % input == 0 ? target / input : 1};
}

static double target_pixels_per_input_pixel(int input, int target)
{
    struct shift unit = common_unit(input, target);
    return (double)unit.target / unit.input;
}

static struct shift choose_shift(uint64_t key, enum choice choice, int most, int input, int target)
{
    if (input == 1)
        return (struct shift){0, 0};
    struct shift unit = common_unit(input, target);
    int reach = (most < input ? most : input) / unit.input;
    int units = (int)random_below(key, choice, 2 * (uint64_t)reach + 1) - reach;
    return (struct shift){units * unit.input, units * unit.target};
}

/* Uniform from -most to most. */
static double choose_within(uint64_t key, enum choice choice, double most)
{
    return most * (2 * random_uniform(key, choice) - 1);
}

struct changes augment_choose(const struct pipeline_options *options, int64_t example)
{
    const struct augment_options *augment = &options->augment;
    bool paired = shape_is_spatial(options->target.shape);
    struct shape input = options->input.shape, target = paired ? options->target.shape : input;
    uint64_t key = random_bits(random_key(options->seed, RANDOM_AUGMENT), (uint64_t)example);

    uint64_t turns = augment->rotate90 ? random_below(key, CHOICE_TURNS, 4) : 0;
    struct placement both = {
        .transpose = turns % 2,
        .mirror_rows = turns == 1 || turns == 2,
        .mirror_columns = turns >= 2,
        .radians = choose_within(key, CHOICE_ANGLE, augment->rotate) * (M_PI / 180),
        .zoom = 1 + choose_within(key, CHOICE_ZOOM, augment->zoom),
        .pixel_aspect = 1,
    };
    if (augment->flip == FLIP_VERTICAL || augment->flip == FLIP_BOTH)
        both.mirror_rows ^= random_below(key, CHOICE_FLIP_ROWS, 2);
    if (augment->flip == FLIP_HORIZONTAL || augment->flip == FLIP_BOTH)
        both.mirror_columns ^= random_below(key, CHOICE_FLIP_COLUMNS, 2);

    struct shift down = choose_shift(key, CHOICE_DOWN, augment->shift, input.height, target.height);
    struct shift right = choose_shift(key, CHOICE_RIGHT, augment->shift, input.width, target.width);
    struct look look = {
        .brightness = 1 + choose_within(key, CHOICE_BRIGHTNESS, augment->brightness),
        .contrast = 1 + choose_within(key, CHOICE_CONTRAST, augment->contrast),
        .saturation = 1 + choose_within(key, CHOICE_SATURATION, augment->saturation),
    };
    struct changes out = {{both, look}, {both, look}};
    out.input.look.blur = augment->blur * random_uniform(key, CHOICE_BLUR);
    out.input.placement.down = down.input;
    out.input.placement.right = right.input;
    out.target.placement.down = down.target;
    out.target.placement.right = right.target;
    out.target.placement.pixel_aspect = target_pixels_per_input_pixel(input.height, target.height) /
                                        target_pixels_per_input_pixel(input.width, target.width);
    if (!paired)
        out.target.placement = (struct placement){.zoom = 1, .pixel_aspect = 1};
    if (!paired || !augment->recolor_target)
        out.target.look = (struct look){1, 1, 1, 0};
    return out;
}

/* The series of e^ix for |x| <= pi, since the C library's functions differ between CPUs. */
static void cosine_and_sine(double x, double *cosine, double *sine)
{
    double sums[4] = {0}, term = 1;
    for (int n = 0; n < 28; n++) {
        sums[n % 4] += term;
        term *= x / (n + 1);
    }
    *cosine = sums[0] - sums[2];
    *sine = sums[1] - sums[3];
}

/* `down` and `across` are the steps before mirroring, and `size` is the source's along the axis. */
static struct source_axis make_axis(const struct placement *placement, struct shape shape,
                                    double down, double across, bool mirrored, int size)
{
    double gain = (mirrored ? -1 : 1) / placement->zoom;
    double centre = down * ((shape.height - 1) / 2.0 + placement->down) +
                    across * ((shape.width - 1) / 2.0 + placement->right);
    return (struct source_axis){(size - 1) / 2.0 - gain * centre, gain * down, gain * across};
}

struct source_map augment_source_map(const struct placement *placement, struct shape shape)
{
    double cosine, sine, aspect = placement->pixel_aspect;
    cosine_and_sine(placement->radians, &cosine, &sine);
    struct source_axis row =
        make_axis(placement, shape, cosine, sine * aspect, placement->mirror_rows, shape.height);
    struct source_axis column =
        make_axis(placement, shape, -sine / aspect, cosine, placement->mirror_columns, shape.width);
    return placement->transpose ? (struct source_map){column, row}
                                : (struct source_map){row, column};
}

static void place_nearest(const struct samples *in, struct source_map map, size_t pixel_bytes,
                          char *out)
{
    int height = in->shape.height, width = in->shape.width;
    memset(out, 0, samples_size_bytes(in));
    for (int y = 0; y < height; y++) {
        double first_row = map.row.start + y * map.row.down + 0.5;
        double first_column = map.column.start + y * map.column.down + 0.5;
        for (int x = 0; x < width; x++, out += pixel_bytes) {
            double row = first_row + x * map.row.across,
                   column = first_column + x * map.column.across;
            if (row < 0 || row >= height || column < 0 || column >= width)
                continue;
            const char *from =
                (const char *)in->data +
                ((size_t)(int)row * (size_t)width + (size_t)(int)column) * pixel_bytes;
            if (pixel_bytes == 1)
                *out = *from;
            else
                memcpy(out, from, pixel_bytes);
        }
    }
}

static inline void gather(char *out, const char *in, ptrdiff_t stride, int count,
                          size_t pixel_bytes)
{
    for (int i = 0; i < count; i++)
        memcpy(out + (size_t)i * pixel_bytes, in + i * stride, pixel_bytes);
}

/* The usual sizes of a pixel get a loop of their own, in which the copy is no call. */
static void gather_row(char *out, const char *in, ptrdiff_t stride, int count, size_t pixel_bytes)
{
    if (stride == (ptrdiff_t)pixel_bytes)
        memcpy(out, in, (size_t)count * pixel_bytes);
    else if (pixel_bytes == 1)
        gather(out, in, stride, count, 1);
    else if (pixel_bytes == 2)
        gather(out, in, stride, count, 2);
    else if (pixel_bytes == 3)
        gather(out, in, stride, count, 3);
    else
        gather(out, in, stride, count, pixel_bytes);
}

static void place_whole(const struct samples *in, struct placement placement, ptrdiff_t pixel,
                        void *out)
{
    int height = in->shape.height, width = in->shape.width;
    ptrdiff_t row = width * pixel;
    ptrdiff_t y_stride = placement.transpose ? pixel : row;
    ptrdiff_t x_stride = placement.transpose ? row : pixel;
    if (placement.down != 0 || placement.right != 0)
        memset(out, 0, samples_size_bytes(in));

    int left = placement.right > 0 ? placement.right : 0, count = width - abs(placement.right);
    int first_x = left - placement.right;
    if (placement.mirror_columns)
        first_x = width - 1 - first_x;
    for (int y = 0; y < height && count > 0; y++) {
        int from_y = y - placement.down;
        if (from_y < 0 || from_y >= height)
            continue;
        if (placement.mirror_rows)
            from_y = height - 1 - from_y;
        gather_row((char *)out + y * row + left * pixel,
                   (const char *)in->data + from_y * y_stride + first_x * x_stride,
                   placement.mirror_columns ? -x_stride : x_stride, count, (size_t)pixel);
    }
}

void augment_place(const struct samples *in, const struct placement *placement, void *out)
{
    size_t pixel_bytes = (size_t)in->shape.channels * sample_type_info(in->type).size_bytes;
    if (placement_is_whole(placement))
        place_whole(in, *placement, (ptrdiff_t)pixel_bytes, out);
    else
        place_nearest(in, augment_source_map(placement, in->shape), pixel_bytes, out);
}
