/* Unix stream sockets at paths of any length. Both calls return a descriptor, or -1 with errno
 * set. */
#pragma once

#define CONTROL_SOCKET_NAME "control.sock"
enum { CONTROL_BACKLOG = 512 };

/* Replaces whatever is at `path`, so the caller must hold the run's lock. Only the owner and the
 * group can connect, whatever the umask. The caller removes the file. */
int control_socket_listen(const char *path);

/* Fails with EAGAIN rather than wait for a listener whose backlog is full. The descriptor blocks.
 */
int control_socket_connect(const char *path);
