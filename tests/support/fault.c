#include "tests/support/fault.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_uint armed_kinds;
static atomic_long countdown;

void fault_arm(unsigned kinds, long nth)
{
    countdown = nth;
    armed_kinds = kinds;
}

bool fault_disarm(void)
{
    armed_kinds = 0;
    return countdown <= 0;
}

static bool strikes(enum fault_kind kind, int error)
{
    if (!(armed_kinds & kind) || atomic_fetch_sub(&countdown, 1) != 1)
        return false;
    errno = error;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker's names */
#define WRAP(type, name, parameters, arguments, fails, failure)                                    \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return (fails) ? (failure) : __real_##name arguments;                                      \
    }
#define NO_MEMORY strikes(FAULT_ALLOCATION, ENOMEM)

WRAP(void *, malloc, (size_t n), (n), NO_MEMORY, NULL)
WRAP(void *, calloc, (size_t n, size_t size), (n, size), NO_MEMORY, NULL)
WRAP(void *, realloc, (void *p, size_t n), (p, n), NO_MEMORY, NULL)
WRAP(void *, aligned_alloc, (size_t align, size_t n), (align, n), NO_MEMORY, NULL)
WRAP(char *, strdup, (const char *s), (s), NO_MEMORY, NULL)
WRAP(ssize_t, write, (int fd, const void *p, size_t n), (fd, p, n),
     fd > STDERR_FILENO && strikes(FAULT_WRITE, ENOSPC), -1)
WRAP(int, fsync, (int fd), (fd), strikes(FAULT_FSYNC, EIO), -1)
WRAP(int, rename, (const char *a, const char *b), (a, b), strikes(FAULT_RENAME, EIO), -1)
WRAP(int, pthread_create, (pthread_t * t, const pthread_attr_t *a, void *(*f)(void *), void *p),
     (t, a, f, p), strikes(FAULT_THREAD, EAGAIN), EAGAIN)
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */
