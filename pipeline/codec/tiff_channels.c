/* A picture whose channels are pages of a TIFF. */
#include <stdlib.h>

#include "pipeline/codec/tiff_file.h"

static enum td_status put_channel(const struct samples *page, int channel, struct samples *out,
                                  struct td_error *err)
{
    if (page->type != out->type || page->shape.height != out->shape.height ||
        page->shape.width != out->shape.width || page->shape.channels != 1)
        return td_fail(
            err, TD_BAD_DATA, "the page of channel %d is %s of %s, but expected %dx%dx1 of %s",
            channel + 1, shape_format(page->shape).text, sample_type_info(page->type).name,
            out->shape.height, out->shape.width, sample_type_info(out->type).name);
    size_t bytes = sample_type_info(out->type).size_bytes, step = (size_t)out->shape.channels;
    for (size_t i = 0, count = shape_size(page->shape); i < count; i++)
        memcpy((char *)out->data + (i * step + (size_t)channel) * bytes,
               (const char *)page->data + i * bytes, bytes);
    return TD_OK;
}

static enum td_status add_channel(struct encoded_image file, int channel, int channels,
                                  struct samples *out, struct td_error *err)
{
    struct samples page = {0};
    enum td_status st = decode_tiff(file, true, &page, err);
    if (st == TD_OK && channel == 0) {
        out->type = page.type;
        st = image_set_shape(out, (uint64_t)page.shape.height, (uint64_t)page.shape.width, channels,
                             err);
    }
    if (st == TD_OK && channel == 0)
        st = image_allocate(out, err);
    if (st == TD_OK)
        st = put_channel(&page, channel, out, err);
    free(page.data);
    return st;
}

enum td_status tiff_decode_channels(const void *data, size_t size, uint64_t place,
                                    struct channel_pages channels, struct samples *out,
                                    struct td_error *err)
{
    struct encoded_image file = {data, size, place, NULL};
    *out = (struct samples){0};
    enum td_status st = TD_OK;
    for (int i = 0; st == TD_OK && i < channels.count; i++) {
        if (i > 0)
            st = tiff_skip_pages(&file, channels.stride, err);
        if (st == TD_OK)
            st = add_channel(file, i, channels.count, out, err);
    }
    if (st != TD_OK) {
        free(out->data);
        out->data = NULL;
    }
    return st;
}

enum td_status tiff_writer_add_channels(struct tiff_writer *writer, const struct samples *image,
                                        const struct tiff_tags *tags, struct td_error *err)
{
    struct shape shape = image->shape;
    struct samples page = {image->type, shape_of_image(shape.height, shape.width, 1), NULL};
    struct tiff_tags own = *tags;
    size_t bytes = sample_type_info(image->type).size_bytes, channels = (size_t)shape.channels;
    enum td_status st = image_allocate(&page, err);
    for (size_t channel = 0; st == TD_OK && channel < channels; channel++) {
        for (size_t i = 0, count = shape_size(page.shape); i < count; i++)
            memcpy((char *)page.data + i * bytes,
                   (const char *)image->data + (i * channels + channel) * bytes, bytes);
        st = tiff_writer_add(writer, &page, &own, err);
        own.description = NULL;
    }
    free(page.data);
    return st;
}
