/* Pictures and sounds: the BMP and PNM parsers, which are ours, and what we do around the libraries
 * for the rest. Decoding must give what probing has promised, and the same again. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/codec/image.h"
#include "pipeline/codec/sound.h"
#include "pipeline/import/pages.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { MAX_VALUES = 1 << 18 }; /* larger ones only keep the sanitizer's allocator busy */

static void try_picture(const uint8_t *data, size_t size)
{
    struct td_error err;
    struct image_info info;
    if (image_probe(data, size, 0, &info, &err) != TD_OK)
        return;
    int page = info.pages - 1;
    if (image_probe(data, size, page, &info, &err) != TD_OK || shape_size(info.shape) > MAX_VALUES)
        return;
    struct samples first, again;
    enum td_status st = image_decode(data, size, page, &first, &err);
    assert(st == TD_OK || (st == TD_BAD_DATA && !first.data));
    if (st != TD_OK)
        return;
    assert(first.type == info.type && shape_equal(first.shape, info.shape));
    st = image_decode(data, size, page, &again, &err);
    assert(st == TD_OK && memcmp(first.data, again.data, samples_size_bytes(&first)) == 0);
    free(first.data);
    free(again.data);
}

/* The descriptions in which ImageJ, OME and tifffile say that pages are channels. */
static void try_pages(const uint8_t *data, size_t size)
{
    struct pages pages = {0};
    if (format_of_content(data, size) == FORMAT_TIFF &&
        pages_list(&pages, (struct byte_span){data, size}, true, 2, &(struct td_error){{0}}) ==
            TD_OK)
        assert(pages.count > 0 && (size_t)pages.count * sizeof(uint64_t) <= pages.places.size);
    buffer_free(&pages.places);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* MP3 alone, since libsndfile leaks when it gives up on some headers. */
    struct td_error err;
    struct sound_info info;
    if (size > 0 && data[0] == 0xff)
        sound_probe(data, size, &info, &err);
    try_picture(data, size);
    try_pages(data, size);
    return 0;
}
