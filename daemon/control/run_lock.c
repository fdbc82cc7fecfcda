#include "daemon/control/run_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"

enum { PAUSE_MS = 10, PATIENCE_MS = 300 };

void run_lock_pause(void)
{
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_MS * 1000000L}, NULL);
}

static enum td_status take_lock(int fd, const char *run_dir, struct td_error *err)
{
    const struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    for (int waited_ms = 0; fcntl(fd, F_OFD_SETLK, &whole) != 0; waited_ms += PAUSE_MS) {
        if (errno != EAGAIN && errno != EACCES)
            return td_fail_errno(err, TD_IO, "locking %s", run_dir);
        if (waited_ms >= PATIENCE_MS)
            return td_fail(err, TD_BAD_JOB,
                           "%s is in use by another trainerd: stop that one with `trainctl stop`, "
                           "or give this job another [run] dir",
                           run_dir);
        run_lock_pause();
    }
    return TD_OK;
}

enum td_status run_lock_acquire(const char *run_dir, int *fd, struct td_error *err)
{
    char path[PATH_MAX];
    TD_TRY(path_format(path, err, "%s/" RUN_LOCK_NAME, run_dir));
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0)
        return td_fail_errno(err, TD_IO, "opening %s", path);
    enum td_status st = take_lock(file, run_dir, err);
    if (st == TD_OK)
        *fd = file;
    else
        close(file);
    return st;
}

enum lock_state run_lock_probe(const char *run_dir)
{
    char path[PATH_MAX];
    struct td_error unused;
    if (path_format(path, &unused, "%s/" RUN_LOCK_NAME, run_dir) != TD_OK)
        return LOCK_ABSENT;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return errno == EACCES ? LOCK_HIDDEN : LOCK_ABSENT;
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    bool held = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(fd);
    return held ? LOCK_HELD : LOCK_FREE;
}
