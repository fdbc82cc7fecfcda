#include "pipeline/serialized_tensor.h"

#include <inttypes.h>
#include <limits.h>

#include "pipeline/record/wire.h"

enum { FIELD_TYPE = 1, FIELD_SHAPE = 2, FIELD_CONTENT = 4, FIELD_DIMENSION = 2, FIELD_SIZE = 1 };
enum { MAX_RANK = 8 };

/* By TensorFlow's DataType, of which 10 is bool. */
static enum sample_type type_of_code(uint64_t code)
{
    static const struct {
        uint8_t code;
        enum sample_type type;
    } types[] = {{1, SAMPLE_FLOAT32}, {2, SAMPLE_FLOAT64},  {3, SAMPLE_INT32},  {4, SAMPLE_UINT8},
                 {5, SAMPLE_INT16},   {6, SAMPLE_INT8},     {9, SAMPLE_INT64},  {10, SAMPLE_UINT8},
                 {17, SAMPLE_UINT16}, {19, SAMPLE_FLOAT16}, {22, SAMPLE_UINT32}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].code == code)
            return types[i].type;
    return SAMPLE_TYPE_COUNT;
}

static bool take_part(struct byte_span *rest, uint64_t number, enum wire_type type,
                      struct byte_span *out)
{
    struct field field;
    if (!take_field(rest, &field) || field.number != number || field.type != type)
        return false;
    *out = field.value;
    return true;
}

static bool take_number(struct byte_span *rest, uint64_t number, uint64_t *out)
{
    struct byte_span value;
    return take_part(rest, number, WIRE_VARINT, &value) && take_varint(&value, out);
}

/* Returns the rank, or -1. */
static int read_sizes(struct byte_span shape, int sizes[static MAX_RANK], uint64_t *count)
{
    int rank = 0;
    for (*count = 1; shape.size > 0; rank++) {
        struct byte_span dimension;
        uint64_t size;
        if (rank == MAX_RANK || !take_part(&shape, FIELD_DIMENSION, WIRE_BYTES, &dimension) ||
            !take_number(&dimension, FIELD_SIZE, &size) || size == 0 || size > INT_MAX / *count)
            return -1;
        sizes[rank] = (int)size;
        *count *= size;
    }
    return rank;
}

enum td_status serialized_tensor_parse(struct byte_span bytes, struct serialized_tensor *out,
                                       struct td_error *err)
{
    uint64_t code, count;
    struct byte_span shape;
    if (!take_number(&bytes, FIELD_TYPE, &code) ||
        !take_part(&bytes, FIELD_SHAPE, WIRE_BYTES, &shape) ||
        !take_part(&bytes, FIELD_CONTENT, WIRE_BYTES, &out->values) || bytes.size > 0)
        return TD_END;
    int all[MAX_RANK] = {1}, *sizes = all, rank = read_sizes(shape, all, &count);
    if (rank < 0)
        return TD_END;
    out->type = type_of_code(code);
    if (out->type == SAMPLE_TYPE_COUNT)
        return td_fail(err, TD_BAD_DATA,
                       "a serialized tensor of TensorFlow's type %" PRIu64 "; cast it to float32",
                       code);
    if (out->values.size != count * sample_type_info(out->type).size_bytes)
        return TD_END;
    for (; rank > 3 && *sizes == 1; rank--)
        sizes++;
    if (rank > 3)
        return td_fail(err, TD_BAD_DATA,
                       "a serialized tensor of %d dimensions; an example has at most 3", rank);
    out->shape = rank < 2 ? shape_of_vector(*sizes)
                          : shape_of_image(sizes[0], sizes[1], rank == 3 ? sizes[2] : 1);
    return TD_OK;
}
