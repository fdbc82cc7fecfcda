#include "daemon/control/protocol.h"

#include <stdlib.h>

#include "tests/support/scratch.h"

static struct td_error err;

static enum td_status decode(const char *line, struct request *out)
{
    return request_decode(line, strlen(line), out, &err);
}

Test(protocol, every_request_survives_a_round_trip)
{
    for (enum request_kind kind = REQUEST_STATUS; kind <= REQUEST_RELOAD; kind++) {
        const char *assignment = kind == REQUEST_SET ? "a.b=\"caf\xc3\xa9\"\n" : NULL;
        struct buffer line = {0};
        struct request request;
        assert_ok(request_encode(kind, assignment, &line, &err));
        cr_assert_eq(strchr(line.data, '\n'), line.data + line.size - 1);
        assert_ok(decode(line.data, &request));
        cr_assert_eq(request.kind, kind);
        cr_assert(assignment ? !strcmp(request.assignment, assignment) : !request.assignment);
        free(request.assignment);
        buffer_free(&line);
    }
}

Test(protocol, the_version_is_optional_and_unknown_members_are_ignored)
{
    struct request request;
    assert_ok(decode("{\"id\": 7, \"command\": \"pause\"}\r", &request));
    cr_assert_eq(request.kind, REQUEST_PAUSE);
}

Test(protocol, what_is_no_request_is_refused_with_the_cause)
{
    static const char *const cases[][2] = {
        {"", "not JSON"},
        {"status", "not JSON"},
        {"{\"command\": \"st\xff\"}", "not JSON"},
        {"{\"command\": \"stop\\u0000\"}", "not JSON"},
        {"{\"command\": \"status\", \"command\": \"stop\"}", "duplicate"},
        {"[\"stop\"]", "an object"},
        {"{\"command\": 1}", "a string"},
        {"{\"command\": \"dance\"}", "unknown command \"dance\""},
        {"{\"command\": \"set\"}", "SECTION.KEY=VALUE"},
        {"{\"version\": 2, \"command\": \"stop\"}", "version 1"},
        {"{\"version\": \"1\", \"command\": \"stop\"}", "version 1"},
    };
    struct request request;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(decode(cases[i][0], &request), TD_BAD_USAGE, cases[i][1]);
}

Test(protocol, a_failure_keeps_its_status_and_its_text)
{
    for (enum td_status failure = TD_BAD_USAGE; failure <= TD_BAD_JOB; failure++) {
        struct buffer line = {0};
        reply_encode(failure, &(struct td_error){"bad\n\xff.conf"}, NULL, &line);
        assert_fails(reply_decode(line.data, line.size, NULL, &err), failure, "bad\\x0a\\xff.conf");
        buffer_free(&line);
    }
}

Test(protocol, a_reply_from_something_else_is_refused)
{
    static const char *const lines[] = {"HTTP/1.1 400", "{}", "{\"version\": 1, \"ok\": true}",
                                        "{\"version\": 2, \"ok\": true, \"result\": {}}"};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_fails(reply_decode(lines[i], strlen(lines[i]), NULL, &err), TD_IO, "version 1");
}
