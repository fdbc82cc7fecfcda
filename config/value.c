#include "config/value.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/scoped.h"
#include "config/scan.h"
#include "config/value_lists.h"

#define MAX_PIXELS 0x1p28
#define MAX_WHOLE 0x1p53

static void *field_of(const struct value *value)
{
    return (value->layer ? (char *)value->layer : (char *)value->job) + value->option->offset;
}

/* Each parser returns whether the text was good. One that runs out of memory returns false and
 * leaves the arena marked. */

static bool parse_number(const struct value *value, const char *text, void *field)
{
    double *number = field;
    return scan_number(&text, number) && !*text && within(value->option->bounds, *number);
}

static void format_number(const struct value *value, const void *field, struct buffer *out)
{
    (void)value;
    print_number(*(const double *)field, out);
}

static bool parse_int64(const struct value *value, const char *text, void *field)
{
    double number;
    if (looks_grouped(text) || !parse_number(value, text, &number) || number != floor(number) ||
        number > MAX_WHOLE)
        return false;
    *(int64_t *)field = (int64_t)number;
    return true;
}

static void format_int64(const struct value *value, const void *field, struct buffer *out)
{
    (void)value;
    buffer_printf(out, "%" PRId64, *(const int64_t *)field);
}

static bool parse_int(const struct value *value, const char *text, void *field)
{
    int64_t number;
    if (!parse_int64(value, text, &number) || number > INT_MAX)
        return false;
    *(int *)field = (int)number;
    return true;
}

static void format_int(const struct value *value, const void *field, struct buffer *out)
{
    (void)value;
    buffer_printf(out, "%d", *(const int *)field);
}

static bool parse_seed(const struct value *value, const char *text, void *field)
{
    (void)value;
    errno = 0;
    *(uint64_t *)field = strtoull(text, NULL, 10);
    return errno == 0 && text[strspn(text, "0123456789")] == '\0';
}

static void format_seed(const struct value *value, const void *field, struct buffer *out)
{
    (void)value;
    buffer_printf(out, "%" PRIu64, *(const uint64_t *)field);
}

static bool parse_threads(const struct value *value, const char *text, void *field)
{
    return strcasecmp(text, "auto") == 0 || parse_int(value, text, field);
}

static void format_threads(const struct value *value, const void *field, struct buffer *out)
{
    if (*(const int *)field)
        format_int(value, field, out);
    else
        buffer_printf(out, "auto");
}

static bool parse_bool(const struct value *value, const char *text, void *field)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1", NULL};
    int index = find_word(value->option->choices ? value->option->choices : words, text);
    *(bool *)field = index % 2 == 1;
    return index >= 0;
}

static void format_bool(const struct value *value, const void *field, struct buffer *out)
{
    bool on = *(const bool *)field;
    buffer_printf(out, "%s",
                  value->option->choices ? value->option->choices[on]
                  : on                   ? "yes"
                                         : "no");
}

static bool parse_choice(const struct value *value, const char *text, void *field)
{
    int index = find_word(value->option->choices, text);
    *(int *)field = index < 0 ? 0 : index;
    return index >= 0;
}

static void format_choice(const struct value *value, const void *field, struct buffer *out)
{
    buffer_printf(out, "%s", value->option->choices[*(const int *)field]);
}

static bool parse_text(const struct value *value, const char *text, void *field)
{
    (void)value;
    *(const char **)field = text;
    return true;
}

static void format_text(const struct value *value, const void *field, struct buffer *out)
{
    (void)value;
    buffer_printf(out, "%s", *(const char *const *)field);
}

static bool parse_shape(const struct value *value, const char *text, void *field)
{
    (void)value;
    int sizes[3] = {1, 1, 1};
    int rank = scan_sizes(text, 1, sizes, 3);
    struct shape *shape = field;
    *shape =
        rank == 1 ? shape_of_vector(sizes[0]) : (struct shape){sizes[0], sizes[1], sizes[2], rank};
    double pixels = (double)shape->height * shape->width;
    return rank > 0 && pixels <= MAX_PIXELS && pixels * shape->channels <= INT_MAX;
}

static void format_shape(const struct value *value, const void *field, struct buffer *out)
{
    (void)value;
    const struct shape *shape = field;
    if (shape->rank)
        buffer_printf(out, "%s", shape_format(*shape).text);
}

static bool parse_extent(const struct value *value, const char *text, void *field)
{
    int sizes[2];
    int count = scan_sizes(text, 0, sizes, 2);
    if (count == 0)
        return false;
    *(struct extent *)field = (struct extent){sizes[0], sizes[count - 1]};
    return within(value->option->bounds, sizes[0]) &&
           within(value->option->bounds, sizes[count - 1]);
}

static void format_extent(const struct value *value, const void *field, struct buffer *out)
{
    (void)value;
    const struct extent *extent = field;
    buffer_printf(out, "%d", extent->height);
    if (extent->width != extent->height)
        buffer_printf(out, "x%d", extent->width);
}

static bool parse_padding(const struct value *value, const char *text, void *field)
{
    int index = find_word(value->option->choices, text);
    *(int *)field = index < 0 ? PADDING_EXPLICIT : index;
    return index >= 0 || parse_extent(value, text, &value->layer->pad);
}

static void format_padding(const struct value *value, const void *field, struct buffer *out)
{
    if (value->layer->padding == PADDING_EXPLICIT)
        format_extent(value, &value->layer->pad, out);
    else
        format_choice(value, field, out);
}

static bool parse_range(const struct value *value, const char *text, void *field)
{
    (void)value;
    struct value_range *range = field;
    return scan_number(&text, &range->low) && scan_separator(&text) &&
           scan_number(&text, &range->high) && !*text && range->low < range->high;
}

static void format_range(const struct value *value, const void *field, struct buffer *out)
{
    (void)value;
    const struct value_range *range = field;
    print_number(range->low, out);
    buffer_printf(out, " ");
    print_number(range->high, out);
}

static bool parse_interval(const struct value *value, const char *text, void *field)
{
    (void)value;
    static const struct {
        const char *words[6];
        enum interval_unit unit;
        double factor;
    } units[] = {
        {{"step", "steps"}, INTERVAL_STEPS, 1},
        {{"epoch", "epochs"}, INTERVAL_EPOCHS, 1},
        {{"s", "sec", "secs", "second", "seconds"}, INTERVAL_SECONDS, 1},
        {{"min", "mins", "minute", "minutes"}, INTERVAL_SECONDS, 60},
        {{"h", "hour", "hours"}, INTERVAL_SECONDS, 3600},
    };
    struct interval *interval = field;
    *interval = (struct interval){.unit = INTERVAL_NEVER};
    bool grouped = looks_grouped(text);
    double count;
    if (!scan_number(&text, &count))
        return strcasecmp(text, "never") == 0;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (find_word(units[i].words, text + strspn(text, " \t")) >= 0)
            *interval = (struct interval){.unit = units[i].unit, .count = count * units[i].factor};
    if (interval->unit == INTERVAL_SECONDS)
        return interval->count >= 0.001 && interval->count <= 1e9;
    return !grouped && interval->count >= 1 && interval->count <= MAX_WHOLE &&
           count == floor(count);
}

static void format_interval(const struct value *value, const void *field, struct buffer *out)
{
    (void)value;
    const struct interval *interval = field;
    double count = interval->count;
    if (interval->unit == INTERVAL_NEVER) {
        buffer_printf(out, "never");
    } else if (interval->unit == INTERVAL_SECONDS) {
        bool minutes = fmod(count, 60) == 0;
        print_number(minutes ? count / 60 : count, out);
        buffer_printf(out, "%s", minutes ? " min" : " s");
    } else {
        buffer_printf(out, "%.0f %s%s", count, interval->unit == INTERVAL_STEPS ? "step" : "epoch",
                      count == 1 ? "" : "s");
    }
}

static bool find_earlier_layer(const struct value *value, const char *name, size_t length,
                               int *index)
{
    const struct layer_options *layers = value->job->model.layers;
    for (*index = 0; layers + *index < value->layer; ++*index)
        if (strncmp(layers[*index].name, name, length) == 0 && !layers[*index].name[length])
            return true;
    *index = TOPOLOGY_INPUT;
    return length == strlen("input") && strncasecmp(name, "input", length) == 0;
}

/* The `.8` of `backbone.8`. */
static bool scan_stride(const struct value *value, int source, const char **text, int *stride)
{
    const char *digits = *text + 1;
    size_t length = strcspn(digits, " \t,");
    if (source == TOPOLOGY_INPUT || value->job->model.layers[source].type != LAYER_PRETRAINED ||
        length > 4 || strspn(digits, "0123456789") != length)
        return false;
    *stride = length ? (int)strtol(digits, NULL, 10) : 0;
    *text = digits + length;
    return *stride > 0;
}

static bool parse_layers(const struct value *value, const char *text, void *field)
{
    int *from = arena_alloc(value->arena, strlen(text) / 2 + 1, sizeof *from);
    int *strides = arena_alloc(value->arena, strlen(text) / 2 + 1, sizeof *strides);
    if (!from || !strides)
        return false;
    *(const int **)field = from;
    value->layer->from_strides = strides;
    do {
        int i = value->layer->from_count++;
        size_t length = strcspn(text, " \t,.");
        if (!find_earlier_layer(value, text, length, &from[i]))
            return false;
        text += length;
        if (*text == '.' && !scan_stride(value, from[i], &text, &strides[i]))
            return false;
    } while (scan_separator(&text) && *text);
    return true;
}

static void format_layers(const struct value *value, const void *field, struct buffer *out)
{
    const int *from = *(const int *const *)field;
    for (int i = 0; i < value->layer->from_count; i++) {
        buffer_printf(out, "%s%s", i ? " " : "",
                      from[i] == TOPOLOGY_INPUT ? "input" : value->job->model.layers[from[i]].name);
        if (value->layer->from_strides[i])
            buffer_printf(out, ".%d", value->layer->from_strides[i]);
    }
}

static const struct {
    bool (*parse)(const struct value *value, const char *text, void *field);
    void (*format)(const struct value *value, const void *field, struct buffer *out);
    /* The description has the bounds, or the choices, between these two. */
    const char *before, *after;
} types[VALUE_TYPE_COUNT] = {
    [VALUE_INT] = {parse_int, format_int, "a whole number", ""},
    [VALUE_INT64] = {parse_int64, format_int64, "a whole number", ""},
    [VALUE_SEED] = {parse_seed, format_seed, "a whole number from 0 to 2^64 - 1", ""},
    [VALUE_THREADS] = {parse_threads, format_threads, "a whole number", ", or `auto`"},
    [VALUE_NUMBER] = {parse_number, format_number, "a number", ""},
    [VALUE_BOOL] = {parse_bool, format_bool, "`yes` or `no`", ""},
    [VALUE_CHOICE] = {parse_choice, format_choice, "", ""},
    [VALUE_TEXT] = {parse_text, format_text, "text", ""},
    [VALUE_PATH] = {parse_text, format_text, "a path", ""},
    [VALUE_GLOB] = {parse_text, format_text, "a path or glob", ""},
    [VALUE_SHAPE] = {parse_shape, format_shape, "`HxWxC`, `HxW` or `N`, up to 256 megapixels", ""},
    [VALUE_EXTENT] = {parse_extent, format_extent, "`N` or `HxW`, each", ""},
    [VALUE_PADDING] = {parse_padding, format_padding, "", ", or `N` or `HxW` up to 32768"},
    [VALUE_RANGE] = {parse_range, format_range, "two numbers, the lower first", ""},
    [VALUE_CHANNELS] = {parse_channels, format_channels, "a number",
                        ", one per channel, or `auto`"},
    [VALUE_CLASS_WEIGHTS] = {parse_class_weights, format_class_weights, "a number",
                             " per class, or `balanced`"},
    [VALUE_PIXELS] = {parse_pixels, format_pixels, "for each class, a whole number", " or `R,G,B`"},
    [VALUE_PIXEL] = {parse_pixels, format_pixels, "one whole number", ", or `R,G,B`"},
    [VALUE_INTERVAL] = {parse_interval, format_interval,
                        "`N steps`, `N epochs`, `N s`, `N min` or `never`", ""},
    [VALUE_LAYERS] = {parse_layers, format_layers, "names of earlier layers, or `input`", ""},
};

static void describe_bounds(struct bounds bounds, struct buffer *out)
{
    if (!isfinite(bounds.min) || bounds.min == bounds.max)
        return;
    if (bounds.above_min)
        buffer_printf(out, " above %.16g", bounds.min);
    else
        buffer_printf(out, isfinite(bounds.max) ? " from %.16g" : " of at least %.16g", bounds.min);
    if (isfinite(bounds.max))
        buffer_printf(out, " %s %.16g",
                      bounds.below_max   ? "to below"
                      : bounds.above_min ? "and at most"
                                         : "to",
                      bounds.max);
}

void value_describe(const struct option *option, struct buffer *out)
{
    buffer_printf(out, "%s", option->choices ? "" : types[option->type].before);
    describe_bounds(option->choices ? (struct bounds){0} : option->bounds, out);
    for (const char *const *choice = option->choices; choice && *choice; choice++)
        buffer_printf(out, "%s`%s`",
                      choice == option->choices ? ""
                      : choice[1]               ? ", "
                                                : " or ",
                      *choice);
    buffer_printf(out, "%s", types[option->type].after);
}

static const char *hint_for(const struct option *option, const char *text)
{
    if (option->section == SECTION_LAYER && option->choices && strcasecmp(text, "softmax") == 0)
        return " (leave it out: a classifier's loss applies the softmax)";
    if (option->section == SECTION_LAYER && option->choices && strcasecmp(text, "flatten") == 0)
        return " (leave it out: `dense` flattens its input)";
    bool interval = option->type == VALUE_INTERVAL;
    if (!interval && !value_is_number(option))
        return "";
    if (strchr(text, ','))
        return " (write numbers with a decimal point and no commas)";
    return option->type != VALUE_NUMBER && looks_grouped(text)
               ? " (write whole numbers without a point between the thousands)"
               : "";
}

enum td_status value_parse(const struct value *value, const char *text, struct td_error *err)
{
    if (types[value->option->type].parse(value, text, field_of(value)))
        return TD_OK;
    SCOPED(buffer_free) struct buffer expected = {0};
    value_describe(value->option, &expected);
    if (value->arena->failed || expected.failed)
        return td_no_memory(err);
    return td_fail(err, TD_BAD_JOB, "expected %s, found \"%.200s\"%s", buffer_text(&expected), text,
                   hint_for(value->option, text));
}

void value_format(const struct value *value, struct buffer *out)
{
    types[value->option->type].format(value, field_of(value), out);
}

bool value_is_number(const struct option *option)
{
    return option->type == VALUE_INT || option->type == VALUE_INT64 || option->type == VALUE_SEED ||
           option->type == VALUE_NUMBER;
}
