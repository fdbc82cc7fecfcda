/* Reads an inference request of the Open Inference Protocol, in JSON or with a binary tensor. */
#pragma once

#include "base/shape.h"
#include "trainctl/serve/exchange.h"

enum output_tensor { TENSOR_OUTPUT, TENSOR_PROBABILITIES, OUTPUT_TENSOR_COUNT };
extern const char *const output_tensor_names[OUTPUT_TENSOR_COUNT];

/* What a model takes and gives. */
struct signature {
    struct shape input, output;
    bool free_size;
    int output_count; /* of enum output_tensor */
};

struct tensor_request {
    json_t *id; /* or NULL */
    int count;
    struct shape shape;
    float *values; /* [count, shape] */
    struct wanted_output {
        enum output_tensor tensor;
        bool binary;
    } outputs[OUTPUT_TENSOR_COUNT];
    int output_count;
};

/* Free `out` whatever the result. */
enum td_status tensor_request_read(const struct web_request *request,
                                   const struct signature *signature, struct tensor_request *out,
                                   struct reply *reply, struct td_error *err);
void tensor_request_free(struct tensor_request *request);

/* [count, ...shape], with -1 for a free height and width. */
json_t *dimensions_json(int count, struct shape shape, bool free_size);
