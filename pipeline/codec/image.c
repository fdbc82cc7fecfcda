#include "pipeline/codec/image.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/codec/decoders.h"
#include "pipeline/codec/transform.h"

static enum td_status decode_format(struct encoded_image file, bool pixels, struct samples *out,
                                    struct td_error *err)
{
    static image_decoder *const decoders[] = {
        [FORMAT_PNG] = decode_png, [FORMAT_JPEG] = decode_jpeg, [FORMAT_TIFF] = decode_tiff,
        [FORMAT_BMP] = decode_bmp, [FORMAT_GIF] = decode_gif,   [FORMAT_WEBP] = decode_webp,
        [FORMAT_PNM] = decode_pnm,
    };
    enum file_format format = format_of_content(file.data, file.size);
    if (!format_is_image(format))
        return format_refuse(file.data, file.size, "a " PICTURE_FORMATS " picture", err);
    return decoders[format](file, pixels, out, err);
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
        return list_tiff_pages((struct encoded_image){data, size, 0, NULL}, places, err);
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
    struct encoded_image file = {data, size, 0, NULL};
    struct samples image = {0};
    int pages;
    TD_TRY(find_page(&file, page, &pages, err));
    TD_TRY(decode_format(file, false, &image, err));
    *out = (struct image_info){format_of_content(data, size), image.type, image.shape, pages};
    return TD_OK;
}

enum td_status image_decode_indexed(const void *data, size_t size, uint64_t place,
                                    struct samples *out, struct palette *palette,
                                    struct td_error *err)
{
    struct encoded_image file = {data, size, place, palette};
    *out = (struct samples){0};
    return drop_on_failure(decode_format(file, true, out, err), out);
}

enum td_status image_decode_at(const void *data, size_t size, uint64_t place, struct samples *out,
                               struct td_error *err)
{
    return image_decode_indexed(data, size, place, out, NULL, err);
}

enum td_status image_decode(const void *data, size_t size, int page, struct samples *out,
                            struct td_error *err)
{
    struct encoded_image file = {data, size, 0, NULL};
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
        struct encoded_image file = {data, size, 0, NULL};
        return drop_on_failure(decode_jpeg_window(file, window, out, err), out);
    }
    TD_TRY(image_decode(data, size, 0, out, err));
    image_crop(out, window);
    return TD_OK;
}
