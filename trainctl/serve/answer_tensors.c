#include <string.h>

#include "base/scoped.h"
#include "trainctl/serve/routes.h"
#include "trainctl/serve/tensor_request.h"

enum { MAX_BINARY_VALUES = 32 * 1000 * 1000, MAX_JSON_VALUES = 4 * 1000 * 1000 };

static struct signature signature_of(const struct served_model *model)
{
    const struct pipeline_options *options = &model->trained->options;
    return (struct signature){options->input.shape, target_output_shape(options),
                              .free_size = model->tiler != NULL,
                              .output_count = options->classes ? 2 : 1};
}

static json_t *tensor_json(const char *name, int count, struct shape shape, bool free_size)
{
    return json_pack("{ss ss so}", "name", name, "datatype", "FP32", "shape",
                     dimensions_json(count, shape, free_size));
}

static json_t *parameters_json(const struct trained *trained)
{
    return json_pack("{so sI}", "checkpoint", json_text(trained->prefix), "step",
                     (json_int_t)trained->step);
}

enum td_status answer_metadata(const struct query *query, struct td_error *err)
{
    const struct trained *trained = query->model->trained;
    struct signature is = signature_of(query->model);
    json_t *outputs = json_array();
    for (int i = 0; i < is.output_count; i++)
        outputs = json_appended(outputs,
                                tensor_json(output_tensor_names[i], -1, is.output, is.free_size));
    /* clang-format off */
    json_t *json = json_pack("{so s[s] ss s[o] so so}",
        "name", json_text(query->name),
        "versions", "1",
        "platform", "trainerd",
        "inputs", tensor_json("input", -1, is.input, is.free_size),
        "outputs", outputs,
        "parameters", parameters_json(trained));
    /* clang-format on */
    if (trained->options.classes)
        json = json_with(json, "classes",
                         class_names_to_json(&trained->classes, trained->options.classes));
    return reply_json(query->reply, json, err);
}

static enum td_status run_batches(struct served_model *model, const struct tensor_request *asked,
                                  size_t output_size, float *outputs, struct td_error *err)
{
    if (!model->network) {
        struct network_request request = {model->trained->model, model->engine, asked->shape,
                                          .max_batch = model->max_batch,
                                          .precision = model->chosen.arithmetic};
        struct network *network;
        TD_TRY(network_create(&request, &network, err));
        network_load_variables(model->network = network);
    }
    for (int first = 0, count; first < asked->count; first += count) {
        count = asked->count - first < model->max_batch ? asked->count - first : model->max_batch;
        const float *inputs = asked->values + (size_t)first * shape_size(asked->shape);
        memcpy(outputs + (size_t)first * output_size, network_infer(model->network, inputs, count),
               (size_t)count * output_size * sizeof(float));
    }
    return TD_OK;
}

/* With the model's lock held. `shape` is its own output's, and becomes that of these. */
static enum td_status forward(const struct query *query, const struct tensor_request *asked,
                              struct shape *shape, struct buffer *out, struct td_error *err)
{
    struct served_model *model = query->model;
    bool tiled = !shape_equal(asked->shape, model->trained->options.input.shape);
    if (tiled) {
        int rank = shape->rank;
        TD_TRY(tiler_plan(model->tiler, asked->shape, shape, err));
        shape->rank = rank;
    }
    size_t size = shape_size(*shape), total = size * (size_t)asked->count;
    for (int i = 0; i < asked->output_count; i++)
        if (total > (asked->outputs[i].binary ? MAX_BINARY_VALUES : MAX_JSON_VALUES))
            return reply_fail(query->reply, HTTP_TOO_LARGE, err,
                              "the output would have %zu values; the limit is %d in JSON, and %d "
                              "in a binary tensor",
                              total, MAX_JSON_VALUES, MAX_BINARY_VALUES);
    float *outputs = buffer_extend(out, total * sizeof(float));
    if (!outputs)
        return td_no_memory(err);
    if (!tiled)
        return run_batches(model, asked, size, outputs, err);
    for (size_t i = 0; i < (size_t)asked->count; i++) {
        struct tiler_image input = {.values = asked->values + i * shape_size(asked->shape)};
        TD_TRY(tiler_run(model->tiler, &input, &(struct tiler_image){.values = outputs + i * size},
                         NULL));
    }
    return TD_OK;
}

/* Each pixel of a mask is answered as a class is. */
static void to_probabilities(const struct pipeline_options *options, float *values, size_t count)
{
    const struct target *target =
        target_of(options)->exclusive ? &target_class : target_of(options);
    for (size_t at = 0; at < count; at += (size_t)options->classes)
        target->answer(values + at, (size_t)options->classes);
}

static json_t *values_json(const float *values, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = json_appended(list, json_finite(values[i]));
    return list;
}

static enum td_status write_reply(const struct query *query, const struct tensor_request *asked,
                                  struct shape shape, const struct buffer *logits,
                                  struct td_error *err)
{
    const struct trained *trained = query->model->trained;
    SCOPED(buffer_free) struct buffer binary = {0};
    json_auto_t *outputs = json_array();
    size_t count = logits->size / sizeof(float);
    for (int i = 0; i < asked->output_count; i++) {
        struct wanted_output wanted = asked->outputs[i];
        float *values = buffer_extend(&binary, logits->size);
        if (!values)
            return td_no_memory(err);
        memcpy(values, logits->data, logits->size);
        if (wanted.tensor == TENSOR_PROBABILITIES)
            to_probabilities(&trained->options, values, count);
        json_t *json = tensor_json(output_tensor_names[wanted.tensor], asked->count, shape, false);
        if (wanted.binary) {
            json = json_with(json, "parameters",
                             json_pack("{sI}", "binary_data_size", (json_int_t)logits->size));
        } else {
            json = json_with(json, "data", values_json(values, count));
            binary.size -= logits->size;
        }
        outputs = json_appended(outputs, json);
    }
    struct reply *reply = query->reply;
    TD_TRY(reply_json(reply,
                      json_pack("{so ss sO* so sO}", "model_name", json_text(query->name),
                                "model_version", "1", "id", asked->id, "parameters",
                                parameters_json(trained), "outputs", outputs),
                      err));
    if (binary.size > 0) {
        reply->type = "application/octet-stream";
        reply->json_length = reply->body.size;
        buffer_append(&reply->body, binary.data, binary.size);
    }
    return buffer_status(&reply->body, err);
}

enum td_status answer_tensors(const struct query *query, struct td_error *err)
{
    struct signature signature = signature_of(query->model);
    SCOPED(tensor_request_free) struct tensor_request asked;
    TD_TRY(tensor_request_read(query->request, &signature, &asked, query->reply, err));
    SCOPED(buffer_free) struct buffer outputs = {0};
    struct shape shape = signature.output;
    pthread_mutex_lock(&query->model->running);
    enum td_status st = forward(query, &asked, &shape, &outputs, err);
    pthread_mutex_unlock(&query->model->running);
    return st == TD_OK ? write_reply(query, &asked, shape, &outputs, err) : st;
}
