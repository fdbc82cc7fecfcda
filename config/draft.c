#include "config/draft.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

#include "config/path.h"
#include "config/scan.h"

enum { MAX_ERROR_BYTES = 8192 }; /* about a hundred messages */

struct entry *draft_entry(const struct draft *draft, const struct layer_draft *layer,
                          const struct option *option)
{
    return (layer ? layer->entries : draft->entries) + (option - option_table);
}

void draft_blame(const struct draft *draft, const struct layer_draft *layer,
                 const struct option *option, struct td_error *err)
{
    const struct entry *entry = draft_entry(draft, layer, option);
    const char *origin = entry->text && !entry->line ? "--set " : "";
    int line = entry->text ? entry->line : layer ? layer->line : 0;
    if (layer)
        td_error_prefix(err, "%slayer.%s.%s", origin, layer->name, option->name);
    else
        td_error_prefix(err, "%s%s.%s", origin, section_names[option->section], option->name);
    if (line)
        td_error_prefix(err, "%s:%d", draft->name, line);
    else if (!*origin)
        td_error_prefix(err, "%s", draft->name);
}

enum td_status draft_go_on(const struct draft *draft, enum td_status status,
                           const struct td_error *err)
{
    if (status != TD_BAD_JOB || !draft->errors || draft->errors->size > MAX_ERROR_BYTES)
        return status;
    buffer_append(draft->errors, err->message, strlen(err->message) + 1);
    return TD_OK;
}

enum td_status draft_find_section(const char *name, enum section *section, struct td_error *err)
{
    *section = 0;
    for (enum section i = 0; i < SECTION_COUNT; i++)
        if (word_distance(name, section_names[i]) < word_distance(name, section_names[*section]))
            *section = i;
    if (strcasecmp(name, section_names[*section]) == 0)
        return TD_OK;
    return td_fail(err, TD_BAD_JOB, "unknown section [%.100s]; the nearest is [%s%s]", name,
                   section_names[*section], *section == SECTION_LAYER ? " NAME" : "");
}

static struct layer_draft *find_layer(const struct draft *draft, const char *name)
{
    for (int i = 0; i < draft->layer_count; i++)
        if (strcmp(draft->layers[i].name, name) == 0)
            return &draft->layers[i];
    return NULL;
}

enum td_status draft_add_layer(struct draft *draft, const char *name, int line,
                               struct td_error *err)
{
    size_t length =
        strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-");
    if (!*name)
        return td_fail(err, TD_BAD_JOB, "a layer needs a name, as in [layer hidden1]");
    if (name[length] || length > MAX_LAYER_NAME)
        return td_fail(err, TD_BAD_JOB,
                       "layer name \"%.200s\": use up to %d letters, digits, `_` and `-`", name,
                       MAX_LAYER_NAME);
    if (strcmp(name, "input") == 0 || strcmp(name, "trainerd") == 0)
        return td_fail(err, TD_BAD_JOB, "the layer name \"%s\" is reserved", name);
    const struct layer_draft *twin = find_layer(draft, name);
    if (twin)
        return td_fail(err, TD_BAD_JOB, "[layer %s] is repeated; it is also on line %d", name,
                       twin->line);
    if (draft->layer_count == MAX_LAYERS)
        return td_fail(err, TD_BAD_JOB, "more than the limit of %d layers", MAX_LAYERS);
    draft->layers[draft->layer_count++] = (struct layer_draft){
        .name = arena_strdup(draft->arena, name),
        .line = line,
        .entries = arena_alloc(draft->arena, (size_t)option_count, sizeof(struct entry)),
    };
    return draft->arena->failed ? td_no_memory(err) : TD_OK;
}

/* As `lr` is of `learning_rate`. */
static bool is_initials_of(const char *key, const char *name)
{
    for (; name; name = strchr(name, '_')) {
        name += *name == '_';
        if (tolower((unsigned char)*key++) != *name)
            return false;
    }
    return *key == '\0';
}

/* A key of another section is suggested only if it is much nearer. */
static enum td_status fail_unknown_key(enum section section, const char *key, struct td_error *err)
{
    const struct option *nearest = option_table;
    int least = INT_MAX;
    for (const struct option *option = option_table; option < option_table + option_count;
         option++) {
        int distance = word_distance(key, option->name);
        if (distance > 1 && strlen(key) > 3 &&
            (strcasestr(option->name, key) || strcasestr(key, option->name)))
            distance = 1 + (distance > 4);
        if (strlen(key) > 1 && option->section == section && is_initials_of(key, option->name))
            distance = 0;
        int cost = option->section == section ? 2 * distance : 6 * distance + 1;
        if (cost < least) {
            least = cost;
            nearest = option;
        }
    }
    if (nearest->section == section)
        return td_fail(err, TD_BAD_JOB, "unknown key \"%.100s\" in [%s]; the nearest is `%s`", key,
                       section_names[section], nearest->name);
    return td_fail(err, TD_BAD_JOB, "unknown key \"%.100s\" in [%s]; the nearest is `%s` in [%s]",
                   key, section_names[section], nearest->name, section_names[nearest->section]);
}

enum td_status draft_set(struct draft *draft, enum section section, struct layer_draft *layer,
                         const char *key, const char *text, int line, struct td_error *err)
{
    const struct option *option = option_find(section, key);
    if (!option)
        return fail_unknown_key(section, key, err);
    struct entry *entry = draft_entry(draft, layer, option);
    if (line && entry->text)
        return td_fail(err, TD_BAD_JOB, "the key `%s` is repeated; it is also on line %d",
                       option->name, entry->line);
    char path[PATH_MAX];
    if (*text && (option->type == VALUE_PATH || option->type == VALUE_GLOB)) {
        TD_TRY(
            path_resolve(line ? draft->folder : ".", text, option->type == VALUE_GLOB, path, err));
        text = path;
    }
    *entry = (struct entry){arena_strdup(draft->arena, text), line};
    return entry->text ? TD_OK : td_no_memory(err);
}

static enum td_status fail_unknown_layer(const struct draft *draft, const char *name,
                                         struct td_error *err)
{
    if (draft->layer_count == 0)
        return td_fail(err, TD_BAD_JOB, "the job has no layers");
    const char *nearest = draft->layers[0].name;
    for (int i = 1; i < draft->layer_count; i++)
        if (word_distance(name, draft->layers[i].name) < word_distance(name, nearest))
            nearest = draft->layers[i].name;
    return td_fail(err, TD_BAD_JOB, "the job has no layer \"%.200s\"; the nearest is `%s`", name,
                   nearest);
}

static enum td_status apply_override(struct draft *draft, char *override, struct td_error *err)
{
    char *text = override, *key = strsep(&text, "=");
    char *section_name = strsep(&key, ".");
    if (!text || !key)
        return td_fail(err, TD_BAD_USAGE, "expected SECTION.KEY=VALUE");
    enum section section;
    TD_TRY(draft_find_section(trim(section_name), &section, err));
    struct layer_draft *layer = NULL;
    if (section == SECTION_LAYER) {
        const char *name = strsep(&key, ".");
        if (!key)
            return td_fail(err, TD_BAD_USAGE, "expected layer.NAME.KEY=VALUE");
        layer = find_layer(draft, name);
        if (!layer)
            return fail_unknown_layer(draft, name, err);
    }
    return draft_set(draft, section, layer, trim(key), trim(text), 0, err);
}

enum td_status draft_override(struct draft *draft, const char *override, struct td_error *err)
{
    char *copy = arena_strdup(draft->arena, override);
    if (!copy)
        return td_no_memory(err);
    enum td_status st = apply_override(draft, copy, err);
    return st == TD_OK ? st : td_wrap(err, st, "--set %.300s", override);
}
