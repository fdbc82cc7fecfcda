/* A whole HTTP request, and its reply. */
#pragma once

#include "base/json.h"

#define JSON_LENGTH_HEADER "Inference-Header-Content-Length"

enum http_code {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_NOT_FOUND = 404,
    HTTP_WRONG_METHOD = 405,
    HTTP_TOO_LARGE = 413,
    HTTP_UNSUPPORTED = 415,
    HTTP_SERVER_ERROR = 500,
    HTTP_UNAVAILABLE = 503,
};

struct web_request {
    const char *method, *path;
    const char *json_length, *encoding; /* those headers, or NULL */
    const char *body;
    size_t size;
};

/* No header holds a user's text. */
struct reply {
    enum http_code code; /* 0 for what the handler's status implies */
    const char *type, *allow;
    size_t json_length; /* where binary tensors follow the JSON; else 0 */
    struct buffer body;
};

/* For `return reply_fail(...)`, where "400 Bad Request" would say too little. */
#define reply_fail(reply, http_code, err, ...)                                                     \
    ((reply)->code = (http_code), td_fail(err, TD_BAD_DATA, __VA_ARGS__))

/* Takes `json`, which is NULL if memory ran out. Nine digits give a float32 back exactly. */
static inline enum td_status reply_json(struct reply *reply, json_t *json, struct td_error *err)
{
    reply->type = "application/json";
    int failed = json_dump_callback(json, json_to_buffer, &reply->body, JSON_REAL_PRECISION(9));
    json_decref(json);
    return failed ? td_no_memory(err) : buffer_status(&reply->body, err);
}
