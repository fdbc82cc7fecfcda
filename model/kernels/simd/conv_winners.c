/* The gradients through a max-pool. Each multiply-add loads a vector of its own, so the tile is one
 * row of up to MOST_SPOTS vectors. */
#include "model/kernels/simd/conv.h"

/* Calls function(argument, spots) with a constant for `spots`. */
#define WITH_SPOTS(spots, function, argument)                                                      \
    UNROLL                                                                                         \
    for (int constant = 1; constant <= MOST_SPOTS; constant++)                                     \
        if ((spots) == constant)                                                                   \
    function(argument, constant)

KERNEL_INLINE void gather_spots(const struct winner_gather *g, int spots)
{
    const float *a[MOST_SPOTS];
    UNROLL
    for (int s = 0; s < spots; s++)
        a[s] = g->a + g->spots[s];
    for (int list = 0; list < g->lists; list++) {
        lookahead_step(g->ahead);
        vec sums[MOST_SPOTS];
        UNROLL
        for (int s = 0; s < spots; s++)
            sums[s] = vec_zero();
        const struct winner_term *term = g->terms + list * g->capacity, *end = g->ends[list];
        for (; term < end; term++) {
            vec gradient = vec_broadcast(term->gradient);
            UNROLL
            for (int s = 0; s < spots; s++)
                sums[s] = vec_fma(gradient, vec_load(a[s] + term->offset), sums[s]);
        }
        float *c = g->c + list * g->c_row;
        if (g->accumulate) {
            UNROLL
            for (int s = 0; s < spots; s++)
                sums[s] += vec_load(c + g->targets[s]);
        }
        UNROLL
        for (int s = 0; s < spots; s++)
            vec_store(c + g->targets[s], sums[s]);
    }
}

void PER_SET(conv_gather_winners)(const struct winner_gather *gather)
{
    WITH_SPOTS(gather->spot_count, gather_spots, gather);
}

struct winner_cell *PER_SET(conv_find_winners)(const struct winner_windows *windows,
                                               struct winner_cell *end)
{
    struct winner_windows w = *windows;
    for (int i = 0; i < w.count; i++) {
        uint64_t live = 0, right = 0, below = 0;
        for (int o = 0; o < w.channels; o += VEC_WIDTH) {
            ivec winners = (ivec)vec_load_first((const float *)w.winners + o, w.channels - o);
            live |= (uint64_t)vec_bits(vec_load_first(w.gradient + o, w.channels - o) != 0) << o;
            right |= (uint64_t)vec_bits(-(winners & 1)) << o;
            below |= (uint64_t)vec_bits(winners > 1) << o;
        }
        UNROLL
        for (int cell = 0; cell < WINDOW_CELLS; cell++) {
            uint64_t channels = live & (cell % 2 ? right : ~right) & (cell / 2 ? below : ~below);
            int32_t target = w.target + cell / 2 * w.target_row + cell % 2 * w.target_column;
            *end =
                (struct winner_cell){channels, w.gradient, target, __builtin_popcountll(channels)};
            end += channels != 0;
        }
        w.gradient += w.pixel;
        w.winners += w.pixel;
        w.target += 2 * w.target_column;
    }
    return end;
}

KERNEL_INLINE void scatter_spots(const struct winner_scatter *job, int spots)
{
    float *c[MOST_SPOTS];
    UNROLL
    for (int s = 0; s < spots; s++)
        c[s] = job->c + job->spots[s];
    const struct winner_cell *cell = job->cells, *end = cell + job->cell_count;
    int until_step = 1;
    for (const float *filter = job->b; cell < end; cell++) {
        if (--until_step == 0) {
            lookahead_step(job->ahead);
            until_step = SCATTER_STEP_CELLS;
        }
        vec sums[MOST_SPOTS];
        UNROLL
        for (int s = 0; s < spots; s++)
            sums[s] = vec_zero();
        uint64_t channels = cell->channels;
        do {
            size_t o = (size_t)__builtin_ctzll(channels);
            vec gradient = vec_broadcast(cell->gradient[o]);
            const float *b = filter + o * spots * VEC_WIDTH;
            UNROLL
            for (int s = 0; s < spots; s++)
                sums[s] = vec_fma(gradient, vec_load(b + s * VEC_WIDTH), sums[s]);
            channels &= channels - 1;
        } while (channels);
        ptrdiff_t target = cell->target;
        UNROLL
        for (int s = 0; s < spots; s++)
            vec_store(c[s] + target, vec_load(c[s] + target) + sums[s]);
    }
}

void PER_SET(conv_scatter_winners)(const struct winner_scatter *scatter)
{
    WITH_SPOTS(scatter->spot_count, scatter_spots, scatter);
}

void PER_SET(conv_spread_winners)(const struct winner_windows *windows, float *cells)
{
    const struct winner_windows w = *windows;
    cells += w.target;
    for (ptrdiff_t i = 0; i < w.count; i++, cells += 2 * (ptrdiff_t)w.target_column) {
        for (int j = 0; j < w.channels; j += VEC_WIDTH) {
            int lanes = w.channels - j;
            vec gradient = vec_load_first(w.gradient + i * w.pixel + j, lanes);
            ivec winners = (ivec)vec_load_first((const float *)w.winners + i * w.pixel + j, lanes);
            UNROLL
            for (int k = 0; k < WINDOW_CELLS; k++)
                vec_store_first(cells + k / 2 * w.target_row + k % 2 * w.target_column + j,
                                vec_select(winners == k, gradient, vec_zero()), lanes);
        }
    }
}
