/* BMP, as Windows and OS/2 write it. Debian has no library that reads its every kind and also
 * reports damage. Numbers are little-endian, and rows go upwards unless the height is negative:
 *
 *    0  "BM", the file's size, 4 unused bytes, the offset of the pixels
 *   14  the size of the header: 12 (OS/2 1), 16 to 64 (OS/2 2), or 40, 52, 56, 108, 124 (Windows)
 *   18  width, height, planes and bits; the first two have 16 bits in OS/2 1, which ends there
 *   30  the method, and at 46 the count of colours
 *   54  masks for red, green, blue and alpha, in or after the header; then the palette
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "pipeline/codec/decoders.h"

enum { HEADER_AT = 14, MASKS_AT = 54, OS2_HEADER = 12, WINDOWS_HEADER = 40, OS2_LONG_HEADER = 64 };
enum method { PLAIN, RLE8, RLE4, MASKS, HOLDS_JPEG, HOLDS_PNG, MASKS_WITH_ALPHA };
enum { END_OF_ROW, END_OF_PICTURE, JUMP }; /* what follows a count of 0 in RLE; more is a literal */
enum { RLE_BEST_RATIO = 128 };

struct bmp {
    struct encoded_image file;
    size_t height, width, row_bytes, pixels_at;
    bool top_down;
    uint32_t bits, method, masks[4];
    struct palette palette;
};

static uint32_t number_at(struct encoded_image file, size_t at, size_t bytes)
{
    uint32_t value = 0;
    if (at + bytes <= file.size)
        memcpy(&value, file.data + at, bytes);
    return value;
}

static enum td_status damaged(const char *cause, struct td_error *err)
{
    return td_fail(err, TD_BAD_DATA, "damaged BMP: %s", cause);
}

static bool is_rle(const struct bmp *bmp)
{
    return bmp->method == RLE8 || bmp->method == RLE4;
}

static void read_palette(struct bmp *bmp, uint32_t header)
{
    size_t at = HEADER_AT + header, entry = header == OS2_HEADER ? 3 : 4;
    size_t stated = header >= 36 ? number_at(bmp->file, 46, 4) : 0;
    size_t count = MIN((bmp->pixels_at - at) / entry, (size_t)1 << bmp->bits);
    bmp->palette.count = (int)(stated ? MIN(stated, count) : count);
    bmp->palette.channels = 3;
    for (int i = 0; i < bmp->palette.count; i++, at += entry)
        for (size_t c = 0; c < 3; c++)
            bmp->palette.colours[i][c] = bmp->file.data[at + 2 - c];
}

static enum td_status read_masks(struct bmp *bmp, uint32_t header, struct td_error *err)
{
    static const uint32_t of_16[4] = {0x7c00, 0x3e0, 0x1f},
                          of_32[4] = {0xff0000, 0xff00, 0xff, 0xff000000};
    size_t count = bmp->method == MASKS_WITH_ALPHA || header >= 56 ? 4 : 3;
    if (bmp->method == PLAIN) {
        memcpy(bmp->masks, bmp->bits == 16 ? of_16 : of_32,
               (bmp->bits == 32 ? 4 : 3) * sizeof *of_32);
        return TD_OK;
    }
    for (size_t c = 0; c < count; c++) {
        uint32_t mask = bmp->masks[c] = number_at(bmp->file, MASKS_AT + 4 * c, 4);
        bool in_one_piece = ((mask + (mask & -mask)) & mask) == 0;
        if (!in_one_piece || (uint64_t)mask >> bmp->bits || MASKS_AT + 4 * count > bmp->pixels_at)
            return damaged("bad colour masks", err);
    }
    if (bmp->bits == 24)
        bmp->masks[3] = 0;
    return bmp->masks[0] | bmp->masks[1] | bmp->masks[2] ? TD_OK : damaged("no colour masks", err);
}

static enum td_status read_header(struct bmp *bmp, struct td_error *err)
{
    struct encoded_image file = bmp->file;
    uint32_t header = number_at(file, HEADER_AT, 4);
    bmp->pixels_at = number_at(file, 10, 4);
    if (header != OS2_HEADER && (header < 16 || header > 124))
        return damaged("its header is of no known size", err);
    if (bmp->pixels_at < HEADER_AT + header)
        return damaged("its pixels begin inside its header", err);
    if (bmp->pixels_at >= file.size)
        return damaged("the file is cut short", err);

    size_t side = header == OS2_HEADER ? 2 : 4;
    int64_t height = (int32_t)number_at(file, 18 + side, side);
    bmp->width = number_at(file, 18, side);
    bmp->height = (size_t)llabs(height);
    bmp->top_down = height < 0;
    uint32_t bits = bmp->bits = number_at(file, 20 + 2 * side, 2);
    uint32_t method = bmp->method = header >= 20 ? number_at(file, 30, 4) : PLAIN;
    bmp->row_bytes = (bmp->width * bits + 31) / 32 * 4;

    bool indexed = bits == 1 || bits == 2 || bits == 4 || bits == 8;
    bool direct = bits == 16 || bits == 24 || bits == 32;
    bool masked = (method == MASKS || method == MASKS_WITH_ALPHA) && header >= WINDOWS_HEADER &&
                  header != OS2_LONG_HEADER;
    if (indexed &&
        (method == PLAIN || (method == RLE8 && bits == 8) || (method == RLE4 && bits == 4))) {
        read_palette(bmp, header);
        return TD_OK;
    }
    if (direct && (method == PLAIN || masked))
        return read_masks(bmp, header, err);
    return td_fail(err, TD_BAD_DATA,
                   "a BMP of %u bits and compression %u cannot be read; " CONVERT_PICTURE, bits,
                   method);
}

/* Where the `y`th row of the file goes. */
static uint8_t *row_of(const struct bmp *bmp, const struct samples *out, size_t y)
{
    size_t size = samples_size_bytes(out) / bmp->height;
    return (uint8_t *)out->data + (bmp->top_down ? y : bmp->height - 1 - y) * size;
}

/* Pixels that the runs jump over have the first colour. Without `out->data` it only checks. */
static enum td_status read_runs(const struct bmp *bmp, struct samples *out, struct td_error *err)
{
    const uint8_t *at = bmp->file.data + bmp->pixels_at, *end = bmp->file.data + bmp->file.size;
    size_t x = 0, y = 0, padded_width = bmp->row_bytes * 8 / bmp->bits;
    while (end - at >= 2) {
        size_t count = at[0], code = at[1];
        const uint8_t *values = at + 1;
        at += 2;
        bool literal = count == 0;
        if (literal && code == END_OF_PICTURE)
            return TD_OK;
        if (literal && code == END_OF_ROW) {
            x = 0;
            y++;
            continue;
        }
        size_t bytes = !literal ? 0 : code == JUMP ? 2 : (code * bmp->bits + 15) / 16 * 2;
        if ((size_t)(end - at) < bytes)
            return damaged("the file is cut short", err);
        if (literal) {
            values = at;
            count = code;
        }
        at += bytes;
        if (literal && code == JUMP) {
            x += values[0];
            y += values[1];
            continue;
        }
        if (y >= bmp->height || x + count > padded_width)
            return damaged("a run of pixels leaves the picture", err);
        uint8_t *row = out->data ? row_of(bmp, out, y) : NULL;
        for (size_t i = 0; row && i < count && x + i < bmp->width; i++)
            row[x + i] =
                (uint8_t)packed_value(values, literal ? i : i % (8 / bmp->bits), bmp->bits);
        x += count;
    }
    bool complete = y >= bmp->height || (y == bmp->height - 1 && x >= bmp->width);
    return complete ? TD_OK : damaged("the file is cut short", err);
}

static enum td_status read_indexed(const struct bmp *bmp, struct samples *out, struct td_error *err)
{
    out->shape.channels = 1;
    out->data = calloc(bmp->height, bmp->width);
    if (is_rle(bmp))
        TD_TRY(read_runs(bmp, out, err));
    if (!out->data)
        return td_no_memory(err);
    for (size_t y = 0; !is_rle(bmp) && y < bmp->height; y++) {
        const uint8_t *from = bmp->file.data + bmp->pixels_at + y * bmp->row_bytes;
        uint8_t *row = row_of(bmp, out, y);
        for (size_t x = 0; x < bmp->width; x++)
            row[x] = (uint8_t)packed_value(from, x, bmp->bits);
    }
    return image_apply_palette(bmp->file, out, &bmp->palette, err);
}

/* One channel of a row. A value is stretched by repeating its bits. */
static uint32_t read_channel(const struct bmp *bmp, const uint8_t *from, size_t c,
                             const struct samples *out, uint8_t *row)
{
    uint32_t mask = bmp->masks[c], any = 0;
    int shift = mask ? __builtin_ctz(mask) : 0, bits = mask ? __builtin_popcount(mask) : 1;
    uint64_t repeater = 0;
    for (int place = 64 - bits; place >= 0; place -= bits)
        repeater |= (uint64_t)1 << place;
    size_t bytes = bmp->bits / 8, channels = (size_t)out->shape.channels, width = bmp->width;
    bool deep = out->type == SAMPLE_UINT16;
    for (size_t x = 0; x < width; x++, from += bytes) {
        uint32_t pixel = from[0] | (uint32_t)from[1] << 8 |
                         (bytes > 2 ? (uint32_t)from[2] << 16 : 0) |
                         (bytes > 3 ? (uint32_t)from[3] << 24 : 0);
        uint64_t value = ((pixel & mask) >> shift) * repeater;
        any |= pixel & mask;
        if (deep)
            ((uint16_t *)row)[x * channels + c] = (uint16_t)(value >> 48);
        else
            row[x * channels + c] = (uint8_t)(value >> 56);
    }
    return any;
}

static enum td_status read_direct(const struct bmp *bmp, struct samples *out, struct td_error *err)
{
    TD_TRY(image_allocate(out, err));
    uint32_t any[4] = {0};
    for (size_t y = 0; y < bmp->height; y++)
        for (size_t c = 0; c < (size_t)out->shape.channels; c++)
            any[c] |= read_channel(bmp, bmp->file.data + bmp->pixels_at + y * bmp->row_bytes, c,
                                   out, row_of(bmp, out, y));
    /* Without masks, the fourth byte is alpha to some programs, and left at 0 by the others. */
    if (bmp->method == PLAIN && bmp->bits == 32 && !any[3])
        for (size_t i = 3; i < shape_size(out->shape); i += 4)
            ((uint8_t *)out->data)[i] = UINT8_MAX;
    return TD_OK;
}

enum td_status decode_bmp(struct encoded_image file, bool pixels, struct samples *out,
                          struct td_error *err)
{
    struct bmp bmp = {.file = file};
    TD_TRY(read_header(&bmp, err));
    TD_TRY(image_set_shape(out, bmp.height, bmp.width, bmp.masks[3] ? 4 : 3, err));
    out->type = SAMPLE_UINT8;
    for (size_t c = 0; c < 4; c++)
        if (__builtin_popcount(bmp.masks[c]) > 8)
            out->type = SAMPLE_UINT16;

    size_t held = file.size - bmp.pixels_at;
    double count = (double)(bmp.height * bmp.width);
    if (is_rle(&bmp))
        TD_TRY(image_check_claim(count, (double)held * RLE_BEST_RATIO / count, err));
    else if (held < (bmp.height - 1) * bmp.row_bytes + (bmp.width * bmp.bits + 7) / 8)
        return damaged("the file is cut short", err);
    if (!pixels)
        return TD_OK;
    return bmp.bits <= 8 ? read_indexed(&bmp, out, err) : read_direct(&bmp, out, err);
}
