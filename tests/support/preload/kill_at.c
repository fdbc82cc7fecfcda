/* For LD_PRELOAD. The program gets SIGKILL just before its Nth call, on any thread, that changes a
 * folder or completes a file. N is KILL_AT_CALL. */
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static atomic_long countdown;

__attribute__((constructor)) static void arm(void)
{
    const char *nth = getenv("KILL_AT_CALL");
    countdown = nth ? strtol(nth, NULL, 10) : 0;
}

/* NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */
#define COUNTED(name, parameters, arguments)                                                       \
    int name parameters                                                                            \
    {                                                                                              \
        if (atomic_fetch_sub(&countdown, 1) == 1)                                                  \
            raise(SIGKILL);                                                                        \
        int(*real) parameters;                                                                     \
        *(void **)&real = dlsym(RTLD_NEXT, #name);                                                 \
        return real arguments;                                                                     \
    }

COUNTED(fsync, (int fd), (fd))
COUNTED(mkdir, (const char *path, mode_t mode), (path, mode))
COUNTED(remove, (const char *path), (path))
COUNTED(rename, (const char *from, const char *to), (from, to))
COUNTED(unlink, (const char *path), (path))
COUNTED(unlinkat, (int folder, const char *path, int flags), (folder, path, flags))
/* NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name) */
