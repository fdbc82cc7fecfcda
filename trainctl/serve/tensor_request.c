#include "trainctl/serve/tensor_request.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

/* Once parsed, JSON can take forty times its size. */
enum { MAX_JSON_MIB = 16, MAX_RANK = 4 };

const char *const output_tensor_names[] = {"output", "probabilities"};

json_t *dimensions_json(int count, struct shape shape, bool free_size)
{
    int height = free_size ? -1 : shape.height, width = free_size ? -1 : shape.width;
    if (shape.rank == 1)
        return json_pack("[ii]", count, shape.channels);
    return shape.rank == 2 ? json_pack("[iii]", count, height, width)
                           : json_pack("[iiii]", count, height, width, shape.channels);
}

static json_t *parameter(const json_t *object, const char *name)
{
    return json_object_get(json_object_get(object, "parameters"), name);
}

static bool member_is(const json_t *object, const char *key, const char *text)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value && strcmp(value, text) == 0;
}

static bool shape_suits(const json_t *given, const json_t *wanted)
{
    if (json_array_size(given) != json_array_size(wanted))
        return false;
    for (size_t i = 0; i < json_array_size(wanted); i++) {
        json_int_t size = json_integer_value(json_array_get(given, i));
        json_int_t fixed = json_integer_value(json_array_get(wanted, i));
        if (size < 1 || size > INT_MAX || (fixed > 0 && size != fixed))
            return false;
    }
    return true;
}

static int dimension(const json_t *shape, size_t axis)
{
    return (int)json_integer_value(json_array_get(shape, axis));
}

static enum td_status read_shape(const json_t *given, const struct signature *signature,
                                 struct tensor_request *out, struct td_error *err)
{
    json_auto_t *wanted = dimensions_json(-1, signature->input, signature->free_size);
    if (!wanted)
        return td_no_memory(err);
    if (!shape_suits(given, wanted)) {
        char text[64] = "";
        json_dumpb(wanted, text, sizeof text - 1, 0);
        return td_fail(err, TD_BAD_DATA, "input: the shape must be %s, where -1 is any size from 1",
                       text);
    }
    out->count = dimension(given, 0);
    out->shape = signature->input;
    if (signature->free_size) {
        out->shape.height = dimension(given, 1);
        out->shape.width = dimension(given, 2);
    }
    return TD_OK;
}

/* Appends the numbers of a list, which may be nested up to `depth` times. */
static enum td_status flatten(const json_t *list, int depth, struct buffer *out,
                              struct td_error *err)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *each = json_array_get(list, i);
        if (json_is_array(each) && depth > 1)
            TD_TRY(flatten(each, depth - 1, out, err));
        else if (json_is_number(each) && fabs(json_number_value(each)) <= FLT_MAX)
            buffer_append(out, &(float){(float)json_number_value(each)}, sizeof(float));
        else
            return td_fail(err, TD_BAD_DATA, "input: value %zu of the data is no FP32 number",
                           out->size / sizeof(float));
    }
    return TD_OK;
}

/* Binary values are little-endian, like every CPU that we run on. */
static enum td_status read_values(const json_t *input, const char *binary, size_t binary_size,
                                  struct buffer *out, struct td_error *err)
{
    const json_t *data = json_object_get(input, "data");
    const json_t *announced = parameter(input, "binary_data_size");
    if (announced ? data != NULL : !json_is_array(data))
        return td_fail(err, TD_BAD_DATA,
                       "input: needs either a list `data` or the parameter `binary_data_size`");
    if (json_integer_value(announced) != (json_int_t)binary_size)
        return td_fail(err, TD_BAD_DATA,
                       "input: binary_data_size is %lld, but %zu bytes follow the JSON",
                       (long long)json_integer_value(announced), binary_size);
    if (announced)
        buffer_append(out, binary, binary_size);
    else
        TD_TRY(flatten(data, MAX_RANK, out, err));
    return buffer_status(out, err);
}

static enum td_status read_input(const json_t *inputs, const char *binary, size_t binary_size,
                                 const struct signature *signature, struct tensor_request *out,
                                 struct td_error *err)
{
    const json_t *input = json_array_get(inputs, 0);
    if (json_array_size(inputs) != 1 || !member_is(input, "name", "input"))
        return td_fail(err, TD_BAD_DATA, "`inputs` must list one tensor, with the name \"input\"");
    if (!member_is(input, "datatype", "FP32"))
        return td_fail(err, TD_BAD_DATA, "input: the datatype must be FP32");
    TD_TRY(read_shape(json_object_get(input, "shape"), signature, out, err));
    struct buffer values = {0};
    enum td_status st = read_values(input, binary, binary_size, &values, err);
    out->values = (float *)values.data;
    double needed = (double)out->count * out->shape.height * out->shape.width * out->shape.channels;
    double found = (double)values.size / sizeof(float);
    if (st == TD_OK && found != needed)
        return td_fail(err, TD_BAD_DATA, "input: its shape needs %.0f values, but it has %.10g",
                       needed, found);
    return st;
}

static enum td_status read_outputs(const json_t *root, const struct signature *signature,
                                   struct tensor_request *out, struct td_error *err)
{
    const json_t *list = json_object_get(root, "outputs");
    bool binary = json_is_true(parameter(root, "binary_data_output"));
    if (list && !json_is_array(list) && !json_is_null(list))
        return td_fail(err, TD_BAD_DATA, "`outputs` must be a list");
    unsigned seen = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *output = json_array_get(list, i), *own = parameter(output, "binary_data");
        int tensor = signature->output_count > 1 && member_is(output, "name", "probabilities");
        if (!member_is(output, "name", output_tensor_names[tensor]) || (seen & 1U << tensor))
            return td_fail(err, TD_BAD_DATA, "`outputs` may name \"output\"%s, once",
                           signature->output_count > 1 ? " and \"probabilities\"" : "");
        if (parameter(output, "classification") || parameter(output, "shared_memory_region"))
            return td_fail(err, TD_BAD_DATA,
                           "the classification and shared memory extensions are not supported");
        seen |= 1U << tensor;
        out->outputs[out->output_count++] =
            (struct wanted_output){tensor, own ? json_is_true(own) : binary};
    }
    for (int tensor = 0; !seen && tensor < signature->output_count; tensor++)
        out->outputs[out->output_count++] = (struct wanted_output){tensor, binary};
    return TD_OK;
}

enum td_status tensor_request_read(const struct web_request *request,
                                   const struct signature *signature, struct tensor_request *out,
                                   struct reply *reply, struct td_error *err)
{
    *out = (struct tensor_request){0};
    size_t length = request->size;
    if (request->json_length) {
        char *end;
        length = strtoull(request->json_length, &end, 10);
        if (*end || length == 0 || length > request->size)
            return td_fail(err, TD_BAD_DATA,
                           JSON_LENGTH_HEADER " must be a number from 1 to the body's %zu bytes",
                           request->size);
    }
    if (length > (size_t)MAX_JSON_MIB << 20)
        return reply_fail(reply, HTTP_TOO_LARGE, err,
                          "the JSON is larger than the limit of %d MiB; send a binary tensor",
                          MAX_JSON_MIB);
    json_error_t problem;
    json_auto_t *root = json_loadb(request->body, length, JSON_REJECT_DUPLICATES, &problem);
    if (!root)
        return td_fail(err, TD_BAD_DATA, "broken JSON at byte %d: %s", problem.position,
                       problem.text);
    out->id = json_incref(json_object_get(root, "id"));
    if (out->id && !json_is_string(out->id))
        return td_fail(err, TD_BAD_DATA, "`id` must be a string");
    TD_TRY(read_outputs(root, signature, out, err));
    return read_input(json_object_get(root, "inputs"), request->body + length,
                      request->size - length, signature, out, err);
}

void tensor_request_free(struct tensor_request *request)
{
    json_decref(request->id);
    free(request->values);
}
