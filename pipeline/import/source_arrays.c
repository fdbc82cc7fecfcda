/* A file of one array, IDX or NumPy's, and another of its labels or targets. */
#include <inttypes.h>

#include "pipeline/import/npy.h"
#include "pipeline/import/source_reader.h"
#include "pipeline/label.h"

struct array {
    struct idx_reader *idx; /* or */
    struct npy_reader *npy;
    struct idx_header header;
    struct samples item;
    float *numbers;   /* `item` as floats, or NULL */
    struct part part; /* of those, or else of `item` */
};

struct arrays {
    struct array input, target;
};

static enum td_status open_array(struct array *array, struct listed_file *file,
                                 enum source_kind kind, struct arena *arena, struct td_error *err)
{
    TD_TRY(kind == SOURCE_NPY ? npy_open(file->path, &array->npy, &array->header, err)
                              : idx_open(file->path, &array->idx, &array->header, err));
    array->item = (struct samples){array->header.type, array->header.shape, NULL};
    size_t size = samples_size_bytes(&array->item);
    array->item.data = arena_alloc(arena, size, 1);
    array->part = (struct part){PART_ARRAY, file, .bytes = {array->item.data, size},
                                .type = array->item.type, .shape = array->item.shape};
    return array->item.data ? TD_OK : td_no_memory(err);
}

/* A row of NumPy's holds amounts, as a table's does, whatever their type. They are no share of that
 * type's full scale. */
static enum td_status take_as_numbers(struct array *array, struct arena *arena,
                                      struct td_error *err)
{
    struct shape shape = array->item.shape;
    if (!array->npy || shape.rank > 1)
        return TD_OK;
    array->numbers = arena_alloc(arena, shape_size(shape), sizeof *array->numbers);
    array->part = part_of_numbers(array->part.file, array->numbers, shape);
    return array->numbers ? TD_OK : td_no_memory(err);
}

static enum td_status read_item(struct array *array, struct td_error *err)
{
    TD_TRY(array->npy ? npy_next(array->npy, array->item.data, err)
                      : idx_next(array->idx, array->item.data, err));
    for (size_t i = 0; array->numbers && i < shape_size(array->item.shape); i++)
        array->numbers[i] = (float)sample_get(&array->item, i);
    return TD_OK;
}

static enum td_status open_arrays(struct source_reader *reader, struct td_error *err)
{
    const struct source_files *files = reader->request.files;
    struct arrays *arrays = reader->state;
    struct array *input = &arrays->input, *target = &arrays->target;
    TD_TRY(open_array(input, files->inputs.files, files->inputs.kind, &reader->arena, err));
    if (input->item.type != SAMPLE_UINT8) /* which are the pixels of flattened pictures */
        TD_TRY(take_as_numbers(input, &reader->arena, err));
    reader->total = (uint64_t)input->header.count;
    if (files->wanted == WANT_NO_TARGET)
        return TD_OK;
    const char *path = files->targets.files[0].path;
    enum source_kind kind = files->targets.kind;
    if (kind == SOURCE_CSV && input->npy)
        return td_fail(err, TD_BAD_DATA, "%s: expected a NumPy file like %s", path,
                       files->inputs.source);
    TD_TRY(open_array(target, files->targets.files, kind, &reader->arena, err));
    TD_TRY(take_as_numbers(target, &reader->arena, err));
    if (target->header.count != input->header.count)
        return td_fail(err, TD_BAD_DATA, "%s: has %" PRId64 " items, but %s has %" PRId64,
                       input->part.file->path, input->header.count, path, target->header.count);
    struct shape shape = target->header.shape;
    bool one_hot = shape.rank == 1 && shape.channels == reader->labels.classes;
    if (files->wanted == WANT_LABEL && shape_size(shape) != 1 && !one_hot)
        return td_fail(err, TD_BAD_DATA, "%s: expected labels, found items of %s", path,
                       shape_format(shape).text);
    return TD_OK;
}

/* A number, or a one among zeros. */
static enum td_status read_label(const struct samples *item, int classes, int *out,
                                 struct td_error *err)
{
    if (shape_size(item->shape) == 1)
        return label_check(sample_get(item, 0), classes, out, err);
    int ones = 0, zeros = 0;
    for (int i = 0; i < classes; i++) {
        double value = sample_get(item, (size_t)i);
        zeros += value == 0;
        ones += value == 1;
        *out = value == 1 ? i : *out;
    }
    return ones == 1 && zeros == classes - 1
               ? TD_OK
               : td_fail(err, TD_BAD_DATA, "expected a single 1 among zeros");
}

static enum td_status next_item(struct source_reader *reader, struct source_item *item,
                                struct td_error *err)
{
    struct arrays *arrays = reader->state;
    enum td_status st = read_item(&arrays->input, err);
    if (arrays->target.item.data && (st == TD_OK || st == TD_END))
        st = read_item(&arrays->target, err);
    TD_TRY(st);
    item->index = (int64_t)reader->done++;
    item->input = arrays->input.part;
    item->lot = lot_of(item->input.bytes.data, item->input.bytes.size);
    if (reader->request.files->wanted != WANT_LABEL) {
        item->target = arrays->target.part;
        return TD_OK;
    }
    st = read_label(&arrays->target.item, reader->labels.classes, &item->label, err);
    if (st != TD_OK)
        part_error_prefix(item, &arrays->target.part, err);
    return item_outcome(item, st);
}

static void close_arrays(void *state)
{
    struct arrays *arrays = state;
    idx_close(arrays->input.idx);
    idx_close(arrays->target.idx);
    npy_close(arrays->input.npy);
    npy_close(arrays->target.npy);
}

#define ARRAY_OPS(text, magic, finder)                                                             \
    {                                                                                              \
        .name = (text), .unit = "item", .has_magic = (magic), .find_targets = (finder),            \
        .state_bytes = sizeof(struct arrays), .open = open_arrays, .next = next_item,              \
        .close = close_arrays                                                                      \
    }

const struct source_ops source_idx = ARRAY_OPS("an IDX file", idx_has_magic, idx_find_labels);
const struct source_ops source_npy = ARRAY_OPS("a NumPy file", npy_has_magic, npy_find_targets);
