#include <errno.h>
#include <stdlib.h>

#include "pipeline/codec/tiff_file.h"

struct tiff_writer {
    struct tiff_file file;
    struct td_error complaint; /* libtiff's, which says less than errno does */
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
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, tiff_encodings[image->type].bits);
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, tiff_encodings[image->type].format);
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

enum td_status tiff_writer_add(struct tiff_writer *writer, const struct samples *image,
                               struct td_error *err)
{
    errno = 0;
    return write_page(writer->file.tiff, image) ? TD_OK
                                                : fail(TIFFFileName(writer->file.tiff), err);
}

void tiff_writer_close(struct tiff_writer *writer)
{
    if (writer)
        TIFFClose(writer->file.tiff);
    free(writer);
}
