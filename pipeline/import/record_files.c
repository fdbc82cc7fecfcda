#include "pipeline/import/record_files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/files.h"
#include "base/scoped.h"

enum { BLOCK_BYTES = 4096, SAMPLED_BLOCKS = 4 };

/* SPLIT_COUNT if the name does not begin with that of a split. */
static enum split split_of(const struct listed_file *file)
{
    enum split split = 0;
    for (; split < SPLIT_COUNT; split++) {
        size_t length = strlen(split_name(split));
        if (strncmp(file->name, split_name(split), length) == 0 && file->name[length] &&
            strchr("-_.", file->name[length]))
            break;
    }
    return split;
}

enum td_status record_files_choose(struct listing *listing, enum split split, struct td_error *err)
{
    const char *first = listing->files[0].path;
    char marker[PATH_MAX];
    TD_TRY(path_format(marker, err, "%.*s" SHARDS_INCOMPLETE_NAME, (int)(basename(first) - first),
                       first));
    if (path_exists(marker))
        return td_fail(err, TD_BAD_DATA,
                       "%s: the import that wrote it was interrupted; run it again",
                       listing->source);

    struct stat info;
    int counts[SPLIT_COUNT + 1] = {0};
    for (int i = 0; i < listing->file_count; i++)
        counts[split_of(&listing->files[i])]++;
    bool mixed = counts[SPLIT_TRAIN] && (counts[SPLIT_VALIDATION] || counts[SPLIT_TEST]);
    if (!mixed || counts[SPLIT_COUNT] || stat(listing->source, &info) != 0)
        return TD_OK; /* a glob says what it wants */
    if (counts[split] == 0)
        return td_fail(err, TD_BAD_DATA,
                       "%s: holds shards of several splits, but none of %s; choose with a glob",
                       listing->source, split_name(split));
    int kept = 0;
    for (int i = 0; i < listing->file_count; i++)
        if (split_of(&listing->files[i]) == split)
            listing->files[kept++] = listing->files[i];
    listing->file_count = kept;
    return TD_OK;
}

/* Of the size and of blocks spread from the start to the end, so that a copy has the same. */
static enum td_status fingerprint(const struct listed_file *file, uint64_t *out,
                                  struct td_error *err)
{
    SCOPED(close_descriptor) int fd = open(file->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_to_read(file->path, err);
    uint64_t last = file->size_bytes > BLOCK_BYTES ? file->size_bytes - BLOCK_BYTES : 0;
    *out = hash_extend(0, &file->size_bytes, sizeof file->size_bytes);
    for (uint64_t i = 0; i < SAMPLED_BLOCKS; i++) {
        char block[BLOCK_BYTES];
        off_t offset = (off_t)(last * i / (SAMPLED_BLOCKS - 1));
        ssize_t got = TEMP_FAILURE_RETRY(pread(fd, block, sizeof block, offset));
        if (got < 0)
            return fail_to_read(file->path, err);
        *out = hash_extend(*out, block, (size_t)got);
    }
    return TD_OK;
}

enum td_status record_files_describe(const struct listing *listing, struct arena *arena,
                                     struct source *out, struct td_error *err)
{
    out->files = arena_alloc(arena, (size_t)listing->file_count, sizeof *out->files);
    if (!out->files)
        return td_no_memory(err);
    for (int i = 0; i < listing->file_count; i++) {
        const struct listed_file *file = &listing->files[i];
        out->files[i] =
            (struct source_file){arena_strdup(arena, file->path), file->size_bytes, 0, -1};
        TD_TRY(fingerprint(file, &out->files[i].fingerprint, err));
    }
    out->file_count = listing->file_count;
    return arena->failed ? td_no_memory(err) : TD_OK;
}
