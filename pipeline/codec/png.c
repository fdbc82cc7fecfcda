#include <assert.h>
#include <fnmatch.h>
#include <png.h>
#include <string.h>

#include "pipeline/codec/decoders.h"
#include "pipeline/codec/transform.h"

/* What libpng's callbacks share with the function that set the jump. */
struct png_call {
    struct encoded_image unread;
    struct buffer *written;
    const struct palette *palette; /* to write, or NULL */
    bool out_of_memory;
    struct td_error *err;
};

static void on_error(png_structp png, png_const_charp message)
{
    struct png_call *call = png_get_error_ptr(png);
    td_error_set(call->err, "damaged PNG: %s", message);
    call->out_of_memory = strcasestr(message, "memory"); /* libpng has no codes */
    png_longjmp(png, 1);
}

/* libpng only warns of a wrong checksum in the pixels' stream or in an optional chunk, which it
 * then drops. The rest of its warnings are about chunks that we ignore, or data that is to spare.
 */
static void on_warning(png_structp png, png_const_charp message)
{
    if (fnmatch("@(IDAT: *check*|@(tRNS|eXIf): CRC error)", message, FNM_EXTMATCH) == 0)
        on_error(png, message);
}

/* The chunk may follow the pixels, where libpng would not show it to a probe. */
static enum td_status read_orientation(struct encoded_image file, int *orientation,
                                       struct td_error *err)
{
    enum { SIGNATURE_BYTES = 8, FRAME_BYTES = 12 }; /* a chunk's length, name and checksum */
    *orientation = 1;
    for (size_t at = SIGNATURE_BYTES, length; at + FRAME_BYTES <= file.size;
         at += FRAME_BYTES + length) {
        length = png_get_uint_32(file.data + at);
        if (memcmp(file.data + at + 4, "IEND", 4) == 0)
            break;
        if (memcmp(file.data + at + 4, "eXIf", 4) == 0 && at + FRAME_BYTES + length <= file.size)
            return exif_orientation(file.data + at + 8, length, orientation, err);
    }
    return TD_OK;
}

/* libpng's own expansion makes a pixel black if its colour is not in the palette. */
static void read_palette(png_structp png, png_infop info, struct palette *out)
{
    png_colorp colours = NULL;
    png_bytep alphas = NULL;
    int alpha_count = 0;
    png_get_PLTE(png, info, &colours, &out->count);
    png_get_tRNS(png, info, &alphas, &alpha_count, NULL);
    out->channels = alpha_count > 0 ? 4 : 3;
    for (int i = 0; i < out->count; i++)
        memcpy(out->colours[i],
               (uint8_t[]){colours[i].red, colours[i].green, colours[i].blue,
                           i < alpha_count ? alphas[i] : UINT8_MAX},
               4);
    png_set_packing(png);
}

static void read_bytes(png_structp png, png_bytep out, size_t size)
{
    struct encoded_image *unread = &((struct png_call *)png_get_io_ptr(png))->unread;
    if (size > unread->size)
        png_error(png, "the file is cut short");
    memcpy(out, unread->data, size);
    unread->data += size;
    unread->size -= size;
}

static void write_bytes(png_structp png, png_bytep data, size_t size)
{
    buffer_append(((struct png_call *)png_get_io_ptr(png))->written, data, size);
}

static enum td_status read_picture(png_structp png, png_infop info, bool pixels,
                                   struct samples *out, struct png_call *call)
{
    struct td_error *err = call->err;
    int orientation;
    TD_TRY(read_orientation(call->unread, &orientation, err));
    png_set_read_fn(png, call, read_bytes);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1); /* text, profiles */
    png_read_info(png, info);
    png_uint_32 height = png_get_image_height(png, info), width = png_get_image_width(png, info);
    TD_TRY(image_set_shape(out, height, width, 1, err));
    double stored_bytes = (double)height * (double)png_get_rowbytes(png, info);
    TD_TRY(image_check_claim(stored_bytes,
                             (double)call->unread.size * DEFLATE_BEST_RATIO / stored_bytes, err));

    struct palette palette = {0};
    if (png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE)
        read_palette(png, info, &palette);
    else
        png_set_expand(png);
    png_set_swap(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    out->type = png_get_bit_depth(png, info) == 16 ? SAMPLE_UINT16 : SAMPLE_UINT8;
    out->shape.channels = png_get_channels(png, info);
    if (!pixels) {
        out->shape = upright_shape(out->shape, orientation);
        out->shape.channels = palette.channels ? palette.channels : out->shape.channels;
        return TD_OK;
    }

    enum td_status st = image_allocate(out, err);
    size_t row_bytes = png_get_rowbytes(png, info);
    for (int pass = 0; pass < passes; pass++)
        for (size_t y = 0; y < height; y++)
            png_read_row(png, out->data ? (png_bytep)out->data + y * row_bytes : NULL, NULL);
    png_read_end(png, info);
    TD_TRY(st);
    if (palette.channels)
        TD_TRY(image_apply_palette(call->unread, out, &palette, err));
    return image_turn_upright(out, orientation, err);
}

static enum td_status try_reading(png_structp png, png_infop info, bool pixels, struct samples *out,
                                  struct png_call *call)
{
    if (setjmp(png_jmpbuf(png)))
        return call->out_of_memory ? td_no_memory(call->err) : TD_BAD_DATA;
    return read_picture(png, info, pixels, out, call);
}

enum td_status decode_png(struct encoded_image file, bool pixels, struct samples *out,
                          struct td_error *err)
{
    struct png_call call = {.unread = file, .err = err};
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &call, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    enum td_status st = info ? try_reading(png, info, pixels, out, &call) : td_no_memory(err);
    png_destroy_read_struct(&png, &info, NULL);
    return st;
}

static void write_picture(png_structp png, png_infop info, const struct samples *image,
                          const struct palette *palette, enum png_effort effort)
{
    static const int colour_types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                       PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
    struct shape shape = image->shape;
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_IHDR(png, info, (png_uint_32)shape.width, (png_uint_32)shape.height,
                 image->type == SAMPLE_UINT16 ? 16 : 8,
                 palette ? PNG_COLOR_TYPE_PALETTE : colour_types[shape.channels - 1],
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_color colours[PNG_MAX_PALETTE_LENGTH];
    for (int i = 0; palette && i < palette->count; i++)
        colours[i] =
            (png_color){palette->colours[i][0], palette->colours[i][1], palette->colours[i][2]};
    if (palette)
        png_set_PLTE(png, info, colours, palette->count);
    if (effort == PNG_EFFORT_FAST) {
        png_set_filter(png, 0, PNG_FILTER_SUB);
        png_set_compression_level(png, 1);
        png_set_compression_mem_level(png, 5); /* less hash table to clear for a small picture */
    }
    png_write_info(png, info);
    png_set_swap(png);
    size_t row_bytes = png_get_rowbytes(png, info);
    for (size_t y = 0; y < (size_t)shape.height; y++)
        png_write_row(png, (png_const_bytep)image->data + y * row_bytes);
    png_write_end(png, NULL);
}

static enum td_status try_writing(png_structp png, png_infop info, const struct samples *image,
                                  enum png_effort effort, struct png_call *call)
{
    if (setjmp(png_jmpbuf(png)))
        return call->out_of_memory ? td_no_memory(call->err) : TD_BAD_DATA;
    png_set_write_fn(png, call, write_bytes, NULL); /* only png_write_flush would flush */
    write_picture(png, info, image, call->palette, effort);
    return buffer_status(call->written, call->err);
}

static enum td_status encode(const struct samples *image, const struct palette *palette,
                             enum png_effort effort, struct buffer *out, struct td_error *err)
{
    assert(image->type == SAMPLE_UINT8 || image->type == SAMPLE_UINT16);
    assert(image->shape.channels >= 1 && image->shape.channels <= 4);
    struct png_call call = {.written = out, .palette = palette, .err = err};
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, &call, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    enum td_status st = info ? try_writing(png, info, image, effort, &call) : td_no_memory(err);
    png_destroy_write_struct(&png, &info);
    return st;
}

enum td_status image_encode_png(const struct samples *image, enum png_effort effort,
                                struct buffer *out, struct td_error *err)
{
    return encode(image, NULL, effort, out, err);
}

enum td_status image_encode_indexed_png(const struct samples *image, const struct palette *palette,
                                        struct buffer *out, struct td_error *err)
{
    return encode(image, palette->count ? palette : NULL, PNG_EFFORT_FAST, out, err);
}
