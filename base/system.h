/* What this process may use: time, threads, CPUs and memory. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

double monotonic_seconds(void);
double wall_seconds(void);

/* A named thread that receives no signals. Zero-initialise it. */
struct thread {
    pthread_t id;
    bool running;
};

/* `name` has at most 15 characters. */
enum td_status thread_start(struct thread *thread, const char *name, void *(*run)(void *),
                            void *argument, struct td_error *err);
/* Does nothing to a thread that never started, or was joined. */
void thread_join(struct thread *thread);

/* For each turn of a loop that waits by spinning. */
static inline void cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* The CPUs that affinity and cgroup quotas allow; at least 1. */
int available_cpus(void);

/* The least of physical memory, cgroup limits and resource limits. */
uint64_t available_memory_bytes(void);

/* TD_BAD_JOB if `bytes` exceeds that. `what` is the subject of the message. */
enum td_status require_memory(double bytes, const char *what, struct td_error *err);
