#include "pipeline/fit.h"

#include "pipeline/codec/transform.h"

enum td_status fit_check(struct shape found, struct shape wanted, enum fit fit,
                         struct td_error *err)
{
    bool same = found.height == wanted.height && found.width == wanted.width;
    bool covers = found.height >= wanted.height && found.width >= wanted.width;
    if (same || fit == FIT_RESIZE || (fit == FIT_CROP && covers))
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

struct window fit_centre(struct shape found, struct shape wanted)
{
    return (struct window){(found.height - wanted.height) / 2, (found.width - wanted.width) / 2,
                           wanted.height, wanted.width};
}

enum td_status fit_samples(struct samples *image, struct shape wanted, enum fit fit,
                           struct td_error *err)
{
    TD_TRY(fit_check(image->shape, wanted, fit, err));
    if (fit == FIT_CROP)
        image_crop(image, fit_centre(image->shape, wanted));
    TD_TRY(image_set_channels(image, wanted.channels, err));
    return image_resize(image, wanted.height, wanted.width, err);
}
