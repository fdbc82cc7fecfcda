/* Imports into a hidden folder of the destination, then moves the shards into place. */
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/scoped.h"
#include "base/text.h"
#include "pipeline/import/dataset.h"
#include "pipeline/import/record_files.h"
#include "trainctl/command.h"

#define WORK_NAME ".importing"
#define OURS_NAME ".imported" /* says that the shards beside it may be replaced */

static bool is_shard(const struct dirent *entry)
{
    return fnmatch("@(train|validation|test)-+([0-9])-of-+([0-9]).tfrecords", entry->d_name,
                   FNM_EXTMATCH) == 0;
}

static bool lies_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || !path[length]);
}

/* `out` is a resolved path. A fresh one holds none of the files, which saves listing them. */
static enum td_status refuse_overlap(const char *source, const char *out, bool fresh,
                                     struct td_error *err)
{
    SCOPED(listing_close) struct listing listing = {0};
    char resolved[PATH_MAX];
    if (!fresh)
        TD_TRY(listing_open(source, &listing, err));
    bool overlaps = realpath(source, resolved) && lies_within(out, resolved);
    for (int i = 0; listing.kind == SOURCE_RECORDS && i < listing.file_count; i++)
        overlaps |= realpath(listing.files[i].path, resolved) && lies_within(resolved, out) &&
                    !strchr(resolved + strlen(out) + 1, '/');
    return overlaps ? td_fail(err, TD_BAD_USAGE, "--out %s would change the job's own data, %s",
                              out, source)
                    : TD_OK;
}

/* Removes the shards in `out`; or, without `remove`, fails if there is one. */
static enum td_status visit_shards(const char *out, bool remove, struct td_error *err)
{
    SCOPED(close_folder) DIR *folder = opendir(out);
    if (!folder)
        return td_fail_errno(err, TD_IO, "%s", out);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (is_shard(entry) && !remove)
            return td_fail(
                err, TD_BAD_USAGE,
                "%s already holds %s, which trainctl did not write; choose another folder", out,
                entry->d_name);
        if (is_shard(entry) && unlinkat(dirfd(folder), entry->d_name, 0) != 0)
            return td_fail_errno(err, TD_IO, "removing %s/%s", out, entry->d_name);
    }
    return TD_OK;
}

static enum td_status check_destination(const struct data_options *data, const char *out,
                                        bool fresh, struct td_error *err)
{
    char resolved[PATH_MAX];
    if (!realpath(out, resolved))
        return td_fail_errno(err, TD_IO, "%s", out);
    for (enum split split = 0; split < SPLIT_COUNT; split++) {
        if (data->sources[split])
            TD_TRY(refuse_overlap(data->sources[split], resolved, fresh, err));
        if (data->targets[split])
            TD_TRY(refuse_overlap(data->targets[split], resolved, fresh, err));
    }
    return path_exists_in(out, OURS_NAME) ? TD_OK : visit_shards(out, false, err);
}

static enum td_status move_shards(const struct dataset *dataset, const char *out,
                                  struct td_error *err)
{
    char marker[PATH_MAX], path[PATH_MAX];
    TD_TRY(path_format(marker, err, "%s/" SHARDS_INCOMPLETE_NAME, out));
    TD_TRY(replace_file(marker, "", 0, err));
    TD_TRY(path_format(path, err, "%s/" OURS_NAME, out));
    TD_TRY(replace_file(path, "", 0, err));
    TD_TRY(visit_shards(out, true, err));
    for (enum split split = 0; split < SPLIT_COUNT; split++)
        for (int i = 0; i < dataset->splits[split].file_count; i++) {
            const char *shard = dataset->splits[split].files[i].path;
            TD_TRY(path_format(path, err, "%s/%s", out, basename(shard)));
            if (rename(shard, path) != 0)
                return td_fail_errno(err, TD_IO, "creating %s", path);
        }
    TD_TRY(sync_directory(out, err));
    TD_TRY(remove_tree(marker, err));
    return sync_directory(out, err);
}

static void print_result(const struct dataset *dataset, const char *out)
{
    char text[PATH_MAX];
    for (enum split split = 0; split < SPLIT_COUNT; split++) {
        const struct source *source = &dataset->splits[split];
        int64_t records = source_count_records(source->files, source->file_count);
        if (source->file_count > 0)
            printf("%s/%s-*.tfrecords: %" PRId64 " example%s in %d shard%s\n",
                   text_printable(text, sizeof text, out), split_name(split), records,
                   plural(records), source->file_count, plural(source->file_count));
    }
    for (int i = 0; i < dataset->classes.count; i++)
        printf("class %d: %s\n", i, CLASS_TEXT(&dataset->classes, i));
}

static enum td_status report_result(const struct dataset *dataset, json_t *report,
                                    struct td_error *err)
{
    json_t *classes = class_names_to_json(&dataset->classes, dataset->classes.count);
    int64_t skipped = dataset->skipped_files + dataset->skipped_evaluation_files;
    int failed = json_object_set_new(report, "skipped_files", json_integer(skipped));
    failed |= json_object_set_new(report, "classes", classes);
    for (enum split split = 0; split < SPLIT_COUNT; split++) {
        const struct source *source = &dataset->splits[split];
        if (source->file_count > 0)
            failed |= json_object_set_new(
                report, split_name(split),
                json_pack("{sI si}", "examples",
                          (json_int_t)source_count_records(source->files, source->file_count),
                          "shards", source->file_count));
    }
    return failed ? td_no_memory(err) : TD_OK;
}

static enum td_status import_job(const struct invocation *call, const struct job *job,
                                 json_t *report, struct td_error *err)
{
    char work[PATH_MAX];
    TD_TRY(path_format(work, err, "%s/" WORK_NAME, call->out));
    struct dataset_request request = {.options = &job->pipeline,
                                      .records_dir = work,
                                      .threads = job->threads,
                                      .copy_records = true,
                                      .progress = progress_bar()};
    struct dataset *dataset;
    enum td_status st = dataset_open(&request, &dataset, err);
    progress_bar_clear();
    if (st == TD_OK)
        st = move_shards(dataset, call->out, err);
    if (st == TD_OK && call->json)
        st = report_result(dataset, report, err);
    else if (st == TD_OK)
        print_result(dataset, call->out);
    dataset_close(dataset);
    remove_tree(work, &(struct td_error){{0}});
    return st;
}

static enum td_status run(const struct invocation *call, json_t *report, struct td_error *err)
{
    if (!call->out)
        return td_fail(err, TD_BAD_USAGE, "import needs --out DIR");
    struct job *job;
    TD_TRY(invocation_load_job(call, &job, err));
    bool existed = path_exists(call->out);
    enum td_status st = make_directories(call->out, err);
    if (st == TD_OK)
        st = check_destination(&job->pipeline.data, call->out, !existed, err);
    if (st == TD_OK)
        st = import_job(call, job, report, err);
    if (st != TD_OK && !existed)
        rmdir(call->out);
    job_destroy(job);
    return st;
}

const struct command command_import = {
    .name = "import",
    .synopsis = "-c JOB --out DIR",
    .summary = "Write a job's data as TFRecord shards.",
    .details = "The shards are named train-00000-of-0000N.tfrecords, and likewise for validation\n"
               "and test. TensorFlow reads them, and the same job trains on them. They replace\n"
               "those of an earlier import into DIR, and never any other file.",
    .group = GROUP_DATA,
    .options = OPTION_OUT,
    .run = run,
};
