/* libtiff, with what it reports turned into our errors. */
#pragma once

#include <tiffio.h>

#include "pipeline/codec/decoders.h"
#include "pipeline/codec/memory_file.h"

struct tiff_file {
    struct memory_file bytes;
    TIFF *tiff;
    bool decoding; /* pixels, not tags: nearly every complaint then means that some are made up */
    bool failed;   /* a complaint that matters is in `err` */
    bool out_of_memory;
    struct td_error *err;
};

/* For TIFFOpenExt; NULL without memory. `file` must outlive the TIFF. */
TIFFOpenOptions *tiff_options(struct tiff_file *file);
/* The status for a call to libtiff that has failed. */
enum td_status tiff_fail(struct tiff_file *file);

/* Opens the page at `image.place`. On TD_OK the caller calls TIFFClose. */
enum td_status tiff_open_page(struct tiff_file *file, struct encoded_image image,
                              struct td_error *err);

/* Moves `image->place` on by `count` of the pages that list_tiff_pages gives. */
enum td_status tiff_skip_pages(struct encoded_image *image, int count, struct td_error *err);

static inline uint16_t tiff_short(TIFF *tiff, uint32_t tag, uint16_t fallback)
{
    TIFFGetField(tiff, tag, &fallback);
    return fallback;
}

static inline uint32_t tiff_long(TIFF *tiff, uint32_t tag, uint32_t fallback)
{
    TIFFGetField(tiff, tag, &fallback);
    return fallback;
}

struct tiff_encoding {
    uint16_t format, bits;
};

extern const struct tiff_encoding tiff_encodings[SAMPLE_TYPE_COUNT];
