#include "pipeline/import/manifest.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/json.h"
#include "base/scoped.h"

enum { MAX_MANIFEST_BYTES = 64 << 20 };

static json_t *pack_strings(const char *const *strings, int count)
{
    json_t *array = json_array();
    for (int i = 0; i < count; i++)
        array = json_appended(array, json_string(strings[i]));
    return array;
}

static json_t *pack_shards(const struct manifest *manifest)
{
    json_t *array = json_array();
    for (int i = 0; i < manifest->shard_count; i++) {
        const struct source_file *shard = &manifest->shards[i];
        array = json_appended(array, json_pack("{ss sI sI so}", "name", basename(shard->path),
                                               "bytes", (json_int_t)shard->size_bytes, "records",
                                               (json_int_t)shard->records, "fingerprint",
                                               json_sprintf("%016" PRIx64, shard->fingerprint)));
    }
    return array;
}

enum td_status manifest_write(const struct manifest *manifest, const char *dir,
                              struct td_error *err)
{
    char path[PATH_MAX];
    TD_TRY(path_format(path, err, "%s/" MANIFEST_NAME, dir));
    json_auto_t *root =
        json_pack("{si so sI so so so}", "format_version", IMPORT_VERSION, "classes",
                  pack_strings(manifest->classes.names, manifest->classes.count), "skipped",
                  (json_int_t)manifest->skipped, "problems",
                  pack_strings(manifest->problems, manifest->problem_count), "shards",
                  pack_shards(manifest), "origin", json_sprintf("%016" PRIx64, manifest->origin));
    char *text = json_dumps(root, JSON_INDENT(1));
    enum td_status st = text ? replace_file(path, text, strlen(text), err) : td_no_memory(err);
    free(text);
    return st;
}

static bool unpack_strings(const json_t *array, struct arena *arena, const char ***out, int *count)
{
    *count = (int)json_array_size(array);
    *out = (const char **)arena_alloc(arena, (size_t)*count, sizeof **out);
    for (int i = 0; *out && i < *count; i++) {
        const char *text = json_string_value(json_array_get(array, (size_t)i));
        if (!text)
            return false;
        (*out)[i] = arena_strdup(arena, text);
    }
    return json_is_array(array);
}

static bool unpack_shard(json_t *entry, const char *dir, struct arena *arena,
                         struct source_file *out)
{
    const char *name, *fingerprint;
    json_int_t bytes, records;
    if (json_unpack(entry, "{ss sI sI ss}", "name", &name, "bytes", &bytes, "records", &records,
                    "fingerprint", &fingerprint) != 0)
        return false;
    *out = (struct source_file){arena_printf(arena, "%s/%s", dir, name), (uint64_t)bytes,
                                strtoull(fingerprint, NULL, 16), records};
    struct stat info;
    return out->path && stat(out->path, &info) == 0 && info.st_size == bytes;
}

static bool unpack(json_t *root, const char *dir, struct arena *arena, struct manifest *out)
{
    int version;
    json_int_t skipped;
    json_t *classes, *problems, *shards;
    const char *origin = "0";
    if (json_unpack(root, "{si so sI so so s?s}", "format_version", &version, "classes", &classes,
                    "skipped", &skipped, "problems", &problems, "shards", &shards, "origin",
                    &origin) != 0 ||
        version < 1 || version > IMPORT_VERSION)
        return false;
    out->skipped = skipped;
    out->outdated = version < IMPORT_VERSION;
    out->origin = strtoull(origin, NULL, 16);
    out->shard_count = (int)json_array_size(shards);
    out->shards = arena_alloc(arena, (size_t)out->shard_count, sizeof *out->shards);
    for (int i = 0; out->shards && i < out->shard_count; i++)
        if (!unpack_shard(json_array_get(shards, (size_t)i), dir, arena, &out->shards[i]))
            return false;
    return unpack_strings(classes, arena, &out->classes.names, &out->classes.count) &&
           unpack_strings(problems, arena, &out->problems, &out->problem_count) &&
           out->shard_count > 0 && (out->problem_count > 0) == (out->skipped > 0);
}

enum td_status manifest_read(const char *dir, struct arena *arena, struct manifest *out,
                             struct td_error *err)
{
    char path[PATH_MAX];
    TD_TRY(path_format(path, err, "%s/" MANIFEST_NAME, dir));
    SCOPED(buffer_free) struct buffer text = {0};
    *out = (struct manifest){0};
    TD_TRY(read_file(path, MAX_MANIFEST_BYTES, &text, err));
    json_auto_t *root = json_loadb(text.data, text.size, 0, NULL);
    bool sound = unpack(root, dir, arena, out);
    if (arena->failed)
        return td_no_memory(err);
    return sound ? TD_OK : td_fail(err, TD_BAD_DATA, "%s: damaged, or its shards are", path);
}
