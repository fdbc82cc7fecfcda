#include "tests/pipeline/codec/pictures.h"

#include <gif_lib.h>
#include <stdlib.h>
#include <webp/encode.h>

#include <jpeglib.h>

#include "base/random.h"
#include "tests/support/scratch.h"
#include "tests/support/tiff_page.h"

struct samples random_picture(enum sample_type type, int height, int width, int channels)
{
    struct samples picture = {type, shape_of_image(height, width, channels), NULL};
    uint8_t *bytes = picture.data = malloc(samples_size_bytes(&picture));
    cr_assert(bytes);
    for (size_t i = 0; i < samples_size_bytes(&picture); i++)
        bytes[i] = (uint8_t)random_bits(1, i);
    return picture;
}

bool same_pictures(const struct samples *a, const struct samples *b)
{
    return a->type == b->type && shape_equal(a->shape, b->shape) &&
           memcmp(a->data, b->data, samples_size_bytes(a)) == 0;
}

static void write_orientation(struct jpeg_compress_struct *writer, int orientation)
{
    uint8_t exif[] = "Exif\0\0MM\0*\0\0\0\x08\0\1\x01\x12\0\3\0\0\0\1\0?\0\0\0\0\0\0";
    *(uint8_t *)memchr(exif, '?', sizeof exif) = (uint8_t)orientation;
    jpeg_write_marker(writer, JPEG_APP0 + 1, exif, sizeof exif);
}

struct buffer random_jpeg(struct jpeg_kind kind, int height, int width)
{
    static const J_COLOR_SPACE spaces[] = {[1] = JCS_GRAYSCALE, [3] = JCS_RGB, [4] = JCS_CMYK};
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct writer = {.err = jpeg_std_error(&errors)};
    unsigned char *data = NULL;
    unsigned long size = 0;
    jpeg_create_compress(&writer);
    jpeg_mem_dest(&writer, &data, &size);
    writer.image_height = (JDIMENSION)height;
    writer.image_width = (JDIMENSION)width;
    writer.input_components = kind.channels;
    writer.in_color_space = spaces[kind.channels];
    jpeg_set_defaults(&writer);
    writer.comp_info[0].h_samp_factor = kind.across;
    writer.comp_info[0].v_samp_factor = kind.down;
    if (kind.progressive)
        jpeg_simple_progression(&writer);
    jpeg_start_compress(&writer, TRUE);
    write_orientation(&writer, kind.orientation);
    struct samples picture = random_picture(SAMPLE_UINT8, height, width, kind.channels);
    for (ptrdiff_t y = 0; y < height; y++)
        jpeg_write_scanlines(&writer,
                             &(JSAMPROW){(JSAMPROW)picture.data + y * width * kind.channels}, 1);
    jpeg_finish_compress(&writer);
    jpeg_destroy_compress(&writer);

    struct buffer file = {0};
    buffer_append(&file, data, size);
    free(data);
    free(picture.data);
    return file;
}

/* Its rows need no padding, if the width is a multiple of 4. */
static void encode_bmp(const struct samples *picture, struct buffer *out)
{
    uint32_t width = (uint32_t)picture->shape.width, height = (uint32_t)picture->shape.height;
    buffer_append(out, "BM", 2);
    buffer_append(out, (uint32_t[13]){0, 0, 54, 40, width, height, 1 | 24 << 16}, 52);
    buffer_append(out, picture->data, samples_size_bytes(picture));
}

static int append_to_gif(GifFileType *gif, const GifByteType *data, int size)
{
    buffer_append(gif->UserData, data, (size_t)size);
    return size;
}

/* The picture's bytes serve as both the palette and the indices. */
static void encode_gif(const struct samples *picture, struct buffer *out)
{
    enum { COLOURS = 16 };
    int code, height = picture->shape.height, width = picture->shape.width;
    ColorMapObject *palette = GifMakeMapObject(COLOURS, picture->data);
    GifFileType *gif = EGifOpen(out, append_to_gif, &code);
    cr_assert(gif && EGifPutScreenDesc(gif, width, height, 8, 0, palette) &&
              EGifPutImageDesc(gif, 0, 0, width, height, true, NULL) &&
              EGifPutLine(gif, picture->data, width * height) && EGifCloseFile(gif, &code));
    GifFreeMapObject(palette);
}

static void encode_webp(const struct samples *picture, struct buffer *out)
{
    uint8_t *data;
    int width = picture->shape.width;
    size_t size =
        WebPEncodeLosslessRGB(picture->data, width, picture->shape.height, 3 * width, &data);
    buffer_append(out, data, size);
    WebPFree(data);
}

struct buffer random_file(enum file_format format)
{
    enum { HEIGHT = 9, WIDTH = 12 };
    if (format == FORMAT_JPEG)
        return random_jpeg((struct jpeg_kind){3, 2, 2, 6, false}, HEIGHT, WIDTH);
    struct td_error err;
    struct buffer file = {0};
    struct samples picture = random_picture(SAMPLE_UINT8, HEIGHT, WIDTH, 3);
    if (format == FORMAT_PNG)
        assert_ok(image_encode_png(&picture, PNG_EFFORT_SMALL, &file, &err));
    else if (format == FORMAT_TIFF)
        encode_tiff(&picture, 1, &file);
    else if (format == FORMAT_GIF)
        encode_gif(&picture, &file);
    else if (format == FORMAT_WEBP)
        encode_webp(&picture, &file);
    else if (format == FORMAT_PNM) {
        buffer_printf(&file, "P6 %d %d 255\n", WIDTH, HEIGHT);
        buffer_append(&file, picture.data, samples_size_bytes(&picture));
    } else
        encode_bmp(&picture, &file);
    free(picture.data);
    return file;
}
