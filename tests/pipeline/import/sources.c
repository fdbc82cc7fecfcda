#include "tests/pipeline/import/sources.h"

#include <glob.h>

#include "base/checksum.h"
#include "base/files.h"
#include "base/log.h"
#include "pipeline/codec/image.h"
#include "pipeline/record/framing.h"
#include "tests/support/scratch.h"
#include "tests/support/tiff_page.h"

static struct td_error err;

void write_picture(const char *path, int value)
{
    uint8_t pixels[4 * 4];
    struct samples picture = {SAMPLE_UINT8, shape_of_image(4, 4, 1),
                              memset(pixels, value, sizeof pixels)};
    struct buffer file = {0};
    if (format_of_name(path) == FORMAT_TIFF)
        encode_tiff(&picture, 1, &file);
    else
        assert_ok(image_encode_png(&picture, PNG_EFFORT_FAST, &file, &err));
    scratch_write(path, file.data, file.size);
    buffer_free(&file);
}

static void write_folders(void)
{
    for (int i = 0; i < SOURCE_EXAMPLES; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "data/%s/%d.png", i % 2 ? "dog" : "cat", i);
        write_picture(path, i);
        snprintf(path, sizeof path, "clean/%s/%d.tif", i % 2 ? "dog" : "cat", i);
        write_picture(path, 100 + i);
    }
}

static void write_files(void)
{
    struct buffer files[4] = {0}, *images = files, *labels = files + 1, *table = files + 2,
                  *records = files + 3;
    buffer_append(images, (uint8_t[]){0, 0, 8, 2, 0, 0, 0, SOURCE_EXAMPLES, 0, 0, 0, 4}, 12);
    buffer_append(labels, (uint8_t[]){0, 0, 8, 1, 0, 0, 0, SOURCE_EXAMPLES}, 8);
    buffer_printf(table, "Animals\nx;größe;kind\n");
    for (int i = 0; i < SOURCE_EXAMPLES; i++) {
        buffer_append(images, &i, sizeof i);
        buffer_append(labels, &(uint8_t){i % 2}, 1);
        buffer_printf(table, "%d;0,5;%s\n", i, i % 2 ? "dog" : "cat");
        record_append(records, &i, sizeof i);
    }
    static const char *const names[] = {"images", "labels", "data.csv", "data.tfrecords"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        scratch_write(names[i], files[i].data, files[i].size);
        buffer_free(&files[i]);
    }
}

struct pipeline_options write_source(enum sample_source source)
{
    static const char *const paths[SOURCE_COUNT] = {"data", "data/*", "images", "data.csv",
                                                    "data.tfrecords"};
    struct pipeline_options options = {
        .data = {.sources[SPLIT_TRAIN] = paths[source], .test_fraction = 0.3},
        .input = {.feature = "x, größe", .shape = shape_of_image(2, 2, 1)},
        .target = {.feature = "kind"},
        .fit = FIT_RESIZE,
        .classes = 2,
        .shuffle = true,
    };
    if (source == CSV_FILE)
        options.input.shape = shape_of_vector(2);
    if (source == PAIRED_FOLDERS) {
        options.data.targets[SPLIT_TRAIN] = "clean";
        options.target.shape = options.input.shape;
        options.classes = 0;
    }
    if (source == CLASS_FOLDERS || source == PAIRED_FOLDERS)
        write_folders();
    else
        write_files();
    return options;
}

struct dataset_request request_for(const struct pipeline_options *options)
{
    log_set_level(LOG_LEVEL_SILENT);
    return (struct dataset_request){.options = options, .records_dir = "records", .threads = 1};
}

uint64_t import_and_hash(const struct dataset_request *request)
{
    struct dataset *dataset;
    assert_ok(dataset_open(request, &dataset, &err));
    dataset_remove_stale(request->records_dir);
    struct buffer bytes = {0};
    for (enum split split = 0; split < SPLIT_COUNT; split++)
        for (int i = 0; i < dataset->splits[split].file_count; i++)
            assert_ok(read_file(dataset->splits[split].files[i].path, SIZE_MAX, &bytes, &err));
    uint64_t hash = hash_extend(0, bytes.data, bytes.size);
    buffer_free(&bytes);
    dataset_close(dataset);
    return hash;
}

int count_paths(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    int count = (int)found.gl_pathc;
    globfree(&found);
    return count;
}
