/* Records are imported only to divide them by test_fraction, or to write them out again. */
#include "pipeline/import/shards.h"
#include "pipeline/record/reader.h"

static enum td_status copy_records(const struct import *import, struct record_reader *reader,
                                   struct shard *shard, struct td_error *err)
{
    for (;;) {
        struct record record;
        enum td_status st = record_reader_next(reader, &record, err);
        if (st == TD_BAD_DATA) {
            if (import->portion != PORTION_HELD_OUT)
                TD_TRY(shard_tolerate(shard, st, err));
            st = record_reader_skip_damage(reader, err);
        } else if (st == TD_OK && import_takes(import, record.data, record.size)) {
            st = shard_add_record(shard, record.data, record.size, err);
        }
        if (st != TD_OK)
            return st == TD_END ? TD_OK : st;
        TD_TRY(shard_poll(shard));
    }
}

static enum td_status write_file(const void *context, int64_t index, struct buffer *scratch,
                                 struct shard *shard, struct td_error *err)
{
    (void)scratch;
    const struct import *import = context;
    struct record_reader *reader;
    TD_TRY(record_reader_open(import->inputs.files[index].path, &reader, err));
    enum td_status st = copy_records(import, reader, shard, err);
    record_reader_close(reader);
    return st;
}

enum td_status import_records(struct import *import, struct td_error *err)
{
    struct items items = {
        .count = import->inputs.file_count, .per_shard = 1, .write = write_file, .context = import};
    return shards_write(import, &items, err);
}
