/* What the files behind pipeline.h share. */
#pragma once

#include "pipeline/assembler.h"
#include "pipeline/intake.h"
#include "pipeline/pipeline.h"
#include "pipeline/shuffle_queue.h"

struct pipeline {
    struct plan plan;
    bool training, quiet;
    int64_t max_examples;
    int64_t known_records; /* -1 unless the source has counted them */
    uint64_t size_bytes;

    struct shrunk_cache shrunk;
    struct element_pool pool;
    struct intake intake;
    struct shuffle_queue queue;
    struct assembler assembler;
    struct pool *threads;
    struct element **unloaded; /* [window + batch_size] */
    bool window_loaded;

    int64_t whole_epochs;
    double returned_at, earlier_wait_seconds;
    enum td_status status; /* once it is not TD_OK, the answer to every call for a batch */
    struct td_error error;
};

/* Between these two, the plan and the position are fixed but for what the consumer takes. */
enum td_status pipeline_start_producers(struct pipeline *pipeline, struct td_error *err);
void pipeline_stop_producers(struct pipeline *pipeline);

/* Takes up a saved position, before the producers start. TD_BAD_DATA unless the plan could have
 * reached it. After a failure, the pipeline can only be destroyed. */
enum td_status pipeline_restore(struct pipeline *pipeline, const void *data, size_t size,
                                struct td_error *err);
/* Carries the position over from the `earlier` files to those of the plan. */
enum td_status pipeline_follow_files(struct pipeline *pipeline, const struct file_history *earlier,
                                     int earlier_count, uint64_t earlier_origin,
                                     struct td_error *err);

/* The passes that are complete once `examples` have been drawn, which may be still to come. */
int64_t pipeline_whole_passes(const struct pipeline *pipeline, int64_t examples);
