/* What each path answers. */
#pragma once

#include <semaphore.h>

#include "trainctl/serve/exchange.h"
#include "trainctl/serve/served_model.h"

struct service {
    const char *name; /* the model's, in paths */
    struct model_slot slot;
    sem_t workers; /* bounds the memory for parsing and decoding */
};

/* A request_handler, whose context is the service. */
enum td_status service_answer(void *context, const struct web_request *request, struct reply *reply,
                              struct td_error *err);

/* One request, with the model that stays the same throughout it. */
struct query {
    const char *name;
    struct served_model *model;
    const struct web_request *request;
    struct reply *reply;
};

/* The Open Inference Protocol's metadata and inference, with the tensors of `export`. */
enum td_status answer_metadata(const struct query *query, struct td_error *err);
enum td_status answer_tensors(const struct query *query, struct td_error *err);
/* What `predict` makes of a file with the body's bytes. */
enum td_status answer_file(const struct query *query, struct td_error *err);
