/* The `checkpoint` file. Without a backslash, both ways of reading it agree. */
#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "model/checkpoint/state_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size), named[PATH_MAX], typed[PATH_MAX];
    assert(text);
    bool has_named = state_file_path(text, true, named);
    bool has_typed = state_file_path(text, false, typed);
    assert(!has_named || (*named && strlen(named) < size));
    assert(strchr(text, '\\') || (has_named == has_typed && (!has_named || !strcmp(named, typed))));
    free(text);
    return 0;
}
