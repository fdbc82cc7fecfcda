/* Where predicted pictures and sounds go, and the files that they must never replace. */
#pragma once

#include "trainctl/predict/item.h"

struct destinations;

/* Sets each input's `output` and `left_out`, and writes nothing. Two inputs with one output are
 * TD_BAD_DATA; an output that would replace an input, or the job's data, is TD_BAD_USAGE. The
 * arguments outlive `*out`, which is to be destroyed whatever the result. */
enum td_status destinations_plan(const struct invocation *call, const struct trained *trained,
                                 struct inputs *inputs, struct destinations **out,
                                 struct td_error *err);
void destinations_destroy(struct destinations *destinations);

/* That of the file that a picture or a sound gives, such as ".png"; NULL if it gives none. */
const char *destination_extension(const struct trained *trained, const struct input *input);

/* How many inputs --skip-existing has left out. */
int destinations_kept(const struct destinations *destinations);

/* Sets a loaded item's `output`, and `kept` if there is no need to write it. Any thread. */
void destinations_assign(const struct destinations *destinations, struct item *item);
