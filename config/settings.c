/* A job seen as its list of settings: finding, printing and comparing them. */
#include "config/job.h"

#include <string.h>
#include <strings.h>

#include "config/draft.h"
#include "config/scan.h"

/* A layer's name, between the two dots, is the only part that keeps its case. */
static bool names_setting(const char *spelling, const char *key)
{
    if (strcasecmp(spelling, key) != 0)
        return false;
    const char *first = strchr(key, '.'), *last = strrchr(key, '.');
    return strncmp(spelling + (first - key), first, (size_t)(last - first)) == 0;
}

const struct setting *job_find(const struct job *job, const char *key)
{
    char copy[2 * MAX_LAYER_NAME];
    snprintf(copy, sizeof copy, "%.*s", (int)strcspn(key, "="), key);
    const char *spelling = trim(copy);
    for (int i = 0; i < job->setting_count; i++)
        if (names_setting(spelling, job->settings[i].key))
            return &job->settings[i];
    return NULL;
}

static void print_header(const char *key, int length, struct buffer *out)
{
    int word = (int)strcspn(key, ".");
    if (word == length)
        buffer_printf(out, "[%.*s]\n", word, key);
    else
        buffer_printf(out, "[%.*s %.*s]\n", word, key, length - word - 1, key + word + 1);
}

void job_format(const struct job *job, struct buffer *out)
{
    const char *previous = NULL;
    for (int i = 0; i < job->setting_count; i++) {
        const struct setting *setting = &job->settings[i];
        if (!*setting->value)
            continue;
        const char *dot = strrchr(setting->key, '.');
        int length = (int)(dot - setting->key);
        if (!previous || strncmp(previous, setting->key, (size_t)length + 1) != 0) {
            buffer_printf(out, "%s", previous ? "\n" : "");
            print_header(setting->key, length, out);
        }
        previous = setting->key;
        buffer_printf(out, "%s = ", dot + 1);
        job_quote(setting->value, out);
        buffer_printf(out, "\n");
    }
}

static bool is_layer_key(const char *key)
{
    return strchr(key, '.') != strrchr(key, '.');
}

/* A key that only one of the jobs has follows from another difference, and is passed over. So are
 * the defaults of layers whose neighbours have changed. */
void job_compare(const struct job *before, const struct job *after,
                 void (*visit)(void *context, const struct job_change *change), void *context)
{
    bool same_layers = strcmp(before->layer_names, after->layer_names) == 0;
    if (!same_layers)
        visit(context,
              &(struct job_change){"layers", before->layer_names, after->layer_names, KEY_FRESH});
    for (int i = 0; i < after->setting_count; i++) {
        const struct setting *now = &after->settings[i];
        if (!same_layers && !now->given && is_layer_key(now->key))
            continue;
        bool in_step = i < before->setting_count && strcmp(before->settings[i].key, now->key) == 0;
        const struct setting *then = in_step ? &before->settings[i] : job_find(before, now->key);
        if (then && strcmp(then->value, now->value) != 0)
            visit(context, &(struct job_change){now->key, then->value, now->value, now->kind});
    }
}
