/* The daemon's end of the control socket. Loop thread only.
 *
 * A client has one request under way at a time, and is not read from until its reply has gone out,
 * so each costs a bounded amount of memory and of every turn of the loop. When MAX_CLIENTS are
 * connected, the one that has been quiet for longest makes room for the next. */
#pragma once

#include <uv.h>

#include "daemon/control/protocol.h"

enum { MAX_CLIENTS = 256 };

struct control_server;
struct control_client;

/* Must lead to exactly one control_answer or control_answer_at_close, now or later. Until then
 * `client` and `request` stay valid, even if the client goes away. */
typedef void control_handler(void *context, struct control_client *client,
                             const struct request *request);

/* The caller holds the run's lock. Even on failure, the loop must be run before it is closed. */
enum td_status control_server_open(uv_loop_t *loop, const char *path, control_handler *handler,
                                   void *context, struct control_server **out,
                                   struct td_error *err);

/* The arguments are those of reply_encode. */
void control_answer(struct control_client *client, enum td_status status,
                    const struct td_error *error, json_t *result);
/* Leaves the reply to control_server_close. */
void control_answer_at_close(struct control_client *client);

/* Removes the socket's name, which must happen before the lock is released. Accepts NULL. */
void control_server_unlink(struct control_server *server);

/* Sends `result` to the clients that were left to it, or with NULL just hangs up. Every other
 * request must have been answered. Running the loop then frees the server, once its replies are
 * out or a second has passed. Accepts NULL. */
void control_server_close(struct control_server *server, json_t *result);
