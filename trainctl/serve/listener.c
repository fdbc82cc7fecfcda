#include "trainctl/serve/listener.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static enum td_status resolve(const char *address, struct addrinfo **out, struct td_error *err)
{
    const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : "";
    int length = colon ? (int)(colon - address) : 0;
    int brackets = length > 2 && address[0] == '[' && address[length - 1] == ']';
    if (length == 0 || !*port || port[strspn(port, "0123456789")] ||
        strtoul(port, NULL, 10) > UINT16_MAX)
        return td_fail(err, TD_BAD_USAGE,
                       "--listen needs HOST:PORT, such as 127.0.0.1:8000 or [::1]:8000, not '%s'",
                       address);
    char host[NI_MAXHOST];
    snprintf(host, sizeof host, "%.*s", length - 2 * brackets, address + brackets);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int failure = getaddrinfo(host, port, &hints, out);
    return failure ? td_fail(err, TD_BAD_USAGE, "--listen %s: %s", address, gai_strerror(failure))
                   : TD_OK;
}

static bool bind_and_describe(struct listener *listener, const struct addrinfo *where)
{
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    int fd = listener->fd = socket(where->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, where->ai_addr, where->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, (struct sockaddr *)&bound, &size) != 0 ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    bool six = where->ai_family == AF_INET6;
    snprintf(listener->url, sizeof listener->url, "http://%s%s%s:%s", six ? "[" : "", host,
             six ? "]" : "", port);
    listener->loopback = strncmp(host, "127.", 4) == 0 || strcmp(host, "::1") == 0;
    return true;
}

enum td_status listener_open(const char *address, struct listener *out, struct td_error *err)
{
    out->fd = -1;
    struct addrinfo *found;
    TD_TRY(resolve(address, &found, err));
    enum td_status st = bind_and_describe(out, found)
                            ? TD_OK
                            : td_fail_errno(err, TD_IO, "listening on %s", address);
    freeaddrinfo(found);
    return st;
}
