#include "pipeline/import/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/import/names.h"

struct pattern {
    const char *key, *text;
    pcre2_code *code;
    pcre2_match_data *match;
    struct buffer name; /* with its accents joined */
};

static enum td_status compile(struct pattern *pattern, struct td_error *err)
{
    int code;
    size_t offset;
    name_append_composed(&pattern->name, pattern->text, strlen(pattern->text));
    TD_TRY(buffer_status(&pattern->name, err));
    pattern->code = pcre2_compile((PCRE2_SPTR)pattern->name.data, pattern->name.size,
                                  PCRE2_MATCH_INVALID_UTF | PCRE2_UCP, &code, &offset, NULL);
    if (!pattern->code) {
        PCRE2_UCHAR cause[128];
        pcre2_get_error_message(code, cause, sizeof cause);
        return td_fail(err, TD_BAD_JOB, "%s = %.200s: %s", pattern->key, pattern->text, cause);
    }
    uint32_t groups = 0;
    pcre2_pattern_info(pattern->code, PCRE2_INFO_CAPTURECOUNT, &groups);
    if (groups == 0)
        return td_fail(err, TD_BAD_JOB,
                       "%s = %.200s: put parentheses around the part of the name that counts",
                       pattern->key, pattern->text);
    pattern->match = pcre2_match_data_create(groups + 1, NULL);
    return pattern->match ? TD_OK : td_no_memory(err);
}

enum td_status pattern_create(const char *key, const char *text, struct pattern **out,
                              struct td_error *err)
{
    *out = text ? malloc(sizeof **out) : NULL;
    if (!*out)
        return text ? td_no_memory(err) : TD_OK;
    **out = (struct pattern){.key = key, .text = text};
    enum td_status st = compile(*out, err);
    if (st != TD_OK) {
        pattern_destroy(*out);
        *out = NULL;
    }
    return st;
}

void pattern_destroy(struct pattern *pattern)
{
    if (!pattern)
        return;
    pcre2_match_data_free(pattern->match);
    pcre2_code_free(pattern->code);
    buffer_free(&pattern->name);
    free(pattern);
}

enum td_status pattern_pick(struct pattern *pattern, const char *name, const char **out,
                            struct td_error *err)
{
    buffer_clear(&pattern->name);
    name_append_composed(&pattern->name, name, strlen(name));
    TD_TRY(buffer_status(&pattern->name, err));
    char *subjects[] = {basename(pattern->name.data), pattern->name.data};
    const size_t *ends = pcre2_get_ovector_pointer(pattern->match);
    for (size_t i = 0; i < COUNT_OF(subjects); i++) {
        int found = pcre2_match(pattern->code, (PCRE2_SPTR)subjects[i], PCRE2_ZERO_TERMINATED, 0, 0,
                                pattern->match, NULL);
        if (found == PCRE2_ERROR_NOMEMORY)
            return td_no_memory(err);
        if (found > 1 && ends[2] < ends[3]) {
            subjects[i][ends[3]] = '\0';
            *out = subjects[i] + ends[2];
            return TD_OK;
        }
    }
    return td_fail(err, TD_BAD_DATA, "the name does not match %s = %.200s", pattern->key,
                   pattern->text);
}
