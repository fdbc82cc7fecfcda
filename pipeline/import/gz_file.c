#include "pipeline/import/gz_file.h"

#include "base/files.h"

enum td_status gz_file_open(const char *path, gzFile *out, struct td_error *err)
{
    *out = gzopen(path, "rbe");
    if (!*out)
        return fail_to_read(path, err);
    gzbuffer(*out, 32 * 1024);
    return TD_OK;
}

enum td_status gz_file_read(gzFile file, const char *path, void *out, size_t size, size_t *got,
                            struct td_error *err)
{
    int code;
    *got = gzfread(out, 1, size, file);
    if (*got == size)
        return TD_OK;
    gzerror(file, &code);
    if (code == Z_OK)
        return TD_OK;
    if (code == Z_ERRNO)
        return fail_to_read(path, err);
    if (code == Z_MEM_ERROR)
        return td_no_memory(err);
    return td_fail(err, TD_BAD_DATA, "%s: the gzip stream is %s", path,
                   code == Z_BUF_ERROR ? "cut short" : "corrupt");
}
