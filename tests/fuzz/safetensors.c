/* safetensors files. The tensors of one that opens must lie within it, and each can be looked up,
 * and read or refused. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"
#include "model/pretrained/safetensors.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_tensors(const struct safetensors *file, size_t file_bytes)
{
    size_t count, total = 0;
    const struct safetensor *tensors = safetensors_list(file, &count);
    for (const struct safetensor *tensor = tensors; tensor < tensors + count; tensor++) {
        total += tensor->end - tensor->begin;
        assert(tensor->end <= file_bytes && total <= file_bytes);
        assert(safetensors_find(file, tensor->name) == tensor);
        /* Only a type that cannot be read may claim more values than there are bytes. */
        float *values = malloc(tensor->count <= file_bytes ? tensor->count * sizeof(float) + 1 : 1);
        struct td_error err;
        enum td_status st = safetensors_read(file, tensor, values, &err);
        assert(st == TD_OK || st == TD_BAD_DATA);
        free(values);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("safetensors", MFD_CLOEXEC);
    if (fd < 0 || !write_fully(fd, data, size))
        abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);

    struct td_error err;
    struct safetensors *file;
    enum td_status st = safetensors_open(path, &file, &err);
    assert(st == TD_OK || st == TD_BAD_DATA);
    if (st == TD_OK)
        read_tensors(file, size);
    safetensors_close(file);
    close(fd);
    return 0;
}
