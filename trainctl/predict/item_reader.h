/* Goes through the inputs in order and finds their items: pages, sounds, records, IDX items and
 * rows. It does what must be done in sequence, and leaves the decoding to item_load. */
#pragma once

#include "trainctl/predict/item.h"

struct item_reader;

/* Both arguments outlive it. NULL when memory runs out. */
struct item_reader *item_reader_create(const struct inputs *inputs, const struct trained *trained);
void item_reader_destroy(struct item_reader *reader);

/* Fills a zeroed item, or returns false after the last. What is wrong with a file, or with a part
 * of it, comes as an item with that status. */
bool item_reader_next(struct item_reader *reader, struct item *item);

/* By the headers. 0 if they are bad, which loading will report. */
size_t item_count_values(const struct source_item *found);
