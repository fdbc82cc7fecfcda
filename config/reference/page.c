#include "config/reference/page.h"

#include <string.h>

#include "base/files.h"
#include "config/value.h"

#define BEGIN_MARK "From here on, config/option.c is the source: build the target job-reference."
#define END_MARK "End of the generated keys."

enum { MAX_PAGE_BYTES = 1 << 20 };

/* One key. Words between backticks are literal, as in the table's own texts. */
struct key_text {
    const char *name, *change;
    struct buffer meaning, values, fallback;
};

struct markup {
    const char *begin, *end;
    void (*section)(const char *header, struct buffer *out);
    void (*key)(const struct key_text *key, struct buffer *out);
};

static void describe_meaning(const struct option *option, struct buffer *out)
{
    buffer_printf(out, "%s", option->help);
    if (option->when)
        buffer_printf(out, " Only with %s.", option->when->text);
    const char *joint = " For ";
    unsigned types = option->section == SECTION_LAYER ? layer_types_with_key(option->name) : 0;
    for (int type = 0; types >> type; type++) {
        unsigned rest = types >> type;
        if (rest & 1) {
            buffer_printf(out, "%s`%s`%s", joint, layer_type_names[type], rest == 1 ? "." : "");
            joint = __builtin_popcount(rest) == 2 ? " and " : ", ";
        }
    }
}

static void describe_default(const struct option *option, struct buffer *out)
{
    if (option->default_help)
        buffer_printf(out, "%s", option->default_help);
    else if (option->fallback)
        buffer_printf(out, "`%s`", option->fallback);
    else
        buffer_printf(out, "%s",
                      option->required     ? "required"
                      : option->like_input ? "the input's"
                                           : "unset");
}

static void markdown_section(const char *header, struct buffer *out)
{
    buffer_printf(out, "\n### `%s`\n\n| key | meaning | values | default | change |\n", header);
    buffer_printf(out, "| --- | --- | --- | --- | --- |\n");
}

static void markdown_key(const struct key_text *key, struct buffer *out)
{
    buffer_printf(out, "| `%s` | %s | %s | %s | %s |\n", key->name, buffer_text(&key->meaning),
                  buffer_text(&key->values), buffer_text(&key->fallback), key->change);
}

static void scdoc_text(const char *before, const char *text, struct buffer *out)
{
    buffer_printf(out, "%s", before);
    for (; *text; text++)
        buffer_printf(out, "%s%c", strchr("*_\\", *text) ? "\\" : "", *text == '`' ? '*' : *text);
}

static void scdoc_section(const char *header, struct buffer *out)
{
    buffer_printf(out, "\n## %s\n", header);
}

static void scdoc_key(const struct key_text *key, struct buffer *out)
{
    scdoc_text("\n*", key->name, out);
    scdoc_text("* (", buffer_text(&key->fallback), out);
    scdoc_text("; ", key->change, out);
    scdoc_text(")\n\t", buffer_text(&key->meaning), out);
    scdoc_text("\n\tTakes ", buffer_text(&key->values), out);
    buffer_printf(out, ".\n");
}

static void append_key(const struct markup *markup, const struct option *option, struct buffer *out)
{
    static const char *const changes[] = {
        [KEY_LIVE] = "live", [KEY_RESTART] = "restart", [KEY_FRESH] = "fresh"};
    struct key_text key = {.name = option->name, .change = changes[option->kind]};
    describe_meaning(option, &key.meaning);
    value_describe(option, &key.values);
    describe_default(option, &key.fallback);
    markup->key(&key, out);
    out->failed |= key.meaning.failed || key.values.failed || key.fallback.failed;
    buffer_free(&key.meaning);
    buffer_free(&key.values);
    buffer_free(&key.fallback);
}

static void append_keys(const struct markup *markup, struct buffer *out)
{
    for (int i = 0; i < option_count; i++) {
        enum section section = option_table[i].section;
        if (i == 0 || section != option_table[i - 1].section) {
            char header[32];
            snprintf(header, sizeof header, "[%s%s]", section_names[section],
                     section == SECTION_LAYER ? " NAME" : "");
            markup->section(header, out);
        }
        append_key(markup, &option_table[i], out);
    }
}

enum td_status reference_render_page(const char *path, struct buffer *current,
                                     struct buffer *updated, struct td_error *err)
{
    static const struct markup markdown = {"<!-- " BEGIN_MARK " -->\n", "\n<!-- " END_MARK " -->",
                                           markdown_section, markdown_key};
    static const struct markup scdoc = {"; " BEGIN_MARK "\n", "\n; " END_MARK, scdoc_section,
                                        scdoc_key};
    const char *extension = strrchr(path, '.');
    const struct markup *markup = extension && strcmp(extension, ".md") == 0 ? &markdown : &scdoc;

    TD_TRY(read_file(path, MAX_PAGE_BYTES, current, err));
    const char *page = buffer_text(current), *begin = strstr(page, markup->begin);
    const char *end = begin ? strstr(begin, markup->end) : NULL;
    if (!end)
        return td_fail(err, TD_BAD_DATA, "%s: the comments around the keys are missing", path);
    buffer_append(updated, page, (size_t)(begin - page) + strlen(markup->begin));
    append_keys(markup, updated);
    buffer_printf(updated, "%s", end);
    return buffer_status(updated, err);
}
