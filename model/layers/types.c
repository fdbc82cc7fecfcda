/* The tables of layer types, and the parts that several types share. */
#include <limits.h>
#include <string.h>

#include "model/layers/common.h"

#define DECLARATION(constant, name) extern const struct layer_ops name##_ops;
#define ADDRESS(constant, name) &name##_ops,
#define NAME(constant, name) #name,

LAYER_TYPES(DECLARATION)
const struct layer_ops *const layer_types[] = {LAYER_TYPES(ADDRESS)};
const char *const layer_type_names[] = {LAYER_TYPES(NAME) NULL};

_Static_assert(LAYER_TYPE_COUNT < sizeof(unsigned) * CHAR_BIT,
               "a set of layer types has a bit for each, and is shifted by their number");

unsigned layer_types_with_key(const char *key)
{
    unsigned types = 0;
    for (int type = 0; type < LAYER_TYPE_COUNT; type++)
        for (const char *word = layer_types[type]->keys; *word; word += strspn(word, " ")) {
            size_t length = strcspn(word, " ");
            types |= (unsigned)(strncmp(word, key, length) == 0 && !key[length]) << type;
            word += length;
        }
    return types;
}

struct layer_reach reach_one_pixel(const struct layer_options *options)
{
    (void)options;
    return (struct layer_reach){0};
}

struct layer_reach reach_whole_image(const struct layer_options *options)
{
    (void)options;
    return (struct layer_reach){.whole_image = true};
}

void describe_per_channel(struct shape input, int count, struct layer_description *out)
{
    out->output = input;
    out->variable_count = count;
    for (int i = 0; i < count; i++)
        out->variables[i] = (struct variable_spec){KIND_GAMMA + i, {1, {input.channels}}, 0};
}

enum td_status describe_enlarged(struct shape input, struct extent factor, int channels,
                                 struct layer_description *out, struct td_error *err)
{
    if (input.height > INT_MAX / 2 / factor.height || input.width > INT_MAX / 2 / factor.width)
        return td_fail(err, TD_BAD_JOB, "a factor of %dx%d makes an input of %s too large",
                       factor.height, factor.width, shape_format(input).text);
    out->output =
        shape_of_image(input.height * factor.height, input.width * factor.width, channels);
    return TD_OK;
}
