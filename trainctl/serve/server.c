#include "trainctl/serve/server.h"

#include <dlfcn.h>
#include <microhttpd.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/log.h"
#include "base/system.h"
#include "trainctl/serve/clients.h"

#define LIBRARY "libmicrohttpd.so.12"

enum { TICK_NS = 50 * 1000 * 1000, STOP_SECONDS = 5, CONNECTION_BYTES = 128 << 10 };

/* The library brings GnuTLS and eight more, which would slow the start of every other command. */
/* clang-format off */
#define MHD_FUNCTIONS(X)                                                                           \
    X(start_daemon) X(quiesce_daemon) X(stop_daemon) X(get_connection_info)                        \
    X(lookup_connection_value) X(create_response_from_buffer) X(add_response_header)               \
    X(queue_response) X(destroy_response)
/* clang-format on */

struct server {
#define DECLARE(name) __typeof__(MHD_##name) *(name);
    MHD_FUNCTIONS(DECLARE)
    struct MHD_Daemon *daemon;
    request_handler *handle;
    void *context;
    struct clients clients;
    atomic_bool stopping;
};

static void on_connection(void *context, struct MHD_Connection *connection, void **client,
                          enum MHD_ConnectionNotificationCode event)
{
    struct server *server = context;
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *client = clients_add(
            &server->clients,
            server->get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else if (*client)
        clients_remove(&server->clients, *client);
}

static void on_completion(void *context, struct MHD_Connection *connection, void **client,
                          enum MHD_RequestTerminationCode reason)
{
    (void)connection, (void)reason;
    struct server *server = context;
    if (*client)
        client_end(&server->clients, *client);
}

static void describe_failure(struct reply *reply, enum td_status st, struct td_error *err)
{
    if (st != TD_BAD_DATA) {
        log_error("answering a request: %s", err->message);
        reply->code = st == TD_NO_MEMORY ? HTTP_UNAVAILABLE : HTTP_SERVER_ERROR;
    } else if (!reply->code) {
        reply->code = HTTP_BAD_REQUEST;
    }
    reply->json_length = 0;
    buffer_clear(&reply->body);
    reply_json(reply, json_pack("{so}", "error", json_text(err->message)), err);
}

/* Takes the reply's body. */
static enum MHD_Result send_reply(struct server *server, struct MHD_Connection *connection,
                                  struct reply *reply)
{
    struct MHD_Response *response = server->create_response_from_buffer(
        reply->body.size, reply->body.data, MHD_RESPMEM_MUST_FREE);
    if (!response) {
        buffer_free(&reply->body);
        return MHD_NO;
    }
    char length[24];
    snprintf(length, sizeof length, "%zu", reply->json_length);
    const char *const headers[][2] = {
        {MHD_HTTP_HEADER_CONTENT_TYPE, reply->type},
        {MHD_HTTP_HEADER_ALLOW, reply->allow},
        {MHD_HTTP_HEADER_CONNECTION, server->stopping ? "close" : NULL},
        {JSON_LENGTH_HEADER, reply->json_length ? length : NULL},
        {"X-Content-Type-Options", "nosniff"},
    };
    enum MHD_Result result = MHD_YES;
    for (size_t i = 0; i < COUNT_OF(headers) && result == MHD_YES; i++)
        if (headers[i][1])
            result = server->add_response_header(response, headers[i][0], headers[i][1]);
    if (result == MHD_YES)
        result = server->queue_response(connection, reply->code ? reply->code : HTTP_OK, response);
    server->destroy_response(response);
    return result;
}

static const char *header(const struct server *server, struct MHD_Connection *connection,
                          const char *name)
{
    return server->lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* Called once for the headers, once for each piece of the body, and once at its end. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *piece, size_t *piece_size, void **begun)
{
    (void)version;
    struct server *server = context;
    struct client *client = *begun;
    if (!client) {
        const char *length = header(server, connection, MHD_HTTP_HEADER_CONTENT_LENGTH);
        *begun = client =
            server->get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
                ->socket_context;
        if (client)
            client_begin(&server->clients, client, length ? strtoull(length, NULL, 10) : 0);
        return client ? MHD_YES : MHD_NO;
    }
    if (*piece_size > 0) {
        client_add_piece(&server->clients, client, piece, *piece_size);
        *piece_size = 0;
        return MHD_YES;
    }
    if (!client_await_answer(&server->clients, client))
        return MHD_NO;

    struct web_request request = {
        .method = method,
        .path = path,
        .json_length = header(server, connection, JSON_LENGTH_HEADER),
        .encoding = header(server, connection, MHD_HTTP_HEADER_CONTENT_ENCODING),
        .body = buffer_text(&client->body),
        .size = client->body.size,
    };
    struct reply reply = {0};
    struct td_error err;
    enum td_status st = buffer_status(&client->body, &err);
    if (st == TD_OK)
        st = server->handle(server->context, &request, &reply, &err);
    if (st != TD_OK)
        describe_failure(&reply, st, &err);
    client_hold_reply(&server->clients, client, reply.body.size);
    return send_reply(server, connection, &reply);
}

enum td_status server_start(int listening_fd, request_handler *handle, void *context,
                            struct server **out, struct td_error *err)
{
    struct server *server = *out = malloc(sizeof *server);
    if (!server)
        return td_no_memory(err);
    *server = (struct server){
        .handle = handle, .context = context, .clients = {.lock = PTHREAD_MUTEX_INITIALIZER}};
    void *library = dlopen(LIBRARY, RTLD_NOW);
    bool whole = library != NULL;
#define LOAD(name) whole = whole && (server->name = dlsym(library, "MHD_" #name));
    MHD_FUNCTIONS(LOAD)
    if (!whole)
        return td_fail(err, TD_IO, "serve needs libmicrohttpd (Debian's libmicrohttpd12): %s",
                       dlerror());
    json_object_seed(0); /* before there are threads */
    /* The connections beyond MAX_CLIENTS are for telling clients so. */
    /* clang-format off */
    server->daemon = server->start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC,
        0, NULL, NULL, on_request, server,
        MHD_OPTION_LISTEN_SOCKET, listening_fd,
        MHD_OPTION_CONNECTION_LIMIT, 3U * MAX_CLIENTS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
        MHD_OPTION_CONNECTION_TIMEOUT, 2U * IDLE_SECONDS,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
        MHD_OPTION_NOTIFY_COMPLETED, on_completion, server,
        MHD_OPTION_END);
    /* clang-format on */
    return server->daemon ? TD_OK : td_fail_errno(err, TD_IO, "starting the HTTP server");
}

void server_tick(struct server *server)
{
    nanosleep(&(struct timespec){.tv_nsec = TICK_NS}, NULL);
    clients_sweep(&server->clients);
}

void server_stop(struct server *server)
{
    if (server && server->daemon) {
        server->stopping = true;
        server->quiesce_daemon(server->daemon);
        double deadline = monotonic_seconds() + STOP_SECONDS;
        do
            server_tick(server);
        while (clients_sweep(&server->clients) > 0 && monotonic_seconds() < deadline);
        server->stop_daemon(server->daemon);
    }
    free(server);
}
