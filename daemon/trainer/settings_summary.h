/* A run's row in the HParams dashboard. */
#pragma once

#include "events/event_log.h"

struct run;

enum td_status summarize_settings(struct event_log *log, const struct run *run,
                                  struct td_error *err);
