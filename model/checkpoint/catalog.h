/* The variables of anyone's checkpoint, under the names that a person knows them by.
 *
 * A name-based (TF1) checkpoint's keys are those names. An object-based (TF2, Keras) one has keys
 * like `dense/kernel/.ATTRIBUTES/VARIABLE_VALUE`: such a variable is listed without the suffix, and
 * once more under the name that it had in Python, if the checkpoint records one with a scope. */
#pragma once

#include "base/arena.h"
#include "model/checkpoint/bundle.h"

struct catalog_entry {
    const char *name;
    const struct bundle_tensor *tensor; /* the bundle's */
    bool slot;                          /* an optimizer's, or a moving average */
};

struct catalog {
    struct catalog_entry *entries; /* floating-point tensors only */
    int count;
    struct arena arena;
};

/* `out` can be freed whatever the result. */
enum td_status catalog_load(const struct bundle *bundle, struct catalog *out, struct td_error *err);
void catalog_free(struct catalog *catalog);

/* The key of any tensor, without that suffix. The catalog owns it. NULL when memory runs out. */
const char *catalog_name(struct catalog *catalog, const struct bundle_tensor *tensor);

/* What follows the last slash. */
const char *catalog_leaf(const char *name);
