/* What image.c and the file of each format ask of each other. */
#pragma once

#include <assert.h>

#include "pipeline/codec/image.h"

/* Bounds on what one byte can stand for. The last is Zstandard's. */
enum { DEFLATE_BEST_RATIO = 1032, LZW_BEST_RATIO = 4096, BEST_RATIO_OF_ALL = 32768 };

struct encoded_image {
    const uint8_t *data;
    size_t size;
    uint64_t place;          /* of a TIFF's page; 0 for the first */
    struct palette *palette; /* if set, a picture with a palette gives its indices, and that here */
};

/* Each sets the type and shape of `out`. With `pixels` it also sets out->data, which the caller
 * frees whatever the outcome. Without the memory for that it still reads the file through, so that
 * a damaged file is TD_BAD_DATA on every machine. */
typedef enum td_status image_decoder(struct encoded_image file, bool pixels, struct samples *out,
                                     struct td_error *err);
image_decoder decode_png, decode_jpeg, decode_tiff, decode_bmp, decode_gif, decode_webp, decode_pnm;

enum td_status decode_jpeg_window(struct encoded_image file, struct window window,
                                  struct samples *out, struct td_error *err);
enum td_status list_tiff_pages(struct encoded_image image, struct buffer *places,
                               struct td_error *err);

/* Sets the shape, unless it is empty or past the limit. */
enum td_status image_set_shape(struct samples *image, uint64_t height, uint64_t width, int channels,
                               struct td_error *err);
/* Refuses a header that asks for much memory, `wanted_bytes`, when the file has only `share` of
 * the least data that could fill it. A small lie is left for the decoder to find. */
enum td_status image_check_claim(double wanted_bytes, double share, struct td_error *err);
/* Sets image->data to uninitialised memory for its type and shape. */
enum td_status image_allocate(struct samples *image, struct td_error *err);

enum td_status image_refuse_animation(struct td_error *err);

/* Replaces a picture of one-byte indices by their colours, unless `file` asks for the palette. */
enum td_status image_apply_palette(struct encoded_image file, struct samples *image,
                                   const struct palette *palette, struct td_error *err);

/* Value `index` of a row whose values have up to 32 `bits` each, the highest first. */
static inline uint32_t packed_value(const uint8_t *row, size_t index, uint32_t bits)
{
    size_t end = (index + 1) * bits;
    uint64_t window = 0;
    for (size_t at = index * bits / 8; at * 8 < end; at++)
        window = window << 8 | row[at];
    return (uint32_t)(window >> (-end & 7) & (((uint64_t)1 << bits) - 1));
}

/* The least type in which each value from 0 to `white` keeps its share of the full scale: exactly,
 * or else more closely than a float can tell. */
static inline enum sample_type type_for_white(uint32_t white)
{
    return UINT8_MAX % white == 0    ? SAMPLE_UINT8
           : UINT16_MAX % white == 0 ? SAMPLE_UINT16
                                     : SAMPLE_UINT32;
}

/* Sets a sample of that type. */
static inline void set_stretched(struct samples *image, size_t index, uint32_t value,
                                 uint32_t white)
{
    assert(white > 0);
    if (image->type == SAMPLE_UINT8)
        ((uint8_t *)image->data)[index] = (uint8_t)(value * (UINT8_MAX / white));
    else if (image->type == SAMPLE_UINT16)
        ((uint16_t *)image->data)[index] = (uint16_t)(value * (UINT16_MAX / white));
    else
        ((uint32_t *)image->data)[index] = (uint32_t)((uint64_t)value * UINT32_MAX / white);
}

/* Sets `orientation` if the EXIF data states one. */
enum td_status exif_orientation(const uint8_t *data, size_t size, int *orientation,
                                struct td_error *err);

static inline bool orientation_transposes(int orientation)
{
    return orientation >= 5 && orientation <= 8;
}

static inline struct shape upright_shape(struct shape stored, int orientation)
{
    return orientation_transposes(orientation)
               ? shape_of_image(stored.width, stored.height, stored.channels)
               : stored;
}

/* Where a window of the upright picture lies in the stored one. */
struct window stored_window(struct window upright, struct shape stored, int orientation);
