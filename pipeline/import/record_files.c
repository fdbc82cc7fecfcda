#include "pipeline/import/record_files.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/files.h"
#include "base/scoped.h"

enum { BLOCK_BYTES = 4096, SAMPLED_BLOCKS = 4, MAX_SHARDS_IN_SET = 100000 };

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

/* A path that ends like 00002-of-00003.tfrecords. */
struct shard_name {
    const char *path, *rest; /* the latter from "-of-" on */
    int start, digits;       /* of the shard's number */
    long number, total;
};

static bool parse_shard_name(const char *path, struct shard_name *out)
{
    const char *name = basename(path), *rest = NULL;
    for (const char *next = name; (next = strstr(next, "-of-")); next++)
        rest = next;
    const char *digits = rest;
    while (rest && digits > name && isdigit((unsigned char)digits[-1]))
        digits--;
    if (digits == rest)
        return false;
    *out = (struct shard_name){path,
                               rest,
                               (int)(digits - path),
                               (int)(rest - digits),
                               strtol(digits, NULL, 10),
                               strtol(rest + strlen("-of-"), NULL, 10)};
    return out->total > 0 && out->total <= MAX_SHARDS_IN_SET && out->number <= out->total;
}

static bool are_of_one_set(const struct shard_name *a, const struct shard_name *b)
{
    return a->start == b->start && strncmp(a->path, b->path, (size_t)a->start) == 0 &&
           strcmp(a->rest, b->rest) == 0;
}

static bool shard_exists(const struct shard_name *set, long number, char path[static PATH_MAX])
{
    const int widths[] = {1, set->digits}; /* 9-of-12 and 10-of-12 are of one set */
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        snprintf(path, PATH_MAX, "%.*s%0*ld%s", set->start, set->path, widths[i], number,
                 set->rest);
        if (path_exists(path))
            return true;
    }
    return false;
}

/* A set counts from 1 if its last number is its size. */
static bool misses_shards(const struct shard_name *set, struct td_error *warning)
{
    char path[PATH_MAX];
    long first = shard_exists(set, set->total, path), missing = 0, lowest = 0;
    for (long number = first; number < first + set->total; number++)
        if (!shard_exists(set, number, path) && missing++ == 0)
            lowest = number;
    shard_exists(set, lowest, path);
    if (missing == 1)
        td_error_set(warning, "%s is missing from its set", path);
    else if (missing > 1)
        td_error_set(warning, "%s and %ld more are missing from their set", path, missing - 1);
    return missing > 0;
}

bool record_files_miss_shards(const struct listing *listing, struct td_error *warning)
{
    struct shard_name checked = {.path = "", .rest = "", .start = -1}, next;
    if (listing->kind != SOURCE_RECORDS || strcmp(listing->source, listing->files[0].path) == 0)
        return false;
    for (int i = 0; i < listing->file_count; i++) {
        if (!parse_shard_name(listing->files[i].path, &next) || are_of_one_set(&next, &checked))
            continue;
        if (misses_shards(&next, warning))
            return true;
        checked = next;
    }
    return false;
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
