/* Criterion runs each test by executing its own program again, which the kernel cannot do for a
 * program of another architecture. In a cross-build this takes the place of the C library's
 * execve, and starts the emulator on the program instead. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_ARGUMENTS = 64 };

int execve(const char *path, char *const argv[], char *const envp[])
{
    char program[PATH_MAX];
    if (!realpath(path, program)) /* /proc/self/exe would name the emulator */
        return -1;
    const char *words[MAX_ARGUMENTS] = {"env", "qemu-aarch64", "-0", argv[0], program};
    for (int used = 5; *++argv; used++) {
        if (used == MAX_ARGUMENTS - 1) {
            errno = E2BIG;
            return -1;
        }
        words[used] = *argv;
    }
    return (int)syscall(SYS_execve, "/usr/bin/env", words, envp);
}
