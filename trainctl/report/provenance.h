/* What data, job and release a report and its model come from. */
#pragma once

#include "trainctl/report/inventory.h"

/* `source` is what the model was measured on. */
void provenance_write(struct buffer *page, const struct inventory *inventory, const char *source);
