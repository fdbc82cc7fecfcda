/* The server and its clients share one thread, which turns the loop by hand. */
#include "daemon/control/server.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "daemon/control/socket.h"
#include "tests/support/fault.h"
#include "tests/support/scratch.h"

#define STATUS "{\"command\": \"status\"}\n"
#define WAIT "{\"command\": \"wait\"}\n"
#define CHECKPOINT "{\"command\": \"checkpoint\"}\n"

static struct td_error err;
static uv_loop_t loop;
static struct control_server *server;
static struct control_client *held;
static char path[PATH_MAX] = CONTROL_SOCKET_NAME;
static int handled;

/* Answers `status` with the count of requests, parks `wait`, and holds the rest. */
static void handle(void *context, struct control_client *client, const struct request *request)
{
    (void)context;
    json_t *result = json_pack("{s:i}", "count", ++handled);
    if (request->kind == REQUEST_STATUS)
        control_answer(client, TD_OK, NULL, result);
    else if (request->kind == REQUEST_WAIT)
        control_answer_at_close(client);
    else
        held = client;
    json_decref(result);
}

static void open_server(void)
{
    assert_ok(control_server_open(&loop, path, handle, NULL, &server, &err));
}

static void close_server(json_t *result)
{
    control_server_unlink(server);
    control_server_close(server, result);
    server = NULL;
    uv_run(&loop, UV_RUN_DEFAULT);
}

static void set_up(void)
{
    scratch_enter();
    signal(SIGPIPE, SIG_IGN);
    uv_loop_init(&loop);
    open_server();
}

static void tear_down(void)
{
    close_server(NULL);
    cr_expect_eq(uv_loop_close(&loop), 0);
    scratch_leave();
}

TestSuite(server, .init = set_up, .fini = tear_down);

static void turn(void)
{
    for (int i = 0; i < 20; i++)
        uv_run(&loop, UV_RUN_NOWAIT);
}

static void say(int fd, const char *text)
{
    send(fd, text, strlen(text), 0);
    turn();
}

static int client_saying(const char *text)
{
    int fd = control_socket_connect(path);
    cr_assert_geq(fd, 0);
    say(fd, text);
    return fd;
}

/* All that has come: "" if nothing has, "EOF" if the server hung up. */
static const char *heard(int fd)
{
    static char text[4096];
    ssize_t size = recv(fd, text, sizeof text - 1, MSG_DONTWAIT);
    if (size <= 0)
        return size < 0 && errno == EAGAIN ? "" : "EOF";
    text[size] = '\0';
    return text;
}

static void assert_heard(int fd, const char *words)
{
    const char *text = heard(fd);
    cr_assert(*words ? strstr(text, words) != NULL : !*text, "\"%s\", not \"%s\"", text, words);
}

Test(server, a_request_may_come_in_pieces)
{
    int fd = client_saying("{\"command\"");
    assert_heard(fd, "");
    say(fd, ": \"status\"}\n");
    cr_assert_str_eq(heard(fd), "{\"version\": 1, \"ok\": true, \"result\": {\"count\": 1}}\n");
}

Test(server, the_last_request_needs_no_newline)
{
    int fd = client_saying("{\"command\": \"status\"}");
    shutdown(fd, SHUT_WR);
    turn();
    assert_heard(fd, "\"count\": 1");
    assert_heard(fd, "EOF");
}

Test(server, replies_keep_the_order_of_requests_and_hold_up_nobody_else)
{
    int fd = client_saying(CHECKPOINT STATUS);
    assert_heard(fd, "");
    assert_heard(client_saying(STATUS), "\"count\": 2");
    control_answer(held, TD_OK, NULL, NULL);
    turn();
    assert_heard(fd, "{}}\n{\"version\": 1, \"ok\": true, \"result\": {\"count\": 3}}\n");
}

Test(server, a_client_may_leave_before_its_answer)
{
    close(client_saying(CHECKPOINT));
    turn();
    control_answer(held, TD_OK, NULL, NULL);
    assert_heard(client_saying(STATUS), "\"count\": 2");
}

Test(server, the_limit_on_a_request_is_exact_and_the_connection_goes_on)
{
    static char line[MAX_REQUEST_BYTES + 1];
    snprintf(line, sizeof line, "%-*s", MAX_REQUEST_BYTES, "{\"command\": \"status\"}");
    int fd = client_saying(line);
    say(fd, "\n");
    assert_heard(fd, "\"count\": 1");
    say(fd, line);
    say(fd, " ");
    assert_heard(fd, "at most 65536 bytes");
    say(fd, line);
    say(fd, "\n" STATUS);
    cr_assert_str_eq(heard(fd), "{\"version\": 1, \"ok\": true, \"result\": {\"count\": 2}}\n");
}

Test(server, a_client_that_never_reads_is_no_longer_read_from)
{
    int fd = client_saying("");
    int sent = 0;
    for (; sent < 100000 && send(fd, STATUS, strlen(STATUS), MSG_DONTWAIT) > 0; sent++)
        uv_run(&loop, UV_RUN_NOWAIT);
    cr_assert_lt(sent, 100000);
    assert_heard(client_saying(STATUS), "\"ok\": true");
    close(fd);
}

Test(server, silent_clients_make_room_before_waiting_ones)
{
    int waiting = client_saying(WAIT), first = client_saying(""), second = client_saying("");
    for (int i = 3; i < MAX_CLIENTS; i++)
        client_saying("");
    assert_heard(first, "");
    assert_heard(client_saying(STATUS), "\"ok\": true");
    assert_heard(first, "EOF");
    assert_heard(second, "");
    assert_heard(waiting, "");
}

Test(server, waiting_clients_that_have_left_make_room_first)
{
    int silent = client_saying("");
    for (int i = 1; i < MAX_CLIENTS; i++)
        close(client_saying(WAIT));
    assert_heard(client_saying(STATUS), "\"ok\": true");
    assert_heard(silent, "");
}

Test(server, waiting_clients_cannot_shut_others_out)
{
    int first = client_saying(CHECKPOINT);
    for (int i = 1; i < MAX_CLIENTS; i++)
        client_saying(WAIT);
    assert_heard(client_saying(STATUS), "\"ok\": true");
    assert_heard(first, "EOF");
    control_answer(held, TD_OK, NULL, NULL);
}

Test(server, closing_answers_those_who_wait)
{
    int waiting = client_saying(WAIT), silent = client_saying("");
    json_t *result = json_pack("{s:s}", "state", "stopped");
    close_server(result);
    json_decref(result);
    assert_heard(waiting, "stopped");
    assert_heard(silent, "EOF");
    cr_assert_not(path_exists(path));
}

Test(server, a_long_path_works_and_only_the_group_is_let_in)
{
    close_server(NULL);
    snprintf(path, sizeof path, "%0200d/%0200d/" CONTROL_SOCKET_NAME, 1, 2);
    scratch_write_text(path, "left by a daemon that was killed");
    umask(0);
    open_server();
    struct stat info;
    cr_assert_eq(stat(path, &info), 0);
    cr_assert_eq(info.st_mode, S_IFSOCK | 0660);
    assert_heard(client_saying(STATUS), "\"ok\": true");
}

Test(server, a_failed_allocation_costs_at_most_that_client)
{
    for (long nth = 1;; nth++) {
        fault_arm(FAULT_ALLOCATION, nth);
        int fd = client_saying(STATUS);
        if (!fault_disarm()) {
            cr_assert_gt(nth, 3);
            break;
        }
        assert_heard(fd, "EOF");
        assert_heard(client_saying(STATUS), "\"ok\": true");
    }
}
