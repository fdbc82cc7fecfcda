#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <tiffio.h>

#include "pipeline/codec/decoders.h"
#include "pipeline/codec/memory_file.h"
#include "pipeline/codec/transform.h"

enum { MAX_TILE_BYTES = 128 << 20 }; /* unless the picture itself is about as large */

struct tiff_call {
    struct memory_file file;
    TIFF *tiff;
    bool out_of_memory;
    bool failed; /* libtiff has reported an error, which is in `err` */
    struct td_error *err;
};

static const struct {
    uint16_t format, bits;
} encodings[SAMPLE_TYPE_COUNT] = {
    [SAMPLE_UINT8] = {SAMPLEFORMAT_UINT, 8},      [SAMPLE_INT8] = {SAMPLEFORMAT_INT, 8},
    [SAMPLE_UINT16] = {SAMPLEFORMAT_UINT, 16},    [SAMPLE_INT16] = {SAMPLEFORMAT_INT, 16},
    [SAMPLE_UINT32] = {SAMPLEFORMAT_UINT, 32},    [SAMPLE_INT32] = {SAMPLEFORMAT_INT, 32},
    [SAMPLE_INT64] = {SAMPLEFORMAT_INT, 64},      [SAMPLE_FLOAT16] = {SAMPLEFORMAT_IEEEFP, 16},
    [SAMPLE_FLOAT32] = {SAMPLEFORMAT_IEEEFP, 32}, [SAMPLE_FLOAT64] = {SAMPLEFORMAT_IEEEFP, 64},
};

static tmsize_t read_bytes(thandle_t file, void *out, tmsize_t size)
{
    return (tmsize_t)memory_file_read(file, out, (size_t)size);
}

static toff_t seek(thandle_t file, toff_t offset, int whence)
{
    return memory_file_seek(file, offset, whence);
}

static toff_t measure(thandle_t file)
{
    return ((struct memory_file *)file)->size;
}

static int close_nothing(thandle_t file)
{
    (void)file;
    return 0;
}

TD_PRINTF(4, 0)
static int on_error(TIFF *tiff, void *context, const char *module, const char *format, va_list args)
{
    (void)tiff;
    (void)module;
    struct tiff_call *call = context;
    char message[256];
    vsnprintf(message, sizeof message, format, args);
    if (!call->failed)
        td_error_set(call->err, "damaged TIFF: %s", message);
    call->failed = true;
    call->out_of_memory |=
        errno == ENOMEM && /* libtiff has no codes, and errno may be stale */
        fnmatch("*@(memory|no space|alloc)*", message, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
    return 1;
}

/* Most warnings are about tags, but those of libjpeg mean made-up pixels. */
TD_PRINTF(4, 0)
static int on_warning(TIFF *tiff, void *context, const char *module, const char *format,
                      va_list args)
{
    return module && strcmp(module, "JPEGLib") == 0 ? on_error(tiff, context, module, format, args)
                                                    : 1;
}

static enum td_status fail(struct tiff_call *call)
{
    if (call->out_of_memory)
        return td_no_memory(call->err);
    return call->failed ? TD_BAD_DATA : td_fail(call->err, TD_BAD_DATA, "damaged TIFF");
}

static TIFFOpenOptions *make_options(struct tiff_call *call)
{
    errno = 0;
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (options) {
        TIFFOpenOptionsSetErrorHandlerExtR(options, on_error, call);
        TIFFOpenOptionsSetWarningHandlerExtR(options, on_warning, call);
    }
    return options;
}

/* libtiff wants a function to write with, which it never calls in this mode. */
static enum td_status open_tiff(struct tiff_call *call)
{
    TIFFOpenOptions *options = make_options(call);
    if (!options)
        return td_no_memory(call->err);
    call->tiff = TIFFClientOpenExt("picture", "r", &call->file, read_bytes, read_bytes, seek,
                                   close_nothing, measure, NULL, NULL, options);
    TIFFOpenOptionsFree(options);
    return call->tiff ? TD_OK : fail(call);
}

static uint16_t short_field(TIFF *tiff, uint32_t tag, uint16_t fallback)
{
    TIFFGetField(tiff, tag, &fallback);
    return fallback;
}

static uint32_t long_field(TIFF *tiff, uint32_t tag, uint32_t fallback)
{
    TIFFGetField(tiff, tag, &fallback);
    return fallback;
}

enum td_status list_tiff_pages(struct encoded_image file, struct buffer *places,
                               struct td_error *err)
{
    struct tiff_call call = {.file = {file.data, file.size}, .err = err};
    TD_TRY(open_tiff(&call));
    size_t before = places->size;
    bool last;
    do {
        uint64_t place = TIFFCurrentDirOffset(call.tiff);
        if (!(long_field(call.tiff, TIFFTAG_SUBFILETYPE, 0) &
              (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)))
            buffer_append(places, &place, sizeof place);
        last = TIFFLastDirectory(call.tiff);
        call.failed = false;
    } while (!last && TIFFReadDirectory(call.tiff));
    TIFFClose(call.tiff);
    if (!last)
        return fail(&call);
    if (places->size == before) /* nothing but a thumbnail */
        buffer_append(places, &(uint64_t){0}, sizeof(uint64_t));
    return buffer_status(places, err);
}

/* A strip is a tile as wide as the picture. A planar picture has tiles for each channel. */
struct tiling {
    bool tiled;
    size_t height, width;
    size_t planes;
    size_t pixel_bytes; /* within a tile */
};

static void place_tile(const char *tile, const struct tiling *tiling, struct window window,
                       size_t plane, struct samples *out)
{
    size_t bytes = tiling->pixel_bytes, stride = bytes * tiling->planes;
    for (size_t y = 0; y < (size_t)window.height; y++) {
        const char *from = tile + y * tiling->width * bytes;
        size_t first = ((size_t)window.top + y) * (size_t)out->shape.width + (size_t)window.left;
        char *to = (char *)out->data + first * stride + plane * bytes;
        if (tiling->planes == 1)
            memcpy(to, from, (size_t)window.width * bytes);
        else
            for (size_t x = 0; x < (size_t)window.width; x++)
                memcpy(to + x * stride, from + x * bytes, bytes);
    }
}

static bool read_tiles(TIFF *tiff, const struct tiling *tiling, char *tile, struct samples *out)
{
    size_t height = (size_t)out->shape.height, width = (size_t)out->shape.width;
    uint32_t index = 0;
    for (size_t plane = 0; plane < tiling->planes; plane++)
        for (size_t top = 0; top < height; top += tiling->height)
            for (size_t left = 0; left < width; left += tiling->width, index++) {
                struct window window = {(int)top, (int)left, (int)MIN(tiling->height, height - top),
                                        (int)MIN(tiling->width, width - left)};
                size_t rows = tiling->tiled ? tiling->height : (size_t)window.height;
                tmsize_t size = (tmsize_t)(rows * tiling->width * tiling->pixel_bytes);
                if ((tiling->tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff, index, tile,
                                                                                 size) != size)
                    return false;
                place_tile(tile, tiling, window, plane, out);
            }
    return true;
}

/* Reads the samples as they are stored. */
static enum td_status read_samples(struct tiff_call *call, struct samples *out)
{
    TIFF *tiff = call->tiff;
    size_t height = (size_t)out->shape.height, width = (size_t)out->shape.width;
    size_t channels = (size_t)out->shape.channels;
    struct tiling tiling = {.tiled = TIFFIsTiled(tiff), .width = width, .planes = 1};
    tiling.height = MIN(long_field(tiff, TIFFTAG_ROWSPERSTRIP, UINT32_MAX), height);
    if (tiling.tiled) {
        tiling.height = long_field(tiff, TIFFTAG_TILELENGTH, 0);
        tiling.width = long_field(tiff, TIFFTAG_TILEWIDTH, 0);
    }
    if (short_field(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_SEPARATE)
        tiling.planes = channels;
    tiling.pixel_bytes = channels / tiling.planes * sample_type_info(out->type).size_bytes;
    TD_TRY(image_allocate(out, call->err));
    char *tile = malloc(tiling.height * tiling.width * tiling.pixel_bytes);
    if (!tile)
        return td_no_memory(call->err);
    bool complete = read_tiles(tiff, &tiling, tile, out);
    free(tile);
    return complete && !call->failed ? TD_OK : fail(call);
}

/* Has libtiff turn palettes, single bits, CMYK and YCbCr into 8-bit grey or RGB. */
static enum td_status read_rendered(struct tiff_call *call, int orientation, struct samples *out)
{
    size_t count = (size_t)out->shape.height * (size_t)out->shape.width;
    uint32_t *rgba = calloc(count, sizeof *rgba);
    out->data = rgba;
    if (!rgba)
        return td_no_memory(call->err);
    /* Asked for the orientation that the file has, it flips nothing. */
    if (!TIFFReadRGBAImageOriented(call->tiff, (uint32_t)out->shape.width,
                                   (uint32_t)out->shape.height, rgba, orientation, 1) ||
        call->failed)
        return fail(call);
    uint8_t *to = out->data;
    for (size_t i = 0; i < count; i++) {
        uint32_t pixel = rgba[i];
        for (int c = 0; c < out->shape.channels; c++)
            *to++ = (uint8_t)(pixel >> 8 * c);
    }
    return TD_OK;
}

static void invert_grey(struct samples *image)
{
    size_t bytes = sample_type_info(image->type).size_bytes, size = samples_size_bytes(image);
    for (size_t at = 0; at < size; at += bytes * (size_t)image->shape.channels)
        for (size_t i = 0; i < bytes; i++)
            ((uint8_t *)image->data)[at + i] ^= 0xff;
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
        if (encodings[*type].format == format && encodings[*type].bits == bits)
            return true;
    return false;
}

/* Holds each strip or tile to the best ratio of its compression; Zstandard's is the most of all. */
static enum td_status check_claim(struct tiff_call *call, const struct samples *image)
{
    TIFF *tiff = call->tiff;
    uint16_t method = short_field(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    double ratio = method == COMPRESSION_NONE            ? 1
                   : method == COMPRESSION_PACKBITS      ? 64
                   : method == COMPRESSION_ADOBE_DEFLATE ? DEFLATE_BEST_RATIO
                   : method == COMPRESSION_LZW           ? 4096
                                                         : 32768;
    bool tiled = TIFFIsTiled(tiff);
    uint32_t count = tiled ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
    uint32_t in_plane = TIFFComputeStrip(tiff, (uint32_t)image->shape.height - 1, 0) + 1;
    double size = (double)(tiled ? TIFFTileSize64(tiff) : TIFFStripSize64(tiff)), share = INFINITY;
    if (size > MAX_TILE_BYTES && size > 8 * (double)samples_size_bytes(image))
        return td_fail(call->err, TD_BAD_DATA, "damaged TIFF: tiles of %.0f MB", size / 1e6);
    for (uint32_t i = 0; i < count && share >= 1; i++) {
        double held = (double)call->file.size - (double)TIFFGetStrileOffset(tiff, i);
        if (method != COMPRESSION_NONE)
            held = fmin(held, (double)TIFFGetStrileByteCount(tiff, i));
        bool may_be_short = !tiled && in_plane > 1 && (i + 1) % in_plane == 0;
        share = held * ratio / (may_be_short ? 1 : size);
    }
    return image_check_claim(fmax(size, (double)samples_size_bytes(image)), share, call->err);
}

/* What is left to do without the memory for the picture. */
static enum td_status read_through(struct tiff_call *call)
{
    TIFF *tiff = call->tiff;
    bool tiled = TIFFIsTiled(tiff);
    void *part = malloc((size_t)(tiled ? TIFFTileSize64(tiff) : TIFFStripSize64(tiff)));
    uint32_t count = tiled ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
    for (uint32_t i = 0; part && i < count && !call->failed; i++)
        (tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff, i, part, -1);
    free(part);
    return call->failed ? fail(call) : td_no_memory(call->err);
}

static enum td_status read_page(struct tiff_call *call, bool pixels, struct samples *out)
{
    TIFF *tiff = call->tiff;
    uint16_t photometric = short_field(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    uint16_t format = short_field(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
    int channels = short_field(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
    int orientation = short_field(tiff, TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT);
    bool grey = photometric == PHOTOMETRIC_MINISBLACK || photometric == PHOTOMETRIC_MINISWHITE;
    bool plain = (grey || photometric == PHOTOMETRIC_RGB) &&
                 find_type(format, short_field(tiff, TIFFTAG_BITSPERSAMPLE, 1), &out->type);
    if (!plain) {
        char reason[1024];
        if (!TIFFRGBAImageOK(tiff, reason))
            return td_fail(call->err, TD_BAD_DATA, "a kind of TIFF that cannot be read: %s",
                           reason);
        out->type = SAMPLE_UINT8;
        channels = grey ? 1 : 3;
    }
    TD_TRY(image_set_shape(out, long_field(tiff, TIFFTAG_IMAGELENGTH, 0),
                           long_field(tiff, TIFFTAG_IMAGEWIDTH, 0), channels, call->err));
    TD_TRY(check_claim(call, out));
    if (!pixels) {
        out->type = out->type == SAMPLE_FLOAT16 ? SAMPLE_FLOAT32 : out->type;
        out->shape = upright_shape(out->shape, orientation);
        return TD_OK;
    }

    enum td_status st = plain ? read_samples(call, out) : read_rendered(call, orientation, out);
    if (st != TD_OK)
        return out->data ? st : read_through(call);
    if (plain && photometric == PHOTOMETRIC_MINISWHITE && format == SAMPLEFORMAT_UINT)
        invert_grey(out);
    if (out->type == SAMPLE_FLOAT16)
        TD_TRY(widen_halves(out, call->err));
    return image_turn_upright(out, orientation, call->err);
}

enum td_status decode_tiff(struct encoded_image file, bool pixels, struct samples *out,
                           struct td_error *err)
{
    struct tiff_call call = {.file = {file.data, file.size}, .err = err};
    TD_TRY(open_tiff(&call));
    enum td_status st = TD_OK;
    if (file.place && !TIFFSetSubDirectory(call.tiff, file.place))
        st = fail(&call);
    call.failed = false; /* a bad tag that libtiff has read past costs no pixel */
    if (st == TD_OK)
        st = read_page(&call, pixels, out);
    TIFFClose(call.tiff);
    return st;
}

static bool write_page(TIFF *tiff, const struct samples *image)
{
    static const uint16_t unspecified[UINT8_MAX];
    static const uint16_t alpha[] = {EXTRASAMPLE_UNASSALPHA};
    int channels = image->shape.channels;
    bool colour = channels == 3 || channels == 4;
    int extras = channels - (colour ? 3 : 1);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, (uint32_t)image->shape.height);
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, (uint32_t)image->shape.width);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, channels);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, encodings[image->type].bits);
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, encodings[image->type].format);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, colour ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
    if (extras > 0 && extras <= UINT8_MAX)
        TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, extras, channels == 4 ? alpha : unspecified);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, TIFFDefaultStripSize(tiff, 0));

    size_t row_bytes = samples_size_bytes(image) / (size_t)image->shape.height;
    for (uint32_t y = 0; y < (uint32_t)image->shape.height; y++)
        if (TIFFWriteScanline(tiff, (char *)image->data + y * row_bytes, y, 0) < 0)
            return false;
    return TIFFWriteDirectory(tiff);
}

enum td_status image_append_tiff(const struct samples *image, const char *path, bool big,
                                 struct td_error *err)
{
    struct tiff_call call = {.err = err};
    TIFFOpenOptions *options = make_options(&call);
    if (!options)
        return td_no_memory(err);
    TIFF *tiff = TIFFOpenExt(path, big ? "a8m" : "am", options);
    bool written = tiff && write_page(tiff, image);
    int cause = errno ? errno : EFBIG;
    if (tiff)
        TIFFClose(tiff);
    TIFFOpenOptionsFree(options);
    errno = cause;
    return written ? TD_OK : td_fail_errno(err, TD_IO, "writing %s", path);
}
