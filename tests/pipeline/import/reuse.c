/* When an import is made again, and who may remove one. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "tests/pipeline/import/sources.h"
#include "tests/support/fault.h"
#include "tests/support/scratch.h"

TestSuite(reuse, .init = scratch_enter, .fini = scratch_leave);

static struct td_error err;

/* Whether opening the dataset writes anything. */
static bool imports(const struct pipeline_options *options)
{
    struct dataset_request request = request_for(options);
    struct dataset *dataset;
    fault_arm(FAULT_WRITE, 1);
    dataset_open(&request, &dataset, &err);
    bool wrote = fault_disarm();
    dataset_close(dataset);
    import_and_hash(&request);
    return wrote;
}

Test(reuse, only_keys_that_shape_an_import_repeat_it)
{
    struct pipeline_options options = write_source(CLASS_FOLDERS);
    cr_assert(imports(&options));
    options.seed = options.batch_size = options.crops = options.num_threads = 7;
    options.input.range.high = options.input.full_scale = options.augment.noise = 9;
    options.data.on_error = ON_ERROR_SKIP;
    cr_assert_not(imports(&options));

    options.input.shape.width = 3;
    cr_assert(imports(&options));
    options.input.feature = "pixels";
    cr_assert(imports(&options));
    options.fit = FIT_CROP;
    cr_assert(imports(&options));
    options.shuffle = false;
    cr_assert(imports(&options));
    options.classes = 3;
    cr_assert(imports(&options));
    options.data.test_fraction = 0.5;
    cr_assert(imports(&options));
    cr_assert_eq(count_paths("records/*-*"), 2);
}

Test(reuse, only_changes_to_the_data_repeat_an_import)
{
    struct pipeline_options options = write_source(PAIRED_FOLDERS);
    cr_assert(imports(&options));
    scratch_write_text("data/cat/.DS_Store", "junk");
    scratch_write_text("data/README", "notes");
    cr_assert(rename("data", "moved") == 0);
    options.data.sources[SPLIT_TRAIN] = "moved";
    cr_assert_not(imports(&options));

    write_picture("moved/cat/new.png", 1);
    write_picture("clean/cat/new.png", 1);
    cr_assert(imports(&options));
    cr_assert(unlink("moved/cat/0.png") == 0 && unlink("clean/cat/0.tif") == 0);
    cr_assert(imports(&options));

    struct stat before; /* as `cp -p` replaces a file with another of its size and date */
    cr_assert(stat("clean/dog/1.tif", &before) == 0);
    write_picture("clean/dog/1.tif", 77);
    struct timespec times[] = {before.st_atim, before.st_mtim};
    cr_assert(utimensat(AT_FDCWD, "clean/dog/1.tif", times, 0) == 0);
    cr_assert(imports(&options));
}

Test(reuse, a_damaged_import_is_made_again)
{
    struct pipeline_options options = write_source(IDX_FILES);
    struct dataset_request request = request_for(&options);
    uint64_t expected = import_and_hash(&request);
    for (int manifest = 0; manifest <= 1; manifest++) {
        struct dataset *dataset;
        char path[PATH_MAX];
        assert_ok(dataset_open(&request, &dataset, &err));
        const char *shard = dataset->splits[SPLIT_TRAIN].files[0].path;
        assert_ok(path_format(path, &err, "%.*s%s", (int)(basename(shard) - shard), shard,
                              manifest ? "manifest.json" : basename(shard)));
        dataset_close(dataset);
        cr_assert(truncate(path, 30) == 0);
        cr_assert(imports(&options));
        cr_assert_eq(import_and_hash(&request), expected);
    }
}

Test(reuse, an_import_that_skipped_a_file_does_not_serve_a_job_that_stops)
{
    struct pipeline_options options = write_source(CLASS_FOLDERS);
    struct dataset_request request = request_for(&options);
    struct dataset *dataset;
    scratch_write_text("data/cat/bad.png", "");
    options.data.on_error = ON_ERROR_SKIP;
    import_and_hash(&request);
    options.data.on_error = ON_ERROR_STOP;
    assert_fails(dataset_open(&request, &dataset, &err), TD_BAD_DATA, "data/cat/bad.png");
}

Test(reuse, a_reader_never_imports)
{
    struct pipeline_options options = write_source(CLASS_FOLDERS);
    struct dataset_request request = request_for(&options);
    struct dataset *dataset;
    uint64_t expected = import_and_hash(&request);
    request.read_only = true;
    cr_assert_eq(import_and_hash(&request), expected);
    write_picture("data/cat/new.png", 1);
    assert_fails(dataset_open(&request, &dataset, &err), TD_BAD_DATA, "differs from what was");
}

Test(reuse, an_open_import_is_not_removed)
{
    struct pipeline_options options = write_source(CSV_FILE);
    struct dataset_request request = request_for(&options);
    struct dataset *held;
    assert_ok(dataset_open(&request, &held, &err));
    scratch_write_text("records/notes.txt", "not ours");
    options.data.test_fraction = 0;
    import_and_hash(&request);
    cr_assert_eq(count_paths("records/*-*"), 3);
    dataset_close(held);
    import_and_hash(&request);
    cr_assert_eq(count_paths("records/*-*"), 1);
    cr_assert(path_exists("records/notes.txt"));
}

static struct source open_source(const struct pipeline_options *options)
{
    struct dataset_request request = request_for(options);
    struct dataset *dataset;
    assert_ok(dataset_open(&request, &dataset, &err));
    struct source source = dataset->splits[SPLIT_TRAIN];
    dataset_close(dataset);
    dataset_remove_stale(request.records_dir);
    return (struct source){.fingerprint = source.fingerprint, .origin = source.origin};
}

Test(reuse, data_is_known_by_its_files_and_not_by_their_times_or_the_records)
{
    for (enum sample_source kind = 0; kind < SOURCE_COUNT; kind++) {
        struct pipeline_options options = write_source(kind);
        struct source first = open_source(&options);
        cr_assert_eq(open_source(&options).origin, first.origin, "from the manifest");
        assert_ok(remove_tree("records", &err));
        write_source(kind);
        struct source now = open_source(&options);
        cr_assert_eq(source_compare(&now, first.fingerprint, 0), DATA_SAME);
        uint64_t by_another_reader = ~first.fingerprint;
        cr_assert_eq(source_compare(&now, by_another_reader, first.origin), DATA_READ_DIFFERENTLY);

        options.shuffle = false;
        now = open_source(&options);
        cr_assert_eq(source_compare(&now, first.fingerprint, first.origin), DATA_CHANGED);
    }
}

Test(reuse, each_files_contents_count_for_the_origin)
{
    struct pipeline_options options = write_source(PAIRED_FOLDERS);
    for (int i = 0; i < 8; i++) { /* on both sides of test_fraction */
        char path[PATH_MAX];
        uint64_t before = open_source(&options).origin;
        snprintf(path, sizeof path, i % 2 ? "data/dog/%d.png" : "clean/cat/%d.tif", i);
        write_picture(path, 200);
        cr_assert_neq(open_source(&options).origin, before, "%s", path);
    }
}
