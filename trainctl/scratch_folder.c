#include "trainctl/scratch_folder.h"

#include <stdlib.h>

#include "base/files.h"

enum td_status scratch_folder_make(char path[static PATH_MAX], struct td_error *err)
{
    /* An import can be large, and /tmp is often memory. */
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent)
        parent = "/var/tmp";
    char name[PATH_MAX];
    TD_TRY(path_format(name, err, "%s/trainctl-XXXXXX", parent));
    if (!mkdtemp(name))
        return td_fail_errno(err, TD_IO, "creating a folder in %s (TMPDIR chooses another)",
                             parent);
    return path_format(path, err, "%s", name);
}
