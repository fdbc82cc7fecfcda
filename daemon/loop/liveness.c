#include "daemon/loop/liveness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/scoped.h"

static bool is_busy(long thread_id, const char *ignored)
{
    char path[64], name[16], state;
    snprintf(path, sizeof path, "/proc/self/task/%ld/stat", thread_id);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool known = fscanf(file, "%*s (%15[^)]) %c", name, &state) == 2;
    fclose(file);
    return known && (state == 'R' || state == 'D') && strcmp(name, ignored) != 0;
}

static bool any_thread_is_busy(const char *ignored)
{
    SCOPED(close_folder) DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return true; /* a job is not killed on a guess */
    for (const struct dirent *entry; (entry = readdir(threads));) {
        long id = strtol(entry->d_name, NULL, 10);
        if (id > 0 && id != gettid() && is_busy(id, ignored))
            return true;
    }
    return false;
}

bool liveness_check(struct liveness *liveness, uint64_t heartbeat, double elapsed_seconds,
                    const char *ignored)
{
    if (heartbeat != liveness->heartbeat) {
        *liveness = (struct liveness){.heartbeat = heartbeat};
        return true;
    }
    liveness->quiet_seconds += elapsed_seconds;
    return liveness->quiet_seconds < LONGEST_STEP_SECONDS && any_thread_is_busy(ignored);
}
