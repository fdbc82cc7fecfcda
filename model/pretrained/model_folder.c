#include "model/pretrained/model_folder.h"

#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/scoped.h"
#include "model/pretrained/parts.h"

enum { MAX_CONFIG_BYTES = 16 << 20, MAX_SIDE = 1 << 14 }; /* it may name thousands of classes */

static enum td_status require_file(const char *folder, const char *name, struct td_error *err)
{
    char path[PATH_MAX];
    TD_TRY(path_format(path, err, "%s/%s", folder, name));
    if (path_exists(path))
        return TD_OK;
    if (errno != ENOENT)
        return fail_to_read(path, err);
    return td_fail(err, TD_BAD_JOB,
                   "%s has no %s; a model's folder holds " MODEL_CONFIG_FILE
                   " and " MODEL_WEIGHTS_FILE,
                   folder, name);
}

enum td_status model_folder_find(const char *name, const char *path, const char *revision,
                                 char folder[static PATH_MAX], struct td_error *err)
{
    struct stat info;
    bool exists = stat(path, &info) == 0, denied = !exists && errno == EACCES;
    if (exists && S_ISDIR(info.st_mode)) {
        TD_TRY(require_file(path, MODEL_CONFIG_FILE, err));
        TD_TRY(require_file(path, MODEL_WEIGHTS_FILE, err));
        return path_format(folder, err, "%s", path);
    }
    if (exists)
        return td_fail(err, TD_BAD_JOB, "%s is a file; name the model's folder", path);
    if (!hub_is_name(name))
        return denied ? fail_to_read(path, err)
                      : td_fail(err, TD_BAD_JOB,
                                "there is no folder %s, and it is not a model's name, such as "
                                "timm/resnet18.a1_in1k",
                                path);
    struct hub_model model;
    enum td_status st = hub_model_init(&model, name, revision, err);
    if (st != TD_OK)
        return st == TD_BAD_USAGE ? TD_BAD_JOB : st;
    st = hub_cache_find(&model, folder, err);
    if (st == TD_BAD_JOB && strncmp(name, "timm/", strlen("timm/")) != 0)
        td_error_set(err, "there is no folder %s, and %s", path, err->message);
    return st;
}

/* Arguments to timm's constructors that touch only the head, training, or the first weights. The
 * number of input channels shows in the weights. */
static bool is_harmless(const char *argument)
{
    static const char *const harmless[] = {
        "num_classes",    "global_pool",     "head_hidden_size", "head_init_scale", "drop_rate",
        "drop_path_rate", "drop_block_rate", "zero_init_last",   "ls_init_value",   "in_chans",
    };
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (strcmp(harmless[i], argument) == 0)
            return true;
    return false;
}

static enum td_status check_network(const char *architecture, json_t *arguments,
                                    struct td_error *err)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct parts parts;
    TD_TRY(parts_build(&(struct layer_options){.name = ""}, architecture, &arena, &parts, err));
    for (void *at = json_object_iter(arguments); at; at = json_object_iter_next(arguments, at))
        if (!is_harmless(json_object_iter_key(at)))
            return td_fail(err, TD_BAD_JOB,
                           "`%.100s` in its model_args changes %s into a network that is not "
                           "supported",
                           json_object_iter_key(at), architecture);
    return TD_OK;
}

static void read_preprocessing(json_t *settings, struct model_config *out)
{
    int channels, height, width;
    if (json_unpack(settings, "{s:[iii]}", "input_size", &channels, &height, &width) == 0 &&
        height > 0 && width > 0 && height <= MAX_SIDE && width <= MAX_SIDE) {
        out->height = height;
        out->width = width;
    }
    const json_t *mean = json_object_get(settings, "mean");
    const json_t *stddev = json_object_get(settings, "std");
    size_t count = json_array_size(mean);
    bool usable = count <= COUNT_OF(out->mean) && count == json_array_size(stddev);
    for (size_t i = 0; usable && i < count; i++) {
        out->mean[i] = (float)json_number_value(json_array_get(mean, i));
        out->stddev[i] = (float)json_number_value(json_array_get(stddev, i));
        usable = out->stddev[i] > 0;
    }
    out->channels = usable ? (int)count : 0;
}

static enum td_status interpret(json_t *json, struct model_config *out, struct td_error *err)
{
    const char *architecture = json_string_value(json_object_get(json, "architecture"));
    if (!architecture)
        return td_fail(err, TD_BAD_JOB,
                       "it names no `architecture`, so it is not one of timm's models; take one "
                       "of those, such as timm/resnet50.a1_in1k");
    snprintf(out->architecture, sizeof out->architecture, "%s", architecture);
    out->architecture[strcspn(out->architecture, ".")] = '\0'; /* the weights' tag may follow */
    json_t *nested = json_object_get(json, "pretrained_cfg");
    read_preprocessing(nested ? nested : json, out); /* older files are flat */
    return check_network(out->architecture, json_object_get(json, "model_args"), err);
}

static enum td_status parse(const struct buffer *text, struct model_config *out,
                            struct td_error *err)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    size_t skipped = strncmp(buffer_text(text), byte_order_mark, 3) == 0 ? 3 : 0;
    json_error_t problem;
    json_auto_t *json = json_loadb(buffer_text(text) + skipped, text->size - skipped, 0, &problem);
    if (!json && json_error_code(&problem) == json_error_out_of_memory)
        return td_no_memory(err);
    if (!json)
        return td_fail(err, TD_BAD_DATA, "line %d: %s", problem.line, problem.text);
    return interpret(json, out, err);
}

enum td_status model_config_read(const char *folder, struct model_config *out, struct td_error *err)
{
    *out = (struct model_config){0};
    char path[PATH_MAX];
    TD_TRY(path_format(path, err, "%s/" MODEL_CONFIG_FILE, folder));
    SCOPED(buffer_free) struct buffer text = {0};
    TD_TRY(read_file(path, MAX_CONFIG_BYTES, &text, err));
    enum td_status st = parse(&text, out, err);
    return st == TD_OK ? st : td_wrap(err, st, "%s", path);
}
