/* A checkup's results, for a person and for a program. */
#pragma once

#include <jansson.h>

#include "trainctl/check/checkup.h"

/* To standard output. */
void report_print(const struct checkup *checkup);
enum td_status report_fill(const struct checkup *checkup, json_t *report, struct td_error *err);
