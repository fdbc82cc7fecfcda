/* The tables of layer types, and the parts that several types share. */
#include <string.h>

#include "model/layers/common.h"

#define DECLARATION(constant, name) extern const struct layer_ops name##_ops;
#define ADDRESS(constant, name) &name##_ops,
#define NAME(constant, name) #name,

LAYER_TYPES(DECLARATION)
const struct layer_ops *const layer_types[] = {LAYER_TYPES(ADDRESS)};
const char *const layer_type_names[] = {LAYER_TYPES(NAME) NULL};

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

void plan_one_pass(struct layer *layer, struct layer_needs *needs)
{
    (void)layer;
    needs->fuses_activation = needs->fuses_input_gradient = true;
}
