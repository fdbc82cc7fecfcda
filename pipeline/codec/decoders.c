#include "pipeline/codec/decoders.h"

#include <inttypes.h>
#include <libexif/exif-data.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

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

enum td_status image_refuse_animation(struct td_error *err)
{
    return td_fail(err, TD_BAD_DATA,
                   "an animation, not a picture; `convert 'FILE[0]' FILE.png` (ImageMagick) saves "
                   "its first frame");
}

enum td_status image_apply_palette(struct encoded_image file, struct samples *image,
                                   const struct palette *palette, struct td_error *err)
{
    if (file.palette) {
        *file.palette = *palette;
        return TD_OK;
    }
    const uint8_t *indices = image->data;
    size_t count = shape_size(image->shape), channels = (size_t)palette->channels;
    for (size_t i = 0; i < count; i++)
        if (indices[i] >= palette->count)
            return td_fail(err, TD_BAD_DATA, "damaged: a pixel has colour %d of a palette of %d",
                           indices[i], palette->count);
    uint8_t *colours = malloc(count * channels + 1);
    if (!colours)
        return td_no_memory(err);
    for (size_t i = 0; i < count; i++)
        memcpy(colours + i * channels, palette->colours[indices[i]], sizeof *palette->colours);
    free(image->data);
    image->data = colours;
    image->shape.channels = palette->channels;
    return TD_OK;
}

enum td_status exif_orientation(const uint8_t *data, size_t size, int *orientation,
                                struct td_error *err)
{
    static const char mark[6] = "Exif"; /* which libexif wants, and only JPEG always has */
    struct buffer marked = {0};
    if (size < sizeof mark || memcmp(data, mark, sizeof mark) != 0)
        buffer_append(&marked, mark, sizeof mark);
    buffer_append(&marked, data, MIN(size, UINT16_MAX)); /* libexif reads no more */
    ExifData *exif = marked.failed
                         ? NULL
                         : exif_data_new_from_data((uint8_t *)marked.data, (unsigned)marked.size);
    buffer_free(&marked);
    if (!exif)
        return td_no_memory(err);
    const ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2)
        *orientation = exif_get_short(entry->data, exif_data_get_byte_order(exif));
    exif_data_unref(exif);
    return TD_OK;
}
