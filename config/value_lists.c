#include "config/value_lists.h"

#include <string.h>
#include <strings.h>

#include "config/scan.h"

/* Returns how many there were, or 0 if they are no good. */
static int parse_floats(const struct value *value, const char *text, float *floats, size_t room)
{
    for (size_t count = 0; count < room;) {
        double number;
        if (!scan_number(&text, &number) || !within(value->option->bounds, number))
            return 0;
        floats[count++] = (float)number;
        if (!scan_separator(&text))
            return *text ? 0 : (int)count;
    }
    return 0;
}

static void format_floats(const float *floats, int count, struct buffer *out)
{
    for (int i = 0; i < count; i++) {
        buffer_printf(out, "%s", i ? " " : "");
        print_float(floats[i], out);
    }
}

bool parse_channels(const struct value *value, const char *text, void *field)
{
    struct channel_values *channels = field;
    channels->automatic = strcasecmp(text, "auto") == 0;
    channels->count = parse_floats(value, text, channels->values, MAX_CHANNEL_VALUES);
    return channels->automatic || channels->count > 0;
}

void format_channels(const struct value *value, const void *field, struct buffer *out)
{
    (void)value;
    const struct channel_values *channels = field;
    buffer_printf(out, "%s", channels->automatic ? "auto" : "");
    format_floats(channels->values, channels->count, out);
}

bool parse_class_weights(const struct value *value, const char *text, void *field)
{
    struct class_weights *weights = field;
    weights->balanced = strcasecmp(text, "balanced") == 0;
    if (weights->balanced)
        return true;
    size_t room = strlen(text) / 2 + 1;
    float *floats = arena_alloc(value->arena, room, sizeof *floats);
    weights->values = floats;
    weights->count = floats ? parse_floats(value, text, floats, room) : 0;
    return weights->count > 0;
}

void format_class_weights(const struct value *value, const void *field, struct buffer *out)
{
    (void)value;
    const struct class_weights *weights = field;
    buffer_printf(out, "%s", weights->balanced ? "balanced" : "");
    format_floats(weights->values, weights->count, out);
}

/* As many numbers as are wanted, or three times as many, which are colours. */
bool parse_pixels(const struct value *value, const char *text, void *field)
{
    struct pixel_values *list = field;
    float numbers[3 * MAX_MASK_CLASSES];
    int count = parse_floats(value, text, numbers, COUNT_OF(numbers));
    list->count = value->option->type == VALUE_PIXEL ? 1 : value->job->pipeline.classes;
    list->colours = count == 3 * list->count;
    bool good =
        count > 0 && list->count <= MAX_MASK_CLASSES && (list->colours || count == list->count);
    for (int i = 0; good && i < 3 * list->count; i++) {
        float number = numbers[list->colours ? i : i / 3];
        uint16_t whole = (uint16_t)number;
        list->values[i / 3][i % 3] = whole;
        good = whole == number;
    }
    return good;
}

void format_pixels(const struct value *value, const void *field, struct buffer *out)
{
    (void)value;
    const struct pixel_values *list = field;
    for (int i = 0; i < list->count; i++) {
        buffer_printf(out, "%s%d", i ? " " : "", list->values[i][0]);
        if (list->colours)
            buffer_printf(out, ",%d,%d", list->values[i][1], list->values[i][2]);
    }
}
