#include "pipeline/augment.h"

#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "pipeline/windows.h"

enum choice { CHOICE_TURNS, CHOICE_FLIP_ROWS, CHOICE_FLIP_COLUMNS, CHOICE_DOWN, CHOICE_RIGHT };

struct shift {
    int input, target;
};

/* Where one side is a multiple of the other, both move by whole pixels of the coarser. */
static struct shift choose_shift(uint64_t key, enum choice choice, int most, int input, int target)
{
    if (input == 1)
        return (struct shift){0, 0};
    struct shift unit = {input % target == 0 ? input / target : 1,
                         target % input == 0 ? target / input : 1};
    int reach = (most < input ? most : input) / unit.input;
    int units = (int)random_below(key, choice, 2 * (uint64_t)reach + 1) - reach;
    return (struct shift){units * unit.input, units * unit.target};
}

struct placements augment_choose(const struct pipeline_options *options, int64_t example)
{
    const struct augment_options *augment = &options->augment;
    bool paired = options->classes == 0 && shape_is_spatial(options->target.shape);
    struct shape input = options->input.shape, target = paired ? options->target.shape : input;
    uint64_t key = random_bits(random_key(options->seed, RANDOM_AUGMENT), (uint64_t)example);

    uint64_t turns = augment->rotate90 ? random_below(key, CHOICE_TURNS, 4) : 0;
    struct placement both = {turns % 2, turns == 1 || turns == 2, turns >= 2, 0, 0};
    if (augment->flip == FLIP_VERTICAL || augment->flip == FLIP_BOTH)
        both.mirror_rows ^= random_below(key, CHOICE_FLIP_ROWS, 2);
    if (augment->flip == FLIP_HORIZONTAL || augment->flip == FLIP_BOTH)
        both.mirror_columns ^= random_below(key, CHOICE_FLIP_COLUMNS, 2);

    struct shift down = choose_shift(key, CHOICE_DOWN, augment->shift, input.height, target.height);
    struct shift right = choose_shift(key, CHOICE_RIGHT, augment->shift, input.width, target.width);
    struct placements out = {both, both};
    out.input.down = down.input;
    out.input.right = right.input;
    out.target.down = down.target;
    out.target.right = right.target;
    if (!paired)
        out.target = (struct placement){0};
    return out;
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

void augment_place(const struct samples *in, struct placement placement, void *out)
{
    int height = in->shape.height, width = in->shape.width;
    ptrdiff_t pixel = in->shape.channels * (ptrdiff_t)sample_type_info(in->type).size_bytes;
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
