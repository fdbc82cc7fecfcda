/* The open connections, and the limits on their number, time and memory. Any thread.
 *
 * libmicrohttpd cannot answer before a request's headers or in the middle of its body: it would
 * only hang up. So these refusals are written to the socket here. What the client still sends is
 * then read and dropped for a while, since closing with unread bytes would destroy the refusal. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

enum { MAX_CLIENTS = 256, MAX_BODY_MIB = 64, MAX_HELD_MIB = 512 };
enum { SILENCE_SECONDS = 10, IDLE_SECONDS = 60, MIN_BYTES_PER_SECOND = 16 << 10 };

enum client_state { CLIENT_NEW, CLIENT_RECEIVING, CLIENT_ANSWERED, CLIENT_IDLE, CLIENT_REFUSED };

struct client {
    /* guarded by the lock */
    struct client *next;
    int fd;
    enum client_state state;
    double began_seconds, deadline_seconds;
    size_t held_bytes;

    /* its own thread only */
    struct buffer body;
};

struct clients {
    pthread_mutex_t lock;
    struct client *first;
    size_t held_bytes; /* in bodies and replies */
};

/* NULL when memory runs out. Remove it before its socket is closed. */
struct client *clients_add(struct clients *all, int fd);
void clients_remove(struct clients *all, struct client *client);

/* The stages of a request, in order. Once a client is refused, they do nothing. */
void client_begin(struct clients *all, struct client *client, uint64_t announced_bytes);
void client_add_piece(struct clients *all, struct client *client, const void *data, size_t size);
/* False if it was refused, and is to get no other answer. */
bool client_await_answer(struct clients *all, struct client *client);
void client_hold_reply(struct clients *all, struct client *client, size_t size);
void client_end(struct clients *all, struct client *client);

/* Sends away those that are late. Returns how many requests are under way. */
int clients_sweep(struct clients *all);
