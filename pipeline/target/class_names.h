/* What classes are called. Those that the data gives no name go by their numbers. */
#pragma once

#include "base/json.h"

struct class_names {
    const char **names;
    int count; /* the job's `classes`, or 0 when the data gives them no names */
};

/* The name as the data gives it, which may be any bytes; or the number, written into `number`. */
static inline const char *class_name(const struct class_names *classes, int class,
                                     char number[static 16])
{
    snprintf(number, 16, "%d", class);
    return class < classes->count ? classes->names[class] : number;
}

/* The same as one line of text, which lasts to the end of the block. */
#define CLASS_TEXT(classes, class)                                                                 \
    text_printable((char[1024]){0}, 1024, class_name(classes, class, (char[16]){0}))

static inline json_t *class_names_to_json(const struct class_names *classes, int count)
{
    json_t *names = json_array();
    for (int i = 0; i < count; i++)
        names = json_appended(names, json_text(class_name(classes, i, (char[16]){0})));
    return names;
}
