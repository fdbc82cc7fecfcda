/* Huffman-coded data can only be read from its start, unless it has restart markers. With one
 * after each row of blocks (an "indexed" JPEG), any band of rows makes a JPEG of its own. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <jpeglib.h>

#include <jerror.h>

#include "pipeline/codec/decoders.h"
#include "pipeline/codec/transform.h"

enum {
    MARKER_SOF0 = 0xc0,
    MARKER_SOF1 = 0xc1,
    MARKER_EXIF = JPEG_APP0 + 1,
    MAX_STRAY_BYTES = 16, /* cameras leave a few; many are a sign of damage */
    MAX_SCANS = 500,      /* each costs a pass over the picture, however few its bytes */
};

/* One use of libjpeg: the arguments, and all that needs releasing after a jump. */
struct jpeg_call {
    struct encoded_image file;
    bool pixels;
    struct window window;
    struct samples *out;
    struct td_error *err;

    struct jpeg_decompress_struct reader;
    struct jpeg_compress_struct writer;
    unsigned char *written;
    unsigned long written_size;
    struct jpeg_error_mgr errors;
    struct buffer band;
    jmp_buf failure;
};

static void on_error(j_common_ptr jpeg)
{
    struct jpeg_call *call = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    int code = jpeg->err->msg_code;
    if (code == JERR_BAD_PRECISION || code == JERR_SOF_UNSUPPORTED)
        td_error_set(call->err, "a 12-bit, lossless or hierarchical JPEG, which cannot be read; "
                                "`ffmpeg -i FILE FILE.png` converts it");
    else
        td_error_set(call->err, "damaged JPEG: %s",
                     code == JWRN_JPEG_EOF ? "the file is cut short" : message);
    longjmp(call->failure, 1);
}

/* Whether the `count` bytes that libjpeg has just passed over are filling: all alike, and not the
 * end of a run that has overwritten coded data. It reads a few bytes ahead of what it decodes. */
static bool was_padding(const struct jpeg_call *call, size_t count)
{
    const uint8_t *start = call->band.data ? (const uint8_t *)call->band.data : call->file.data;
    const uint8_t *end = call->reader.src->next_input_byte, *at = end;
    while (at > start && at[-1] == end[-1])
        at--;
    return (size_t)(end - at) >= count && (size_t)(end - at) <= count + MAX_STRAY_BYTES;
}

/* libjpeg only warns when it makes up pixels. Of its other warnings, two are about a header's
 * fields that it has no use for, and one says that it takes an unknown colour transform for the
 * usual one. */
static void on_message(j_common_ptr jpeg, int level)
{
    struct jpeg_call *call = jpeg->client_data;
    int code = jpeg->err->msg_code, scans = call->reader.input_scan_number;
    if (scans > MAX_SCANS) {
        td_error_set(call->err, "the JPEG is over the limit of %d scans", MAX_SCANS);
        longjmp(call->failure, 1);
    }
    if (level >= 0 || code == JWRN_JFIF_MAJOR || code == JWRN_NOT_SEQUENTIAL ||
        code == JWRN_ADOBE_XFORM)
        return;
    size_t count = (size_t)jpeg->err->msg_parm.i[0];
    if (code != JWRN_EXTRANEOUS_DATA ||
        (scans > 0 && count > MAX_STRAY_BYTES && !was_padding(call, count)))
        on_error(jpeg);
}

static enum td_status try_work(struct jpeg_call *call, enum td_status (*work)(struct jpeg_call *))
{
    if (setjmp(call->failure))
        return call->errors.msg_code == JERR_OUT_OF_MEMORY ? td_no_memory(call->err) : TD_BAD_DATA;
    jpeg_create_decompress(&call->reader);
    jpeg_save_markers(&call->reader, MARKER_EXIF, 0xffff);
    return work(call);
}

static enum td_status run(struct jpeg_call *call, enum td_status (*work)(struct jpeg_call *))
{
    call->reader.err = call->writer.err = jpeg_std_error(&call->errors);
    call->reader.client_data = call->writer.client_data = call;
    call->errors.error_exit = on_error;
    call->errors.emit_message = on_message;
    enum td_status st = try_work(call, work);
    if (call->written) /* sets `written`, which may have moved, after a failure too */
        call->writer.dest->term_destination(&call->writer);
    jpeg_destroy_compress(&call->writer);
    jpeg_destroy_decompress(&call->reader);
    buffer_free(&call->band);
    return st;
}

/* The next marker in coded data, or `end`. */
static const uint8_t *next_marker(const uint8_t *at, const uint8_t *end)
{
    for (; (at = memchr(at, 0xff, (size_t)(end - at))) && end - at >= 2; at++)
        if (at[1] != 0 && at[1] != 0xff)
            return at;
    return end;
}

/* The first scan spends a bit or more on each block of its channels. Arithmetic coding could spend
 * less on a blank picture, but is held to the same, since it would pad a cut file unnoticed. */
static double share_of_first_scan(const struct jpeg_decompress_struct *reader)
{
    const uint8_t *start = reader->src->next_input_byte,
                  *end = start + reader->src->bytes_in_buffer;
    const uint8_t *at = next_marker(start, end);
    while (at < end && (at[1] & ~7) == JPEG_RST0)
        at = next_marker(at + 2, end);
    const jpeg_component_info *first = reader->cur_comp_info[0];
    return (double)(at - start) * 8 / first->width_in_blocks / first->height_in_blocks;
}

/* Gives the shape as stored, before any turning. */
static enum td_status read_header(struct jpeg_call *call, const void *data, size_t size,
                                  struct samples *stored)
{
    struct jpeg_decompress_struct *reader = &call->reader;
    jpeg_mem_src(reader, data, size);
    jpeg_read_header(reader, TRUE);
    if (reader->out_color_space == JCS_UNKNOWN)
        return td_fail(call->err, TD_BAD_DATA, "a JPEG of %d channels is neither grey nor colour",
                       reader->num_components);
    stored->type = SAMPLE_UINT8;
    TD_TRY(image_set_shape(stored, reader->image_height, reader->image_width,
                           reader->num_components == 1 ? 1 : 3, call->err));
    if (call->window.height > 0) /* the file has passed a probe */
        return TD_OK;
    return image_check_claim((double)shape_size(stored->shape), share_of_first_scan(reader),
                             call->err);
}

static jpeg_saved_marker_ptr find_exif(const struct jpeg_decompress_struct *reader)
{
    jpeg_saved_marker_ptr marker = reader->marker_list;
    while (marker && (marker->data_length < 6 || memcmp(marker->data, "Exif\0", 6) != 0))
        marker = marker->next;
    return marker;
}

static enum td_status read_orientation(struct jpeg_call *call, int *orientation)
{
    jpeg_saved_marker_ptr marker = find_exif(&call->reader);
    *orientation = 1;
    return marker ? exif_orientation(marker->data, marker->data_length, orientation, call->err)
                  : TD_OK;
}

/* Adobe's programs store the inks inverted. */
static void cmyk_to_rgb(const uint8_t *cmyk, bool inverted, int count, uint8_t *rgb)
{
    int flip = inverted ? 0 : 0xff;
    for (int x = 0; x < count; x++, cmyk += 4)
        for (int c = 0; c < 3; c++)
            *rgb++ = (uint8_t)(((cmyk[c] ^ flip) * (cmyk[3] ^ flip) + 127) / 255);
}

/* Decodes a window of the stored picture. Colour is interpolated from neighbouring blocks, so one
 * more of them is read on each side. */
static enum td_status read_window(struct jpeg_call *call, struct window window)
{
    struct jpeg_decompress_struct *reader = &call->reader;
    struct samples *out = call->out;
    out->shape = shape_of_image(window.height, window.width, out->shape.channels);
    enum td_status st = image_allocate(out, call->err);
    jpeg_start_decompress(reader);

    int margin = reader->max_h_samp_factor * DCTSIZE;
    int right = MIN(window.left + window.width + margin, (int)reader->output_width);
    JDIMENSION left = (JDIMENSION)(window.left - MIN(window.left, margin));
    JDIMENSION width = (JDIMENSION)right - left;
    jpeg_crop_scanline(reader, &left, &width);

    JDIMENSION components = (JDIMENSION)reader->output_components;
    JSAMPARRAY rows =
        reader->mem->alloc_sarray((j_common_ptr)reader, JPOOL_IMAGE, width * components, 1);
    const uint8_t *from = rows[0] + (size_t)((JDIMENSION)window.left - left) * components;
    size_t row_bytes = (size_t)window.width * (size_t)out->shape.channels;
    for (int y = -window.top; y < window.height; y++) {
        jpeg_read_scanlines(reader, rows, 1);
        if (y < 0 || !out->data)
            continue;
        uint8_t *to = (uint8_t *)out->data + (size_t)y * row_bytes;
        if (reader->out_color_space == JCS_CMYK)
            cmyk_to_rgb(from, reader->saw_Adobe_marker, window.width, to);
        else
            memcpy(to, from, row_bytes);
    }
    return st;
}

static enum td_status decode_whole(struct jpeg_call *call)
{
    struct samples *out = call->out;
    int orientation;
    TD_TRY(read_header(call, call->file.data, call->file.size, out));
    TD_TRY(read_orientation(call, &orientation));
    if (!call->pixels) {
        out->shape = upright_shape(out->shape, orientation);
        return TD_OK;
    }
    TD_TRY(read_window(call, (struct window){0, 0, out->shape.height, out->shape.width}));
    jpeg_finish_decompress(&call->reader);
    return image_turn_upright(out, orientation, call->err);
}

enum td_status decode_jpeg(struct encoded_image file, bool pixels, struct samples *out,
                           struct td_error *err)
{
    struct jpeg_call call = {.file = file, .pixels = pixels, .out = out, .err = err};
    return run(&call, decode_whole);
}

/* The rows between two restart markers, or 0 if the file is not indexed. */
static int rows_per_restart(struct jpeg_decompress_struct *reader)
{
    bool grey = reader->num_components == 1;
    unsigned block_width = (grey ? 1 : (unsigned)reader->max_h_samp_factor) * DCTSIZE;
    if (jpeg_has_multiple_scans(reader) ||
        reader->restart_interval != (reader->image_width + block_width - 1) / block_width)
        return 0;
    return (grey ? 1 : reader->max_v_samp_factor) * DCTSIZE;
}

/* Where the frame header keeps the height, or 0. */
static size_t find_height(const uint8_t *header, size_t size)
{
    for (size_t at = 2; at + 7 <= size && header[at] == 0xff;
         at += 2 + (size_t)(header[at + 2] << 8 | header[at + 3]))
        if (header[at + 1] == MARKER_SOF0 || header[at + 1] == MARKER_SOF1)
            return at + 5;
    return 0;
}

/* Appends the restart intervals from `first` to before `last`, numbered anew. */
static void append_intervals(struct buffer *band, const uint8_t *at, const uint8_t *end, int first,
                             int last)
{
    for (int i = 0; i < last && at < end; i++) {
        const uint8_t *marker = next_marker(at, end);
        if (i >= first) {
            int code = i + 1 < last ? JPEG_RST0 + (i - first) % 8 : JPEG_EOI;
            buffer_append(band, at, (size_t)(marker - at));
            buffer_append(band, (uint8_t[]){0xff, (uint8_t)code}, 2);
        }
        at = marker < end ? marker + 2 : end;
    }
}

/* If the file is indexed, goes on with a JPEG of only the rows around `window`, and moves that. */
static enum td_status narrow_to_band(struct jpeg_call *call, struct window *window)
{
    struct jpeg_decompress_struct *reader = &call->reader;
    const uint8_t *data = call->file.data, *scan = reader->src->next_input_byte;
    size_t height_at = find_height(data, (size_t)(scan - data));
    int rows = rows_per_restart(reader);
    if (rows == 0 || height_at == 0)
        return TD_OK;

    int top = window->top < rows ? 0 : (window->top - 1) / rows * rows;
    int bottom =
        MIN((window->top + window->height + rows) / rows * rows, (int)reader->image_height);
    buffer_append(&call->band, data, (size_t)(scan - data));
    append_intervals(&call->band, scan, data + call->file.size, top / rows,
                     (bottom + rows - 1) / rows);
    TD_TRY(buffer_status(&call->band, call->err));
    call->band.data[height_at] = (char)((bottom - top) >> 8);
    call->band.data[height_at + 1] = (char)(bottom - top);

    window->top -= top;
    jpeg_abort_decompress(reader);
    return read_header(call, call->band.data, call->band.size, call->out);
}

static enum td_status decode_window(struct jpeg_call *call)
{
    int orientation;
    TD_TRY(read_header(call, call->file.data, call->file.size, call->out));
    TD_TRY(read_orientation(call, &orientation));
    struct window window = stored_window(call->window, call->out->shape, orientation);
    TD_TRY(narrow_to_band(call, &window));
    TD_TRY(read_window(call, window));
    return image_turn_upright(call->out, orientation, call->err);
}

enum td_status decode_jpeg_window(struct encoded_image file, struct window window,
                                  struct samples *out, struct td_error *err)
{
    struct jpeg_call call = {.file = file, .window = window, .out = out, .err = err};
    return run(&call, decode_window);
}

static enum td_status recode(struct jpeg_call *call)
{
    struct jpeg_compress_struct *writer = &call->writer;
    struct samples stored;
    TD_TRY(read_header(call, call->file.data, call->file.size, &stored));
    jvirt_barray_ptr *coefficients = jpeg_read_coefficients(&call->reader);

    jpeg_create_compress(writer);
    jpeg_mem_dest(writer, &call->written, &call->written_size);
    jpeg_copy_critical_parameters(&call->reader, writer);
    writer->restart_in_rows = 1;
    if (call->reader.out_color_space == JCS_CMYK)
        writer->write_Adobe_marker = call->reader.saw_Adobe_marker;
    jpeg_write_coefficients(writer, coefficients);
    jpeg_saved_marker_ptr exif = find_exif(&call->reader);
    if (exif)
        jpeg_write_marker(writer, MARKER_EXIF, exif->data, exif->data_length);
    jpeg_finish_compress(writer);
    return TD_OK;
}

enum td_status image_index_jpeg(const void *data, size_t size, struct buffer *out,
                                struct td_error *err)
{
    struct jpeg_call call = {.file = {data, size, 0}, .err = err};
    enum td_status st = run(&call, recode);
    if (st == TD_OK)
        buffer_append(out, call.written, call.written_size);
    free(call.written);
    struct samples unwanted = {0}; /* decoding tells a damaged file with less memory */
    if (st == TD_NO_MEMORY && decode_jpeg(call.file, true, &unwanted, err) == TD_BAD_DATA)
        st = TD_BAD_DATA;
    free(unwanted.data);
    return st == TD_OK ? buffer_status(out, err) : st;
}
