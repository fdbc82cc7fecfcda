/* What image.c and the file of each format ask of each other. */
#pragma once

#include "pipeline/codec/image.h"

enum { DEFLATE_BEST_RATIO = 1032 };

struct encoded_image {
    const uint8_t *data;
    size_t size;
    uint64_t place; /* of a TIFF's page; 0 for the first */
};

/* Each sets the type and shape of `out`. With `pixels` it also sets out->data, which the caller
 * frees whatever the outcome. Without the memory for that it still reads the file through, so that
 * a damaged file is TD_BAD_DATA on every machine. */
enum td_status decode_png(struct encoded_image file, bool pixels, struct samples *out,
                          struct td_error *err);
enum td_status decode_jpeg(struct encoded_image file, bool pixels, struct samples *out,
                           struct td_error *err);
enum td_status decode_tiff(struct encoded_image file, bool pixels, struct samples *out,
                           struct td_error *err);
enum td_status decode_bmp(struct encoded_image file, bool pixels, struct samples *out,
                          struct td_error *err);

enum td_status decode_jpeg_window(struct encoded_image file, struct window window,
                                  struct samples *out, struct td_error *err);
enum td_status list_tiff_pages(struct encoded_image file, struct buffer *places,
                               struct td_error *err);

/* Sets the shape, unless it is empty or past the limit. */
enum td_status image_set_shape(struct samples *image, uint64_t height, uint64_t width, int channels,
                               struct td_error *err);
/* Refuses a header that asks for much memory, `wanted_bytes`, when the file has only `share` of
 * the least data that could fill it. A small lie is left for the decoder to find. */
enum td_status image_check_claim(double wanted_bytes, double share, struct td_error *err);
/* Sets image->data to uninitialised memory for its type and shape. */
enum td_status image_allocate(struct samples *image, struct td_error *err);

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
