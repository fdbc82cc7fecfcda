#include "daemon/control/server.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "daemon/control/socket.h"

enum { READ_BYTES = 16 * 1024, LINGER_MS = 1000 };

enum client_state {
    CLIENT_READING,
    CLIENT_WRITING,
    CLIENT_PARKED, /* until the server closes */
    CLIENT_OWED,   /* the handler holds it */
};

struct control_client {
    uv_pipe_t pipe;
    uv_write_t write;
    struct control_server *server; /* NULL once hung up on */
    enum client_state state;
    uint64_t last_turn; /* when it connected or last made a request */
    bool input_ended;
    bool discarding; /* the rest of a line that was too long */
    bool closed;     /* libuv is done with `pipe` */
    struct buffer input, output;
    struct request request;
};

struct control_server {
    uv_pipe_t listener;
    uv_timer_t linger;
    uv_pipe_t refused; /* takes a connection for which there is no memory */
    int open_handles;
    bool closing, refusing, backlogged;
    control_handler *handler;
    void *context;
    struct control_client *clients[MAX_CLIENTS];
    int client_count;
    uint64_t turns;
    char path[PATH_MAX];
    char scratch[READ_BYTES];
};

static void serve(struct control_client *client);
static void accept_client(uv_stream_t *listener, int status);

static void release_server(uv_handle_t *handle)
{
    struct control_server *server = handle->data;
    if (--server->open_handles == 0)
        free(server);
}

static void finish_closing(struct control_server *server)
{
    if (server->closing && server->client_count == 0 &&
        !uv_is_closing((uv_handle_t *)&server->linger))
        uv_close((uv_handle_t *)&server->linger, release_server);
}

static void free_if_unused(struct control_client *client)
{
    if (!client->closed || client->state == CLIENT_OWED)
        return;
    buffer_free(&client->input);
    buffer_free(&client->output);
    free(client->request.assignment);
    free(client);
}

static void on_client_closed(uv_handle_t *handle)
{
    struct control_client *client = handle->data;
    client->closed = true;
    free_if_unused(client);
}

static void hang_up(struct control_client *client)
{
    struct control_server *server = client->server;
    int place = 0;
    while (server->clients[place] != client)
        place++;
    server->clients[place] = server->clients[--server->client_count];
    client->server = NULL;
    uv_close((uv_handle_t *)&client->pipe, on_client_closed);
    finish_closing(server);
}

static void on_written(uv_write_t *write, int status)
{
    struct control_client *client = write->handle->data;
    if (!client->server)
        return;
    client->state = CLIENT_READING;
    if (status < 0 || client->server->closing)
        hang_up(client);
    else
        serve(client);
}

void control_answer(struct control_client *client, enum td_status status,
                    const struct td_error *error, json_t *result)
{
    client->state = CLIENT_WRITING;
    if (!client->server) {
        free_if_unused(client);
        return;
    }
    buffer_clear(&client->output);
    reply_encode(status, error, result, &client->output);
    uv_buf_t reply = {.base = client->output.data, .len = client->output.size};
    if (client->output.failed ||
        uv_write(&client->write, (uv_stream_t *)&client->pipe, &reply, 1, on_written) != 0)
        hang_up(client);
}

void control_answer_at_close(struct control_client *client)
{
    client->state = CLIENT_PARKED;
    free_if_unused(client);
}

static void lend_scratch(uv_handle_t *handle, size_t suggested, uv_buf_t *out)
{
    (void)suggested;
    const struct control_client *client = handle->data;
    *out = uv_buf_init(client->server->scratch, READ_BYTES);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *piece)
{
    struct control_client *client = stream->data;
    client->input_ended = size < 0;
    if (size > 0)
        buffer_append(&client->input, piece->base, (size_t)size);
    if (client->input.failed || (size < 0 && size != UV_EOF))
        hang_up(client);
    else
        serve(client);
}

/* The length of the first line, or of as much as has come. */
static size_t line_length(const struct buffer *input)
{
    const char *start = buffer_text(input), *newline = memchr(start, '\n', input->size);
    return newline ? (size_t)(newline - start) : input->size;
}

/* Returns whether the line's end had come. */
static bool drop_line(struct buffer *input)
{
    size_t length = line_length(input);
    if (length == input->size) {
        buffer_clear(input);
        return false;
    }
    input->size -= length + 1;
    memmove(input->data, input->data + length + 1, input->size + 1);
    return true;
}

static void take_request(struct control_client *client, size_t length)
{
    struct control_server *server = client->server;
    struct td_error err;
    free(client->request.assignment);
    client->request.assignment = NULL;
    enum td_status st =
        length > MAX_REQUEST_BYTES
            ? td_fail(&err, TD_BAD_USAGE, "a request may have at most %d bytes", MAX_REQUEST_BYTES)
            : request_decode(client->input.data, length, &client->request, &err);
    client->discarding = !drop_line(&client->input);
    client->last_turn = ++server->turns;
    client->state = CLIENT_OWED;
    if (st == TD_OK)
        server->handler(server->context, client, &client->request);
    else
        control_answer(client, st, &err, NULL);
}

/* Takes the next request if it is all there, and otherwise reads on. */
static void serve(struct control_client *client)
{
    uv_stream_t *stream = (uv_stream_t *)&client->pipe;
    if (client->discarding)
        client->discarding = !drop_line(&client->input);
    size_t length = line_length(&client->input);
    uv_read_stop(stream);
    if (length < client->input.size || length > MAX_REQUEST_BYTES ||
        (client->input_ended && length > 0))
        take_request(client, length);
    else if (client->input_ended || uv_read_start(stream, lend_scratch, on_read) != 0)
        hang_up(client);
}

/* Nothing is read from a client that waits, so its leaving goes unseen until asked about. */
static bool has_left(const struct control_client *client)
{
    struct pollfd socket = {.fd = -1};
    uv_fileno((const uv_handle_t *)&client->pipe, &socket.fd);
    return poll(&socket, 1, 0) > 0 && socket.revents & POLLHUP;
}

/* Those that still wait for the daemon go last. */
static struct control_client *most_dispensable(const struct control_server *server)
{
    struct control_client *choice = server->clients[0];
    for (int i = 0; i < server->client_count; i++) {
        struct control_client *other = server->clients[i];
        bool waits = other->state >= CLIENT_PARKED, choice_waits = choice->state >= CLIENT_PARKED;
        if (waits && has_left(other))
            return other;
        if (waits == choice_waits ? other->last_turn < choice->last_turn : choice_waits)
            choice = other;
    }
    return choice;
}

static void on_refused(uv_handle_t *handle)
{
    struct control_server *server = handle->data;
    bool accept_next = server->backlogged && !server->closing;
    server->refusing = server->backlogged = false;
    if (accept_next)
        accept_client((uv_stream_t *)&server->listener, 0);
    release_server(handle);
}

/* libuv stops listening until the connection that it has announced is accepted. */
static void refuse_client(struct control_server *server)
{
    if (server->refusing) {
        server->backlogged = true;
        return;
    }
    server->refusing = true;
    server->open_handles++;
    uv_pipe_init(server->listener.loop, &server->refused, false);
    server->refused.data = server;
    uv_accept((uv_stream_t *)&server->listener, (uv_stream_t *)&server->refused);
    uv_close((uv_handle_t *)&server->refused, on_refused);
}

static void accept_client(uv_stream_t *listener, int status)
{
    struct control_server *server = listener->data;
    if (status < 0)
        return;
    struct control_client *client = calloc(1, sizeof *client);
    if (!client) {
        refuse_client(server);
        return;
    }
    if (server->client_count == MAX_CLIENTS)
        hang_up(most_dispensable(server));
    uv_pipe_init(listener->loop, &client->pipe, false);
    client->pipe.data = client;
    client->server = server;
    client->last_turn = ++server->turns;
    server->clients[server->client_count++] = client;
    if (uv_accept(listener, (uv_stream_t *)&client->pipe) == 0)
        serve(client);
    else
        hang_up(client);
}

static enum td_status start_listening(struct control_server *server, const char *path,
                                      struct td_error *err)
{
    TD_TRY(path_format(server->path, err, "%s", path));
    int fd = control_socket_listen(path);
    if (fd < 0)
        return td_fail_errno(err, TD_IO, "listening on %s", path);
    int failure = uv_pipe_open(&server->listener, fd);
    if (failure)
        close(fd);
    else
        failure = uv_listen((uv_stream_t *)&server->listener, CONTROL_BACKLOG, accept_client);
    if (failure)
        return td_fail(err, TD_IO, "listening on %s: %s", path, uv_strerror(failure));
    return TD_OK;
}

enum td_status control_server_open(uv_loop_t *loop, const char *path, control_handler *handler,
                                   void *context, struct control_server **out, struct td_error *err)
{
    struct control_server *server = calloc(1, sizeof *server);
    if (!server)
        return td_no_memory(err);
    server->handler = handler;
    server->context = context;
    uv_pipe_init(loop, &server->listener, false);
    uv_timer_init(loop, &server->linger);
    server->listener.data = server->linger.data = server;
    server->open_handles = 2;
    enum td_status st = start_listening(server, path, err);
    if (st == TD_OK)
        *out = server;
    else
        control_server_close(server, NULL);
    return st;
}

void control_server_unlink(struct control_server *server)
{
    if (server)
        unlink(server->path);
}

static void on_lingered(uv_timer_t *timer)
{
    struct control_server *server = timer->data;
    while (server->client_count > 0)
        hang_up(server->clients[0]);
}

void control_server_close(struct control_server *server, json_t *result)
{
    if (!server)
        return;
    server->closing = true;
    uv_close((uv_handle_t *)&server->listener, release_server);
    uv_update_time(server->linger.loop);
    uv_timer_start(&server->linger, on_lingered, LINGER_MS, 0);
    for (int i = server->client_count - 1; i >= 0; i--) {
        struct control_client *client = server->clients[i];
        if (client->state == CLIENT_PARKED && result)
            control_answer(client, TD_OK, NULL, result);
        else if (client->state != CLIENT_WRITING)
            hang_up(client);
    }
    finish_closing(server);
}
