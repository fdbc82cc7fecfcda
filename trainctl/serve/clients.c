#include "trainctl/serve/clients.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/system.h"

#define UNAVAILABLE "503 Service Unavailable\r\nRetry-After: 1"

/* With the lock held. `format` takes the limit, and has nothing that JSON would escape. */
#define refuse(client, status, format, limit)                                                      \
    do {                                                                                           \
        char json[160];                                                                            \
        snprintf(json, sizeof json, "{\"error\": \"" format "\"}\n", limit);                       \
        send_refusal(client, status, json);                                                        \
    } while (0)

static void send_refusal(struct client *client, const char *status, const char *json)
{
    char text[512];
    int size = snprintf(text, sizeof text,
                        "HTTP/1.1 %s\r\nConnection: close\r\nContent-Type: application/json\r\n"
                        "Content-Length: %zu\r\n\r\n%s",
                        status, strlen(json), json);
    send(client->fd, text, (size_t)size, MSG_DONTWAIT | MSG_NOSIGNAL);
    shutdown(client->fd, SHUT_WR);
    client->state = CLIENT_REFUSED;
    client->deadline_seconds = monotonic_seconds() + SILENCE_SECONDS;
}

static void hold(struct clients *all, struct client *client, size_t bytes)
{
    all->held_bytes = all->held_bytes - client->held_bytes + bytes;
    client->held_bytes = bytes;
}

struct client *clients_add(struct clients *all, int fd)
{
    struct client *client = malloc(sizeof *client);
    if (!client)
        return NULL;
    pthread_mutex_lock(&all->lock);
    int admitted = 0;
    for (const struct client *each = all->first; each; each = each->next)
        admitted += each->state != CLIENT_REFUSED;
    *client = (struct client){all->first, fd, CLIENT_NEW,
                              .deadline_seconds = monotonic_seconds() + SILENCE_SECONDS};
    all->first = client;
    if (admitted >= MAX_CLIENTS)
        refuse(client, UNAVAILABLE, "more than %d clients are connected", MAX_CLIENTS);
    pthread_mutex_unlock(&all->lock);
    return client;
}

void clients_remove(struct clients *all, struct client *client)
{
    pthread_mutex_lock(&all->lock);
    struct client **link = &all->first;
    while (*link != client)
        link = &(*link)->next;
    *link = client->next;
    hold(all, client, 0);
    pthread_mutex_unlock(&all->lock);
    buffer_free(&client->body);
    free(client);
}

static void check_size(struct client *client, uint64_t bytes)
{
    if (client->state == CLIENT_RECEIVING && bytes > (uint64_t)MAX_BODY_MIB << 20)
        refuse(client, "413 Content Too Large", "the body is larger than the limit of %d MiB",
               MAX_BODY_MIB);
}

void client_begin(struct clients *all, struct client *client, uint64_t announced_bytes)
{
    pthread_mutex_lock(&all->lock);
    if (client->state != CLIENT_REFUSED) {
        client->state = CLIENT_RECEIVING;
        client->began_seconds = monotonic_seconds();
        client->deadline_seconds = client->began_seconds + SILENCE_SECONDS;
    }
    check_size(client, announced_bytes);
    pthread_mutex_unlock(&all->lock);
}

void client_add_piece(struct clients *all, struct client *client, const void *data, size_t size)
{
    size_t total = client->body.size + size;
    pthread_mutex_lock(&all->lock);
    check_size(client, total);
    if (client->state == CLIENT_RECEIVING && all->held_bytes + size > (size_t)MAX_HELD_MIB << 20)
        refuse(client, UNAVAILABLE, "the requests under way fill the limit of %d MiB",
               MAX_HELD_MIB);
    bool wanted = client->state == CLIENT_RECEIVING;
    if (wanted) {
        double earned = client->began_seconds + (double)total / MIN_BYTES_PER_SECOND;
        client->deadline_seconds = fmin(monotonic_seconds(), earned) + SILENCE_SECONDS;
    }
    hold(all, client, wanted ? total : 0);
    pthread_mutex_unlock(&all->lock);
    if (wanted)
        buffer_append(&client->body, data, size);
    else
        buffer_free(&client->body);
}

bool client_await_answer(struct clients *all, struct client *client)
{
    pthread_mutex_lock(&all->lock);
    bool wanted = client->state == CLIENT_RECEIVING;
    if (wanted) {
        client->state = CLIENT_ANSWERED;
        client->deadline_seconds = INFINITY;
    }
    pthread_mutex_unlock(&all->lock);
    return wanted;
}

void client_hold_reply(struct clients *all, struct client *client, size_t size)
{
    buffer_free(&client->body);
    pthread_mutex_lock(&all->lock);
    hold(all, client, size);
    client->deadline_seconds =
        monotonic_seconds() + SILENCE_SECONDS + (double)size / MIN_BYTES_PER_SECOND;
    pthread_mutex_unlock(&all->lock);
}

void client_end(struct clients *all, struct client *client)
{
    buffer_free(&client->body);
    pthread_mutex_lock(&all->lock);
    hold(all, client, 0);
    if (client->state != CLIENT_REFUSED) {
        client->state = CLIENT_IDLE;
        client->deadline_seconds = monotonic_seconds() + IDLE_SECONDS;
    }
    pthread_mutex_unlock(&all->lock);
}

int clients_sweep(struct clients *all)
{
    int busy = 0;
    double now = monotonic_seconds();
    pthread_mutex_lock(&all->lock);
    for (struct client *client = all->first; client; client = client->next) {
        busy += client->state == CLIENT_RECEIVING || client->state == CLIENT_ANSWERED;
        if (now < client->deadline_seconds)
            continue;
        if (client->state == CLIENT_NEW || client->state == CLIENT_RECEIVING)
            refuse(client, "408 Request Timeout",
                   "the request came too slowly, or stopped for %d seconds", SILENCE_SECONDS);
        else
            shutdown(client->fd, SHUT_RDWR);
    }
    pthread_mutex_unlock(&all->lock);
    return busy;
}
