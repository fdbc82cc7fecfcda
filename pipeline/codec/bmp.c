#include <limits.h>
#include <stb_image.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/codec/decoders.h"

enum { PIXELS_OFFSET_AT = 10, HEADER_SIZE_AT = 14, OS2_HEADER_SIZE = 12, HEADERS_BYTES = 30 };

/* stb fills in what a cut file lacks, so the length is ours to check. */
static bool is_whole(struct encoded_image file, struct shape shape)
{
    uint32_t pixels_offset;
    if (file.size < HEADERS_BYTES)
        return false;
    memcpy(&pixels_offset, file.data + PIXELS_OFFSET_AT, sizeof pixels_offset);
    uint64_t bits = file.data[file.data[HEADER_SIZE_AT] == OS2_HEADER_SIZE ? 24 : 28];
    uint64_t row_bytes = (bits * (uint64_t)shape.width + 31) / 32 * 4;
    return pixels_offset + row_bytes * (uint64_t)shape.height <= file.size;
}

static enum td_status fail_in_stb(struct td_error *err)
{
    if (strcmp(stbi_failure_reason(), "outofmem") == 0)
        return td_no_memory(err);
    return td_fail(err, TD_BAD_DATA, "damaged BMP: %s", stbi_failure_reason());
}

enum td_status decode_bmp(struct encoded_image file, bool pixels, struct samples *out,
                          struct td_error *err)
{
    int size = file.size > INT_MAX ? INT_MAX : (int)file.size;
    int height, width, channels;
    if (!stbi_info_from_memory(file.data, size, &width, &height, &channels))
        return td_fail(err, TD_BAD_DATA, "a damaged or compressed BMP; save it uncompressed");
    out->type = SAMPLE_UINT8;
    TD_TRY(image_set_shape(out, (uint64_t)llabs(height), (uint32_t)width, channels, err));
    if (!is_whole(file, out->shape))
        return td_fail(err, TD_BAD_DATA, "damaged BMP: the file is cut short");
    if (!pixels)
        return TD_OK;
    out->data = stbi_load_from_memory(file.data, size, &width, &height, NULL, channels);
    return out->data ? TD_OK : fail_in_stb(err);
}
