#include "trainctl/serve/routes.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define MODELS "/v2/models/"

static enum td_status answer_server(const struct query *query, struct td_error *err)
{
    return reply_json(query->reply,
                      json_pack("{ss ss s[s]}", "name", "trainerd", "version", TRAINERD_VERSION,
                                "extensions", "binary_tensor_data"),
                      err);
}

static enum td_status answer_live(const struct query *query, struct td_error *err)
{
    return reply_json(query->reply, json_pack("{sb}", "live", true), err);
}

/* Nothing listens until there is a model, and from then on there always is one. */
static enum td_status answer_ready(const struct query *query, struct td_error *err)
{
    return reply_json(query->reply,
                      json_pack("{so sb}", "name", json_text(query->name), "ready", true), err);
}

static const struct route {
    const char *path;
    enum td_status (*answer)(const struct query *query, struct td_error *err);
    bool of_model; /* the path follows /v2/models/NAME */
    bool posted;
} routes[] = {
    {"/predict", answer_file, .posted = true},
    {"/v2", answer_server, .posted = false},
    {"/v2/health/live", answer_live, .posted = false},
    {"/v2/health/ready", answer_ready, .posted = false},
    {"", answer_metadata, .of_model = true},
    {"/ready", answer_ready, .of_model = true},
    {"/infer", answer_tensors, .of_model = true, .posted = true},
};

/* Moves past `start`, if that is followed by a slash or by nothing. */
static bool skip(const char **path, const char *start)
{
    size_t length = strlen(start);
    if (strncmp(*path, start, length) != 0 || ((*path)[length] && (*path)[length] != '/'))
        return false;
    *path += length;
    return true;
}

static enum td_status find_route(const char *name, const char *whole, const struct route **out,
                                 struct td_error *err)
{
    bool of_model = strncmp(whole, MODELS, strlen(MODELS)) == 0;
    const char *path = of_model ? whole + strlen(MODELS) : whole;
    if (of_model && !skip(&path, name))
        return td_fail(err, TD_BAD_DATA, "no such model; this server has '%s'", name);
    if (of_model)
        skip(&path, "/versions/1");
    for (*out = routes; *out < routes + COUNT_OF(routes); ++*out) {
        const char *rest = path;
        if ((*out)->of_model == of_model && skip(&rest, (*out)->path) && strlen(rest) <= 1)
            return TD_OK;
    }
    return td_fail(err, TD_BAD_DATA,
                   "no such path; POST a file to /predict, or tensors to " MODELS "%s/infer", name);
}

enum td_status service_answer(void *context, const struct web_request *request, struct reply *reply,
                              struct td_error *err)
{
    struct service *service = context;
    const struct route *route;
    if (find_route(service->name, request->path, &route, err) != TD_OK) {
        reply->code = HTTP_NOT_FOUND;
        return TD_BAD_DATA;
    }
    const char *method = strcmp(request->method, "HEAD") == 0 ? "GET" : request->method;
    if (strcmp(method, route->posted ? "POST" : "GET") != 0) {
        reply->allow = route->posted ? "POST" : "GET, HEAD";
        return reply_fail(reply, HTTP_WRONG_METHOD, err, "this path takes %s", reply->allow);
    }
    if (request->encoding && strcasecmp(request->encoding, "identity") != 0)
        return reply_fail(reply, HTTP_UNSUPPORTED, err,
                          "the body has a Content-Encoding; send it uncompressed");

    if (route->posted)
        TEMP_FAILURE_RETRY(sem_wait(&service->workers));
    struct query query = {service->name, model_slot_take(&service->slot), request, reply};
    enum td_status st = route->answer(&query, err);
    model_slot_give_back(&service->slot, query.model);
    if (route->posted)
        sem_post(&service->workers);
    return st;
}
