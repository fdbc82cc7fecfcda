#include "tests/pipeline/rig.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#include "base/checksum.h"
#include "base/files.h"
#include "pipeline/codec/image.h"

enum { HUNG_SECONDS = 300 };

struct rig rig;
struct td_error err;
static struct buffer log_text;
static int real_stderr;

void rig_enter(void)
{
    scratch_enter();
    alarm(HUNG_SECONDS);
    struct tensor_options unscaled = {.shape = shape_of_image(2, 2, 1), .range = {0, 255}};
    rig.options = (struct pipeline_options){
        .input = unscaled,
        .target = unscaled,
        .crops = 1,
        .classes = 10,
        .batch_size = 5,
        .num_epochs = 1,
        .num_threads = 2,
        .capacity = 30,
        .min_after_dequeue = 10,
        .shuffle = true,
        .seed = 1,
    };
    rig.source = (struct source){
        .name = "data", .files = rig.files, .input_feature = "x", .target_feature = "label"};
    rig.request =
        (struct pipeline_request){.options = &rig.options, .source = &rig.source, .quiet = true};
}

void rig_leave(void)
{
    pipeline_destroy(rig.pipeline);
    buffer_free(&rig.records);
    buffer_free(&rig.state);
    buffer_free(&log_text);
    scratch_leave();
}

void add_numbered(int first, int count)
{
    for (int number = first; number < first + count; number++) {
        uint8_t pixels[] = {(uint8_t)number, (uint8_t)(number >> 8), (uint8_t)~number, 7};
        struct samples picture = {SAMPLE_UINT8, shape_of_image(2, 2, 1), pixels};
        struct buffer bytes = {0};
        if (rig.encoded)
            assert_ok(image_encode_png(&picture, PNG_EFFORT_FAST, &bytes, &err));
        else
            buffer_append(&bytes, pixels, sizeof pixels);
        add_example(BYTES("x", bytes.data, bytes.size), INT64S("label", number % 10));
        buffer_free(&bytes);
    }
}

void compress_buffer(struct buffer *bytes, enum record_compression compression)
{
    if (compression == RECORD_PLAIN)
        return;
    z_stream z = {.next_in = (Bytef *)bytes->data, .avail_in = (uInt)bytes->size};
    int bits = MAX_WBITS + (compression == RECORD_GZIP ? 16 : 0);
    cr_assert_eq(deflateInit2(&z, Z_DEFAULT_COMPRESSION, Z_DEFLATED, bits, 8, 0), Z_OK);
    struct buffer packed = {0};
    z.avail_out = (uInt)deflateBound(&z, bytes->size);
    z.next_out = buffer_extend(&packed, z.avail_out);
    cr_assert_eq(deflate(&z, Z_FINISH), Z_STREAM_END);
    packed.size = z.total_out;
    deflateEnd(&z);
    buffer_free(bytes);
    *bytes = packed;
}

void overwrite(const char *path, const void *data, size_t size)
{
    unlink(path); /* truncating makes some file systems sync */
    scratch_write(path, data ? data : "", size);
}

void write_file(const char *path, enum record_compression compression)
{
    struct buffer *bytes = &rig.records;
    compress_buffer(bytes, compression);
    overwrite(path, bytes->data, bytes->size);
    int at = 0;
    while (at < rig.source.file_count && strcmp(rig.paths[at], path) < 0)
        at++;
    if (at == rig.source.file_count || strcmp(rig.paths[at], path) != 0) {
        size_t later = (size_t)(rig.source.file_count++ - at);
        memmove(rig.files + at + 1, rig.files + at, later * sizeof rig.files[0]);
        memmove(rig.paths + at + 1, rig.paths + at, later * sizeof rig.paths[0]);
    }
    snprintf(rig.paths[at], sizeof rig.paths[at], "%s", path);
    rig.files[at] = (struct source_file){NULL, bytes->size,
                                         hash_extend(0, buffer_text(bytes), bytes->size), -1};
    for (int i = 0; i < rig.source.file_count; i++)
        rig.files[i].path = rig.paths[i];
    buffer_clear(bytes);
}

void write_numbered(int files, int records_each, enum record_compression compression)
{
    rig.source.file_count = 0;
    for (int i = 0; i < files; i++) {
        char path[16];
        snprintf(path, sizeof path, "%02d", i);
        add_numbered(i * records_each, records_each);
        write_file(path, compression);
    }
}

void damage(const char *path, size_t offset)
{
    struct buffer bytes = {0};
    assert_ok(read_file(path, 1 << 30, &bytes, &err));
    cr_assert_lt(offset, bytes.size);
    bytes.data[offset] ^= 0x10;
    overwrite(path, bytes.data, bytes.size);
    buffer_free(&bytes);
}

static enum td_status start_from(const void *state, size_t size)
{
    pipeline_destroy(rig.pipeline);
    rig.pipeline = NULL;
    rig.request.state = state;
    rig.request.state_size = size;
    return pipeline_start(&rig.request, &rig.pipeline, &err);
}

void start(void)
{
    assert_ok(start_from(NULL, 0));
}

void save(void)
{
    buffer_clear(&rig.state);
    assert_ok(pipeline_save(rig.pipeline, &rig.state, &err));
}

void resume(void)
{
    assert_ok(start_from(rig.state.data, rig.state.size));
}

enum td_status next(void)
{
    return pipeline_next(rig.pipeline, &rig.batch, &err);
}

enum td_status draw(struct drawn *drawn, int batches)
{
    for (; batches > 0; batches--, drawn->batches++) {
        TD_TRY(next());
        for (size_t i = 0; i < (size_t)rig.batch.size; i++) {
            const float *pixels = rig.batch.inputs + 4 * i;
            int number = (int)pixels[0] + 256 * (int)pixels[1];
            if (pixels[2] != 255 - pixels[0] || pixels[3] != 7 ||
                rig.batch.labels[i] != number % 10 || drawn->count == MOST_DRAWN)
                cr_assert_fail("example %d is wrong", drawn->count);
            drawn->numbers[drawn->count++] = number;
        }
    }
    return TD_OK;
}

enum td_status draw_rest(struct drawn *drawn)
{
    return draw(drawn, INT_MAX);
}

struct drawn draw_all(void)
{
    struct drawn drawn = {0};
    start();
    cr_assert_eq(draw_rest(&drawn), TD_END, "%s", err.message);
    return drawn;
}

enum td_status outcome(void)
{
    enum td_status st = start_from(NULL, 0);
    while (st == TD_OK)
        st = next();
    return st;
}

int times_drawn(const struct drawn *drawn, int number)
{
    int times = 0;
    for (int i = 0; i < drawn->count; i++)
        times += drawn->numbers[i] == number;
    return times;
}

bool same_order(const struct drawn *a, const struct drawn *b)
{
    return a->count == b->count &&
           memcmp(a->numbers, b->numbers, (size_t)a->count * sizeof(int)) == 0;
}

void capture_log(void)
{
    rig.request.quiet = false;
    real_stderr = dup(STDERR_FILENO);
    int fd = open("log", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    cr_assert_eq(dup2(fd, STDERR_FILENO), STDERR_FILENO);
    close(fd);
}

const char *captured_log(void)
{
    rig.request.quiet = true;
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    assert_ok(read_file("log", 1 << 20, &log_text, &err));
    return buffer_text(&log_text);
}

int occurrences(const char *text, const char *words)
{
    int count = 0;
    for (; (text = strstr(text, words)); text++)
        count++;
    return count;
}
