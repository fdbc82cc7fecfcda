#include "model/kernels/conv/squares.h"

static struct patch patch_at(ptrdiff_t image, int y, int x, int side, int height, int width,
                             int channels)
{
    return (struct patch){
        .offset = ((image * height + y) * width + x) * channels,
        .top = larger(0, -y),
        .bottom = smaller(side, height - y),
        .left = larger(0, -x),
        .right = smaller(side, width - x),
    };
}

struct square_list list_squares(const struct correlation *c, struct range squares, bool pools,
                                struct patch *room)
{
    int side = square_side(c), inputs = c->input_channels, outputs = c->output_channels;
    int down = divide_up(c->y.outputs, side), across = divide_up(c->x.outputs, side);
    int height = c->y.outputs >> pools, width = c->x.outputs >> pools;
    ptrdiff_t row = squares.first / across, image = row / down;
    int y = row % down * side, x = squares.first % across * side;
    for (int t = 0; t < squares.count; t++) {
        room[t] = patch_at(image, y - c->y.padding, x - c->x.padding, WINOGRAD_SIDE, c->y.inputs,
                           c->x.inputs, inputs);
        room[squares.count + t] =
            patch_at(image, y >> pools, x >> pools, side >> pools, height, width, outputs);
        x += side;
        if (x >= c->x.outputs) {
            x = 0;
            y += side;
        }
        if (y >= c->y.outputs) {
            y = 0;
            image++;
        }
    }
    return (struct square_list){
        {room, squares.count, WINOGRAD_SIDE, (ptrdiff_t)c->x.inputs * inputs, inputs, 0, inputs},
        {room + squares.count, squares.count, side, (ptrdiff_t)width * outputs, outputs, 0,
         outputs},
    };
}

/* Spectra pair their channels, where this sum needs pairs of squares. */
void multiply_over_squares(const struct kernels *kernels, const struct bfloat16_kernels *bfloat16,
                           struct point_product product, float *scratch)
{
    if (bfloat16) {
        struct pairing a = {scratch, odd_lines(product.rows), product.a.column, product.depth,
                            product.rows};
        struct pairing b = {scratch + count_words(bfloat16, product.depth) * a.to_row,
                            round_up(product.columns, LINE_FLOATS), product.b_row, product.depth,
                            product.columns};
        bfloat16->pair_again(&a, product.a.values);
        bfloat16->pair_again(&b, product.b);
        product.a = (struct matrix_view){a.to, 1, a.to_row};
        product.b = b.to;
        product.b_row = b.to_row;
        product.depth = count_words(bfloat16, product.depth);
    }
    factor_kernels(kernels, bfloat16)->winograd_multiply(&product);
}
