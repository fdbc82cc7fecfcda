/* A job in the making: keys with their reasons, set in any order and printed in the usual one.
 * A failed allocation sticks, and recipe_print reports it. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "config/option.h"

#define RECIPE_PREFACE SECTION_COUNT /* for comments above the first section */

/* Zero-initialise it. */
struct recipe {
    struct buffer lines;
    struct arena arena;
};

/* Text that lasts as long as the recipe; never NULL. */
const char *recipe_format(struct recipe *recipe, const char *format, ...) TD_PRINTF(2, 3);

/* `value` and `why` last as long as the recipe and may hold any bytes. `why` may be NULL. */
void recipe_set(struct recipe *recipe, enum section section, const char *key, const char *value,
                const char *why);
void recipe_set_number(struct recipe *recipe, enum section section, const char *key, double value,
                       const char *why);
void recipe_unset(struct recipe *recipe, enum section section, const char *key);
void recipe_comment(struct recipe *recipe, enum section section, const char *text);
/* Keys of SECTION_LAYER go to the layer that began last. */
void recipe_begin_layer(struct recipe *recipe, const char *name, const char *why);

enum td_status recipe_print(const struct recipe *recipe, struct buffer *out, struct td_error *err);
void recipe_free(struct recipe *recipe);
