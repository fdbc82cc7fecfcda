#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/import/idx.h"
#include "pipeline/import/media.h"
#include "pipeline/import/spool.h"

/* The images, or their labels or targets. */
struct idx_side {
    const char *path;
    struct idx_reader *reader;
    struct idx_header header;
    size_t offset; /* within a row */
};

/* A row of the spool: the item's number, then what each side has, aligned. */
struct idx_import {
    struct import *import;
    struct idx_side input, target;
    size_t row_bytes;
    struct spool spool;
};

static struct samples item_in(const struct idx_side *side, char *row)
{
    return (struct samples){side->header.type, side->header.shape, row + side->offset};
}

static enum td_status load_tensor(const struct idx_side *side, char *row, struct shape shape,
                                  enum fit fit, struct stored_tensor *out, struct td_error *err)
{
    struct samples item = item_in(side, row);
    *out = (struct stored_tensor){.form = STORED_RAW, .samples = item};
    out->samples.data = malloc(samples_size_bytes(&item));
    if (!out->samples.data)
        return td_no_memory(err);
    memcpy(out->samples.data, item.data, samples_size_bytes(&item));
    enum td_status st = media_fit_image(&out->samples, shape, fit, err);
    if (st == TD_OK &&
        (out->samples.shape.height < shape.height || out->samples.shape.width < shape.width))
        st = td_fail(err, TD_BAD_DATA, "%s is smaller than the shape, %s",
                     shape_format(item.shape).text, shape_format(shape).text);
    return st;
}

static enum td_status load_target(const struct idx_import *idx, char *row,
                                  struct stored_tensor *out, struct td_error *err)
{
    const struct pipeline_options *options = idx->import->options;
    if (import_has_target_values(idx->import))
        return load_tensor(&idx->target, row, options->target.shape, options->fit, out, err);
    if (options->classes) {
        struct samples item = item_in(&idx->target, row);
        TD_TRY(import_check_label(idx->import, sample_get(&item, 0), err));
        *out = (struct stored_tensor){.form = STORED_LABEL, .label = (int64_t)sample_get(&item, 0)};
    }
    return TD_OK;
}

static enum td_status write_item(const void *context, int64_t index, struct buffer *scratch,
                                 struct shard *shard, struct td_error *err)
{
    const struct idx_import *idx = context;
    const struct pipeline_options *options = idx->import->options;
    TD_TRY(spool_read(&idx->spool, index, 1, scratch, err));
    struct stored_tensor input = {0}, target = {0};
    const char *path = idx->input.path;
    enum td_status st =
        load_tensor(&idx->input, scratch->data, options->input.shape, options->fit, &input, err);
    if (st == TD_OK && (st = load_target(idx, scratch->data, &target, err)) != TD_OK)
        path = idx->target.path;
    if (st == TD_OK)
        st = shard_add_example(shard, &input, &target, err);
    free(input.samples.data);
    free(target.samples.data);
    if (st == TD_BAD_DATA)
        td_error_prefix(err, "%s: item %" PRId64, path, *(const int64_t *)scratch->data);
    return st;
}

/* A shape that does not fit is wrong with the whole file, not with each item. */
static enum td_status check_shape(const struct idx_side *side, char *blank_row, struct shape shape,
                                  enum fit fit, struct td_error *err)
{
    struct stored_tensor tensor;
    enum td_status st = load_tensor(side, blank_row, shape, fit, &tensor, err);
    free(tensor.samples.data);
    return st == TD_OK ? st : td_wrap(err, st, "%s", side->path);
}

static enum td_status check_sides(const struct idx_import *idx, char *blank_row,
                                  struct td_error *err)
{
    const struct pipeline_options *options = idx->import->options;
    const struct idx_side *input = &idx->input, *target = &idx->target;
    TD_TRY(check_shape(input, blank_row, options->input.shape, options->fit, err));
    if (!target->reader)
        return TD_OK;
    if (target->header.count != input->header.count)
        return td_fail(err, TD_BAD_DATA, "%s: has %" PRId64 " items, but %s has %" PRId64,
                       input->path, input->header.count, target->path, target->header.count);
    if (!options->classes)
        return check_shape(target, blank_row, options->target.shape, options->fit, err);
    if (shape_size(target->header.shape) != 1)
        return td_fail(err, TD_BAD_DATA, "%s: expected labels, found items of %s", target->path,
                       shape_format(target->header.shape).text);
    return TD_OK;
}

static enum td_status spool_items(struct idx_import *idx, char *row, struct td_error *err)
{
    const struct import *import = idx->import;
    struct samples input = item_in(&idx->input, row);
    for (int64_t number = 0;; number++) {
        enum td_status st = idx_next(idx->input.reader, input.data, err);
        if (idx->target.reader && (st == TD_OK || st == TD_END))
            st = idx_next(idx->target.reader, row + idx->target.offset, err);
        if (st != TD_OK)
            return st == TD_END ? TD_OK : st;
        memcpy(row, &number, sizeof number);
        if (import_takes(import, input.data, samples_size_bytes(&input)))
            TD_TRY(spool_add(&idx->spool, row, 1, err));
        if (!progress_update(import->request->progress, "reading IDX", (uint64_t)number,
                             (uint64_t)idx->input.header.count))
            return TD_CANCELLED;
    }
}

static enum td_status open_side(struct idx_import *idx, struct idx_side *side, const char *path,
                                struct td_error *err)
{
    TD_TRY(idx_open(path, &side->reader, &side->header, err));
    side->path = path;
    side->offset = idx->row_bytes;
    struct samples item = {side->header.type, side->header.shape, NULL};
    idx->row_bytes += (samples_size_bytes(&item) + 7) / 8 * 8;
    return TD_OK;
}

static enum td_status convert(struct idx_import *idx, struct td_error *err)
{
    struct import *import = idx->import;
    TD_TRY(open_side(idx, &idx->input, import->inputs.files[0].path, err));
    if (import->targets.file_count)
        TD_TRY(open_side(idx, &idx->target, import->targets.files[0].path, err));
    char *row = arena_alloc(&import->arena, idx->row_bytes, 1);
    if (!row)
        return td_no_memory(err);
    TD_TRY(check_sides(idx, row, err));
    TD_TRY(spool_open(&idx->spool, import->dir, idx->row_bytes, err));
    TD_TRY(spool_items(idx, row, err));
    return spool_write_shards(&idx->spool, import,
                              (struct items){.write = write_item, .context = idx}, err);
}

enum td_status import_idx(struct import *import, struct td_error *err)
{
    struct idx_import idx = {.import = import, .row_bytes = sizeof(int64_t), .spool.fd = -1};
    enum td_status st = convert(&idx, err);
    spool_close(&idx.spool);
    idx_close(idx.input.reader);
    idx_close(idx.target.reader);
    return st;
}
