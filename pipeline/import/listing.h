/* What a source is, and which files belong to it. Reads little more than directories. */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/arena.h"
#include "pipeline/codec/format.h"

enum source_kind {
    SOURCE_RECORDS,
    SOURCE_IMAGES,
    SOURCE_SOUNDS,
    SOURCE_IDX,
    SOURCE_CSV,
    SOURCE_NPY,
    SOURCE_KIND_COUNT,
};

/* Such as "records", "pictures" or "an IDX file". */
const char *source_kind_name(enum source_kind kind);

static inline bool source_kind_is_media(enum source_kind kind)
{
    return kind == SOURCE_IMAGES || kind == SOURCE_SOUNDS;
}

struct listed_file {
    const char *path;
    const char *name; /* the end of `path`, below the source's folder: "cat/1.jpg" */
    uint64_t size_bytes;
    int64_t modified_ns, changed_ns;
    /* Filled in by those who read it. */
    uint64_t digest; /* of its bytes, or 0 */
    enum file_format read_as;
};

/* Whether it still has the size and the time of modification that were listed. */
bool listed_file_is_current(const struct listed_file *file, const struct stat *info);
/* The folder at the top that holds it, at any depth; false if none does. */
bool listed_file_folder(const struct listed_file *file, char out[static NAME_MAX + 1]);

struct listing {
    const char *source;
    enum source_kind kind;
    struct listed_file
        *files; /* in byte order of their names; one for arrays and CSV, never none */
    int file_count;
    const char **folders; /* at the top, in byte order: with such files, or empty */
    int folder_count;
    int stranger_count; /* files left out that are neither of the kind, nor notes or junk */
    const char *first_stranger;
    struct arena arena;
};

/* `source` is a file, a folder (searched to any depth) or a glob; a path that exists is never
 * taken for a glob. Hidden files, what operating systems leave behind, and files of another kind
 * than most are left out. Finding nothing is TD_BAD_DATA. On failure there is nothing to close. */
enum td_status listing_open(const char *source, struct listing *out, struct td_error *err);
void listing_close(struct listing *listing);

/* The length of a file's name without its extension. */
size_t stem_length(const char *name);
