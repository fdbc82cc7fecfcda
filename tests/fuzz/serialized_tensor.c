/* A tensor that parses has as many values as its shape, and they end where the bytes do. */
#include <assert.h>

#include "pipeline/serialized_tensor.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct td_error err;
    struct serialized_tensor tensor;
    if (serialized_tensor_parse((struct byte_span){data, size}, &tensor, &err) != TD_OK)
        return 0;
    assert(tensor.values.size ==
           shape_size(tensor.shape) * sample_type_info(tensor.type).size_bytes);
    assert(tensor.values.data > data && tensor.values.data + tensor.values.size == data + size);
    return 0;
}
