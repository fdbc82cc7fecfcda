#include "model/kernels/update.h"
#include "model/kernels/simd/lanes.h"

KERNEL_INLINE vec adam_step(const struct update *update, float *mean, float *square, vec g,
                            int lanes)
{
    vec m = vec_load_first(mean, lanes), v = vec_load_first(square, lanes);
    m = vec_fma(g - m, vec_broadcast(1 - update->beta1), m);
    v = vec_fma(vec_fma(g, g, -v), vec_broadcast(1 - update->beta2), v);
    vec_store_first(mean, m, lanes);
    vec_store_first(square, v, lanes);
    return m / (vec_sqrt(v) + update->epsilon);
}

KERNEL_INLINE void update_lanes(enum optimizer optimizer, const struct update *update,
                                const struct update_target *target, size_t at, vec g, int lanes)
{
    vec w = vec_load_first(target->values + at, lanes);
    if (update->gradient_scale != 1)
        g *= update->gradient_scale;
    if (target->regularized)
        g = vec_fma(w, vec_broadcast(update->l2), g);
    if (target->regularized && update->decay != 0)
        w = vec_fma(w, vec_broadcast(-update->decay), w);
    if (optimizer == OPTIMIZER_ADAM) {
        g = adam_step(update, target->slots[0] + at, target->slots[1] + at, g, lanes);
    } else if (optimizer == OPTIMIZER_MOMENTUM) {
        float *velocity = target->slots[0] + at;
        g = vec_fma(vec_load_first(velocity, lanes), vec_broadcast(update->momentum), g);
        vec_store_first(velocity, g, lanes);
    }
    w = vec_fma(g, vec_broadcast(-update->rate), w);
    vec_store_first(target->values + at, w, lanes);
    if (target->average) {
        vec average = vec_load_first(target->average + at, lanes);
        average = vec_fma(w - average, vec_broadcast(update->average_rate), average);
        vec_store_first(target->average + at, average, lanes);
    }
}

/* The processor looks ahead within a run, but not to the next. */
KERNEL_INLINE void prefetch(enum optimizer optimizer, const struct update_target *target, size_t at)
{
    __builtin_prefetch(target->values + at, 1);
    if (optimizer != OPTIMIZER_SGD)
        __builtin_prefetch(target->slots[0] + at, 1);
    if (optimizer == OPTIMIZER_ADAM)
        __builtin_prefetch(target->slots[1] + at, 1);
    if (target->average)
        __builtin_prefetch(target->average + at, 1);
}

/* Copies of the structs, which no store can alias, stay in registers. */
KERNEL_INLINE void update_runs(enum optimizer optimizer, struct update update,
                               struct update_target target, const float *g, size_t first,
                               struct strided runs)
{
    size_t whole = whole_vectors(runs.width);
    for (size_t row = 0; row < runs.rows; row++, g += runs.from_stride, first += runs.to_stride) {
        size_t ahead = first + (row + 2 < runs.rows ? 2 * runs.to_stride : 0);
        for (size_t i = 0; i < whole; i += VEC_WIDTH) {
            if (ahead != first)
                prefetch(optimizer, &target, ahead + i);
            update_lanes(optimizer, &update, &target, first + i, vec_load(g + i), VEC_WIDTH);
        }
        int lanes = (int)(runs.width % VEC_WIDTH);
        if (lanes > 0)
            update_lanes(optimizer, &update, &target, first + whole,
                         vec_load_first(g + whole, lanes), lanes);
    }
}

KERNEL_INLINE void choose_optimizer(struct update update, const struct update_target *target,
                                    const float *gradient, size_t first, struct strided runs)
{
    if (optimizer_is_adam(update.optimizer))
        update_runs(OPTIMIZER_ADAM, update, *target, gradient, first, runs);
    else if (update.optimizer == OPTIMIZER_MOMENTUM)
        update_runs(OPTIMIZER_MOMENTUM, update, *target, gradient, first, runs);
    else
        update_runs(OPTIMIZER_SGD, update, *target, gradient, first, runs);
}

static void apply(const struct update *update, const struct update_target *target,
                  const float *gradient, size_t first, struct strided runs)
{
    struct update plain = *update; /* with these constants, the loops need not test for either */
    plain.gradient_scale = 1;
    plain.decay = 0;
    if (update->gradient_scale == 1 && update->decay == 0)
        choose_optimizer(plain, target, gradient, first, runs);
    else
        choose_optimizer(*update, target, gradient, first, runs);
}

const struct update_kernels PER_SET(update_kernels) = {.apply = apply};
