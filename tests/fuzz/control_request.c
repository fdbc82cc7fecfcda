/* Any line is either refused with a well-formed reply, or a request that survives a round trip. */
#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/control/protocol.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_round_trip(const struct request *request)
{
    struct td_error err;
    struct buffer line = {0};
    if (request_encode(request->kind, request->assignment, &line, &err) == TD_OK) {
        struct request again;
        enum td_status st = request_decode(line.data, line.size - 1, &again, &err);
        assert(st == TD_OK && again.kind == request->kind);
        assert(!request->assignment || strcmp(again.assignment, request->assignment) == 0);
        free(again.assignment);
    }
    buffer_free(&line);
}

static void check_refusal(const struct td_error *error, json_t *result)
{
    struct td_error err;
    struct buffer line = {0};
    reply_encode(TD_BAD_USAGE, error, NULL, &line);
    assert(!line.failed && strchr(line.data, '\n') == line.data + line.size - 1);
    enum td_status st = reply_decode(line.data, line.size - 1, result, &err);
    assert(st == TD_BAD_USAGE);
    buffer_free(&line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct td_error err;
    struct request request;
    json_t *result = json_object();
    if (request_decode((const char *)data, size, &request, &err) == TD_OK) {
        check_round_trip(&request);
        free(request.assignment);
    } else {
        check_refusal(&err, result);
    }
    reply_decode((const char *)data, size, result, &err);
    json_decref(result);
    return 0;
}
