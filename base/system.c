#include "base/system.h"

#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double monotonic_seconds(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

double wall_seconds(void)
{
    return seconds_on(CLOCK_REALTIME);
}

/* glibc reserves 64 MiB of addresses for each thread that allocates, whenever they are to be had.
 * Under `ulimit -v` that takes the room which the job's own memory needs a moment later. */
static void limit_malloc_arenas(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        mallopt(M_ARENA_MAX, 1);
}

enum td_status thread_start(struct thread *thread, const char *name, void *(*run)(void *),
                            void *argument, struct td_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, limit_malloc_arenas);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&thread->id, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure) {
        errno = failure;
        return td_fail_errno(err, TD_IO, "starting the %s thread", name);
    }
    thread->running = true;
    pthread_setname_np(thread->id, name);
    return TD_OK;
}

void thread_join(struct thread *thread)
{
    if (thread->running)
        pthread_join(thread->id, NULL);
    thread->running = false;
}

/* Word `index` (0 or 1) of a cgroup file, or infinity where it is absent or sets no limit. */
static double cgroup_number(const char *folder, const char *name, int index)
{
    char path[PATH_MAX + 64], words[2][32] = {"", ""};
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return INFINITY;
    int count = fscanf(file, "%31s %31s", words[0], words[1]);
    fclose(file);
    double value = index < count ? strtod(words[index], NULL) : 0;
    return value > 0 ? value : INFINITY;
}

/* fmin drops the NaN of infinity over infinity. Each reads version 2's file, then version 1's. */
static double cpu_limit_in(const char *folder)
{
    return fmin(cgroup_number(folder, "cpu.max", 0) / cgroup_number(folder, "cpu.max", 1),
                cgroup_number(folder, "cpu.cfs_quota_us", 0) /
                    cgroup_number(folder, "cpu.cfs_period_us", 0));
}

static double memory_limit_in(const char *folder)
{
    return fmin(cgroup_number(folder, "memory.max", 0),
                cgroup_number(folder, "memory.limit_in_bytes", 0));
}

/* The tightest limit over this process's cgroups for `controller`, and their ancestors. */
static double cgroup_limit(const char *controller, double (*limit_in)(const char *folder))
{
    double limit = INFINITY;
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file)
        return limit;
    for (char line[PATH_MAX - 32], folder[PATH_MAX]; fgets(line, sizeof line, file);) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (!group || (*controllers && !strstr(controllers, controller)))
            continue;
        snprintf(folder, sizeof folder, "/sys/fs/cgroup/%s%s", controllers, group);
        for (; strcmp(folder, "/sys/fs") != 0; *strrchr(folder, '/') = '\0')
            limit = fmin(limit, limit_in(folder));
    }
    fclose(file);
    return limit;
}

int available_cpus(void)
{
    cpu_set_t allowed;
    double cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                      ? CPU_COUNT(&allowed)
                      : (double)sysconf(_SC_NPROCESSORS_ONLN);
    return (int)fmax(1, fmin(cpus, ceil(cgroup_limit("cpu", cpu_limit_in))));
}

uint64_t available_memory_bytes(void)
{
    double bytes = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0)
        bytes = fmin(bytes, (double)limit.rlim_cur);
    if (getrlimit(RLIMIT_DATA, &limit) == 0)
        bytes = fmin(bytes, (double)limit.rlim_cur);
    return (uint64_t)fmin(bytes, cgroup_limit("memory", memory_limit_in));
}

enum td_status require_memory(double bytes, const char *what, struct td_error *err)
{
    double limit = (double)available_memory_bytes();
    char needed[16], allowed[16];
    if (bytes <= limit)
        return TD_OK;
    return td_fail(err, TD_BAD_JOB, "%s would need %s of memory, and this process may use %s", what,
                   text_bytes(needed, bytes), text_bytes(allowed, limit));
}
