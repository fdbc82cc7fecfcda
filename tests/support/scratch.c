#include "tests/support/scratch.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"

static char folder[64];

static void enter(const char *parent)
{
    snprintf(folder, sizeof folder, "%s/trainerd-test-XXXXXX", parent);
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
}

void scratch_enter(void)
{
    enter("/tmp");
}

void scratch_enter_in_memory(void)
{
    enter("/dev/shm");
}

void scratch_leave(void)
{
    struct td_error err;
    assert_ok(remove_tree(folder, &err));
}

void scratch_write(const char *path, const void *data, size_t size)
{
    struct td_error err;
    char parent[PATH_MAX];
    assert_ok(path_format(parent, &err, "%s", path));
    assert_ok(make_directories(dirname(parent), &err));
    FILE *file = fopen(path, "wb");
    cr_assert(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

void scratch_write_text(const char *path, const char *text)
{
    scratch_write(path, text, strlen(text));
}
