#include "trainctl/hub/pull.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sha1.h>
#include <sha2.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "trainctl/hub/client.h"

enum { LOCK_POLL_MICROSECONDS = 50000 };

struct pull {
    const struct hub_model *model;
    const struct progress *progress;
    struct hub_client *client;
    struct hub_file files[2];
};

static bool is_hexadecimal(const char *text, size_t length)
{
    return strlen(text) == length && strspn(text, "0123456789abcdef") == length;
}

/* Git's name for a file: the SHA-1 of "blob SIZE", a NUL and the bytes. */
static char *git_checksum(const char *path, off_t size, char out[static SHA1_DIGEST_STRING_LENGTH])
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return NULL;
    char block[BUFSIZ];
    size_t length = (size_t)snprintf(block, sizeof block, "blob %lld", (long long)size) + 1;
    SHA1_CTX sha1;
    SHA1Init(&sha1);
    for (; length > 0; length = fread(block, 1, sizeof block, file))
        SHA1Update(&sha1, (const uint8_t *)block, length);
    fclose(file);
    return SHA1End(&sha1, out);
}

/* The hub names large files by SHA-256, and small ones as Git does. A mirror's own kind of tag
 * leaves only the size to check. */
static bool is_intact(const char *path, const struct hub_file *file)
{
    struct stat info;
    if (stat(path, &info) != 0 || (file->size_bytes && (uint64_t)info.st_size != file->size_bytes))
        return false;
    char text[SHA256_DIGEST_STRING_LENGTH];
    const char *found = file->checksum;
    if (is_hexadecimal(file->checksum, SHA256_DIGEST_STRING_LENGTH - 1))
        found = SHA256File(path, text);
    else if (is_hexadecimal(file->checksum, SHA1_DIGEST_STRING_LENGTH - 1))
        found = git_checksum(path, info.st_size, text);
    return found && strcmp(found, file->checksum) == 0;
}

static enum td_status make_parent(const char *path, struct td_error *err)
{
    char copy[PATH_MAX];
    TD_TRY(path_format(copy, err, "%s", path));
    return make_directories(dirname(copy), err);
}

/* Waits for any other process that writes this file. Closing `fd` lets go. */
static enum td_status lock_file(const struct pull *pull, const struct hub_file *file, int *fd,
                                struct td_error *err)
{
    char path[PATH_MAX];
    TD_TRY(path_format(path, err, "%s/.locks/%s/%s.lock", pull->model->cache, pull->model->entry,
                       file->checksum));
    TD_TRY(make_parent(path, err));
    *fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0664);
    if (*fd < 0)
        return td_fail_errno(err, TD_IO, "creating %s", path);
    while (flock(*fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return td_fail_errno(err, TD_IO, "locking %s", path);
        if (!progress_update(pull->progress, "waiting for another download of this model", 0, 1))
            return TD_CANCELLED;
        usleep(LOCK_POLL_MICROSECONDS);
    }
    return TD_OK;
}

/* Leaves `partial` whole and verified, or worth resuming, or gone. */
static enum td_status complete(const struct pull *pull, const struct hub_file *file,
                               const char *partial, struct td_error *err)
{
    int fd = open(partial, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return td_fail_errno(err, TD_IO, "creating %s", partial);
    enum td_status st = hub_client_download(pull->client, file, fd, err);
    if (st == TD_OK && fsync(fd) != 0)
        st = td_fail_errno(err, TD_IO, "syncing %s", partial);
    if (st == TD_OK && !is_intact(partial, file))
        st = td_fail(err, TD_BAD_DATA, "the download does not have the checksum that the hub gave");
    if (st == TD_BAD_DATA || (st != TD_OK && lseek(fd, 0, SEEK_END) == 0))
        unlink(partial);
    close(fd);
    return st;
}

static enum td_status fetch_blob(const struct pull *pull, const struct hub_file *file,
                                 struct td_error *err)
{
    char blob[PATH_MAX], partial[PATH_MAX];
    TD_TRY(path_format(blob, err, "%s/%s/blobs/%s", pull->model->cache, pull->model->entry,
                       file->checksum));
    TD_TRY(path_format(partial, err, "%s.incomplete", blob));
    if (is_intact(blob, file))
        return TD_OK;
    TD_TRY(make_parent(blob, err));
    bool resumed = path_exists(partial);
    enum td_status st = complete(pull, file, partial, err);
    if (st == TD_BAD_DATA && resumed) /* the earlier part may have been at fault */
        st = complete(pull, file, partial, err);
    return st == TD_OK ? rename_durably(partial, blob, err) : st;
}

static enum td_status link_blob(const struct hub_file *file, const char *folder,
                                struct td_error *err)
{
    char path[PATH_MAX], temporary[PATH_MAX], target[PATH_MAX];
    TD_TRY(path_format(path, err, "%s/%s", folder, file->name));
    TD_TRY(path_format(temporary, err, "%s" ATOMIC_FILE_SUFFIX, path));
    TD_TRY(path_format(target, err, "../../blobs/%s", file->checksum));
    TD_TRY(make_directories(folder, err));
    unlink(temporary);
    if (symlink(target, temporary) != 0)
        return td_fail_errno(err, TD_IO, "linking %s", path);
    return rename_durably(temporary, path, err);
}

static enum td_status write_reference(const struct hub_model *model, const char *commit,
                                      struct td_error *err)
{
    if (strcmp(model->revision, commit) == 0)
        return TD_OK;
    char path[PATH_MAX];
    TD_TRY(path_format(path, err, "%s/%s/refs/%s", model->cache, model->entry, model->revision));
    TD_TRY(make_parent(path, err));
    return replace_file(path, commit, strlen(commit), err);
}

static enum td_status in_file(const struct hub_file *file, enum td_status status,
                              struct td_error *err)
{
    return status == TD_OK ? status : td_wrap(err, status, "%s", file->name);
}

static enum td_status store_snapshot(const struct pull *pull, const char *folder,
                                     struct td_error *err)
{
    const struct hub_file *config = &pull->files[0], *weights = &pull->files[1];
    int locks[2] = {-1, -1};
    enum td_status st = lock_file(pull, config, &locks[0], err);
    if (st == TD_OK && strcmp(config->checksum, weights->checksum) != 0)
        st = lock_file(pull, weights, &locks[1], err);
    for (int i = 0; i < 2 && st == TD_OK; i++)
        st = in_file(&pull->files[i], fetch_blob(pull, &pull->files[i], err), err);
    for (int i = 0; i < 2 && st == TD_OK; i++)
        st = link_blob(&pull->files[i], folder, err);
    if (st == TD_OK)
        st = write_reference(pull->model, config->commit, err);
    for (int i = 0; i < 2; i++)
        if (locks[i] >= 0)
            close(locks[i]);
    return st;
}

/* Then nothing is written, so the cache may be read-only. */
static bool is_up_to_date(const struct pull *pull, const char *folder)
{
    char found[PATH_MAX], path[PATH_MAX];
    struct td_error err;
    bool same = hub_cache_find(pull->model, found, &err) == TD_OK && strcmp(found, folder) == 0;
    for (int i = 0; i < 2 && same; i++)
        same = path_format(path, &err, "%s/%s", folder, pull->files[i].name) == TD_OK &&
               is_intact(path, &pull->files[i]);
    return same;
}

static enum td_status pull_files(struct pull *pull, char folder[static PATH_MAX],
                                 struct td_error *err)
{
    const struct hub_model *model = pull->model;
    struct hub_file *config = &pull->files[0], *weights = &pull->files[1];
    enum td_status st = hub_client_open(model, pull->progress, &pull->client, err);
    if (st == TD_OK)
        st = hub_client_describe(pull->client, config, err);
    if (st == TD_IO && hub_cache_find(model, folder, &(struct td_error){{0}}) == TD_OK) {
        log_warning("using the copy of %s in the cache: %s", model->name, err->message);
        return TD_OK;
    }
    TD_TRY(st == TD_BAD_DATA ? in_file(config, st, err) : st);
    TD_TRY(in_file(weights, hub_client_describe(pull->client, weights, err), err));
    if (strcmp(config->commit, weights->commit) != 0)
        return td_fail(err, TD_IO, "it changed on the hub just now; try again");
    TD_TRY(
        path_format(folder, err, "%s/%s/snapshots/%s", model->cache, model->entry, config->commit));
    return is_up_to_date(pull, folder) ? TD_OK : store_snapshot(pull, folder, err);
}

static bool is_offline(void)
{
    static const char *const words[] = {"1", "on", "yes", "true"};
    const char *value = hub_variable("HF_HUB_OFFLINE");
    for (size_t i = 0; value && i < COUNT_OF(words); i++)
        if (strcasecmp(value, words[i]) == 0)
            return true;
    return false;
}

enum td_status hub_pull(const struct hub_model *model, const struct progress *progress,
                        char folder[static PATH_MAX], struct td_error *err)
{
    if (is_offline()) {
        enum td_status st = hub_cache_find(model, folder, err);
        return st == TD_BAD_JOB
                   ? td_fail(err, st, "the model %s is not in %s, and HF_HUB_OFFLINE is set",
                             model->name, model->cache)
                   : st;
    }
    struct pull pull = {
        .model = model,
        .progress = progress,
        .files = {{.name = MODEL_CONFIG_FILE}, {.name = MODEL_WEIGHTS_FILE}},
    };
    enum td_status st = pull_files(&pull, folder, err);
    hub_client_close(pull.client);
    return st == TD_OK || st == TD_CANCELLED ? st : td_wrap(err, st, "%s", model->name);
}
