/* The pixels of a TIFF's page. */
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "pipeline/codec/tiff_file.h"
#include "pipeline/codec/transform.h"

enum { MAX_TILE_BYTES = 128 << 20 }; /* unless the picture itself is about as large */
enum { PACKBITS_BEST_RATIO = 64 };

enum reading {
    READ_AS_STORED,
    READ_PACKED,   /* values that are no whole type, such as 1 or 12 bits */
    READ_INDICES,  /* of a palette, as bytes */
    READ_RENDERED, /* by libtiff, as 8-bit RGB */
};

/* A strip is a tile as wide as the picture. A planar picture has tiles for each channel. */
struct page {
    enum reading reading;
    uint16_t photometric, bits, method;
    bool tiled;
    size_t tile_height, tile_width, planes;
    size_t tiles_across, tiles_in_plane;
};

struct tile {
    size_t plane, top, left, height, width; /* of what lies inside the picture */
    uint64_t size_bytes;                    /* once decoded */
};

static struct tile find_tile(TIFF *tiff, const struct page *page, struct shape shape,
                             uint32_t index)
{
    size_t top = index % page->tiles_in_plane / page->tiles_across * page->tile_height;
    size_t left = index % page->tiles_across * page->tile_width;
    size_t height = MIN(page->tile_height, (size_t)shape.height - top);
    return (struct tile){index / page->tiles_in_plane,
                         top,
                         left,
                         height,
                         MIN(page->tile_width, (size_t)shape.width - left),
                         page->tiled ? TIFFTileSize64(tiff)
                                     : TIFFVStripSize64(tiff, (uint32_t)height)};
}

static void place_row(const struct page *page, struct tile tile, size_t y, const uint8_t *from,
                      struct samples *out)
{
    size_t channels = (size_t)out->shape.channels, count = tile.width * channels / page->planes;
    size_t first = ((tile.top + y) * (size_t)out->shape.width + tile.left) * channels + tile.plane;
    size_t bytes = sample_type_info(out->type).size_bytes;
    if (page->reading == READ_PACKED) {
        for (size_t i = 0; i < count; i++) {
            uint32_t value = packed_value(from, i, page->bits);
            if (page->bits == 24) /* which libtiff has put in the CPU's order */
                value = __builtin_bswap32(value) >> 8;
            set_stretched(out, first + i * page->planes, value, (1u << page->bits) - 1);
        }
    } else if (page->reading == READ_INDICES) {
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)out->data)[first + i] = (uint8_t)packed_value(from, i, page->bits);
    } else if (page->planes == 1) {
        memcpy((char *)out->data + first * bytes, from, count * bytes);
    } else {
        for (size_t i = 0; i < count; i++)
            memcpy((char *)out->data + (first + i * channels) * bytes, from + i * bytes, bytes);
    }
}

/* Without `out->data` it only reads them through. */
static enum td_status read_tiles(struct tiff_file *file, const struct page *page,
                                 struct samples *out)
{
    TIFF *tiff = file->tiff;
    uint8_t *bytes = calloc(1, find_tile(tiff, page, out->shape, 0).size_bytes);
    if (!bytes)
        return td_no_memory(file->err);
    size_t row_bytes = page->tiled ? TIFFTileRowSize64(tiff) : TIFFScanlineSize64(tiff);
    for (uint32_t i = 0; i < page->tiles_in_plane * page->planes && !file->failed; i++) {
        struct tile tile = find_tile(tiff, page, out->shape, i);
        tmsize_t size = (tmsize_t)tile.size_bytes;
        if ((page->tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff, i, bytes, size) !=
            size)
            file->failed = true;
        for (size_t y = 0; out->data && y < tile.height; y++)
            place_row(page, tile, y, bytes + y * row_bytes, out);
    }
    free(bytes);
    return file->failed ? tiff_fail(file) : out->data ? TD_OK : td_no_memory(file->err);
}

/* Has libtiff turn palettes, 8-bit CMYK, YCbCr and Lab into 8-bit RGB. */
static enum td_status read_rendered(struct tiff_file *file, int orientation, struct samples *out)
{
    size_t count = (size_t)out->shape.height * (size_t)out->shape.width;
    uint32_t *rgba = calloc(count, sizeof *rgba);
    out->data = rgba;
    if (!rgba)
        return td_no_memory(file->err);
    /* Asked for the orientation that the file has, it flips nothing. */
    if (!TIFFReadRGBAImageOriented(file->tiff, (uint32_t)out->shape.width,
                                   (uint32_t)out->shape.height, rgba, orientation, 1) ||
        file->failed)
        return tiff_fail(file);
    uint8_t *to = out->data;
    for (size_t i = 0; i < count; i++) {
        uint32_t pixel = rgba[i];
        for (int c = 0; c < out->shape.channels; c++)
            *to++ = (uint8_t)(pixel >> 8 * c);
    }
    return TD_OK;
}

/* Floats run from 0 to 1. */
static void invert_grey(struct samples *image)
{
    struct sample_type_info type = sample_type_info(image->type);
    for (size_t i = 0; i < shape_size(image->shape); i += (size_t)image->shape.channels) {
        if (type.maximum == 0)
            sample_set(image, i, 1 - sample_get(image, i));
        for (size_t k = 0; type.maximum > 0 && k < type.size_bytes; k++)
            ((uint8_t *)image->data)[i * type.size_bytes + k] ^= 0xff;
    }
}

static void cmyk_to_rgb(struct samples *image)
{
    size_t channels = (size_t)image->shape.channels, pixels = shape_size(image->shape) / channels;
    double full = fmax(sample_type_info(image->type).maximum, 1);
    for (size_t i = 0; i < pixels; i++) {
        double light = 1 - sample_get(image, i * channels + 3) / full;
        for (size_t c = 0; c < 3; c++)
            sample_set(image, i * 3 + c, (full - sample_get(image, i * channels + c)) * light);
    }
    image->shape.channels = 3;
}

static enum td_status widen_halves(struct samples *image, struct td_error *err)
{
    struct samples wide = {SAMPLE_FLOAT32, image->shape, NULL};
    TD_TRY(image_allocate(&wide, err));
    for (size_t i = 0; i < shape_size(wide.shape); i++)
        ((float *)wide.data)[i] = float_of_half(((const uint16_t *)image->data)[i]);
    free(image->data);
    *image = wide;
    return TD_OK;
}

static bool find_type(uint16_t format, uint16_t bits, enum sample_type *type)
{
    for (*type = 0; *type < SAMPLE_TYPE_COUNT; ++*type)
        if (tiff_encodings[*type].format == format && tiff_encodings[*type].bits == bits)
            return true;
    return false;
}

static enum td_status refuse_kind(const char *reason, struct td_error *err)
{
    return td_fail(err, TD_BAD_DATA, "a kind of TIFF that cannot be read (%s); " CONVERT_PICTURE,
                   reason);
}

/* The colours have 16 bits, but some programs write 8, which libtiff tells as this does. */
static bool read_palette(TIFF *tiff, const struct page *page, struct palette *out)
{
    const uint16_t *parts[3];
    if (page->photometric != PHOTOMETRIC_PALETTE || page->bits < 1 || page->bits > 8 ||
        !TIFFGetField(tiff, TIFFTAG_COLORMAP, &parts[0], &parts[1], &parts[2]))
        return false;
    *out = (struct palette){.count = 1 << page->bits, .channels = 3};
    int shift = 0;
    for (int i = 0; i < 3 * out->count; i++)
        shift = parts[i % 3][i / 3] > UINT8_MAX ? 8 : shift;
    for (int i = 0; i < 3 * out->count; i++)
        out->colours[i / 3][i % 3] = (uint8_t)(parts[i % 3][i / 3] >> shift);
    return true;
}

/* Sets the way of reading, and the type and shape that it gives. `palette` may be NULL. */
static enum td_status choose_reading(struct tiff_file *file, struct page *page,
                                     struct palette *palette, struct samples *out)
{
    TIFF *tiff = file->tiff;
    uint16_t format = tiff_short(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
    format = format == SAMPLEFORMAT_VOID ? SAMPLEFORMAT_UINT : format; /* as the standard advises */
    int channels = tiff_short(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
    bool cmyk = page->photometric == PHOTOMETRIC_SEPARATED && channels >= 4 && page->bits > 8 &&
                tiff_short(tiff, TIFFTAG_INKSET, INKSET_CMYK) == INKSET_CMYK;
    bool direct = cmyk || page->photometric == PHOTOMETRIC_MINISBLACK ||
                  page->photometric == PHOTOMETRIC_MINISWHITE ||
                  page->photometric == PHOTOMETRIC_RGB;
    if (!TIFFIsCODECConfigured(page->method))
        return refuse_kind("libtiff lacks its compression", file->err);
    if (tiff_long(tiff, TIFFTAG_IMAGEDEPTH, 1) > 1)
        return refuse_kind("a volume in one page", file->err);

    if (direct && find_type(format, page->bits, &out->type)) {
        page->reading = READ_AS_STORED;
    } else if (direct && format == SAMPLEFORMAT_UINT && page->bits > 0 && page->bits < 32) {
        page->reading = READ_PACKED;
        out->type = type_for_white((1u << page->bits) - 1);
    } else if (palette && channels == 1 && read_palette(tiff, page, palette)) {
        page->reading = READ_INDICES;
        out->type = SAMPLE_UINT8;
    } else {
        char reason[1024] = "its type of sample";
        TIFFRGBAImage renderer;
        if (direct || !TIFFRGBAImageOK(tiff, reason) ||
            !TIFFRGBAImageBegin(&renderer, tiff, 1, reason))
            return strcasestr(reason, "memory") ? td_no_memory(file->err)
                                                : refuse_kind(reason, file->err);
        TIFFRGBAImageEnd(&renderer);
        page->reading = READ_RENDERED;
        out->type = SAMPLE_UINT8;
        channels = 3;
    }
    return image_set_shape(out, tiff_long(tiff, TIFFTAG_IMAGELENGTH, 0),
                           tiff_long(tiff, TIFFTAG_IMAGEWIDTH, 0), channels, file->err);
}

static enum td_status find_tiling(struct tiff_file *file, struct page *page,
                                  const struct samples *image)
{
    TIFF *tiff = file->tiff;
    size_t height = (size_t)image->shape.height, width = (size_t)image->shape.width;
    page->tiled = TIFFIsTiled(tiff);
    page->tile_height = page->tiled
                            ? tiff_long(tiff, TIFFTAG_TILELENGTH, 0)
                            : MIN(tiff_long(tiff, TIFFTAG_ROWSPERSTRIP, UINT32_MAX), height);
    page->tile_width = page->tiled ? tiff_long(tiff, TIFFTAG_TILEWIDTH, 0) : width;
    bool planar =
        tiff_short(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_SEPARATE;
    page->planes = planar ? tiff_short(tiff, TIFFTAG_SAMPLESPERPIXEL, 1) : 1;
    uint64_t size = page->tiled ? TIFFTileSize64(tiff) : TIFFStripSize64(tiff);
    if (size == 0 || page->tile_height == 0 || page->tile_width == 0 ||
        (size > MAX_TILE_BYTES && size > 8 * samples_size_bytes(image)))
        return td_fail(file->err, TD_BAD_DATA, "damaged TIFF: tiles of %zux%zu", page->tile_height,
                       page->tile_width);
    page->tiles_across = howmany(width, page->tile_width);
    page->tiles_in_plane = howmany(height, page->tile_height) * page->tiles_across;
    return TD_OK;
}

/* Holds each tile to the best ratio of its compression. An uncompressed one libtiff would fill
 * with whatever lies at its offset, even at 0. */
static enum td_status check_tiles(struct tiff_file *file, const struct page *page,
                                  const struct samples *image)
{
    TIFF *tiff = file->tiff;
    double ratio = page->method == COMPRESSION_NONE            ? 1
                   : page->method == COMPRESSION_PACKBITS      ? PACKBITS_BEST_RATIO
                   : page->method == COMPRESSION_ADOBE_DEFLATE ? DEFLATE_BEST_RATIO
                   : page->method == COMPRESSION_LZW           ? LZW_BEST_RATIO
                                                               : BEST_RATIO_OF_ALL;
    /* Old-style JPEG has its own ways to find its data. */
    size_t count = page->method == COMPRESSION_OJPEG ? 1 : page->tiles_in_plane * page->planes;
    for (uint32_t i = 0; i < count; i++) {
        double size = (double)find_tile(tiff, page, image->shape, i).size_bytes;
        double offset = (double)TIFFGetStrileOffset(tiff, i),
               held = (double)file->bytes.size - offset;
        if (page->method != COMPRESSION_OJPEG)
            held = offset > 0 ? fmin(held, (double)TIFFGetStrileByteCount(tiff, i)) : 0;
        TD_TRY(image_check_claim(fmax(size, (double)samples_size_bytes(image)), held * ratio / size,
                                 file->err));
        if (held <= 0 || (page->method == COMPRESSION_NONE && held < size))
            return td_fail(file->err, TD_BAD_DATA, "damaged TIFF: %s %u is missing or cut short",
                           page->tiled ? "tile" : "strip", i);
    }
    return TD_OK;
}

static enum td_status read_page(struct tiff_file *file, bool pixels, struct palette *palette,
                                struct samples *out)
{
    TIFF *tiff = file->tiff;
    struct page page = {
        .photometric = tiff_short(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK),
        .bits = tiff_short(tiff, TIFFTAG_BITSPERSAMPLE, 1),
        .method = tiff_short(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE),
    };
    int orientation = tiff_short(tiff, TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT);
    TD_TRY(choose_reading(file, &page, palette, out));
    TD_TRY(find_tiling(file, &page, out));
    TD_TRY(check_tiles(file, &page, out));
    bool has_inks = page.photometric == PHOTOMETRIC_SEPARATED && page.reading != READ_RENDERED;
    if (!pixels) {
        out->type = out->type == SAMPLE_FLOAT16 ? SAMPLE_FLOAT32 : out->type;
        out->shape.channels = has_inks ? 3 : out->shape.channels;
        out->shape = upright_shape(out->shape, orientation);
        return TD_OK;
    }

    file->decoding = true;
    enum td_status st = page.reading == READ_RENDERED ? read_rendered(file, orientation, out)
                                                      : image_allocate(out, file->err);
    if (page.reading != READ_RENDERED || !out->data)
        st = read_tiles(file, &page, out);
    TD_TRY(st);
    if (out->type == SAMPLE_FLOAT16)
        TD_TRY(widen_halves(out, file->err));
    if (page.photometric == PHOTOMETRIC_MINISWHITE)
        invert_grey(out);
    if (has_inks)
        cmyk_to_rgb(out);
    return image_turn_upright(out, orientation, file->err);
}

enum td_status decode_tiff(struct encoded_image image, bool pixels, struct samples *out,
                           struct td_error *err)
{
    struct tiff_file file;
    TD_TRY(tiff_open_page(&file, image, err));
    enum td_status st = read_page(&file, pixels, image.palette, out);
    TIFFClose(file.tiff);
    return st;
}
