#include "pipeline/fit.h"

#include <math.h>

#include "pipeline/codec/transform.h"
#include "pipeline/target/target.h"

enum td_status fit_check(struct shape found, struct shape wanted, enum fit fit,
                         struct td_error *err)
{
    bool same = found.height == wanted.height && found.width == wanted.width;
    bool covers = found.height >= wanted.height && found.width >= wanted.width;
    if (same || fit_resizes(fit) || (fit == FIT_CROP && covers))
        return TD_OK;

    struct shape fitting = shape_of_image(found.height, found.width, wanted.channels);
    if (wanted.rank == 1)
        fitting.channels = found.channels;
    td_error_set(err, "expected %s%s, found %s", fit == FIT_CROP ? "at least " : "",
                 shape_format(wanted).text, shape_format(found).text);
    struct td_error mismatch = *err;
    if (found.height == wanted.width && found.width == wanted.height && wanted.rank != 1)
        return td_fail(err, TD_BAD_DATA,
                       "%s; height and width are swapped, and shape = %s would read it",
                       mismatch.message, shape_format(fitting).text);
    if (fit == FIT_CROP)
        return td_fail(err, TD_BAD_DATA, "%s; a smaller shape or fit = resize would read it",
                       mismatch.message);
    return td_fail(err, TD_BAD_DATA, "%s; shape = %s%s would read it", mismatch.message,
                   shape_format(fitting).text,
                   wanted.rank == 1 ? ""
                   : covers         ? ", fit = resize or fit = crop"
                                    : " or fit = resize");
}

struct fitting fitting_of_input(const struct pipeline_options *options)
{
    return (struct fitting){options->input.shape, options->fit, false, 1};
}

struct fitting fitting_of_target(const struct pipeline_options *options)
{
    struct shape input = options->input.shape, target = options->target.shape;
    int scale = target.height / input.height;
    bool enlarges = target.height == scale * input.height && target.width == scale * input.width;
    return (struct fitting){target, options->fit, target_of(options)->discrete,
                            enlarges && scale ? scale : 1};
}

/* Rounds as Pillow's ImageOps.pad does. */
struct window fit_filled(struct shape found, struct fitting fitting)
{
    int scale = fitting.scale;
    int all_rows = fitting.shape.height / scale, all_columns = fitting.shape.width / scale;
    int rows = all_rows, columns = all_columns;
    bool wider = (int64_t)found.width * rows > (int64_t)found.height * columns;
    if (fitting.fit == FIT_PAD && wider)
        rows = (int)fmax(rint((double)found.height / found.width * columns), 1);
    else if (fitting.fit == FIT_PAD)
        columns = (int)fmax(rint((double)found.width / found.height * rows), 1);
    return (struct window){(int)rint((all_rows - rows) / 2.0) * scale,
                           (int)rint((all_columns - columns) / 2.0) * scale, rows * scale,
                           columns * scale};
}

/* The part of the picture that is kept: all, or the largest in the middle with the shape's
 * proportions. */
static struct region kept_region(struct shape found, struct fitting fitting)
{
    double height = found.height, width = found.width;
    if (fitting.fit == FIT_CENTER_CROP) {
        height = fmin(height, (double)found.width * fitting.shape.height / fitting.shape.width);
        width = fmin(width, (double)found.height * fitting.shape.width / fitting.shape.height);
    }
    return (struct region){(found.height - height) / 2, (found.width - width) / 2, height, width};
}

enum td_status fit_samples(struct samples *image, struct fitting fitting, struct td_error *err)
{
    struct shape found = image->shape, wanted = fitting.shape;
    TD_TRY(fit_check(found, wanted, fitting.fit, err));
    if (fitting.fit == FIT_CROP)
        image_crop(image,
                   (struct window){(found.height - wanted.height) / 2,
                                   (found.width - wanted.width) / 2, wanted.height, wanted.width});
    TD_TRY(image_set_channels(image, wanted.channels, err));
    struct window filled = fit_filled(image->shape, fitting);
    TD_TRY(image_resize_region(image, kept_region(image->shape, fitting), filled.height,
                               filled.width, fitting.nearest, err));
    if (filled.height == wanted.height && filled.width == wanted.width)
        return TD_OK;
    return image_pad(image, filled.top, filled.left, wanted.height, wanted.width, err);
}
