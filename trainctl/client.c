#include "trainctl/client.h"

#include <errno.h>
#include <grp.h>
#include <math.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/scoped.h"
#include "base/system.h"
#include "daemon/control/run_lock.h"
#include "daemon/control/socket.h"
#include "daemon/control/status.h"
#include "trainctl/stored_status.h"

enum { STATUS_TIMEOUT_SECONDS = 3, MAX_REPLY_BYTES = 256 << 20 };

enum td_status client_init(struct client *client, const struct invocation *call,
                           struct td_error *err)
{
    client->fd = -1;
    client->failure = LINK_ANSWERED;
    TD_TRY(invocation_find_run(call, client->run_dir, err));
    if (call->socket_path)
        return path_format(client->socket_path, err, "%s", call->socket_path);
    return path_format(client->socket_path, err, "%s/" CONTROL_SOCKET_NAME, client->run_dir);
}

static enum td_status fail_link(struct client *client, enum link_failure failure,
                                struct td_error *err)
{
    static const char *const causes[] = {
        [LINK_ABSENT] = "no daemon is running there",
        [LINK_DENIED] = "Permission denied",
        [LINK_LOST] = "the daemon ended before it answered",
        [LINK_SILENT] = "the daemon does not answer",
    };
    client->failure = failure;
    client_hang_up(client);
    struct stat info;
    const struct group *group = NULL;
    if (failure == LINK_DENIED && stat(client->run_dir, &info) == 0)
        group = getgrgid(info.st_gid);
    if (group)
        return td_fail(err, TD_NO_DAEMON,
                       "%s: %s: only the job's owner and members of the group %s may control it",
                       client->run_dir, causes[failure], group->gr_name);
    return td_fail(err, TD_NO_DAEMON, "%s: %s", client->run_dir, causes[failure]);
}

static enum td_status connect_to_daemon(struct client *client, double timeout_seconds,
                                        struct td_error *err)
{
    double deadline = monotonic_seconds() + timeout_seconds;
    for (bool was_held = false;; was_held = true) {
        client->fd = control_socket_connect(client->socket_path);
        if (client->fd >= 0)
            return TD_OK;
        int cause = errno;
        if (cause != ENOENT && cause != ENOTDIR && cause != ECONNREFUSED && cause != EAGAIN &&
            cause != EACCES)
            return td_fail_errno(err, TD_IO, "connecting to %s", client->socket_path);
        enum lock_state lock = run_lock_probe(client->run_dir);
        /* A new socket shuts out the group until the daemon has set its mode, so ask twice. */
        if (lock == LOCK_HIDDEN || (lock == LOCK_HELD && cause == EACCES && was_held))
            return fail_link(client, LINK_DENIED, err);
        if (lock != LOCK_HELD)
            return fail_link(client, was_held ? LINK_LOST : LINK_ABSENT, err);
        if (monotonic_seconds() > deadline)
            return fail_link(client, LINK_SILENT, err);
        run_lock_pause();
    }
}

enum td_status client_send(struct client *client, enum request_kind kind, const char *assignment,
                           double timeout_seconds, struct td_error *err)
{
    SCOPED(buffer_free) struct buffer line = {0};
    client->failure = LINK_ANSWERED;
    TD_TRY(request_encode(kind, assignment, &line, err));
    TD_TRY(connect_to_daemon(client, timeout_seconds, err));
    for (size_t sent = 0; sent < line.size;) {
        ssize_t more =
            TEMP_FAILURE_RETRY(send(client->fd, line.data + sent, line.size - sent, MSG_NOSIGNAL));
        if (more < 0)
            return fail_link(client, LINK_LOST, err);
        sent += (size_t)more;
    }
    return TD_OK;
}

bool client_await(const struct client *client, double timeout_seconds)
{
    struct pollfd watch = {.fd = client->fd, .events = POLLIN};
    return poll(&watch, 1, (int)(1000 * timeout_seconds)) > 0;
}

static enum td_status receive_line(struct client *client, struct buffer *line, struct td_error *err)
{
    while (line->size <= MAX_REPLY_BYTES) {
        char piece[16384];
        ssize_t got = TEMP_FAILURE_RETRY(read(client->fd, piece, sizeof piece));
        if (got <= 0)
            return fail_link(client, LINK_LOST, err);
        const char *end = memchr(piece, '\n', (size_t)got);
        buffer_append(line, piece, (size_t)(end ? end - piece : got));
        if (end || line->failed)
            return buffer_status(line, err);
    }
    return td_fail(err, TD_IO, "%s: the reply does not end", client->socket_path);
}

enum td_status client_receive(struct client *client, json_t *result, struct td_error *err)
{
    SCOPED(buffer_free) struct buffer line = {0};
    enum td_status st = receive_line(client, &line, err);
    client_hang_up(client);
    return st == TD_OK ? reply_decode(buffer_text(&line), line.size, result, err) : st;
}

void client_hang_up(struct client *client)
{
    if (client->fd >= 0)
        close(client->fd);
    client->fd = -1;
}

enum td_status client_status(struct client *client, json_t *status, struct td_error *err)
{
    enum td_status st = client_send(client, REQUEST_STATUS, NULL, STATUS_TIMEOUT_SECONDS, err);
    if (st == TD_OK)
        st = client_await(client, STATUS_TIMEOUT_SECONDS) ? client_receive(client, status, err)
                                                          : fail_link(client, LINK_SILENT, err);
    if (st != TD_NO_DAEMON || run_lock_probe(client->run_dir) == LOCK_HIDDEN)
        return st;
    return stored_status_read(client->run_dir, status, err);
}

enum td_status client_request(const struct invocation *call, enum request_kind kind,
                              const char *assignment, json_t *result, struct td_error *err)
{
    struct client client;
    TD_TRY(client_init(&client, call, err));
    TD_TRY(client_send(&client, kind, assignment, INFINITY, err));
    return client_receive(&client, result, err);
}

static const char *value_or_unset(const json_t *change, const char *key)
{
    const char *value = status_text(change, key);
    return value && *value ? value : "(unset)";
}

void print_changes(const json_t *result)
{
    const json_t *changes = json_object_get(result, "changes");
    if (json_array_size(changes) == 0)
        printf("No setting changed.\n");
    for (size_t i = 0; i < json_array_size(changes); i++) {
        const json_t *change = json_array_get(changes, i);
        printf("%s: %s -> %s at step %.0f\n", value_or_unset(change, "key"),
               value_or_unset(change, "before"), value_or_unset(change, "after"),
               status_number(result, "step"));
    }
    if (json_is_true(json_object_get(result, "data_changed")))
        printf("The data has changed, and the job has taken it up.\n");
}
