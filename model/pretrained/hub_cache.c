#include "model/pretrained/hub_cache.h"

#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"
#define DEFAULT_REVISION "main"

/* Words between slashes that are safe in a path, a URL and a shell. */
static bool is_plain_path(const char *text)
{
    size_t length = strlen(text);
    return length > 0 && length <= HUB_MAX_NAME && strspn(text, NAME_CHARACTERS "/") == length &&
           !strchr("./-", text[0]) && text[length - 1] != '/' && !strstr(text, "..") &&
           !strstr(text, "//") && !strstr(text, "/.");
}

bool hub_is_name(const char *text)
{
    return is_plain_path(text) && strchr(text, '/') == strrchr(text, '/') && !strstr(text, "--");
}

bool hub_is_commit(const char *text)
{
    return strlen(text) == HUB_COMMIT_LENGTH && !text[strspn(text, "0123456789abcdef")];
}

const char *hub_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* `folder` may start with `~` or be relative, as Hugging Face's clients allow. */
static enum td_status absolute_path(char path[static PATH_MAX], const char *folder,
                                    const char *rest, struct td_error *err)
{
    char strings[PATH_MAX];
    if (folder[0] == '/')
        return path_format(path, err, "%s%s", folder, rest);
    if (folder[0] != '~' || (folder[1] && folder[1] != '/'))
        return getcwd(strings, sizeof strings)
                   ? path_format(path, err, "%s/%s%s", strings, folder, rest)
                   : td_fail_errno(err, TD_IO, "finding the current folder");
    const char *home = hub_variable("HOME");
    struct passwd entry, *found = NULL;
    if (!home)
        getpwuid_r(geteuid(), &entry, strings, sizeof strings, &found);
    if (!home && !found)
        return td_fail(err, TD_BAD_JOB, "this user has no home for the model cache; set HF_HOME");
    return path_format(path, err, "%s%s%s", home ? home : found->pw_dir, folder + 1, rest);
}

enum td_status hub_home(char path[static PATH_MAX], struct td_error *err)
{
    const char *home = hub_variable("HF_HOME"), *caches = hub_variable("XDG_CACHE_HOME");
    return home ? absolute_path(path, home, "", err)
                : absolute_path(path, caches ? caches : "~/.cache", "/huggingface", err);
}

static const char *chosen_cache(void)
{
    const char *cache = hub_variable("HF_HUB_CACHE");
    return cache ? cache : hub_variable("HUGGINGFACE_HUB_CACHE");
}

enum td_status hub_model_init(struct hub_model *model, const char *name, const char *revision,
                              struct td_error *err)
{
    model->name = name;
    model->revision = revision ? revision : DEFAULT_REVISION;
    if (!hub_is_name(name))
        return td_fail(err, TD_BAD_USAGE,
                       "\"%.200s\" is not a model's name, such as timm/resnet18.a1_in1k", name);
    if (!is_plain_path(model->revision))
        return td_fail(err, TD_BAD_USAGE, "\"%.200s\" is not a branch, a tag or a commit",
                       model->revision);
    int owner = (int)strcspn(name, "/");
    snprintf(model->entry, sizeof model->entry, "models--%.*s%s%s", owner, name,
             name[owner] ? "--" : "", name[owner] ? name + owner + 1 : "");

    const char *cache = chosen_cache();
    if (cache)
        return absolute_path(model->cache, cache, "", err);
    char home[PATH_MAX];
    TD_TRY(hub_home(home, err));
    return path_format(model->cache, err, "%s/hub", home);
}

/* Whether we could make it, or write into it. */
static bool is_writable(const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", folder);
    for (char *slash; !path_exists(path) && (slash = strrchr(path, '/'));)
        *slash = '\0';
    return access(*path ? path : "/", W_OK) == 0;
}

/* The reader may be in another environment than we are, as a service's administrator is. */
static enum td_status fail_missing(const struct hub_model *model, struct td_error *err)
{
    char setting[PATH_MAX + 32] = "";
    const char *quote = model->cache[strspn(model->cache, NAME_CHARACTERS "/")] ? "'" : "";
    if (chosen_cache() || hub_variable("HF_HOME"))
        snprintf(setting, sizeof setting, "HF_HUB_CACHE=%s%s%s ", quote, model->cache, quote);
    bool pinned = strcmp(model->revision, DEFAULT_REVISION) != 0;
    return td_fail(err, TD_BAD_JOB,
                   "the model %s is not in %s; fetch it%s with: %strainctl pull %s%s%s",
                   model->name, model->cache, is_writable(model->cache) ? "" : " as root", setting,
                   model->name, pinned ? " --revision " : "", pinned ? model->revision : "");
}

static enum td_status require_file(const struct hub_model *model, const char *folder,
                                   const char *name, char path[static PATH_MAX],
                                   struct td_error *err)
{
    TD_TRY(path_format(path, err, "%s/%s/%s/%s", model->cache, model->entry, folder, name));
    if (path_exists(path))
        return TD_OK;
    return errno == ENOENT || errno == ENOTDIR ? fail_missing(model, err) : fail_to_read(path, err);
}

static enum td_status find_commit(const struct hub_model *model,
                                  char commit[static HUB_COMMIT_LENGTH + 1], struct td_error *err)
{
    snprintf(commit, HUB_COMMIT_LENGTH + 1, "%s", model->revision);
    if (hub_is_commit(model->revision))
        return TD_OK;
    char path[PATH_MAX];
    TD_TRY(require_file(model, "refs", model->revision, path, err));
    struct buffer text = {0};
    enum td_status st = read_file(path, HUB_MAX_NAME, &text, err);
    snprintf(commit, HUB_COMMIT_LENGTH + 1, "%s", buffer_text(&text));
    buffer_free(&text);
    return st != TD_OK || hub_is_commit(commit) ? st : fail_missing(model, err);
}

enum td_status hub_cache_find(const struct hub_model *model, char folder[static PATH_MAX],
                              struct td_error *err)
{
    char commit[HUB_COMMIT_LENGTH + 1], snapshot[64], path[PATH_MAX];
    TD_TRY(find_commit(model, commit, err));
    snprintf(snapshot, sizeof snapshot, "snapshots/%s", commit);
    TD_TRY(require_file(model, snapshot, MODEL_CONFIG_FILE, path, err));
    TD_TRY(require_file(model, snapshot, MODEL_WEIGHTS_FILE, path, err));
    return path_format(folder, err, "%s/%s/%s", model->cache, model->entry, snapshot);
}
