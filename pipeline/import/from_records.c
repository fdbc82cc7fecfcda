/* Records are imported only to divide them by test_fraction, or to write them out again. */
#include "pipeline/import/spool.h"
#include "pipeline/record/reader.h"

struct extent {
    int64_t start;
    size_t size;
};

struct records_import {
    struct import *import;
    struct spool bytes;   /* the records, end to end */
    struct spool extents; /* where each lies among them */
};

static enum td_status spool_record(struct records_import *records, struct record record,
                                   struct td_error *err)
{
    struct extent extent = {records->bytes.count, record.size};
    TD_TRY(spool_add(&records->extents, &extent, 1, err));
    return spool_add(&records->bytes, record.data, record.size, err);
}

static enum td_status spool_file(struct records_import *records, struct record_reader *reader,
                                 struct td_error *err)
{
    struct import *import = records->import;
    while (progress_update(import->request->progress, "reading records",
                           (uint64_t)records->extents.count, 0)) {
        struct record record;
        enum td_status st = record_reader_next(reader, &record, err);
        if (st == TD_BAD_DATA) {
            TD_TRY(import_tolerate_once(import, st, err));
            st = record_reader_skip_damage(reader, err);
        } else if (st == TD_OK && import_takes(import, record.data, record.size)) {
            st = spool_record(records, record, err);
        }
        if (st != TD_OK)
            return st == TD_END ? TD_OK : st;
    }
    return TD_CANCELLED;
}

static enum td_status write_record(const void *context, int64_t index, struct buffer *scratch,
                                   struct shard *shard, struct td_error *err)
{
    const struct records_import *records = context;
    TD_TRY(spool_read(&records->extents, index, 1, scratch, err));
    struct extent extent = *(const struct extent *)scratch->data;
    TD_TRY(spool_read(&records->bytes, extent.start, extent.size, scratch, err));
    return shard_add_record(shard, scratch->data, scratch->size, err);
}

static enum td_status convert(struct records_import *records, struct td_error *err)
{
    struct import *import = records->import;
    TD_TRY(spool_open(&records->bytes, import->dir, 1, err));
    TD_TRY(spool_open(&records->extents, import->dir, sizeof(struct extent), err));
    for (int i = 0; i < import->inputs.file_count; i++) {
        struct record_reader *reader;
        enum td_status st = record_reader_open(import->inputs.files[i].path, &reader, err);
        if (st == TD_OK) {
            st = spool_file(records, reader, err);
            record_reader_close(reader);
        } else {
            st = import_tolerate_once(import, st, err);
        }
        TD_TRY(st);
    }
    TD_TRY(spool_flush(&records->bytes, err));
    return spool_write_shards(&records->extents, import,
                              (struct items){.write = write_record, .context = records}, err);
}

enum td_status import_records(struct import *import, struct td_error *err)
{
    struct records_import records = {.import = import, .bytes.fd = -1, .extents.fd = -1};
    enum td_status st = convert(&records, err);
    spool_close(&records.bytes);
    spool_close(&records.extents);
    return st;
}
