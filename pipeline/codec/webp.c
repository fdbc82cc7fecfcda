#include <webp/decode.h>
#include <webp/demux.h>

#include "pipeline/codec/decoders.h"
#include "pipeline/codec/transform.h"

/* A blank picture of any size takes a few dozen bytes, so only large ones are held to a ratio. */
enum { UNQUESTIONED_BYTES = 128 << 20 };

static enum td_status fail(VP8StatusCode code, struct td_error *err)
{
    if (code == VP8_STATUS_OUT_OF_MEMORY)
        return td_no_memory(err);
    return td_fail(err, TD_BAD_DATA, "damaged WebP: %s",
                   code == VP8_STATUS_NOT_ENOUGH_DATA ? "the file is cut short"
                                                      : "its data is corrupt");
}

static enum td_status read_orientation(struct encoded_image file, int *orientation,
                                       struct td_error *err)
{
    WebPDemuxState state = WEBP_DEMUX_PARSE_ERROR;
    WebPDemuxer *chunks = WebPDemuxPartial(&(WebPData){file.data, file.size}, &state);
    WebPChunkIterator exif = {0};
    enum td_status st = TD_OK;
    *orientation = 1;
    if (!chunks || state != WEBP_DEMUX_DONE)
        st = fail(chunks ? VP8_STATUS_NOT_ENOUGH_DATA : VP8_STATUS_BITSTREAM_ERROR, err);
    else if (WebPDemuxGetChunk(chunks, "EXIF", 1, &exif))
        st = exif_orientation(exif.chunk.bytes, exif.chunk.size, orientation, err);
    WebPDemuxReleaseChunkIterator(&exif);
    WebPDemuxDelete(chunks);
    return st;
}

enum td_status decode_webp(struct encoded_image file, bool pixels, struct samples *out,
                           struct td_error *err)
{
    WebPDecoderConfig config;
    WebPInitDecoderConfig(&config);
    VP8StatusCode code = WebPGetFeatures(file.data, file.size, &config.input);
    if (code != VP8_STATUS_OK)
        return fail(code, err);
    if (config.input.has_animation)
        return image_refuse_animation(err);
    int orientation, channels = config.input.has_alpha ? 4 : 3;
    TD_TRY(read_orientation(file, &orientation, err));
    out->type = SAMPLE_UINT8;
    TD_TRY(image_set_shape(out, (uint64_t)config.input.height, (uint64_t)config.input.width,
                           channels, err));
    size_t size = samples_size_bytes(out);
    if (size > UNQUESTIONED_BYTES)
        TD_TRY(image_check_claim((double)size, (double)file.size * BEST_RATIO_OF_ALL / (double)size,
                                 err));
    if (!pixels) {
        out->shape = upright_shape(out->shape, orientation);
        return TD_OK;
    }

    uint8_t one_pixel[4];
    enum td_status st = image_allocate(out, err);
    config.output.colorspace = channels == 4 ? MODE_RGBA : MODE_RGB;
    config.output.is_external_memory = 1;
    config.output.u.RGBA = (WebPRGBABuffer){out->data, out->shape.width * channels, size};
    if (st != TD_OK) {
        config.output.u.RGBA = (WebPRGBABuffer){one_pixel, channels, sizeof one_pixel};
        config.options.use_scaling = config.options.scaled_height = config.options.scaled_width = 1;
    }
    code = WebPDecode(file.data, file.size, &config);
    if (code != VP8_STATUS_OK)
        return fail(code, err);
    return st == TD_OK ? image_turn_upright(out, orientation, err) : st;
}
