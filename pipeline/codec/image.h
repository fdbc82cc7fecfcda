/* Pictures, to and from memory. Any thread; nothing is printed.
 *
 * A decoded picture is upright and has 1 (grey), 2 (grey, alpha), 3 (RGB) or 4 (RGB, alpha)
 * channels; only a TIFF can have more. Palettes and CMYK become RGB, 8 and 16 bits stay as they
 * are, and other depths are stretched to the least unsigned type that loses nothing. A TIFF can
 * also give other types. Gamma and colour profiles are ignored. A cut or corrupt file is
 * TD_BAD_DATA; the caller adds the file's name. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "pipeline/codec/format.h"
#include "pipeline/codec/samples.h"

enum { MAX_IMAGE_PIXELS = 256 * 1000 * 1000 };

/* What decoding would give. */
struct image_info {
    enum file_format format;
    enum sample_type type;
    struct shape shape;
    int pages; /* more than 1 only in a TIFF, whose thumbnails do not count */
};

/* Reads headers only. `page` counts from 0. */
enum td_status image_probe(const void *data, size_t size, int page, struct image_info *out,
                           struct td_error *err);

/* On TD_OK the caller frees out->data; otherwise it is NULL. */
enum td_status image_decode(const void *data, size_t size, int page, struct samples *out,
                            struct td_error *err);

/* Finding a TIFF's page by number reads all the pages' headers. To visit many, list them once:
 * this appends a uint64_t per page to `places`, each of which image_decode_at takes. */
enum td_status image_list_pages(const void *data, size_t size, struct buffer *places,
                                struct td_error *err);
enum td_status image_decode_at(const void *data, size_t size, uint64_t place, struct samples *out,
                               struct td_error *err);
/* The same, but a picture with a palette of up to 256 colours gives its indices, and sets
 * `palette`. The first page's place may be given as 0. */
enum td_status image_decode_indexed(const void *data, size_t size, uint64_t place,
                                    struct samples *out, struct palette *palette,
                                    struct td_error *err);

/* How the channels of one picture lie among a TIFF's pages: each is `stride` after the last. */
struct channel_pages {
    int count, stride;
};

/* As image_decode_at, for the picture whose first channel is at `place`. */
enum td_status tiff_decode_channels(const void *data, size_t size, uint64_t place,
                                    struct channel_pages channels, struct samples *out,
                                    struct td_error *err);

/* The value that marks where nothing was measured. It may be NaN. */
struct nodata {
    bool declared;
    double value;
};

struct window {
    int top, left, height, width;
};

/* The same values as image_decode of page 0 has in `window`, which must lie inside the picture.
 * A JPEG from image_index_jpeg costs about the window's rows; all else costs a whole decode. */
enum td_status image_decode_window(const void *data, size_t size, struct window window,
                                   struct samples *out, struct td_error *err);

/* Appends the JPEG, recoded without loss so that decoding can begin at any row. */
enum td_status image_index_jpeg(const void *data, size_t size, struct buffer *out,
                                struct td_error *err);

enum png_effort { PNG_EFFORT_FAST, PNG_EFFORT_SMALL };

/* Appends a PNG. `image` is uint8 or uint16, with 1 to 4 channels. */
enum td_status image_encode_png(const struct samples *image, enum png_effort effort,
                                struct buffer *out, struct td_error *err);
/* The same, quickly. If the palette has colours, `image` is one channel of uint8 indices. */
enum td_status image_encode_indexed_png(const struct samples *image, const struct palette *palette,
                                        struct buffer *out, struct td_error *err);

/* What a TIFF's page says of itself, beside its pixels. All zeros say nothing. */
struct tiff_tags {
    double x_resolution, y_resolution; /* pixels per unit, of the upright picture */
    uint16_t unit;
    bool grey_channels, planar; /* its channels are no colours; they are stored one after another */
    char *description;          /* from malloc, or NULL. It holds the axes of a stack. */
    struct shape shape;         /* as stored */
    enum sample_type type;      /* SAMPLE_TYPE_COUNT if it is none of ours */
    struct nodata nodata;       /* GDAL's, as sample_get would give it; never written */
    const struct palette *palette; /* to write with one channel of uint8, or NULL; never read */
};

/* `place` is as for image_decode_at, or 0 for the first page. */
enum td_status tiff_read_tags(const void *data, size_t size, uint64_t place, struct tiff_tags *out,
                              struct td_error *err);

/* Writes a TIFF of pages of any type, over the file at `path`. Past 4 GiB it must be
 * `big`, a BigTIFF. The file is whole after each page. A failure is TD_IO. */
struct tiff_writer;
enum td_status tiff_writer_open(const char *path, bool big, struct tiff_writer **out,
                                struct td_error *err);
/* The page gets as many of `tags` as are true of it. */
enum td_status tiff_writer_add(struct tiff_writer *writer, const struct samples *image,
                               const struct tiff_tags *tags, struct td_error *err);
/* The same, with a page for each channel. */
enum td_status tiff_writer_add_channels(struct tiff_writer *writer, const struct samples *image,
                                        const struct tiff_tags *tags, struct td_error *err);
void tiff_writer_close(struct tiff_writer *writer); /* accepts NULL */
