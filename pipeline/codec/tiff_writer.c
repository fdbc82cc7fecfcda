#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/codec/tiff_file.h"

struct tiff_writer {
    struct tiff_file file;
    struct td_error complaint; /* libtiff's, which says less than errno does */
    struct buffer scratch;
    bool compresses;
};

static enum td_status fail(const char *path, struct td_error *err)
{
    errno = errno ? errno : EFBIG;
    return td_fail_errno(err, TD_IO, "writing %s", path);
}

enum td_status tiff_writer_open(const char *path, bool big, struct tiff_writer **out,
                                struct td_error *err)
{
    struct tiff_writer *writer = calloc(1, sizeof *writer);
    TIFFOpenOptions *options = writer ? tiff_options(&writer->file) : NULL;
    if (options) {
        writer->file.err = &writer->complaint;
        writer->file.tiff = TIFFOpenExt(path, big ? "w8m" : "wm", options);
    }
    enum td_status st = !options ? td_no_memory(err) : writer->file.tiff ? TD_OK : fail(path, err);
    TIFFOpenOptionsFree(options);
    if (st != TD_OK)
        free(writer);
    *out = st == TD_OK ? writer : NULL;
    return st;
}

/* All but the range of values to display. */
static const char *imagej_description(const char *text, struct buffer *out)
{
    buffer_clear(out);
    while (*text) {
        size_t length = strcspn(text, "\n");
        if (strncmp(text, "min=", 4) != 0 && strncmp(text, "max=", 4) != 0)
            buffer_printf(out, "%.*s\n", (int)length, text);
        text += length + (text[length] == '\n');
    }
    return buffer_text(out);
}

/* ImageJ's description speaks only of the pages. Others, such as OME's and tifffile's, also state
 * the size and type of each, or that they are stored without directories. */
static void describe(struct tiff_writer *writer, const struct samples *image,
                     const struct tiff_tags *tags)
{
    TIFF *tiff = writer->file.tiff;
    if (tags->x_resolution > 0 && tags->y_resolution > 0) {
        TIFFSetField(tiff, TIFFTAG_XRESOLUTION, tags->x_resolution);
        TIFFSetField(tiff, TIFFTAG_YRESOLUTION, tags->y_resolution);
        TIFFSetField(tiff, TIFFTAG_RESOLUTIONUNIT, tags->unit);
    }
    const char *text = tags->description;
    if (text && strncmp(text, "ImageJ=", 7) == 0) {
        TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, imagej_description(text, &writer->scratch));
        /* ImageJ takes such a stack, if it is not compressed, to have no gaps between its pages. */
        writer->compresses |= strstr(text, "\nimages=") != NULL;
    } else if (text && shape_equal(tags->shape, image->shape) && tags->type == image->type &&
               !strstr(text, "\"truncated\": true")) {
        TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, text);
    }
    if (writer->compresses) {
        TIFFSetField(tiff, TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE);
        TIFFSetField(tiff, TIFFTAG_ZIPQUALITY, 1);
    }
}

static bool write_rows(TIFF *tiff, const struct samples *image)
{
    size_t row_bytes = samples_size_bytes(image) / (size_t)image->shape.height;
    for (uint32_t y = 0; y < (uint32_t)image->shape.height; y++)
        if (TIFFWriteScanline(tiff, (char *)image->data + y * row_bytes, y, 0) < 0)
            return false;
    return true;
}

static bool write_planes(TIFF *tiff, const struct samples *image, struct buffer *scratch)
{
    size_t bytes = sample_type_info(image->type).size_bytes, width = (size_t)image->shape.width;
    size_t channels = (size_t)image->shape.channels;
    scratch->size = 0;
    char *row = buffer_extend(scratch, width * bytes);
    for (size_t c = 0; row && c < channels; c++)
        for (uint32_t y = 0; y < (uint32_t)image->shape.height; y++) {
            for (size_t x = 0; x < width; x++)
                memcpy(row + x * bytes,
                       (const char *)image->data + ((y * width + x) * channels + c) * bytes, bytes);
            if (TIFFWriteScanline(tiff, row, y, (uint16_t)c) < 0)
                return false;
        }
    return row;
}

static void set_palette(TIFF *tiff, const struct palette *palette)
{
    uint16_t parts[3][COUNT_OF(palette->colours)] = {0};
    for (int i = 0; i < 3 * palette->count; i++)
        parts[i % 3][i / 3] = palette->colours[i / 3][i % 3] * (UINT16_MAX / UINT8_MAX);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_PALETTE);
    TIFFSetField(tiff, TIFFTAG_COLORMAP, parts[0], parts[1], parts[2]);
}

static bool write_page(struct tiff_writer *writer, const struct samples *image,
                       const struct tiff_tags *tags)
{
    TIFF *tiff = writer->file.tiff;
    static const uint16_t unspecified[UINT8_MAX];
    static const uint16_t alpha[] = {EXTRASAMPLE_UNASSALPHA};
    int channels = image->shape.channels;
    bool alike = channels == tags->shape.channels, planar = alike && tags->planar;
    bool colour = (channels == 3 || channels == 4) && !(alike && tags->grey_channels);
    int extras = channels - (colour ? 3 : 1);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, (uint32_t)image->shape.height);
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, (uint32_t)image->shape.width);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, channels);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, tiff_encodings[image->type].bits);
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, tiff_encodings[image->type].format);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, planar ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, colour ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
    if (tags->palette)
        set_palette(tiff, tags->palette);
    if (extras > 0 && extras <= UINT8_MAX)
        TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, extras, colour ? alpha : unspecified);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, TIFFDefaultStripSize(tiff, 0));

    return planar ? write_planes(tiff, image, &writer->scratch) : write_rows(tiff, image);
}

enum td_status tiff_writer_add(struct tiff_writer *writer, const struct samples *image,
                               const struct tiff_tags *tags, struct td_error *err)
{
    TIFF *tiff = writer->file.tiff;
    errno = 0;
    describe(writer, image, tags);
    bool written = write_page(writer, image, tags) && TIFFWriteDirectory(tiff);
    TD_TRY(buffer_status(&writer->scratch, err));
    return written ? TD_OK : fail(TIFFFileName(tiff), err);
}

void tiff_writer_close(struct tiff_writer *writer)
{
    if (!writer)
        return;
    TIFFClose(writer->file.tiff);
    buffer_free(&writer->scratch);
    free(writer);
}
