/* Learning curves, from a run's event files. */
#pragma once

#include "base/buffer.h"
#include "base/measures.h"

/* Draws the loss and `metric`. A file that is torn or unreadable gives what it can. */
void curves_write(struct buffer *page, const char *run_dir, enum metric metric);
