#include <gif_lib.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "pipeline/codec/decoders.h"
#include "pipeline/codec/memory_file.h"

static int read_bytes(GifFileType *gif, GifByteType *out, int size)
{
    return (int)memory_file_read(gif->UserData, out, (size_t)size);
}

static enum td_status fail(int code, struct td_error *err)
{
    if (code == D_GIF_ERR_NOT_ENOUGH_MEM)
        return td_no_memory(err);
    const char *cause =
        code == D_GIF_ERR_READ_FAILED ? "the file is cut short" : GifErrorString(code);
    return td_fail(err, TD_BAD_DATA, "damaged GIF: %s", cause ? cause : "a bad block");
}

/* Reads on to the next frame's pixels. TD_END if there is none, even if the end mark is missing. */
static enum td_status find_frame(GifFileType *gif, int *transparent, struct td_error *err)
{
    const struct memory_file *file = gif->UserData;
    while (file->position < file->size) {
        GifRecordType type;
        if (!DGifGetRecordType(gif, &type))
            return fail(gif->Error, err);
        if (type == TERMINATE_RECORD_TYPE)
            break;
        if (type == IMAGE_DESC_RECORD_TYPE)
            return DGifGetImageHeader(gif) ? TD_OK : fail(gif->Error, err);
        int code;
        GifByteType *block;
        GraphicsControlBlock control;
        int ok = DGifGetExtension(gif, &code, &block);
        if (ok && block && code == GRAPHICS_EXT_FUNC_CODE) {
            ok = DGifExtensionToGCB(block[0], block + 1, &control);
            *transparent = ok ? control.TransparentColor : NO_TRANSPARENT_COLOR;
        }
        while (ok && block)
            ok = DGifGetExtensionNext(gif, &block);
        if (!ok)
            return fail(gif->Error, err);
    }
    return TD_END;
}

static enum td_status read_palette(const GifFileType *gif, int transparent, struct palette *out,
                                   struct td_error *err)
{
    const ColorMapObject *map = gif->Image.ColorMap ? gif->Image.ColorMap : gif->SColorMap;
    if (!map)
        return fail(D_GIF_ERR_NO_COLOR_MAP, err);
    *out = (struct palette){.count = MAX(map->ColorCount, transparent + 1),
                            .channels = transparent < 0 ? 3 : 4};
    for (int i = 0; i < map->ColorCount; i++) {
        GifColorType colour = map->Colors[i];
        memcpy(out->colours[i],
               (uint8_t[]){colour.Red, colour.Green, colour.Blue, i == transparent ? 0 : UINT8_MAX},
               4);
    }
    return TD_OK;
}

/* Puts the frame's indices on a `ground`. Without the memory for that, it still reads them. */
static enum td_status read_frame(GifFileType *gif, int ground, struct samples *out,
                                 struct td_error *err)
{
    static const struct {
        int first, step;
    } passes[] = {{0, 8}, {4, 8}, {2, 4}, {1, 2}, {0, 1}};
    enum { INTERLACED_PASSES = 4 };
    GifImageDesc frame = gif->Image;
    GifPixelType unwanted[UINT16_MAX];
    out->shape.channels = 1;
    enum td_status st = image_allocate(out, err);
    if (st == TD_OK)
        memset(out->data, ground, samples_size_bytes(out));
    for (int pass = frame.Interlace ? 0 : INTERLACED_PASSES;
         pass < INTERLACED_PASSES + !frame.Interlace; pass++)
        for (int y = passes[pass].first; y < frame.Height; y += passes[pass].step) {
            size_t first = (size_t)(frame.Top + y) * (size_t)out->shape.width + (size_t)frame.Left;
            if (!DGifGetLine(gif, st == TD_OK ? (GifPixelType *)out->data + first : unwanted,
                             frame.Width))
                return fail(gif->Error, err);
        }
    return st;
}

static enum td_status skip_frame(GifFileType *gif, struct td_error *err)
{
    GifByteType *block;
    do {
        if (!DGifGetCodeNext(gif, &block))
            return fail(gif->Error, err);
    } while (block);
    return TD_OK;
}

static enum td_status read_picture(GifFileType *gif, struct encoded_image file, bool pixels,
                                   struct samples *out, struct td_error *err)
{
    int transparent = NO_TRANSPARENT_COLOR;
    enum td_status st = find_frame(gif, &transparent, err);
    TD_TRY(st == TD_END ? fail(D_GIF_ERR_NO_IMAG_DSCR, err) : st);
    struct palette palette;
    TD_TRY(read_palette(gif, transparent, &palette, err));
    GifImageDesc frame = gif->Image;
    if (frame.Width == 0 || frame.Height == 0)
        return fail(D_GIF_ERR_NO_IMAG_DSCR, err);
    out->type = SAMPLE_UINT8;
    TD_TRY(image_set_shape(out, (uint64_t)MAX(gif->SHeight, frame.Top + frame.Height),
                           (uint64_t)MAX(gif->SWidth, frame.Left + frame.Width), palette.channels,
                           err));
    double count = (double)out->shape.height * out->shape.width;
    TD_TRY(image_check_claim(count, (double)file.size * LZW_BEST_RATIO / count, err));

    int ground = transparent >= 0                        ? transparent
                 : gif->SBackGroundColor < palette.count ? gif->SBackGroundColor
                                                         : 0;
    st = pixels ? read_frame(gif, ground, out, err) : skip_frame(gif, err);
    if (st == TD_BAD_DATA)
        return st;
    enum td_status next = find_frame(gif, &transparent, err);
    if (next != TD_END)
        return next == TD_OK ? image_refuse_animation(err) : next;
    return st == TD_OK && pixels ? image_apply_palette(file, out, &palette, err) : st;
}

enum td_status decode_gif(struct encoded_image file, bool pixels, struct samples *out,
                          struct td_error *err)
{
    struct memory_file source = {.data = file.data, .size = file.size};
    int code = 0;
    GifFileType *gif = DGifOpen(&source, read_bytes, &code);
    if (!gif)
        return fail(code, err);
    enum td_status st = read_picture(gif, file, pixels, out, err);
    DGifCloseFile(gif, &code);
    return st;
}
