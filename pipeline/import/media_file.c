#include "pipeline/import/media_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "pipeline/codec/image.h"
#include "pipeline/import/media.h"
#include "pipeline/record/framing.h"

/* Under fit = crop, a JPEG that decodes to more stays a JPEG: as raw bytes a folder of photographs
 * would take ten times the disk, and a window would cost reading them all. */
enum { MAX_RAW_JPEG_BYTES = 1 << 20 };
/* A larger file is mapped, so that one whose header rules it out costs no memory. */
enum { MAX_COPIED_BYTES = 16 << 20 };

/* The listing knows the size, which saves two of five system calls: with small files, a tenth of
 * an import's time. */
static enum td_status copy_file(const struct listed_file *file, struct buffer *scratch,
                                struct byte_span *out, struct td_error *err)
{
    buffer_clear(scratch);
    uint8_t *data = buffer_extend(scratch, file->size_bytes);
    if (!data)
        return td_no_memory(err);
    int fd = open(file->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_to_read(file->path, err);
    size_t size = 0;
    ssize_t got = 0;
    while (size < scratch->size &&
           (got = TEMP_FAILURE_RETRY(read(fd, data + size, scratch->size - size))) > 0)
        size += (size_t)got;
    enum td_status st = got < 0 ? fail_to_read(file->path, err) : TD_OK;
    close(fd);
    *out = (struct byte_span){data, size};
    return st;
}

enum td_status media_file_map(const char *path, struct byte_span *out, struct td_error *err)
{
    *out = (struct byte_span){0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_to_read(path, err);
    struct stat info;
    enum td_status st = fstat(fd, &info) == 0 ? TD_OK : fail_to_read(path, err);
    if (st == TD_OK && info.st_size > 0) {
        void *data = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
        if (data == MAP_FAILED)
            st = fail_to_read(path, err);
        else
            *out = (struct byte_span){data, (size_t)info.st_size};
    }
    close(fd);
    return st;
}

void media_file_unmap(struct byte_span file)
{
    if (file.size > 0)
        munmap((void *)file.data, file.size);
}

enum td_status media_file_list_pages(const struct listed_file *file, struct buffer *places,
                                     struct td_error *err)
{
    struct byte_span bytes = {0};
    if (format_of_name(file->name) == FORMAT_TIFF)
        TD_TRY(media_file_map(file->path, &bytes, err));
    enum td_status st = image_list_pages(bytes.data, bytes.size, places, err);
    media_file_unmap(bytes);
    return st == TD_OK ? st : td_wrap(err, st, "%s", file->path);
}

void page_error_prefix(struct page page, struct td_error *err)
{
    if (page.number)
        td_error_prefix(err, "page %d", page.number);
    td_error_prefix(err, "%s", page.file->path);
}

static enum td_status keep_jpeg(struct byte_span file, const struct tensor_options *tensor,
                                struct loaded_media *out, struct td_error *err)
{
    TD_TRY(image_index_jpeg(file.data, file.size, &out->jpeg, err));
    /* Bytes of exactly this size would be read as raw. A byte after the picture does no harm. */
    if (out->jpeg.size == shape_size(tensor->shape) * sample_type_info(tensor->raw_type).size_bytes)
        buffer_append(&out->jpeg, "", 1);
    out->tensor.form = STORED_ENCODED;
    out->tensor.encoded = (struct byte_span){(const uint8_t *)out->jpeg.data, out->jpeg.size};
    return buffer_status(&out->jpeg, err);
}

/* Under fit = crop a picture is stored whole. */
static enum td_status require_room(struct image_info info, int channels, struct td_error *err)
{
    struct samples stored = {info.type, info.shape, NULL};
    stored.shape.channels = channels;
    if (samples_size_bytes(&stored) <= RECORD_MAX_BYTES)
        return TD_OK;
    return td_fail(err, TD_BAD_DATA,
                   "a picture of %s is over the limit of 256 MiB for a record; cut it into parts",
                   shape_format(stored.shape).text);
}

static enum td_status load_picture(struct page page, struct byte_span file,
                                   const struct tensor_options *tensor, enum fit fit,
                                   struct loaded_media *out, struct td_error *err)
{
    bool unlisted_pages = page.format == FORMAT_TIFF && page.place == 0;
    bool whole = fit == FIT_CROP && tensor->shape.rank > 1;
    if (unlisted_pages || (whole && page.number == 0)) {
        struct image_info info;
        TD_TRY(image_probe(file.data, file.size, 0, &info, err));
        if (info.pages > 1)
            return td_fail(err, TD_BAD_DATA, "a TIFF of %d pages; end its name in .tif",
                           info.pages);
        out->tensor.samples.shape = info.shape;
        if (page.format == FORMAT_JPEG && shape_size(info.shape) > MAX_RAW_JPEG_BYTES &&
            tensor->shape.channels <= 4)
            return keep_jpeg(file, tensor, out, err);
        if (whole)
            TD_TRY(require_room(info, tensor->shape.channels, err));
    }
    out->tensor.form = STORED_RAW;
    TD_TRY(image_decode_at(file.data, file.size, page.place, &out->tensor.samples, err));
    return media_fit_image(&out->tensor.samples, tensor->shape, fit, err);
}

enum td_status media_file_load(struct page *page, bool is_sound,
                               const struct tensor_options *tensor, enum fit fit,
                               struct buffer *scratch, struct loaded_media *out,
                               struct td_error *err)
{
    struct byte_span file = {0};
    bool mapped = page->number || page->file->size_bytes > MAX_COPIED_BYTES;
    TD_TRY(mapped ? media_file_map(page->file->path, &file, err)
                  : copy_file(page->file, scratch, &file, err));
    page->format = format_of_content(file.data, file.size);
    out->tensor.form = STORED_FLOATS;
    enum td_status st =
        is_sound ? media_load_sound(file.data, file.size, tensor, fit, &out->tensor.samples, err)
                 : load_picture(*page, file, tensor, fit, out, err);
    if (mapped)
        media_file_unmap(file);
    if (st != TD_OK) {
        page->format = FORMAT_UNKNOWN;
        page_error_prefix(*page, err);
    }
    return st;
}

void loaded_media_free(struct loaded_media *media)
{
    free(media->tensor.samples.data);
    buffer_free(&media->jpeg);
}
