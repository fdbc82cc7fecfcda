/* The socket that --listen names. */
#pragma once

#include <netdb.h>
#include <stdbool.h>

#include "base/status.h"

struct listener {
    int fd;                                 /* the caller's to close, unless it is -1 */
    char url[NI_MAXHOST + NI_MAXSERV + 16]; /* with the port that it really has */
    bool loopback;
};

/* `address` is HOST:PORT, with an IPv6 address in brackets. Port 0 is any free one. */
enum td_status listener_open(const char *address, struct listener *out, struct td_error *err);
