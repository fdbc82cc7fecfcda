#include <stdlib.h>

#include "base/files.h"
#include "base/random.h"
#include "pipeline/codec/transform.h"
#include "tests/pipeline/codec/pictures.h"
#include "tests/support/fault.h"
#include "tests/support/scratch.h"
#include "tests/support/tiff_page.h"

static struct td_error err;

static void expect_page(const struct buffer *file, int page, const struct samples *expected)
{
    struct samples found;
    struct image_info info;
    assert_ok(image_probe(file->data, file->size, page, &info, &err));
    cr_assert(info.type == expected->type && shape_equal(info.shape, expected->shape));
    assert_ok(image_decode(file->data, file->size, page, &found, &err));
    cr_assert(same_pictures(&found, expected), "page %d, %s", page, shape_format(info.shape).text);
    free(found.data);
}

Test(image, png_round_trip)
{
    for (int channels = 1; channels <= 4; channels++)
        for (int deep = 0; deep <= 1; deep++) {
            struct samples picture =
                random_picture(deep ? SAMPLE_UINT16 : SAMPLE_UINT8, 7, 5, channels);
            struct buffer file = {0};
            assert_ok(image_encode_png(&picture, (enum png_effort)(channels % 2), &file, &err));
            expect_page(&file, 0, &picture);
            buffer_free(&file);
            free(picture.data);
        }
}

Test(image, tiff_pages_of_every_type_round_trip)
{
    struct samples pages[SAMPLE_TYPE_COUNT], none;
    struct buffer file = {0};
    int count = 0;
    for (enum sample_type type = 0; type < SAMPLE_TYPE_COUNT; type++)
        if (type != SAMPLE_FLOAT16) { /* it comes back as float32 */
            pages[count] = random_picture(type, 3 + count, 5, 1 + count % 6);
            count++;
        }
    encode_tiff(pages, count, &file);
    for (int i = 0; i < count; i++) {
        expect_page(&file, i, &pages[i]);
        free(pages[i].data);
    }
    assert_fails(image_decode(file.data, file.size, count, &none, &err), TD_BAD_DATA, "no page 10");
    buffer_free(&file);
}

Test(image, tiff_pages_go_to_a_file, .init = scratch_enter, .fini = scratch_leave)
{
    struct samples pages[] = {random_picture(SAMPLE_UINT16, 3, 5, 1),
                              random_picture(SAMPLE_FLOAT32, 4, 2, 3)};
    struct tiff_writer *writer;
    for (int big = 0; big <= 1; big++) {
        struct buffer file = {0};
        scratch_write_text("stack", "");
        assert_ok(tiff_writer_open("stack", big, &writer, &err));
        for (int i = 0; i < 2; i++)
            assert_ok(tiff_writer_add(writer, &pages[i], &(struct tiff_tags){0}, &err));
        assert_ok(read_file("stack", SIZE_MAX, &file, &err)); /* it is whole before it is closed */
        tiff_writer_close(writer);
        cr_assert_eq(file.data[2], big ? '+' : '*');
        for (int i = 0; i < 2; i++)
            expect_page(&file, i, &pages[i]);
        buffer_free(&file);
    }
    assert_fails(tiff_writer_open("no/stack", false, &writer, &err), TD_IO, "No such file");
    free(pages[0].data);
    free(pages[1].data);
}

static struct window random_window(uint64_t key, struct shape shape)
{
    int top = (int)random_below(key, 0, (uint64_t)shape.height);
    int left = (int)random_below(key, 1, (uint64_t)shape.width);
    return (struct window){top, left, 1 + (int)random_below(key, 2, (uint64_t)(shape.height - top)),
                           1 + (int)random_below(key, 3, (uint64_t)(shape.width - left))};
}

static void expect_window(const struct buffer *original, const struct buffer *file, uint64_t key)
{
    struct samples expected, found;
    assert_ok(image_decode(original->data, original->size, 0, &expected, &err));
    struct window window = random_window(key, expected.shape);
    image_crop(&expected, window);
    assert_ok(image_decode_window(file->data, file->size, window, &found, &err));
    cr_assert(same_pictures(&found, &expected), "key %d: %dx%d at %d, %d", (int)key, window.height,
              window.width, window.top, window.left);
    free(expected.data);
    free(found.data);
}

Test(image, a_window_of_a_jpeg_has_the_values_of_the_whole)
{
    static const struct jpeg_kind kinds[] = {
        {1, 1, 1, 0, false}, {1, 2, 2, 0, true},  {3, 1, 1, 0, false}, {3, 2, 1, 0, true},
        {3, 1, 2, 0, false}, {3, 2, 2, 0, false}, {3, 4, 1, 0, false}, {4, 1, 1, 0, true}};
    uint64_t key = 0;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        for (int orientation = 1; orientation <= 8; orientation++) {
            struct jpeg_kind kind = kinds[i];
            kind.orientation = orientation;
            struct buffer file = random_jpeg(kind, 78 + orientation, 61 + orientation),
                          indexed = {0};
            assert_ok(image_index_jpeg(file.data, file.size, &indexed, &err));
            for (int trial = 0; trial < 12; trial++)
                expect_window(&file, trial % 4 ? &indexed : &file, key++);
            buffer_free(&file);
            buffer_free(&indexed);
        }
}

/* In memory of its exact size, so that the sanitizer sees a read past the end. */
static enum td_status decode_copy(const char *data, size_t size, struct samples *out)
{
    char *copy = malloc(size ? size : 1);
    cr_assert(copy);
    enum td_status st = image_decode(memcpy(copy, data, size), size, 0, out, &err);
    free(copy);
    cr_assert(st == TD_OK || (st == TD_BAD_DATA && !out->data), "%s", err.message);
    return st;
}

Test(image, a_cut_file_never_gives_other_pixels)
{
    for (enum file_format format = FORMAT_PNG; format_is_image(format); format++) {
        struct buffer file = random_file(format);
        struct samples whole, found;
        assert_ok(decode_copy(file.data, file.size, &whole));
        for (size_t size = 0; size < file.size; size++) {
            if (decode_copy(file.data, size, &found) == TD_OK)
                cr_assert(same_pictures(&found, &whole), "%s of %zu", format_name(format), size);
            free(found.data);
        }
        free(whole.data);
        buffer_free(&file);
    }
}

/* Only PNG has checksums; the others must just stay within their memory. */
Test(image, a_changed_byte_is_survived)
{
    for (enum file_format format = FORMAT_PNG; format_is_image(format); format++) {
        struct buffer file = random_file(format);
        for (size_t at = 0; at < file.size; at++) {
            struct samples found;
            char bit = (char)(1 << random_below(2, at, 8));
            file.data[at] ^= bit;
            enum td_status st = decode_copy(file.data, file.size, &found);
            cr_assert(format != FORMAT_PNG || st == TD_BAD_DATA, "byte %zu", at);
            file.data[at] ^= bit;
            free(found.data);
        }
        buffer_free(&file);
    }
}

Test(image, the_limit_is_checked_before_allocating)
{
    struct buffer file = random_file(FORMAT_JPEG);
    char *frame = memmem(file.data, file.size, "\xff\xc0\0\x11", 4);
    cr_assert(frame);
    memset(frame + 5, 0x40, 4);
    struct samples found;
    fault_arm(FAULT_ALLOCATION, 1);
    assert_fails(image_decode_at(file.data, file.size, 0, &found, &err), TD_BAD_DATA,
                 "16448x16448x3 is over the limit of 256 megapixels");
    cr_assert_not(fault_disarm());
    buffer_free(&file);
}

static enum td_status recode(const struct buffer *file)
{
    struct samples picture;
    struct buffer png = {0}, jpeg = {0};
    TD_TRY(image_decode(file->data, file->size, 0, &picture, &err));
    enum td_status st = image_set_channels(&picture, 1, &err);
    if (st == TD_OK)
        st = image_resize(&picture, 1, 4, &err);
    if (st == TD_OK)
        st = image_encode_png(&picture, PNG_EFFORT_FAST, &png, &err);
    if (st == TD_OK && format_of_content(file->data, file->size) == FORMAT_JPEG)
        st = image_index_jpeg(file->data, file->size, &jpeg, &err);
    buffer_free(&png);
    buffer_free(&jpeg);
    free(picture.data);
    return st;
}

/* With on_error = skip, the other status would lose a good file. */
Test(image, lack_of_memory_is_never_taken_for_damage)
{
    for (enum file_format format = FORMAT_PNG; format_is_image(format); format++) {
        struct buffer file = random_file(format);
        bool reached = true;
        for (long nth = 1; reached; nth++) {
            fault_arm(FAULT_ALLOCATION, nth);
            enum td_status st = recode(&file);
            reached = fault_disarm();
            cr_assert_eq(st, reached ? TD_NO_MEMORY : TD_OK, "%s, call %ld: %s",
                         format_name(format), nth, err.message);
        }
        buffer_free(&file);
    }
}
