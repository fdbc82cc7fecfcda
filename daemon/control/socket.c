#include "daemon/control/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static void close_keeping_errno(int fd)
{
    int cause = errno;
    if (fd >= 0)
        close(fd);
    errno = cause;
}

/* An address holds 107 bytes. A longer path is reached through a descriptor of its folder, which
 * must stay open while the address is used. */
static int make_address(const char *path, struct sockaddr_un *address, int *folder)
{
    const int room = sizeof address->sun_path;
    if (snprintf(address->sun_path, room, "%s", path) < room)
        return 0;
    const char *name = strrchr(path, '/');
    if (name) {
        char parent[PATH_MAX];
        snprintf(parent, sizeof parent, "%.*s/", (int)(name - path), path);
        *folder = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (*folder < 0)
            return -1;
        if (snprintf(address->sun_path, room, "/proc/self/fd/%d%s", *folder, name) < room)
            return 0;
    }
    errno = ENAMETOOLONG;
    return -1;
}

static int start_listening(int fd, const struct sockaddr_un *address)
{
    unlink(address->sun_path);
    /* Nobody can connect before listen, so the mode that bind gives does no harm. */
    if (bind(fd, (const struct sockaddr *)address, sizeof *address) != 0 ||
        chmod(address->sun_path, 0660) != 0)
        return -1;
    return listen(fd, CONTROL_BACKLOG);
}

static int make_connection(int fd, const struct sockaddr_un *address)
{
    if (connect(fd, (const struct sockaddr *)address, sizeof *address) != 0)
        return -1;
    return fcntl(fd, F_SETFL, 0);
}

static int open_socket(const char *path, int (*attach)(int fd, const struct sockaddr_un *address))
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int folder = -1, fd = -1;
    if (make_address(path, &address, &folder) == 0)
        fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && attach(fd, &address) != 0) {
        close_keeping_errno(fd);
        fd = -1;
    }
    close_keeping_errno(folder);
    return fd;
}

int control_socket_listen(const char *path)
{
    return open_socket(path, start_listening);
}

int control_socket_connect(const char *path)
{
    return open_socket(path, make_connection);
}
