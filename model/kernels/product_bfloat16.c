#include "model/kernels/product_bfloat16.h"

#include <assert.h>

#include "model/kernels/bfloat16.h"

/* Words are paired as the floats lie: the matrix of words is `a`, or its transpose. */
static void pair_a(const struct product *p, struct range rows, struct range terms, float *to)
{
    const float *from = p->a + rows.first * p->a_row + terms.first * p->a_step;
    if (p->a_step == 1)
        p->bfloat16->pair_columns(
            &(struct pairing){to, PAIRED_WORDS, p->a_row, rows.count, terms.count}, from);
    else
        p->bfloat16->conv.copy(to, rows.count, (struct matrix_view){from, p->a_step, 1},
                               terms.count, rows.count);
}

static void pair_b(const struct product *p, struct range terms, struct range columns, float *to)
{
    struct matrix_view b = {p->b, p->b_transposed ? 1 : p->columns, p->b_transposed ? p->depth : 1};
    b.values += terms.first * b.row + columns.first * b.column;
    p->bfloat16->conv.copy(to, round_up(columns.count, LINE_FLOATS), b, terms.count, columns.count);
}

void product_sum_in_bfloat16(const struct product *p, struct product_block block, float *sums,
                             ptrdiff_t stride, struct paired_slice *scratch)
{
    struct range rows = {block.first_row, block.end_row - block.first_row};
    assert(rows.count <= MOST_PAIRED_ROWS);
    ptrdiff_t sources[MOST_PAIRED_ROWS], targets[MOST_PAIRED_ROWS], steps[PAIRED_WORDS];
    for (ptrdiff_t r = 0; r < rows.count; r++) {
        sources[r] = p->a_step == 1 ? r * PAIRED_WORDS : r;
        targets[r] = r * stride;
    }
    for (ptrdiff_t k = 0; k < PAIRED_WORDS; k++)
        steps[k] = p->a_step == 1 ? k : k * rows.count;

    struct lookahead ahead; /* stays empty */
    lookahead_clear(&ahead);
    ptrdiff_t width = block.end_column - block.first_column;
    for (ptrdiff_t i = 0; i < divide_up(p->depth, 2 * PAIRED_WORDS); i++) {
        struct range terms = range_piece(p->depth, i, 2 * PAIRED_WORDS);
        pair_a(p, rows, terms, scratch->a);
        for (ptrdiff_t j = 0; j < divide_up(width, PAIRED_COLUMNS); j++) {
            struct range columns = range_piece(width, j, PAIRED_COLUMNS);
            pair_b(p, terms, (struct range){block.first_column + columns.first, columns.count},
                   scratch->b);
            p->bfloat16->conv.multiply(&(struct conv_product){
                .a = scratch->a,
                .rows = sources,
                .steps = steps,
                .row_count = rows.count,
                .depth = count_words(p->bfloat16, terms.count),
                .b = scratch->b,
                .first_channel = columns.first,
                .columns = round_up(columns.count, LINE_FLOATS),
                .store = &(struct conv_store){.values = sums, .accumulates = i > 0},
                .targets = targets,
                .ahead = &ahead,
            });
        }
    }
}
