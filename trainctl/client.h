/* trainctl's end of the control socket. */
#pragma once

#include "daemon/control/protocol.h"
#include "trainctl/command.h"

/* Why a call failed with TD_NO_DAEMON. */
enum link_failure {
    LINK_ANSWERED, /* the daemon itself said so */
    LINK_ABSENT,   /* no daemon holds the run */
    LINK_DENIED,   /* this user may not control the job */
    LINK_LOST,     /* the daemon went away, or hung up, without an answer */
    LINK_SILENT,   /* no answer in the time given */
};

struct client {
    char run_dir[PATH_MAX], socket_path[PATH_MAX];
    enum link_failure failure;
    int fd; /* -1 between requests */
};

/* Finds the job that the options name. Does not connect. */
enum td_status client_init(struct client *client, const struct invocation *call,
                           struct td_error *err);

/* Connects and sends. A daemon that holds the run but does not listen is starting or ending, and
 * is waited for. Timeouts may be INFINITY. On TD_OK, end with client_receive or client_hang_up. */
enum td_status client_send(struct client *client, enum request_kind kind, const char *assignment,
                           double timeout_seconds, struct td_error *err);
/* Whether client_receive has something to read. A signal ends the wait early. */
bool client_await(const struct client *client, double timeout_seconds);
/* Adds the reply's members to `result`, and hangs up. */
enum td_status client_receive(struct client *client, json_t *result, struct td_error *err);
void client_hang_up(struct client *client);

/* The job's status: from its daemon if that can be asked, else from status.json. */
enum td_status client_status(struct client *client, json_t *status, struct td_error *err);

/* Finds the job, makes one request and waits for the reply. */
enum td_status client_request(const struct invocation *call, enum request_kind kind,
                              const char *assignment, json_t *result, struct td_error *err);

/* Prints the reply to `set` or `reload` for a person. */
void print_changes(const json_t *result);
