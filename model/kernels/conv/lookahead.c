#include "model/kernels/conv/lookahead.h"

void lookahead_add(struct lookahead *ahead, const float *values, struct range floats)
{
    struct lookahead_run *last = ahead->count > 0 ? &ahead->runs[ahead->count - 1] : NULL;
    ptrdiff_t end = range_end(floats);
    if (last && last->values == values && last->repeats == 0 && floats.first >= last->first &&
        floats.first <= last->end) {
        ahead->floats += larger(0, end - last->end);
        last->end = larger(last->end, end);
    } else if (ahead->count < LOOKAHEAD_RUNS) {
        ahead->runs[ahead->count++] =
            (struct lookahead_run){.values = values, .first = floats.first, .end = end};
        ahead->floats += floats.count;
    }
}

void lookahead_add_rows(struct lookahead *ahead, const float *values, struct range floats,
                        ptrdiff_t rows, ptrdiff_t stride)
{
    if (ahead->count == LOOKAHEAD_RUNS)
        return;
    ahead->runs[ahead->count++] = (struct lookahead_run){values,   floats.first, range_end(floats),
                                                         rows - 1, floats.count, stride};
    ahead->floats += rows * round_up(floats.count, LINE_FLOATS);
}

/* `count` neighbouring pixels, from the offset `first` on. */
static void add_pixels(struct lookahead *ahead, const struct images *images, ptrdiff_t first,
                       ptrdiff_t count)
{
    struct range slice = images->slice;
    if (slice.count == 0 || slice.count == images->channels)
        lookahead_add(ahead, images->values, (struct range){first, count * images->channels});
    else
        lookahead_add_rows(ahead, images->values, (struct range){first + slice.first, slice.count},
                           count, images->channels);
}

static struct range within(struct range range, ptrdiff_t size)
{
    ptrdiff_t first = larger(0, range.first);
    return (struct range){first, smaller(size, range_end(range)) - first};
}

void lookahead_add_pixels(struct lookahead *ahead, const struct images *images, ptrdiff_t image,
                          struct range y, struct range x)
{
    y = within(y, images->height);
    x = within(x, images->width);
    if (!images->values || image >= images->count || y.count <= 0 || x.count <= 0)
        return;
    ptrdiff_t row = images->width * images->channels;
    ptrdiff_t first = (image * images->height + y.first) * row + x.first * images->channels;
    if (x.count == images->width)
        add_pixels(ahead, images, first, y.count * x.count);
    else
        for (ptrdiff_t i = 0; i < y.count; i++)
            add_pixels(ahead, images, first + i * row, x.count);
}
