/* How stored values become those that the network sees. */
#include <math.h>

#include "trainctl/init/choose.h"

/* Beyond this, measuring all of the data at each fresh start would take longer than training. */
static const double MOST_MEASURED_VALUES = 1e10;
/* Photographs have about 0.4, and gains that vary tenfold add 0.66 in quadrature. */
static const double WIDE_CONTRAST_SPREAD = 0.55;

static bool holds_integers(const struct side *side)
{
    return side_type(side) == SAMPLE_TYPE_COUNT || sample_type_info(side_type(side)).maximum > 0;
}

/* Whether floats seem to run from 0 to `top`. Noise and filters overshoot both ends. */
static bool floats_fill(const struct side *side, double top)
{
    return side->highest > top / 2 && side->highest < 2 * top && side->lowest > -0.6 * top;
}

/* What the values suggest as full scale; 0 where the default serves. */
static double find_full_scale(const struct side *side)
{
    static const double usual[] = {255, 4095, 16383, 65535};
    if (side->medium != MEDIUM_PICTURE || side_type(side) == SAMPLE_TYPE_COUNT)
        return 0;
    double maximum = sample_type_info(side_type(side)).maximum;
    if (maximum == 0 && side->nodata.declared) /* heights or the like, which are no brightness */
        return 0;
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (maximum == 0 ? floats_fill(side, usual[i]) : side->highest <= usual[i])
            return maximum == 0 ? usual[i] : fmin(usual[i], maximum);
    return maximum;
}

static double default_full_scale(const struct side *side)
{
    return side_type(side) == SAMPLE_TYPE_COUNT ? 0 : sample_type_info(side_type(side)).maximum;
}

static void write_full_scale(struct recipe *recipe, enum section section, const struct side *side,
                             double full_scale)
{
    const char *why = recipe_format(recipe, "%.0f bits: the largest value seen is %g",
                                    log2(full_scale + 1), side->highest);
    recipe_set_number(recipe, section, "full_scale", full_scale, why);
}

static double two_digits_up(double value)
{
    double unit = pow(10, floor(log10(value)) - 1);
    return value > 0 ? ceil(value / unit) * unit : 0;
}

/* Floats are not mapped onto the range, but its width is the peak of PSNR and the unit of noise.
 * So it is no wider than the values. Returns that width in stored units. */
static double write_range(const struct choices *choices, const struct side *clean,
                          double full_scale)
{
    struct recipe *recipe = choices->recipe;
    if (clean->medium == MEDIUM_SOUND) {
        recipe_set(recipe, SECTION_INPUT, "range", "-1 1", NULL);
        return 0;
    }
    if (holds_integers(clean) || full_scale > 0)
        return full_scale;
    if (floats_fill(clean, 1) || clean->highest <= clean->lowest)
        return 1;
    double low = -clean->lowest > clean->highest / 2 ? -two_digits_up(-clean->lowest) : 0;
    double high = two_digits_up(clean->highest);
    recipe_set(recipe, holds_integers(&choices->findings->input) ? SECTION_TARGET : SECTION_INPUT,
               "range", recipe_format(recipe, "%g %g", low, high), "where the values lie");
    return high - low;
}

/* For grey, the mean over the colours. */
static const char *list_channels(const struct choices *choices, const float values[static 3])
{
    if (choices->input.channels == 1)
        return recipe_format(choices->recipe, "%.3g", (values[0] + values[1] + values[2]) / 3);
    return recipe_format(choices->recipe, "%g %g %g", values[0], values[1], values[2]);
}

/* Pictures of 8 bits are like those that a backbone knows. Others seldom fill their range. */
static bool scales_like_backbone(const struct choices *choices)
{
    return choices->backbone.model && choices->backbone.config.channels == 3 &&
           side_type(&choices->findings->input) == SAMPLE_UINT8 && choices->input.channels % 2 == 1;
}

static void write_normalisation(const struct choices *choices, double full_scale, bool stretched)
{
    const struct findings *findings = choices->findings;
    const struct side *input = &findings->input;
    struct recipe *recipe = choices->recipe;
    if (scales_like_backbone(choices)) {
        const struct model_config *config = &choices->backbone.config;
        recipe_set(recipe, SECTION_INPUT, "mean", list_channels(choices, config->mean),
                   "as the pretrained model expects");
        recipe_set(recipe, SECTION_INPUT, "stddev", list_channels(choices, config->stddev), NULL);
        return;
    }
    double values = (double)shape_size(side_typical_shape(input)) * (double)choices->examples;
    bool vast = findings->kind == SOURCE_RECORDS && values > MOST_MEASURED_VALUES && full_scale > 0;
    /* `auto` would count the pixels that are filled in. */
    bool filled = input->nodata.declared && choices->input.channels == 1 &&
                  side_type(input) != SAMPLE_TYPE_COUNT;
    if ((vast || filled) && !stretched && side_deviation(input) > 0) {
        double unit = full_scale > 0 ? full_scale : 1;
        recipe_set(recipe, SECTION_INPUT, "mean",
                   recipe_format(recipe, "%.5g", side_mean(input) / unit), "of a sample");
        recipe_set(recipe, SECTION_INPUT, "stddev",
                   recipe_format(recipe, "%.4g", side_deviation(input) / unit), NULL);
        return;
    }
    recipe_set(recipe, SECTION_INPUT, "mean", "auto", "measured when the run first starts");
    recipe_set(recipe, SECTION_INPUT, "stddev", "auto", NULL);
}

/* Whether the input's mean and deviation would leave the targets far from unit size. */
static bool levels_differ(const struct side *input, double input_scale, const struct side *target,
                          double target_scale)
{
    double in = input_scale > 0 ? input_scale : 1, out = target_scale > 0 ? target_scale : 1;
    double spread = side_deviation(input) / in, target_spread = side_deviation(target) / out;
    return fabs(side_mean(input) / in - side_mean(target) / out) > spread ||
           target_spread > 2 * spread || 8 * target_spread < spread;
}

static void scale_target(const struct choices *choices, double input_scale, double full_scale)
{
    const struct side *input = &choices->findings->input, *target = &choices->findings->target;
    struct recipe *recipe = choices->recipe;
    bool inherits = input_scale != default_full_scale(input);
    if (full_scale != (inherits ? input_scale : default_full_scale(target)))
        recipe_set_number(recipe, SECTION_TARGET, "full_scale", full_scale > 0 ? full_scale : 1,
                          NULL);
    if (!design_of(choices)->gives_pictures ||
        levels_differ(input, input_scale, target, full_scale)) {
        recipe_set(recipe, SECTION_TARGET, "mean", "auto", "the targets' own; predict undoes it");
        recipe_set(recipe, SECTION_TARGET, "stddev", "auto", NULL);
    }
}

/* Pictures of 8 bits have been exposed to fill them, and noise that the job adds is not to scale
 * with the picture. */
static bool gains_vary(const struct choices *choices)
{
    const struct findings *findings = choices->findings;
    const struct side *input = &findings->input;
    return input->medium == MEDIUM_PICTURE && side_type(input) != SAMPLE_UINT8 &&
           choices->design != DESIGN_DENOISER &&
           side_contrast_spread(input) > WIDE_CONTRAST_SPREAD &&
           (findings->task != TASK_MAP ||
            side_contrast_spread(&findings->target) > WIDE_CONTRAST_SPREAD);
}

static double full_scale_of(const struct side *side)
{
    double found = find_full_scale(side);
    return found > 0 ? found : default_full_scale(side);
}

void choose_scaling(struct choices *choices)
{
    const struct findings *findings = choices->findings;
    const struct side *input = &findings->input, *target = &findings->target;
    struct recipe *recipe = choices->recipe;
    bool paired = findings->task == TASK_MAP;
    double input_scale = full_scale_of(input), target_scale = paired ? full_scale_of(target) : 0;
    /* Both come from one camera, though noise may overshoot and a dim side fall far short. */
    if (paired && target->medium == MEDIUM_PICTURE && input->types == target->types)
        input_scale = target_scale =
            input->highest < 1.5 * target_scale || target_scale == 0 ? target_scale : input_scale;

    if (input->raw && side_type(input) != SAMPLE_UINT8 && side_type(input) != SAMPLE_TYPE_COUNT)
        recipe_set(recipe, SECTION_INPUT, "raw_type", sample_type_info(side_type(input)).name,
                   "as far as the bytes show");
    if (input_scale != default_full_scale(input))
        write_full_scale(recipe, SECTION_INPUT, input, input_scale);
    bool restores = design_of(choices)->gives_pictures && !findings->output_classes;
    if (restores && input->medium == MEDIUM_PICTURE)
        recipe_set(recipe, SECTION_TARGET, "clip", "no",
                   "results may be brighter than the data was");
    if (restores)
        choices->peak =
            write_range(choices, paired ? target : input, paired ? target_scale : input_scale);
    bool stretches = restores && gains_vary(choices);
    if (stretches)
        recipe_set(recipe, SECTION_INPUT, "normalize", "percentile",
                   "the pictures differ much in brightness; predict undoes it");
    write_normalisation(choices, input_scale, stretches);
    if (target->raw)
        recipe_set(recipe, SECTION_TARGET, "raw_type", sample_type_info(target->guess.type).name,
                   NULL);
    if (paired)
        scale_target(choices, input_scale, target_scale);
}
