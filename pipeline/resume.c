/* Carries a pipeline's position across changes to its files. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/scoped.h"
#include "base/text.h"
#include "pipeline/pipeline_private.h"

/* Starts the pass that was being drawn again, or the next if less than a batch of it was left. */
static void restart_pass(struct pipeline *pipeline)
{
    int64_t pass =
        pipeline_whole_passes(pipeline, pipeline->queue.draws + pipeline->plan.batch_size - 1);
    struct intake_position *position = &pipeline->intake.position;
    *position = (struct intake_position){.at = {.pass = pass, .serial = position->at.serial}};
    pipeline->queue.size = 0;
    pipeline->whole_epochs = pass;
}

enum td_status pipeline_follow_files(struct pipeline *pipeline, const struct file_history *earlier,
                                     int earlier_count, uint64_t earlier_origin,
                                     struct td_error *err)
{
    int *moved_to = calloc((size_t)earlier_count, sizeof *moved_to);
    if (!moved_to)
        return td_no_memory(err);
    struct file_queue *files = &pipeline->plan.files;
    const struct interleave *at = &pipeline->intake.position.at;
    int64_t joining_pass = at->pass + !interleave_between_passes(at);
    int added = files->source.file_count - earlier_count;
    if (file_queue_extend(files, earlier, earlier_count, joining_pass, moved_to)) {
        for (int i = 0; i < pipeline->queue.size; i++) {
            struct origin *origin = &pipeline->queue.window[i]->origin;
            origin->file = moved_to[origin->file];
        }
        if (added > 0 && !pipeline->quiet)
            log_info("The training data has %d new file%s, joining at pass %" PRId64 ".", added,
                     plural(added), joining_pass + 1);
    } else {
        restart_pass(pipeline);
        file_queue_replace(files, earlier, earlier_count, at->pass);
        bool same_files = earlier_origin != 0 && earlier_origin == files->source.origin;
        if (!pipeline->quiet)
            log_info("The training data %s: starting a new pass, and keeping the weights.",
                     same_files ? "is read differently" : "has changed");
    }
    free(moved_to);
    return TD_OK;
}

static bool has_same_files(const struct source *a, const struct source *b)
{
    for (int i = 0; i < a->file_count && a->file_count == b->file_count; i++)
        if (a->files[i].fingerprint != b->files[i].fingerprint ||
            strcmp(a->files[i].path, b->files[i].path) != 0)
            return false;
    return a->file_count == b->file_count;
}

enum td_status pipeline_update_source(struct pipeline *pipeline, const struct source *source,
                                      struct td_error *err)
{
    if (has_same_files(&pipeline->plan.files.source, source))
        return TD_OK;
    SCOPED(file_queue_free) struct file_queue other;
    TD_TRY(file_queue_init(&other, source, err));
    pipeline_stop_producers(pipeline);
    feature_cache_clear(pipeline->plan.features);
    struct file_queue earlier = pipeline->plan.files;
    pipeline->plan.files = other;
    enum td_status st = pipeline_follow_files(pipeline, earlier.history, earlier.source.file_count,
                                              earlier.source.origin, err);
    if (st == TD_OK) {
        other = earlier;
        st = pipeline_start_producers(pipeline, err);
    } else {
        pipeline->plan.files = earlier;
    }
    pipeline->status = st;
    if (st != TD_OK)
        pipeline->error = *err;
    return st;
}
