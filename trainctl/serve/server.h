/* An HTTP server with a thread for each connection, within the limits of clients.h. */
#pragma once

#include "trainctl/serve/exchange.h"

/* Called on many threads at once. A failure is sent as {"error": message}. */
typedef enum td_status request_handler(void *context, const struct web_request *request,
                                       struct reply *reply, struct td_error *err);

struct server;

/* The listening socket outlives `*out`, which is to be stopped whatever the result. */
enum td_status server_start(int listening_fd, request_handler *handle, void *context,
                            struct server **out, struct td_error *err);
/* Waits a moment, and sends late clients away. Call it over and over. */
void server_tick(struct server *server);
/* Takes no more connections, gives the requests under way some seconds to end, and frees it. */
void server_stop(struct server *server);
