/* A log in the test's folder, and what it wrote. Tests that use it begin their suite with
 * `.init = scratch_enter, .fini = read_back_leave`. */
#pragma once

#include "events/event.pb-c.h"
#include "events/event_log.h"
#include "pipeline/codec/samples.h"
#include "tests/support/scratch.h"

struct read_back {
    Events__Event **events; /* of all files, in order of name */
    int count, files;
};

/* Logs to run/, starting every stream at `first_step`. */
struct event_point open_log(int64_t first_step);

/* Asserts that every record is whole. All results last until the next call. */
struct read_back read_back(const char *folder);
/* Closes the log and reads run/train. */
struct read_back close_and_read(struct event_point at);

/* The first value with this tag, or NULL. */
const Events__Value *find_value(struct read_back found, const char *tag);
/* The decoded picture with this tag, until the next call. */
struct samples find_image(struct read_back found, const char *tag);

void read_back_leave(void);
