#include "pipeline/import/source_item.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/codec/sound.h"
#include "pipeline/codec/transform.h"
#include "pipeline/record/reader.h"

void part_error_prefix(const struct source_item *item, const struct part *part,
                       struct td_error *err)
{
    const char *path = part->file->path;
    if (part->feature)
        td_error_prefix(err, "feature %s", part->feature);
    if (item->index < 0)
        td_error_prefix(err, "%s", path);
    else if (item->unit)
        td_error_prefix(err, "%s: %s %" PRId64, path, item->unit, item->index);
    else
        record_error_prefix(err, path, (struct record_position){part->place, item->index});
}

void source_item_copy(const struct source_item *item, struct buffer *out)
{
    buffer_append(out, item->input.bytes.data, item->input.bytes.size);
    buffer_append(out, item->target.bytes.data, item->target.bytes.size);
}

void source_item_point(struct source_item *item, const void *copy)
{
    if (item->input.bytes.data)
        item->input.bytes.data = copy;
    if (item->target.bytes.data)
        item->target.bytes.data = (const uint8_t *)copy + item->input.bytes.size;
}

/* Pages may have been sought only in files that are named as TIFFs. */
static enum td_status refuse_unlisted_pages(const struct part *part, struct td_error *err)
{
    struct byte_span bytes = part->bytes;
    if (part->form != PART_PICTURE || part->place != 0 ||
        format_of_content(bytes.data, bytes.size) != FORMAT_TIFF)
        return TD_OK;
    struct image_info info;
    TD_TRY(image_probe(bytes.data, bytes.size, 0, &info, err));
    return info.pages > 1
               ? td_fail(err, TD_BAD_DATA, "a TIFF of %d pages; end its name in .tif", info.pages)
               : TD_OK;
}

enum td_status content_open(const struct source_item *item, const struct part *part,
                            struct content *out, struct td_error *err)
{
    *out = (struct content){.item = item, .part = *part};
    if (part->bytes.data)
        return TD_OK;
    TD_TRY(file_bytes_open(part->file, item->pages > 1, &out->file, err));
    out->part.bytes = out->file.span;
    enum td_status st = refuse_unlisted_pages(&out->part, err);
    return st == TD_OK ? st : content_close(out, st, err);
}

enum td_status content_close(struct content *content, enum td_status st, struct td_error *err)
{
    if (content->file.file)
        st = file_bytes_close(&content->file, st, err);
    if (st != TD_OK)
        part_error_prefix(content->item, &content->part, err);
    return st;
}

enum td_status content_probe(const struct content *content, struct appearance *out,
                             struct td_error *err)
{
    const struct part *part = &content->part;
    *out = (struct appearance){part->type, part->shape, 0};
    if (part->form == PART_PICTURE) {
        struct image_info info;
        TD_TRY(image_probe(part->bytes.data, part->bytes.size, 0, &info, err));
        *out = (struct appearance){info.type, info.shape, 0};
        if (part->channels.count > 1)
            out->shape.channels = part->channels.count;
    } else if (part->form == PART_SOUND) {
        struct sound_info info;
        TD_TRY(sound_probe(part->bytes.data, part->bytes.size, &info, err));
        *out = (struct appearance){SAMPLE_FLOAT32, info.shape, info.sample_rate};
    }
    return shape_size(out->shape) > 0 ? TD_OK : td_fail(err, TD_BAD_DATA, "empty");
}

static enum td_status decode_picture(const struct part *part, struct samples *out,
                                     struct td_error *err)
{
    struct byte_span bytes = part->bytes;
    if (part->feature)
        return image_decode(bytes.data, bytes.size, 0, out, err);
    if (part->channels.count > 1)
        TD_TRY(tiff_decode_channels(bytes.data, bytes.size, part->place, part->channels, out, err));
    else
        TD_TRY(image_decode_at(bytes.data, bytes.size, part->place, out, err));
    if (part->fills_nodata)
        image_fill_nodata(out, part->nodata);
    return TD_OK;
}

enum td_status content_decode(const struct content *content, struct samples *out, int *sample_rate,
                              struct td_error *err)
{
    const struct part *part = &content->part;
    struct byte_span bytes = part->bytes;
    if (part->form == PART_SOUND)
        return sound_decode(bytes.data, bytes.size, out, sample_rate, err);
    if (part->form == PART_PICTURE)
        return decode_picture(part, out, err);
    *out = (struct samples){part->type, part->shape, malloc(bytes.size)};
    if (!out->data)
        return td_no_memory(err);
    memcpy(out->data, bytes.data, bytes.size);
    return TD_OK;
}
