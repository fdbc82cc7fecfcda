/* IDX files, plain or gzipped. A plain one must give back its own bytes, and end cleanly only if
 * its length is what its header states. */
#include <assert.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"
#include "pipeline/import/idx.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { MAX_ITEM_BYTES = 1 << 16 }; /* larger ones only keep the sanitizer's allocator busy */

static void read_items(struct idx_reader *reader, const struct idx_header *header,
                       const uint8_t *data, size_t size)
{
    size_t width = sample_type_info(header->type).size_bytes;
    size_t item_bytes = shape_size(header->shape) * width;
    size_t at = IDX_MAGIC_BYTES + data[3] * sizeof(uint32_t);
    bool plain = idx_has_magic(data);
    if (item_bytes > MAX_ITEM_BYTES)
        return;
    uint8_t *item = malloc(item_bytes);
    assert(item && item_bytes > 0);

    struct td_error err;
    enum td_status st;
    int64_t count = 0;
    for (; (st = idx_next(reader, item, &err)) == TD_OK; count++, at += item_bytes)
        for (size_t i = 0; plain && i < item_bytes; i++)
            assert(item[i] == data[at + (i ^ (width - 1))]);
    assert(st == TD_BAD_DATA || (st == TD_END && count == header->count));
    assert(!plain || (st == TD_END) == (count == header->count && at == size));
    free(item);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("idx", MFD_CLOEXEC);
    if (fd < 0 || !write_fully(fd, data, size))
        abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);

    struct td_error err;
    struct idx_reader *reader;
    struct idx_header header;
    if (idx_open(path, &reader, &header, &err) == TD_OK)
        read_items(reader, &header, data, size);
    idx_close(reader);
    close(fd);
    return 0;
}
