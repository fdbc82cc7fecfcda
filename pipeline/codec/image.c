#include "pipeline/codec/image.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/codec/decoders.h"
#include "pipeline/codec/transform.h"

enum td_status image_set_shape(struct samples *image, uint64_t height, uint64_t width, int channels,
                               struct td_error *err)
{
    if (height == 0 || width == 0 || channels < 1)
        return td_fail(err, TD_BAD_DATA, "the picture has no pixels");
    /* Every four channels count as a pixel, so that many channels cannot evade the limit. */
    int planes = (channels + 3) / 4;
    if ((double)height * (double)width * planes > MAX_IMAGE_PIXELS)
        return td_fail(err, TD_BAD_DATA,
                       "a picture of %" PRIu64 "x%" PRIu64 "x%d is over the limit of %d megapixels",
                       height, width, channels, MAX_IMAGE_PIXELS / 1000000);
    image->shape = shape_of_image((int)height, (int)width, channels);
    return TD_OK;
}

enum td_status image_check_claim(double wanted_bytes, double share, struct td_error *err)
{
    if (wanted_bytes < 4e6 || share >= 1)
        return TD_OK;
    return td_fail(err, TD_BAD_DATA,
                   "damaged or cut short: too little data for the %.0f MB of "
                   "pixels that it declares",
                   wanted_bytes / 1e6);
}

enum td_status image_allocate(struct samples *image, struct td_error *err)
{
    image->data = malloc(samples_size_bytes(image));
    return image->data ? TD_OK : td_no_memory(err);
}

static enum td_status decode_format(struct encoded_image file, bool pixels, struct samples *out,
                                    struct td_error *err)
{
    enum file_format format = format_of_content(file.data, file.size);
    switch (format) {
    case FORMAT_PNG:
        return decode_png(file, pixels, out, err);
    case FORMAT_JPEG:
        return decode_jpeg(file, pixels, out, err);
    case FORMAT_TIFF:
        return decode_tiff(file, pixels, out, err);
    case FORMAT_BMP:
        return decode_bmp(file, pixels, out, err);
    case FORMAT_UNKNOWN:
        return td_fail(err, TD_BAD_DATA, "%s",
                       file.size ? "not a PNG, JPEG, TIFF or BMP picture" : "the file is empty");
    default:
        return td_fail(err, TD_BAD_DATA, "its content is %s, not a PNG, JPEG, TIFF or BMP picture",
                       format_name(format));
    }
}

static enum td_status drop_on_failure(enum td_status st, struct samples *image)
{
    if (st != TD_OK) {
        free(image->data);
        image->data = NULL;
    }
    return st;
}

enum td_status image_list_pages(const void *data, size_t size, struct buffer *places,
                                struct td_error *err)
{
    if (format_of_content(data, size) == FORMAT_TIFF)
        return list_tiff_pages((struct encoded_image){data, size, 0}, places, err);
    buffer_append(places, &(uint64_t){0}, sizeof(uint64_t));
    return buffer_status(places, err);
}

static enum td_status find_page(struct encoded_image *file, int page, int *pages,
                                struct td_error *err)
{
    struct buffer places = {0};
    enum td_status st = image_list_pages(file->data, file->size, &places, err);
    *pages = (int)(places.size / sizeof file->place);
    if (st == TD_OK && (page < 0 || page >= *pages))
        st = td_fail(err, TD_BAD_DATA, "there is no page %d", page + 1);
    if (st == TD_OK)
        memcpy(&file->place, places.data + (size_t)page * sizeof file->place, sizeof file->place);
    buffer_free(&places);
    return st;
}

enum td_status image_probe(const void *data, size_t size, int page, struct image_info *out,
                           struct td_error *err)
{
    struct encoded_image file = {data, size, 0};
    struct samples image = {0};
    int pages;
    TD_TRY(find_page(&file, page, &pages, err));
    TD_TRY(decode_format(file, false, &image, err));
    *out = (struct image_info){format_of_content(data, size), image.type, image.shape, pages};
    return TD_OK;
}

enum td_status image_decode_at(const void *data, size_t size, uint64_t place, struct samples *out,
                               struct td_error *err)
{
    struct encoded_image file = {data, size, place};
    *out = (struct samples){0};
    return drop_on_failure(decode_format(file, true, out, err), out);
}

enum td_status image_decode(const void *data, size_t size, int page, struct samples *out,
                            struct td_error *err)
{
    struct encoded_image file = {data, size, 0};
    int pages;
    *out = (struct samples){0};
    TD_TRY(find_page(&file, page, &pages, err));
    return image_decode_at(data, size, file.place, out, err);
}

enum td_status image_decode_window(const void *data, size_t size, struct window window,
                                   struct samples *out, struct td_error *err)
{
    *out = (struct samples){0};
    if (format_of_content(data, size) == FORMAT_JPEG) {
        struct encoded_image file = {data, size, 0};
        return drop_on_failure(decode_jpeg_window(file, window, out, err), out);
    }
    TD_TRY(image_decode(data, size, 0, out, err));
    image_crop(out, window);
    return TD_OK;
}
