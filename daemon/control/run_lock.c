#include "daemon/control/run_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { PAUSE_MS = 10, PATIENCE_MS = 300 };

void run_lock_pause(void)
{
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_MS * 1000000L}, NULL);
}

/* Each daemon also marks the folder, so that one whose lock file was deleted is still seen. A
 * folder can take only a shared lock. */
static bool try_lock(const struct run_lock *lock)
{
    struct flock whole = {.l_type = F_WRLCK}, mark = {.l_type = F_RDLCK};
    if (fcntl(lock->file, F_OFD_SETLK, &whole) != 0)
        return false;
    bool shared = fcntl(lock->folder, F_OFD_SETLK, &mark) == 0 &&
                  fcntl(lock->folder, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
    errno = EAGAIN;
    return !shared;
}

enum td_status run_lock_acquire(const char *run_dir, struct run_lock *lock, struct td_error *err)
{
    lock->folder = open(run_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock->folder >= 0)
        lock->file = openat(lock->folder, RUN_LOCK_NAME, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (lock->file < 0)
        return td_fail_errno(err, TD_IO, "opening %s/" RUN_LOCK_NAME, run_dir);
    for (int waited_ms = 0; !try_lock(lock); waited_ms += PAUSE_MS) {
        if (errno != EAGAIN && errno != EACCES)
            return td_fail_errno(err, TD_IO, "locking %s", run_dir);
        if (waited_ms >= PATIENCE_MS)
            return td_fail(err, TD_BAD_JOB,
                           "%s is in use by another trainerd: stop that one with `trainctl stop`, "
                           "or give this job another [run] dir",
                           run_dir);
        run_lock_pause();
    }
    if (ftruncate(lock->file, LOCK_SAYS_NOTHING) != 0)
        return td_fail_errno(err, TD_IO, "locking %s", run_dir);
    return TD_OK;
}

int run_lock_outcome(const char *run_dir)
{
    char path[PATH_MAX + sizeof RUN_LOCK_NAME];
    struct stat info;
    snprintf(path, sizeof path, "%s/" RUN_LOCK_NAME, run_dir);
    return stat(path, &info) == 0 ? (int)info.st_size : LOCK_SAYS_NOTHING;
}

enum lock_state run_lock_probe(const char *run_dir)
{
    char path[PATH_MAX + sizeof RUN_LOCK_NAME];
    snprintf(path, sizeof path, "%s/" RUN_LOCK_NAME, run_dir);
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return errno == EACCES ? LOCK_HIDDEN : LOCK_ABSENT;
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    bool held = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(fd);
    return held ? LOCK_HELD : LOCK_FREE;
}
