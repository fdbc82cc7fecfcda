/* A training pipeline's position as bytes; state.proto has the format. */
#pragma once

#include "pipeline/intake.h"

/* Origins count files as `files` does. */
struct pipeline_state {
    struct file_history *files;
    int file_count;
    struct origin *window;
    int window_size;
    struct intake_position position;
    int64_t draws, whole_epochs, skipped_records;
    uint64_t source_origin;
};

enum td_status pipeline_state_encode(const struct pipeline_state *state, struct buffer *out,
                                     struct td_error *err);

/* TD_BAD_DATA unless the bytes are a state that `plan` could have reached. The arrays come from
 * `arena`. */
enum td_status pipeline_state_decode(const void *data, size_t size, const struct plan *plan,
                                     struct arena *arena, struct pipeline_state *out,
                                     struct td_error *err);
