#include "config/job.h"

#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "base/scoped.h"
#include "base/system.h"
#include "config/path.h"
#include "config/resolve.h"

enum { MAX_AUTOMATIC_PRODUCERS = 16 };

/* All that a job is made from, kept so that job_override can make it again. */
struct origin {
    const char *name, *folder; /* as in struct draft */
    const char *path, *text, *default_run_dir;
    const char **overrides;
    int override_count;
};

struct owned_job {
    struct job job;
    struct origin origin;
    struct arena arena;
};

static enum td_status copy_origin(struct owned_job *owned, const struct origin *from,
                                  const char *const *more, int more_count, struct td_error *err)
{
    struct arena *arena = &owned->arena;
    int count = from->override_count + more_count;
    const char **overrides = arena_alloc(arena, (size_t)count, sizeof *overrides);
    for (int i = 0; overrides && i < count; i++)
        overrides[i] = arena_strdup(
            arena, i < from->override_count ? from->overrides[i] : more[i - from->override_count]);
    owned->origin = (struct origin){
        .name = arena_strdup(arena, from->name),
        .path = arena_strdup(arena, from->path),
        .folder = from->folder ? arena_strdup(arena, from->folder) : NULL,
        .text = arena_strdup(arena, from->text),
        .default_run_dir = arena_strdup(arena, from->default_run_dir),
        .overrides = overrides,
        .override_count = count,
    };
    return arena->failed ? td_no_memory(err) : TD_OK;
}

/* These stay out of the settings, so that a job means the same on another machine. */
static void follow_machine(struct job *job, const struct origin *origin)
{
    if (!job->run_dir)
        job->run_dir = origin->default_run_dir;
    if (!job->threads)
        job->threads = available_cpus();
    if (!job->pipeline.num_threads)
        job->pipeline.num_threads =
            job->threads < MAX_AUTOMATIC_PRODUCERS ? job->threads : MAX_AUTOMATIC_PRODUCERS;
}

static enum td_status fill_job(struct owned_job *owned, struct buffer *errors, struct td_error *err)
{
    const struct origin *origin = &owned->origin;
    struct draft draft = {
        .arena = &owned->arena, .name = origin->name, .folder = origin->folder, .errors = errors};
    TD_TRY(draft_read(&draft, origin->text, err));
    for (int i = 0; i < origin->override_count; i++)
        TD_TRY(draft_go_on(&draft, draft_override(&draft, origin->overrides[i], err), err));
    TD_TRY(resolve_job(&draft, &owned->job, err));
    if (!errors || errors->size == 0)
        TD_TRY(check_rules(&draft, &owned->job, err));
    owned->job.path = origin->path;
    follow_machine(&owned->job, origin);
    return TD_OK;
}

static enum td_status make_job(const struct origin *origin, const char *const *overrides, int count,
                               struct buffer *errors, struct job **out, struct td_error *err)
{
    *out = NULL;
    struct owned_job *owned = calloc(1, sizeof *owned);
    if (!owned)
        return td_no_memory(err);
    enum td_status st = copy_origin(owned, origin, overrides, count, err);
    if (st == TD_OK)
        st = fill_job(owned, errors, err);
    if (st == TD_OK)
        *out = &owned->job;
    else
        job_destroy(&owned->job);
    return st;
}

static enum td_status read_text(const char *path, struct buffer *text, struct td_error *err)
{
    enum td_status st = read_file(path, MAX_JOB_BYTES, text, err);
    if (st != TD_OK)
        return st == TD_BAD_DATA ? TD_BAD_JOB : st;
    if (strlen(buffer_text(text)) != text->size)
        return td_fail(err, TD_BAD_JOB, "%s: UTF-16 or not text; save a job file as UTF-8", path);
    return TD_OK;
}

static enum td_status locate(const char *path, char folder[static PATH_MAX],
                             char absolute[static PATH_MAX], struct td_error *err)
{
    TD_TRY(path_format(absolute, err, "%.*s.", (int)(basename(path) - path), path));
    if (!realpath(absolute, folder))
        return td_fail_errno(err, TD_BAD_JOB, "%s", path);
    return path_format(absolute, err, "%s/%s", folder[1] ? folder : "", basename(path));
}

static enum td_status find_default_run_dir(const char *file_name, char run_dir[static PATH_MAX],
                                           struct td_error *err)
{
    char path[PATH_MAX];
    const char *state = getenv("STATE_DIRECTORY"), *dot = strrchr(file_name, '.');
    size_t stem = dot && dot > file_name ? (size_t)(dot - file_name) : strlen(file_name);
    if (state && *state)
        TD_TRY(path_format(path, err, "%.*s", (int)strcspn(state, ":"), state));
    else
        TD_TRY(path_format(path, err, "runs/%.*s", (int)stem, file_name));
    return path_resolve(".", path, false, run_dir, err);
}

static enum td_status load(const char *path, const char *const *overrides, int override_count,
                           struct buffer *errors, struct job **out, struct td_error *err)
{
    *out = NULL;
    char folder[PATH_MAX], absolute[PATH_MAX], run_dir[PATH_MAX];
    SCOPED(buffer_free) struct buffer text = {0};
    TD_TRY(read_text(path, &text, err));
    TD_TRY(locate(path, folder, absolute, err));
    TD_TRY(find_default_run_dir(basename(path), run_dir, err));
    struct origin origin = {path, folder, absolute, buffer_text(&text), .default_run_dir = run_dir};
    return make_job(&origin, overrides, override_count, errors, out, err);
}

enum td_status job_load(const char *path, const char *const *overrides, int override_count,
                        struct job **out, struct td_error *err)
{
    return load(path, overrides, override_count, NULL, out, err);
}

void job_list_errors(const char *path, const char *const *overrides, int override_count,
                     struct buffer *errors)
{
    struct job *job;
    struct td_error err;
    if (load(path, overrides, override_count, errors, &job, &err) == TD_BAD_JOB)
        buffer_append(errors, err.message, strlen(err.message) + 1);
    job_destroy(job);
}

enum td_status job_override(const struct job *job, const char *const *overrides, int override_count,
                            struct job **out, struct td_error *err)
{
    const struct origin *origin = &((const struct owned_job *)job)->origin;
    return make_job(origin, overrides, override_count, NULL, out, err);
}

enum td_status job_parse(const char *name, const char *text, struct job **out, struct td_error *err)
{
    struct origin origin = {.name = name, .path = name, .text = text, .default_run_dir = ""};
    return make_job(&origin, NULL, 0, NULL, out, err);
}

void job_destroy(struct job *job)
{
    struct owned_job *owned = (struct owned_job *)job;
    if (!owned)
        return;
    arena_free(&owned->arena);
    free(owned);
}

enum td_status job_require_layers(const struct job *job, struct td_error *err)
{
    if (job->model.layer_count > 0)
        return TD_OK;
    return td_fail(err, TD_BAD_JOB, "%s: the job has no layers; give each a [layer NAME] section",
                   ((const struct owned_job *)job)->origin.name);
}

void job_log_warnings(const struct job *job)
{
    for (int i = 0; i < job->warning_count; i++)
        log_warning("%s", job->warnings[i]);
}
