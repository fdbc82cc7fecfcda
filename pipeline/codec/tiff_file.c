#include "pipeline/codec/tiff_file.h"

#include <errno.h>
#include <float.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>

/* A page's place is the offset of its directory, or this plus its number among the slices that lie
 * one after another behind the first directory. */
#define SLICE ((uint64_t)1 << 63)

enum { MAX_PAGES = 1 << 20 }; /* as in libtiff */

const struct tiff_encoding tiff_encodings[SAMPLE_TYPE_COUNT] = {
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

static bool says(const char *message, const char *pattern)
{
    return fnmatch(pattern, message, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static void note_failure(struct tiff_file *file, const char *message)
{
    if (!file->failed)
        td_error_set(file->err, "damaged TIFF: %s", message);
    file->failed = true;
    /* libtiff has no codes for its errors, and errno may be stale. */
    file->out_of_memory |= errno == ENOMEM && says(message, "*@(memory|no space|alloc)*");
}

/* libtiff reads past a bad tag, as if it were absent. Few of them decide what the pixels mean. */
static bool loses_vital_tag(const char *message)
{
    return says(message, "*\"@(Predictor|PhotometricInterpretation|FillOrder|ColorMap)\"*ignored*");
}

TD_PRINTF(4, 0)
static int on_error(TIFF *tiff, void *context, const char *module, const char *format, va_list args)
{
    (void)tiff;
    (void)module;
    struct tiff_file *file = context;
    char message[256];
    vsnprintf(message, sizeof message, format, args);
    if (file->decoding || loses_vital_tag(message))
        note_failure(file, message);
    else if (!file->failed) { /* it matters only if the call then fails */
        note_failure(file, message);
        file->failed = false;
    }
    return 1;
}

/* The harmless ones are about an old or odd way of coding that libtiff does follow. */
TD_PRINTF(4, 0)
static int on_warning(TIFF *tiff, void *context, const char *module, const char *format,
                      va_list args)
{
    (void)tiff;
    (void)module;
    struct tiff_file *file = context;
    char message[256];
    vsnprintf(message, sizeof message, format, args);
    if (file->decoding ? !says(message, "*@(old-style|not terminated with EOI|progressive "
                                        "mode|subsampling|8-bit colormap|JPEG strip size exceeds)*")
                       : loses_vital_tag(message))
        note_failure(file, message);
    return 1;
}

enum td_status tiff_fail(struct tiff_file *file)
{
    return file->out_of_memory ? td_no_memory(file->err) : TD_BAD_DATA;
}

TIFFOpenOptions *tiff_options(struct tiff_file *file)
{
    errno = 0;
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (options) {
        TIFFOpenOptionsSetErrorHandlerExtR(options, on_error, file);
        TIFFOpenOptionsSetWarningHandlerExtR(options, on_warning, file);
    }
    return options;
}

/* libtiff wants a function to write with, which it never calls in these modes. */
static enum td_status open_bytes(struct tiff_file *file, struct encoded_image image,
                                 const char *mode, struct td_error *err)
{
    *file = (struct tiff_file){.bytes = {image.data, image.size}, .err = err};
    td_error_set(err, "damaged TIFF"); /* should libtiff fail without a word */
    TIFFOpenOptions *options = tiff_options(file);
    if (!options)
        return td_no_memory(err);
    file->tiff = TIFFClientOpenExt("picture", mode, &file->bytes, read_bytes, read_bytes, seek,
                                   close_nothing, measure, NULL, NULL, options);
    TIFFOpenOptionsFree(options);
    return file->tiff ? TD_OK : tiff_fail(file);
}

static uint64_t slice_bytes(TIFF *tiff)
{
    bool planar =
        tiff_short(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_SEPARATE;
    return TIFFVStripSize64(tiff, tiff_long(tiff, TIFFTAG_IMAGELENGTH, 0)) *
           (planar ? tiff_short(tiff, TIFFTAG_SAMPLESPERPIXEL, 1) : 1);
}

/* To save room, or to pass 4 GiB, ImageJ and tifffile describe only the first slice of a stack, and
 * say so in its description. Other programs copy that description into a file of one slice. */
static enum td_status list_slices(struct tiff_file *file, struct buffer *places)
{
    TIFF *tiff = file->tiff;
    const char *description = "";
    TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &description);
    const char *images =
        strncmp(description, "ImageJ=", 7) == 0 ? strstr(description, "\nimages=") : NULL;
    uint64_t first = TIFFGetStrileOffset(tiff, 0), size = slice_bytes(tiff);
    if ((!images && !strstr(description, "\"truncated\": true")) || TIFFIsTiled(tiff) ||
        tiff_short(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE) != COMPRESSION_NONE || size == 0 ||
        first < TIFFCurrentDirOffset(tiff) || first > file->bytes.size ||
        file->bytes.size - first <= size + size % 2)
        return TD_OK;
    uint64_t held = file->bytes.size - first;
    uint64_t count =
        images ? strtoull(images + strlen("\nimages="), NULL, 10) : (held - 1) / size + 1;
    if (count > held / size)
        return td_fail(file->err, TD_BAD_DATA,
                       "damaged TIFF: the stack is cut short, after %llu of its slices",
                       (unsigned long long)(held / size));
    if (count > MAX_PAGES)
        return td_fail(file->err, TD_BAD_DATA, "the stack is over the limit of %d pages",
                       MAX_PAGES);
    for (uint64_t i = 1; i < count; i++)
        buffer_append(places, &(uint64_t){SLICE + i}, sizeof(uint64_t));
    return TD_OK;
}

static bool is_page(TIFF *tiff)
{
    return !(tiff_long(tiff, TIFFTAG_SUBFILETYPE, 0) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK));
}

static enum td_status list_directories(struct tiff_file *file, struct buffer *places)
{
    TIFF *tiff = file->tiff;
    size_t before = places->size;
    bool alone = TIFFLastDirectory(tiff), has_hidden_picture = false;
    for (;;) {
        uint64_t place = TIFFCurrentDirOffset(tiff), *offsets;
        uint16_t count;
        if (is_page(tiff))
            buffer_append(places, &place, sizeof place);
        has_hidden_picture |= TIFFGetField(tiff, TIFFTAG_SUBIFD, &count, &offsets);
        if (TIFFLastDirectory(tiff))
            break;
        file->failed = false; /* that is the business of whoever opens the page */
        if (!TIFFReadDirectory(tiff))
            return tiff_fail(file);
    }
    if (places->size > before)
        return alone ? list_slices(file, places) : TD_OK;
    if (has_hidden_picture)
        return td_fail(file->err, TD_BAD_DATA, "its content is %s", format_advice_for_name(".dng"));
    buffer_append(places, &(uint64_t){0}, sizeof(uint64_t)); /* nothing but a thumbnail */
    return TD_OK;
}

enum td_status list_tiff_pages(struct encoded_image image, struct buffer *places,
                               struct td_error *err)
{
    struct tiff_file file;
    TD_TRY(open_bytes(&file, image, "r", err));
    enum td_status st = list_directories(&file, places);
    TIFFClose(file.tiff);
    return st == TD_OK ? buffer_status(places, err) : st;
}

enum td_status tiff_open_page(struct tiff_file *file, struct encoded_image image,
                              struct td_error *err)
{
    /* With "h" the first directory, which can grow with the count of pages, is not read. */
    bool has_directory = image.place > 0 && image.place < SLICE;
    TD_TRY(open_bytes(file, image, has_directory ? "rh" : "r", err));
    if (has_directory && !TIFFSetSubDirectory(file->tiff, image.place))
        file->failed = true;
    uint64_t skipped = image.place > SLICE ? (image.place - SLICE) * slice_bytes(file->tiff) : 0;
    if (file->failed || skipped >= image.size) {
        TIFFClose(file->tiff);
        return tiff_fail(file);
    }
    /* The first slice's offsets then lead to this one. */
    file->bytes = (struct memory_file){image.data + skipped, image.size - skipped, 0};
    return TD_OK;
}

enum td_status tiff_skip_pages(struct encoded_image *image, int count, struct td_error *err)
{
    if (image->place > SLICE) {
        image->place += (uint64_t)count;
        return TD_OK;
    }
    struct tiff_file file;
    TD_TRY(tiff_open_page(&file, *image, err));
    bool has_slices = TIFFLastDirectory(file.tiff), read = true;
    for (int left = count; !has_slices && read && left > 0; left -= read && is_page(file.tiff))
        read = TIFFReadDirectory(file.tiff);
    image->place = has_slices ? SLICE + (uint64_t)count : TIFFCurrentDirOffset(file.tiff);
    TIFFClose(file.tiff);
    return read ? TD_OK : tiff_fail(&file);
}

/* Some versions of libtiff know this tag, and others give it as an unknown one, with a count. */
static struct nodata read_nodata(TIFF *tiff, enum sample_type type)
{
    const TIFFField *field = TIFFFindField(tiff, TIFFTAG_GDAL_NODATA, TIFF_ANY);
    uint16_t colours = tiff_short(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    const char *stored = NULL;
    uint32_t size = 0;
    if (!field || TIFFFieldDataType(field) != TIFF_ASCII || type == SAMPLE_TYPE_COUNT ||
        (colours != PHOTOMETRIC_MINISBLACK && colours != PHOTOMETRIC_RGB))
        return (struct nodata){0};
    if (TIFFFieldPassCount(field))
        TIFFGetField(tiff, TIFFTAG_GDAL_NODATA, &size, &stored);
    else if (TIFFGetField(tiff, TIFFTAG_GDAL_NODATA, &stored) && stored)
        size = (uint32_t)strlen(stored);
    char text[400] = "", *end;
    if (stored)
        memcpy(text, stored, size < sizeof text ? size : sizeof text - 1);
    double value = strtod(text, &end);
    /* The largest float is often written with too few digits. */
    if (type == SAMPLE_FLOAT32 && isfinite(value))
        value = fabs(value) > 0.99999 * FLT_MAX ? copysign(FLT_MAX, value) : (float)value;
    return (struct nodata){end > text, value};
}

enum td_status tiff_read_tags(const void *data, size_t size, uint64_t place, struct tiff_tags *out,
                              struct td_error *err)
{
    struct tiff_file file;
    TD_TRY(tiff_open_page(&file, (struct encoded_image){data, size, .place = place}, err));
    TIFF *tiff = file.tiff;
    float x = 0, y = 0;
    const char *description = NULL;
    TIFFGetField(tiff, TIFFTAG_XRESOLUTION, &x);
    TIFFGetField(tiff, TIFFTAG_YRESOLUTION, &y);
    if (place < SLICE)
        TIFFGetField(tiff, TIFFTAG_IMAGEDESCRIPTION, &description);
    bool sideways = tiff_short(tiff, TIFFTAG_ORIENTATION, 0) >= ORIENTATION_LEFTTOP;
    *out = (struct tiff_tags){
        .x_resolution = sideways ? y : x,
        .y_resolution = sideways ? x : y,
        .unit = tiff_short(tiff, TIFFTAG_RESOLUTIONUNIT, RESUNIT_INCH),
        .grey_channels = tiff_short(tiff, TIFFTAG_PHOTOMETRIC, 0) <= PHOTOMETRIC_MINISBLACK,
        .planar = tiff_short(tiff, TIFFTAG_PLANARCONFIG, 0) == PLANARCONFIG_SEPARATE,
        .description = description ? strdup(description) : NULL,
        .shape = shape_of_image((int)tiff_long(tiff, TIFFTAG_IMAGELENGTH, 0),
                                (int)tiff_long(tiff, TIFFTAG_IMAGEWIDTH, 0),
                                tiff_short(tiff, TIFFTAG_SAMPLESPERPIXEL, 1)),
    };
    uint16_t format = tiff_short(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
    uint16_t bits = tiff_short(tiff, TIFFTAG_BITSPERSAMPLE, 1);
    while (out->type < SAMPLE_TYPE_COUNT &&
           (tiff_encodings[out->type].format != format || tiff_encodings[out->type].bits != bits))
        out->type++;
    out->nodata = read_nodata(tiff, out->type);
    TIFFClose(tiff);
    return description && !out->description ? td_no_memory(err) : TD_OK;
}
