/* NumPy files, plain or gzipped. One that ends cleanly has given as many items as it states, and a
 * plain one has then given no more values than it has bytes. */
#include <assert.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"
#include "pipeline/import/npy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { MAX_ITEM_BYTES = 1 << 16 }; /* larger ones only keep the sanitizer's allocator busy */

static void read_items(struct npy_reader *reader, const struct idx_header *header,
                       const uint8_t *data, size_t size)
{
    size_t item_bytes = shape_size(header->shape) * sample_type_info(header->type).size_bytes;
    if (item_bytes > MAX_ITEM_BYTES)
        return;
    uint8_t *item = malloc(item_bytes);
    assert(item && item_bytes > 0);

    struct td_error err;
    enum td_status st;
    int64_t count = 0;
    while ((st = npy_next(reader, item, &err)) == TD_OK)
        count++;
    assert(st == TD_BAD_DATA || (st == TD_END && count == header->count));
    assert(!npy_has_magic(data) || (size_t)count * shape_size(header->shape) < size);
    free(item);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("npy", MFD_CLOEXEC);
    if (fd < 0 || !write_fully(fd, data, size))
        abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);

    struct td_error err;
    struct npy_reader *reader;
    struct idx_header header;
    if (npy_open(path, &reader, &header, &err) == TD_OK)
        read_items(reader, &header, data, size);
    npy_close(reader);
    close(fd);
    return 0;
}
