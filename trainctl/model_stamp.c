#include "trainctl/model_stamp.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "model/checkpoint/store.h"

/* False while there are no checkpoints, as when a run is being moved. */
static bool read_stamp(const char *run_dir, struct model_stamp *out)
{
    static const char *const entries[] = {".", STORE_STATE_FILE};
    struct td_error ignored;
    char name[IN_USE_NAME_SIZE], path[PATH_MAX];
    if (!*run_dir || in_use_find(run_dir, name, &ignored) != TD_OK)
        return false;
    snprintf(out->name, sizeof out->name, "%s", name);
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        struct stat info;
        if (path_format(path, &ignored, "%s/%s/" CHECKPOINTS_FOLDER "/%s", run_dir, out->name,
                        entries[i]) != TD_OK ||
            stat(path, &info) != 0)
            return false;
        out->inode[i] = (int64_t)info.st_ino;
        out->modified_ns[i] = info.st_mtim.tv_sec * INT64_C(1000000000) + info.st_mtim.tv_nsec;
    }
    return true;
}

bool model_stamp_update(struct model_stamp *stamp, const char *run_dir)
{
    struct model_stamp now = {0};
    if (!read_stamp(run_dir, &now) || memcmp(&now, stamp, sizeof now) == 0)
        return false;
    *stamp = now;
    return true;
}
