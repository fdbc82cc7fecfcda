#include "pipeline/windows.h"

#include "base/random.h"

/* Sizes along the height or the width. */
struct axis {
    int input, target;
    int wanted_input, wanted_target;
};

struct starts {
    int input, target;
};

static struct axis rows(const struct pipeline_options *job, struct shape input, struct shape target)
{
    return (struct axis){input.height, target.height, job->input.shape.height,
                         job->target.shape.height};
}

static struct axis columns(const struct pipeline_options *job, struct shape input,
                           struct shape target)
{
    return (struct axis){input.width, target.width, job->input.shape.width,
                         job->target.shape.width};
}

static bool in_proportion(struct axis axis)
{
    return (int64_t)axis.target * axis.wanted_input == (int64_t)axis.input * axis.wanted_target;
}

static bool can_align(struct axis axis)
{
    int border = axis.wanted_input - axis.wanted_target;
    return in_proportion(axis) ||
           (axis.input == axis.target && border >= 0 && axis.target > border);
}

enum td_status windows_check_pair(const struct pipeline_options *options, struct shape input,
                                  struct shape target, struct td_error *err)
{
    if (can_align(rows(options, input, target)) && can_align(columns(options, input, target)))
        return TD_OK;
    return td_fail(err, TD_BAD_DATA,
                   "cannot crop an input of %s and a target of %s alike: expected the proportions "
                   "of %s and %s",
                   shape_format(input).text, shape_format(target).text,
                   shape_format(options->input.shape).text,
                   shape_format(options->target.shape).text);
}

static int greatest_common_divisor(int a, int b)
{
    while (b != 0) {
        int rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static struct starts place(struct axis axis, bool paired, enum cut cut, uint64_t key,
                           uint64_t position, int focus)
{
    struct starts stride = {1, 0};
    int margin = 0;
    if (paired && in_proportion(axis)) {
        int cells = greatest_common_divisor(axis.wanted_input, axis.wanted_target);
        stride = (struct starts){axis.wanted_input / cells, axis.wanted_target / cells};
    } else if (paired) {
        stride.target = 1;
        margin = (axis.wanted_input - axis.wanted_target) / 2;
    }
    int last = (axis.input - axis.wanted_input) / stride.input;
    int choice =
        cut == CUT_RANDOM ? (int)random_below(key, position, (uint64_t)last + 1) : last / 2;
    if (focus >= 0 && stride.target > 0) {
        int start = focus - (int)random_below(key, position, (uint64_t)axis.wanted_target) - margin;
        choice = start < 0 ? 0 : (start + stride.target - 1) / stride.target;
        choice = choice < last ? choice : last;
    }
    return (struct starts){choice * stride.input, choice * stride.target + margin};
}

static struct window window_of(int top, int left, struct shape size)
{
    return (struct window){top, left, size.height, size.width};
}

/* The target of a whole input: all of it, less the border by which the job's target is smaller. */
static struct window whole_target(struct axis down, struct axis across)
{
    int less_height = in_proportion(down) ? 0 : down.wanted_input - down.wanted_target;
    int less_width = in_proportion(across) ? 0 : across.wanted_input - across.wanted_target;
    return (struct window){less_height / 2, less_width / 2, down.target - less_height,
                           across.target - less_width};
}

struct windows windows_choose(const struct pipeline_options *job, enum cut cut, struct shape input,
                              struct shape target, int64_t serial, int crop, int32_t focus)
{
    struct windows out = {window_of(0, 0, job->input.shape), window_of(0, 0, job->target.shape)};
    if (job->fit != FIT_CROP)
        return out;
    bool paired = target.rank > 0 && shape_is_spatial(job->target.shape);
    struct axis down = rows(job, input, target), across = columns(job, input, target);
    if (cut == CUT_WHOLE) {
        input.height -= input.height % augment_reduction(&job->augment);
        input.width -= input.width % augment_reduction(&job->augment);
        return (struct windows){window_of(0, 0, input),
                                paired ? whole_target(down, across) : out.target};
    }

    uint64_t key = random_bits(random_key(job->seed, RANDOM_CROP), (uint64_t)serial);
    struct starts top =
        place(down, paired, cut, key, 2 * (uint64_t)crop, focus < 0 ? -1 : focus / target.width);
    struct starts left = place(across, paired, cut, key, 2 * (uint64_t)crop + 1,
                               focus < 0 ? -1 : focus % target.width);
    return (struct windows){window_of(top.input, left.input, job->input.shape),
                            window_of(top.target, left.target, job->target.shape)};
}
