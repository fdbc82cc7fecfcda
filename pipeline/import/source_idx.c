/* An IDX file, and another of its labels or targets. */
#include <inttypes.h>

#include "pipeline/import/idx.h"
#include "pipeline/import/source_reader.h"
#include "pipeline/label.h"

struct idx_side {
    struct idx_reader *reader;
    struct idx_header header;
    struct samples item;
    struct part part; /* of `item` */
};

struct idx_source {
    struct idx_side input, target;
};

static enum td_status open_side(struct idx_side *side, struct listed_file *file,
                                struct arena *arena, struct td_error *err)
{
    TD_TRY(idx_open(file->path, &side->reader, &side->header, err));
    side->item = (struct samples){side->header.type, side->header.shape, NULL};
    size_t size = samples_size_bytes(&side->item);
    side->item.data = arena_alloc(arena, size, 1);
    side->part = (struct part){PART_ARRAY, file, .bytes = {side->item.data, size},
                               .type = side->item.type, .shape = side->item.shape};
    return side->item.data ? TD_OK : td_no_memory(err);
}

static enum td_status open_idx(struct source_reader *reader, struct td_error *err)
{
    const struct source_files *files = reader->request.files;
    struct idx_source *idx = reader->state;
    struct idx_side *input = &idx->input, *target = &idx->target;
    TD_TRY(open_side(input, files->inputs.files, &reader->arena, err));
    reader->total = (uint64_t)input->header.count;
    if (files->wanted == WANT_NO_TARGET)
        return TD_OK;
    TD_TRY(open_side(target, files->targets.files, &reader->arena, err));
    const char *path = target->part.file->path;
    if (target->header.count != input->header.count)
        return td_fail(err, TD_BAD_DATA, "%s: has %" PRId64 " items, but %s has %" PRId64,
                       input->part.file->path, input->header.count, path, target->header.count);
    if (files->wanted == WANT_LABEL && shape_size(target->header.shape) != 1)
        return td_fail(err, TD_BAD_DATA, "%s: expected labels, found items of %s", path,
                       shape_format(target->header.shape).text);
    return TD_OK;
}

static enum td_status next_item(struct source_reader *reader, struct source_item *item,
                                struct td_error *err)
{
    struct idx_source *idx = reader->state;
    enum td_status st = idx_next(idx->input.reader, idx->input.item.data, err);
    if (idx->target.reader && (st == TD_OK || st == TD_END))
        st = idx_next(idx->target.reader, idx->target.item.data, err);
    TD_TRY(st);
    item->index = (int64_t)reader->done++;
    item->input = idx->input.part;
    item->lot = lot_of(item->input.bytes.data, item->input.bytes.size);
    if (reader->request.files->wanted != WANT_LABEL) {
        item->target = idx->target.part;
        return TD_OK;
    }
    st = label_check(sample_get(&idx->target.item, 0), reader->labels.classes, &item->label, err);
    if (st != TD_OK)
        part_error_prefix(item, &idx->target.part, err);
    return item_outcome(item, st);
}

static void close_idx(void *state)
{
    struct idx_source *idx = state;
    idx_close(idx->input.reader);
    idx_close(idx->target.reader);
}

const struct source_ops source_idx = {
    .name = "an IDX file",
    .unit = "item",
    .has_magic = idx_has_magic,
    .find_targets = idx_find_labels,
    .state_bytes = sizeof(struct idx_source),
    .open = open_idx,
    .next = next_item,
    .close = close_idx,
};
