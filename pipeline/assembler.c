#include "pipeline/assembler.h"

#include <stdlib.h>

#include "base/random.h"
#include "pipeline/bicubic.h"
#include "pipeline/blind_spot.h"
#include "pipeline/levels.h"
#include "pipeline/noise.h"
#include "pipeline/pixel_pairs.h"
#include "pipeline/render.h"

enum { VALUES_PER_TASK = 4096 };

enum td_status assembler_init(struct assembler *assembler, const struct plan *plan, bool training,
                              int workers, struct td_error *err)
{
    *assembler = (struct assembler){.plan = plan, .training = training};
    assembler->benches =
        aligned_alloc(_Alignof(struct workbench), (size_t)workers * sizeof(struct workbench));
    if (!assembler->benches)
        return td_no_memory(err);
    assembler->bench_count = workers;
    for (int i = 0; i < workers; i++)
        assembler->benches[i] = (struct workbench){.input_scaling.type = SAMPLE_TYPE_COUNT,
                                                   .target_scaling.type = SAMPLE_TYPE_COUNT};
    return TD_OK;
}

void assembler_free(struct assembler *assembler)
{
    free(assembler->inputs.values);
    free(assembler->targets.values);
    free(assembler->weights.values);
    free(assembler->levels.values);
    for (int i = 0; i < assembler->bench_count; i++) {
        buffer_free(&assembler->benches[i].placed);
        buffer_free(&assembler->benches[i].shrunk);
    }
    free(assembler->benches);
}

static enum td_status reserve(struct block *block, size_t count, struct td_error *err)
{
    if (block->values && count <= block->capacity)
        return TD_OK;
    free(block->values);
    size_t lines = count * sizeof(float) / CACHE_LINE_BYTES + 1;
    *block = (struct block){aligned_alloc(CACHE_LINE_BYTES, lines * CACHE_LINE_BYTES), count};
    return block->values ? TD_OK : td_no_memory(err);
}

/* The samples, moved without blending. NULL, with `placed` failed, if memory runs out. */
static const void *place(const struct samples *samples, const struct change *change,
                         struct buffer *placed)
{
    if (!change)
        return samples->data;
    placed->size = 0;
    if (!buffer_extend(placed, samples_size_bytes(samples)))
        return NULL;
    augment_place(samples, &change->placement, placed->data);
    return placed->data;
}

/* False, with `placed` failed, if memory runs out. */
static bool convert(const struct samples *samples, const struct change *change, bool discrete,
                    struct buffer *placed, const struct tensor_options *tensor,
                    struct scaling *scaling, float *out)
{
    if (scaling->type != samples->type)
        scaling_init(scaling, tensor, samples->type);
    if (change && !discrete && change_computes_values(change)) {
        render_change(samples, change, scaling, placed, out);
        return !placed->failed;
    }
    const void *data = place(samples, change, placed);
    if (data)
        scaling_apply(scaling, data, shape_size(samples->shape), out);
    return data;
}

static const struct samples *target_samples(const struct pipeline_options *options,
                                            const struct element *element)
{
    return options->target_is_input ? &element->input : &element->target;
}

static struct shape input_shape(const struct pipeline_options *options,
                                const struct element *element)
{
    struct shape shape = element->input.shape;
    shape.height /= augment_reduction(&options->augment);
    shape.width /= augment_reduction(&options->augment);
    return shape;
}

static struct shape target_shape(const struct pipeline_options *options,
                                 const struct element *element)
{
    return options->augment.pixel_pairs ? input_shape(options, element)
                                        : target_samples(options, element)->shape;
}

/* Evaluations damage their inputs too, in the same way each time. */
static void damage(const struct assembler *assembler, size_t row, struct shape shape, float *input)
{
    const struct pipeline_options *options = &assembler->plan->options;
    uint64_t example = (uint64_t)assembler->first_example + row;
    if (options->augment.noise > 0) {
        uint64_t key =
            random_key(options->seed, assembler->training ? RANDOM_NOISE : RANDOM_TEST_NOISE);
        noise_add(options, random_bits(key, example), input, shape_size(shape));
    }
    if (options->augment.blind_spot > 0) {
        uint64_t key = random_key(options->seed,
                                  assembler->training ? RANDOM_BLIND_SPOT : RANDOM_TEST_BLIND_SPOT);
        blind_spot_hide(options->augment.blind_spot, random_bits(key, example), shape, input,
                        (float *)assembler->weights.values + row * shape_size(shape));
    }
}

static void add_pixel_pair(const struct assembler *assembler, struct workbench *bench, size_t row,
                           const struct changes *changes)
{
    const struct pipeline_options *options = &assembler->plan->options;
    const struct samples *whole = &assembler->elements[row]->input;
    struct shape shape = input_shape(options, assembler->elements[row]);
    float *input = (float *)assembler->inputs.values + row * shape_size(shape);
    float *target = (float *)assembler->targets.values + row * shape_size(shape);
    bench->shrunk.size = 0;
    float *values = buffer_extend(&bench->shrunk, shape_size(whole->shape) * sizeof *values);
    if (!values || !convert(whole, changes ? &changes->input : NULL, false, &bench->placed,
                            &options->input, &bench->input_scaling, values))
        return;
    pixel_pairs_input(values, whole->shape, input);
    damage(assembler, row, shape, input);
    if (convert(whole, changes ? &changes->target : NULL, false, &bench->placed, &options->target,
                &bench->target_scaling, values))
        pixel_pairs_target(values, whole->shape, target);
}

static void add_example(const struct assembler *assembler, struct workbench *bench, size_t row)
{
    const struct pipeline_options *options = &assembler->plan->options;
    const struct element *element = assembler->elements[row];
    int64_t example = assembler->first_example + (int64_t)row;
    bool changed = assembler->training && augment_changes_pixels(&options->augment);
    struct changes changes;
    if (changed)
        changes = augment_choose(options, example);

    struct samples source = element->input;
    struct shape shape = input_shape(options, element);
    if (options->augment.shrink > 1)
        source = bicubic_resize(&element->input, shape.height, shape.width, &bench->shrunk);
    if (options->normalize) {
        ((struct levels *)assembler->levels.values)[row] = element->levels;
        levels_scaling(&bench->input_scaling, &options->input, source.type, element->levels);
        levels_scaling(&bench->target_scaling, &options->target,
                       target_samples(options, element)->type,
                       levels_of_target(options, element->levels));
    }
    if (options->augment.pixel_pairs) {
        add_pixel_pair(assembler, bench, row, changed ? &changes : NULL);
        return;
    }
    float *input = (float *)assembler->inputs.values + row * shape_size(shape);
    if (!source.data || !convert(&source, changed ? &changes.input : NULL, false, &bench->placed,
                                 &options->input, &bench->input_scaling, input))
        return;
    damage(assembler, row, shape, input);
    if (target_is_label(options)) {
        ((int32_t *)assembler->targets.values)[row] = element->label;
        return;
    }
    const struct samples *target = target_samples(options, element);
    size_t size = shape_size(target->shape);
    if (target_of(options)->exclusive) {
        const uint8_t *codes = place(target, changed ? &changes.target : NULL, &bench->placed);
        int32_t *labels = (int32_t *)assembler->targets.values + row * size;
        for (size_t i = 0; codes && i < size; i++)
            labels[i] = codes[i] - 1;
        return;
    }
    convert(target, changed ? &changes.target : NULL, target_of(options)->discrete, &bench->placed,
            &options->target, &bench->target_scaling,
            (float *)assembler->targets.values + row * size);
}

enum td_status assembler_begin(struct assembler *assembler, struct element *const *elements,
                               int64_t first_example, struct batch *batch, struct td_error *err)
{
    const struct pipeline_options *options = &assembler->plan->options;
    size_t size = (size_t)batch->size;
    batch->input_shape = size > 0 ? input_shape(options, elements[0]) : options->input.shape;
    TD_TRY(reserve(&assembler->inputs, size * shape_size(batch->input_shape), err));
    batch->inputs = assembler->inputs.values;
    batch->target_shape = target_outputs_for(options, size > 0 ? target_shape(options, elements[0])
                                                               : options->target.shape);
    if (target_of(options)->exclusive) {
        TD_TRY(reserve(&assembler->targets, size * batch_labels_per_example(batch), err));
        batch->labels = assembler->targets.values;
    } else {
        TD_TRY(reserve(&assembler->targets, size * shape_size(batch->target_shape), err));
        batch->targets = assembler->targets.values;
    }
    if (options->augment.blind_spot > 0)
        TD_TRY(reserve(&assembler->weights, size * shape_size(batch->target_shape), err));
    if (options->normalize)
        TD_TRY(reserve(&assembler->levels, size * sizeof(struct levels) / sizeof(float), err));
    batch->weights = assembler->weights.values;
    batch->levels = assembler->levels.values;
    assembler->elements = elements;
    assembler->first_example = first_example;
    assembler->size = size;
    assembler->examples_per_task = VALUES_PER_TASK / shape_size(batch->input_shape) + 1;
    return TD_OK;
}

int assembler_task_count(const struct assembler *assembler)
{
    return (int)((assembler->size + assembler->examples_per_task - 1) /
                 assembler->examples_per_task);
}

void assembler_run_task(struct assembler *assembler, int task, int worker)
{
    size_t first = (size_t)task * assembler->examples_per_task;
    size_t end = first + assembler->examples_per_task;
    for (size_t row = first; row < end && row < assembler->size; row++) {
        if (row + 2 < assembler->size)
            element_prefetch_storage(assembler->elements[row + 2], false);
        add_example(assembler, &assembler->benches[worker], row);
    }
}

enum td_status assembler_status(const struct assembler *assembler, struct td_error *err)
{
    for (int i = 0; i < assembler->bench_count; i++) {
        TD_TRY(buffer_status(&assembler->benches[i].placed, err));
        TD_TRY(buffer_status(&assembler->benches[i].shrunk, err));
    }
    return TD_OK;
}
