/* Passes loaded items through the model: in batches those of the shape that it was trained on,
 * and the others in tiles. */
#pragma once

#include "trainctl/predict/item.h"

struct inference;

/* The model and the engine outlive `*out`, which is to be destroyed whatever the result. */
enum td_status inference_create(const struct trained *trained, struct engine *engine,
                                enum precision precision, struct inference **out,
                                struct td_error *err);
void inference_destroy(struct inference *inference);

enum { PROGRESS_PER_FILE = 1000 };

/* Replaces each good item's `samples` by its `result`. Progress counts PROGRESS_PER_FILE for each
 * input, and has no total. */
enum td_status inference_run(struct inference *inference, struct item *items, int count,
                             const struct progress *progress, struct td_error *err);

/* The type in which the target was stored, as far as the job says; else that of the input. */
enum sample_type result_type(const struct trained *trained, enum sample_type input);
