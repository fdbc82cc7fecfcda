#include "trainctl/predict/media_writer.h"

#include <fcntl.h>
#include <libgen.h>
#include <math.h>
#include <string.h>

#include "base/scoped.h"
#include "pipeline/codec/image.h"
#include "pipeline/codec/sound.h"
#include "pipeline/codec/transform.h"
#include "pipeline/fit.h"

/* So that 12 bits stored in 16 stay 12 bits. Returns how many values it changed. */
static size_t clip_to_full_scale(struct samples *image, double full_scale)
{
    struct sample_type_info type = sample_type_info(image->type);
    if (full_scale <= 0 || full_scale >= type.maximum)
        return 0;
    int64_t top = (int64_t)full_scale;
    size_t clipped = 0;
    for (size_t i = 0, count = shape_size(image->shape); i < count; i++)
        if (sample_get(image, i) > full_scale) { /* its low bytes come first */
            memcpy((char *)image->data + i * type.size_bytes, &top, type.size_bytes);
            clipped++;
        }
    return clipped;
}

static enum td_status open_output(const char *path, struct atomic_file **out, struct td_error *err)
{
    char copy[PATH_MAX];
    TD_TRY(path_format(copy, err, "%s", path));
    const char *folder = dirname(copy);
    if (!path_exists(folder))
        TD_TRY(make_directories(folder, err));
    return atomic_file_open(path, out, err);
}

/* Where neither side is a multiple of the other, they differ by a border. */
static double whole_ratio(int input, int target)
{
    return input % target == 0 || target % input == 0 ? (double)target / input : 1;
}

/* The input's, for the result's smaller or larger pixels. */
static struct tiff_tags result_tags(const struct item *item, const struct pipeline_options *options)
{
    struct shape from = item->decoded, to = item->result.shape;
    double down = (double)to.height / from.height, across = (double)to.width / from.width;
    if (options->fit == FIT_CENTER_CROP) {
        down = across = fmax(down, across);
    } else if (!fit_resizes(options->fit)) {
        down = whole_ratio(options->input.shape.height, options->target.shape.height);
        across = whole_ratio(options->input.shape.width, options->target.shape.width);
    }
    struct tiff_tags tags = item->tags;
    tags.y_resolution *= down;
    tags.x_resolution *= across;
    return tags;
}

/* The description of an input whose channels were pages stays true only if the result's are too,
 * in the same order. */
static enum td_status write_pages(struct tiff_writer *writer, const struct item *item,
                                  struct tiff_tags tags, struct td_error *err)
{
    struct channel_pages channels = item->found.input.channels;
    if (channels.count == item->result.shape.channels && channels.stride == 1)
        return tiff_writer_add_channels(writer, &item->result, &tags, err);
    if (channels.count > 1) {
        tags.description = NULL;
        tags.shape.channels = channels.count;
    }
    return tiff_writer_add(writer, &item->result, &tags, err);
}

static enum td_status add_page(struct page_stack *stack, struct item *item, struct tiff_tags tags,
                               struct td_error *err)
{
    char temporary[PATH_MAX];
    TD_TRY(path_format(temporary, err, "%s" ATOMIC_FILE_SUFFIX, item->output));
    /* A plain TIFF ends at 4 GiB, and fewer programs read the big kind. */
    bool big = (double)samples_size_bytes(&item->result) * item->found.pages > 3e9;
    if (!stack->file && !stack->direct)
        TD_TRY(open_output(item->output, &stack->file, err));
    if (!stack->tiff)
        TD_TRY(tiff_writer_open(stack->direct ? stack->direct : temporary, big, &stack->tiff, err));
    TD_TRY(write_pages(stack->tiff, item, tags, err));
    bool last = ++stack->pages >= item->found.pages;
    return last && stack->file ? atomic_file_commit(stack->file, err) : TD_OK;
}

/* A mask lies over its picture, at that size, and is stored as those of training were. */
static enum td_status restore_mask(struct item *item, const struct pipeline_options *options,
                                   struct target_style *style, struct td_error *err)
{
    struct samples *mask = &item->result;
    if (options->fit == FIT_RESIZE || options->fit == FIT_PAD) {
        struct window filled = fit_filled(item->decoded, fitting_of_target(options));
        struct region region = {filled.top, filled.left, filled.height, filled.width};
        TD_TRY(image_resize_region(mask, region, item->decoded.height, item->decoded.width, true,
                                   err));
    }
    *style = options->target_style;
    return target_of(options)->encode(options, style, mask, err);
}

static enum td_status encode(const struct item *item, const struct pipeline_options *options,
                             const struct palette *palette, struct buffer *out,
                             struct td_error *err)
{
    const struct samples *result = &item->result;
    if (format_of_name(item->output) == FORMAT_PNG)
        return image_encode_indexed_png(result, palette, out, err);
    /* A model that makes more samples than it takes covers the same time with them. */
    double stretch = (double)options->target.shape.width / options->input.shape.width;
    int rate = options->target.sample_rate ? options->target.sample_rate
                                           : (int)lround(item->sample_rate * stretch);
    return sound_encode_wav(result->data, result->shape.width, result->shape.channels, rate, out,
                            err);
}

static enum td_status write_encoded(struct page_stack *stack, const struct item *item,
                                    const struct buffer *bytes, struct td_error *err)
{
    if (stack->direct) {
        SCOPED(close_descriptor) int fd = open(stack->direct, O_WRONLY | O_CLOEXEC);
        return fd >= 0 && write_fully(fd, bytes->data, bytes->size)
                   ? TD_OK
                   : td_fail_errno(err, TD_IO, "writing %s", stack->direct);
    }
    TD_TRY(open_output(item->output, &stack->file, err));
    TD_TRY(atomic_file_write(stack->file, bytes->data, bytes->size, err));
    return atomic_file_commit(stack->file, err);
}

void media_write_into(struct page_stack *stack, struct item *item,
                      const struct pipeline_options *options)
{
    struct td_error *err = &item->error;
    struct target_style style = {0};
    if (target_of(options)->encode)
        item_conclude(item, restore_mask(item, options, &style, err));
    if (item->status != TD_OK)
        return;
    bool picture = format_of_name(item->output) != FORMAT_WAV;
    if (options->fit == FIT_PAD && picture && item->decoded.rank > 1 && !target_of(options)->encode)
        image_crop(&item->result, fit_filled(item->decoded, fitting_of_target(options)));
    if (options->clip)
        item->clipped = clip_to_full_scale(&item->result, options->target.full_scale);
    if (format_of_name(item->output) == FORMAT_TIFF) {
        struct tiff_tags tags = result_tags(item, options);
        tags.palette = style.palette.count ? &style.palette : NULL;
        item_conclude(item, add_page(stack, item, tags, err));
        return;
    }
    struct buffer bytes = {0};
    enum td_status st = encode(item, options, &style.palette, &bytes, err);
    item_conclude(item, st == TD_OK ? write_encoded(stack, item, &bytes, err) : st);
    buffer_free(&bytes);
}

void media_write(struct item *item, const struct pipeline_options *options)
{
    struct page_stack stack = {0};
    media_write_into(&stack, item, options);
    page_stack_close(&stack);
}

bool media_write_page(struct page_stack *stack, struct item *item,
                      const struct pipeline_options *options)
{
    if (item->status == TD_OK && stack->pages == item->found.index - 1)
        media_write_into(stack, item, options);
    bool complete = item->status == TD_OK && stack->pages == item->found.pages;
    if (complete || item->status != TD_OK)
        page_stack_close(stack);
    return complete;
}

void page_stack_close(struct page_stack *stack)
{
    tiff_writer_close(stack->tiff);
    atomic_file_close(stack->file);
    *stack = (struct page_stack){0};
}
