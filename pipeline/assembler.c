#include "pipeline/assembler.h"

#include <stdlib.h>

#include "daemon/base/random.h"
#include "pipeline/augment.h"
#include "pipeline/noise.h"

void assembler_init(struct assembler *assembler, const struct plan *plan, bool training)
{
    *assembler = (struct assembler){.plan = plan, .training = training};
    assembler->input_scaling.type = assembler->target_scaling.type = SAMPLE_TYPE_COUNT;
}

void assembler_free(struct assembler *assembler)
{
    free(assembler->inputs.values);
    free(assembler->targets.values);
    buffer_free(&assembler->labels);
    buffer_free(&assembler->placed);
}

static enum td_status reserve(struct float_block *block, size_t count, struct td_error *err)
{
    if (block->values && count <= block->capacity)
        return TD_OK;
    free(block->values);
    size_t lines = count * sizeof(float) / CACHE_LINE_BYTES + 1;
    *block = (struct float_block){aligned_alloc(CACHE_LINE_BYTES, lines * CACHE_LINE_BYTES), count};
    return block->values ? TD_OK : td_no_memory(err);
}

static enum td_status convert(struct assembler *assembler, const struct samples *samples,
                              const struct placement *placement,
                              const struct tensor_options *tensor, struct scaling *scaling,
                              float *out, struct td_error *err)
{
    const void *data = samples->data;
    if (placement) {
        buffer_clear(&assembler->placed);
        if (!buffer_extend(&assembler->placed, samples_size_bytes(samples)))
            return td_no_memory(err);
        augment_place(samples, *placement, assembler->placed.data);
        data = assembler->placed.data;
    }
    if (scaling->type != samples->type)
        scaling_init(scaling, tensor, samples->type);
    scaling_apply(scaling, data, shape_size(samples->shape), out);
    return TD_OK;
}

static const struct samples *target_of(const struct pipeline_options *options,
                                       const struct element *element)
{
    return options->target_is_input ? &element->input : &element->target;
}

static enum td_status add_example(struct assembler *assembler, const struct element *element,
                                  int64_t example, size_t row, struct td_error *err)
{
    const struct pipeline_options *options = &assembler->plan->options;
    bool moved = assembler->training && augment_moves_pixels(&options->augment);
    struct placements placements;
    if (moved)
        placements = augment_choose(options, example);

    size_t input_size = shape_size(element->input.shape);
    float *input = assembler->inputs.values + row * input_size;
    TD_TRY(convert(assembler, &element->input, moved ? &placements.input : NULL, &options->input,
                   &assembler->input_scaling, input, err));
    if (options->augment.noise > 0) {
        uint64_t key =
            random_key(options->seed, assembler->training ? RANDOM_NOISE : RANDOM_TEST_NOISE);
        noise_add(options, random_bits(key, (uint64_t)example), input, input_size);
    }
    if (options->classes > 0) {
        ((int32_t *)assembler->labels.data)[row] = element->label;
        return TD_OK;
    }
    const struct samples *target = target_of(options, element);
    return convert(assembler, target, moved ? &placements.target : NULL, &options->target,
                   &assembler->target_scaling,
                   assembler->targets.values + row * shape_size(target->shape), err);
}

enum td_status assembler_run(struct assembler *assembler, struct element *const *elements,
                             int64_t first_example, struct batch *batch, struct td_error *err)
{
    const struct pipeline_options *options = &assembler->plan->options;
    size_t size = (size_t)batch->size;
    batch->input_shape = size > 0 ? elements[0]->input.shape : options->input.shape;
    TD_TRY(reserve(&assembler->inputs, size * shape_size(batch->input_shape), err));
    batch->inputs = assembler->inputs.values;
    if (options->classes > 0) {
        batch->target_shape = shape_of_vector(options->classes);
        buffer_clear(&assembler->labels);
        batch->labels = buffer_extend(&assembler->labels, size * sizeof *batch->labels);
        TD_TRY(buffer_status(&assembler->labels, err));
    } else {
        batch->target_shape =
            size > 0 ? target_of(options, elements[0])->shape : options->target.shape;
        TD_TRY(reserve(&assembler->targets, size * shape_size(batch->target_shape), err));
        batch->targets = assembler->targets.values;
    }
    for (size_t i = 0; i < size; i++) {
        if (i + 2 < size)
            element_prefetch_storage(elements[i + 2], false);
        TD_TRY(add_example(assembler, elements[i], first_example + (int64_t)i, i, err));
    }
    return TD_OK;
}
