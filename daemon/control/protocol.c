#include "daemon/control/protocol.h"

#include <string.h>

#include "base/json.h"

static const struct {
    const char *name;
    bool takes_assignment;
} requests[] = {
    [REQUEST_STATUS] = {"status", false}, [REQUEST_STOP] = {"stop", false},
    [REQUEST_WAIT] = {"wait", false},     [REQUEST_CHECKPOINT] = {"checkpoint", false},
    [REQUEST_PAUSE] = {"pause", false},   [REQUEST_RESUME] = {"resume", false},
    [REQUEST_SET] = {"set", true},        [REQUEST_RELOAD] = {"reload", false},
};

void json_append_line(const json_t *value, struct buffer *out)
{
    /* Fifteen digits keep every float exact, and print 0.1 as it was typed. */
    if (json_dump_callback(value, json_to_buffer, out, JSON_REAL_PRECISION(15)) != 0)
        out->failed = true;
    buffer_append(out, "\n", 1);
}

enum td_status request_encode(enum request_kind kind, const char *assignment, struct buffer *out,
                              struct td_error *err)
{
    json_error_t problem;
    json_auto_t *message =
        json_pack_ex(&problem, 0, "{s:i, s:s, s:s*}", "version", PROTOCOL_VERSION, "command",
                     requests[kind].name, "assignment", assignment);
    if (!message && json_error_code(&problem) == json_error_invalid_utf8)
        return td_fail(err, TD_BAD_USAGE, "%s is not UTF-8 text", assignment);
    size_t start = out->size;
    json_append_line(message, out);
    if (out->size - start > MAX_REQUEST_BYTES)
        return td_fail(err, TD_BAD_USAGE, "a request may have at most %d bytes", MAX_REQUEST_BYTES);
    return buffer_status(out, err);
}

enum td_status request_decode(const char *line, size_t size, struct request *out,
                              struct td_error *err)
{
    json_error_t problem;
    json_auto_t *message = json_loadb(line, size, JSON_REJECT_DUPLICATES, &problem);
    if (!message)
        return td_fail(err, TD_BAD_USAGE, "the request is not JSON: %s", problem.text);
    const json_t *version = json_object_get(message, "version");
    if (version && json_integer_value(version) != PROTOCOL_VERSION)
        return td_fail(err, TD_BAD_USAGE, "this daemon speaks version %d of the protocol",
                       PROTOCOL_VERSION);
    const char *name = json_string_value(json_object_get(message, "command"));
    if (!name)
        return td_fail(err, TD_BAD_USAGE, "a request is an object with a string \"command\"");
    size_t kind = 0;
    while (kind < COUNT_OF(requests) && strcmp(requests[kind].name, name) != 0)
        kind++;
    if (kind == COUNT_OF(requests))
        return td_fail(err, TD_BAD_USAGE, "unknown command \"%.100s\"", name);

    *out = (struct request){.kind = (enum request_kind)kind};
    if (!requests[kind].takes_assignment)
        return TD_OK;
    const char *assignment = json_string_value(json_object_get(message, "assignment"));
    if (!assignment)
        return td_fail(err, TD_BAD_USAGE, "%s needs a string \"assignment\": SECTION.KEY=VALUE",
                       name);
    out->assignment = strdup(assignment);
    return out->assignment ? TD_OK : td_no_memory(err);
}

void reply_encode(enum td_status status, const struct td_error *error, json_t *result,
                  struct buffer *out)
{
    json_auto_t *message = NULL;
    if (status == TD_OK)
        message = json_pack("{s:i, s:b, s:o}", "version", PROTOCOL_VERSION, "ok", true, "result",
                            result ? json_incref(result) : json_object());
    else
        message =
            json_pack("{s:i, s:b, s:o, s:i}", "version", PROTOCOL_VERSION, "ok", false, "error",
                      json_text(error->message), "exit_status", td_exit_status(status));
    json_append_line(message, out);
}

enum td_status failure_of_exit_status(json_int_t exit_status)
{
    static const enum td_status failures[] = {TD_BAD_USAGE, TD_BAD_DATA,   TD_NO_DAEMON,
                                              TD_NO_MEMORY, TD_UNFINISHED, TD_BAD_JOB};
    for (size_t i = 0; i < COUNT_OF(failures); i++)
        if (td_exit_status(failures[i]) == exit_status)
            return failures[i];
    return TD_IO;
}

enum td_status reply_decode(const char *line, size_t size, json_t *result, struct td_error *err)
{
    json_auto_t *message = json_loadb(line, size, 0, NULL);
    int version, ok, exit_status = 0;
    json_t *members = NULL;
    const char *error = "the daemon gave no reason";
    if (json_unpack(message, "{s:i, s:b, s?o, s?s, s?i}", "version", &version, "ok", &ok, "result",
                    &members, "error", &error, "exit_status", &exit_status) != 0 ||
        (ok && (version != PROTOCOL_VERSION || !json_is_object(members))))
        return td_fail(err, TD_IO, "the reply is not in version %d of trainerd's protocol",
                       PROTOCOL_VERSION);
    if (!ok)
        return td_fail(err, failure_of_exit_status(exit_status), "%s", error);
    return json_object_update(result, members) == 0 ? TD_OK : td_no_memory(err);
}
