/* Decodes an item, fits it to the job and writes it in the form in which it is stored
 * (see trainerd-run(5)). Any thread. Errors name the item. */
#pragma once

#include "pipeline/import/import.h"

/* Appends one record. Notes in its files what they were read as and, if read whole, their digests.
 */
enum td_status stored_item_append(const struct import *import, const struct source_item *item,
                                  struct buffer *out, struct td_error *err);

/* An array whose shape does not suit the job is wrong with the whole file, not with each item. */
enum td_status stored_item_check_arrays(const struct pipeline_options *options,
                                        const struct source_item *item, struct td_error *err);
