/* How stored values become those that the network sees. */
#include <math.h>

#include "trainctl/init/choose.h"

/* Beyond this, measuring all of the data at each fresh start would take longer than training. */
static const double MOST_MEASURED_VALUES = 1e10;

static bool holds_integers(const struct side *side)
{
    return side_type(side) == SAMPLE_TYPE_COUNT || sample_type_info(side_type(side)).maximum > 0;
}

/* What the values suggest as full scale; 0 where the default serves. */
static double find_full_scale(const struct side *side)
{
    static const double usual[] = {255, 4095, 16383, 65535};
    if (side->medium != MEDIUM_PICTURE || side_type(side) == SAMPLE_TYPE_COUNT)
        return 0;
    double maximum = sample_type_info(side_type(side)).maximum;
    if (maximum == 0 && (side->lowest < 0 || side->highest <= 2))
        return 0;
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (side->highest <= usual[i])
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

/* A power of two that `value` does not exceed. */
static double bound(double value)
{
    return value > 0 ? exp2(ceil(log2(value))) : 0;
}

/* Floats are not mapped onto the range, but it still says where PSNR clips and how strong noise
 * is. */
static void write_range(const struct choices *choices, const struct side *clean, double full_scale)
{
    struct recipe *recipe = choices->recipe;
    bool usual = clean->lowest > -0.1 && clean->highest > 0.1 && clean->highest < 1.1;
    if (clean->medium == MEDIUM_SOUND)
        recipe_set(recipe, SECTION_INPUT, "range", "-1 1", NULL);
    else if (!holds_integers(clean) && full_scale == 0 && !usual && clean->highest > clean->lowest)
        recipe_set(recipe, choices->findings->task == TASK_MAP ? SECTION_TARGET : SECTION_INPUT,
                   "range",
                   recipe_format(recipe, "%g %g", 0 - bound(-clean->lowest), bound(clean->highest)),
                   "where the values lie");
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

static void write_normalisation(const struct choices *choices, double full_scale)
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
    if (findings->kind == SOURCE_RECORDS && values > MOST_MEASURED_VALUES && full_scale > 0 &&
        side_deviation(input) > 0) {
        recipe_set(recipe, SECTION_INPUT, "mean",
                   recipe_format(recipe, "%.3g", side_mean(input) / full_scale), "of a sample");
        recipe_set(recipe, SECTION_INPUT, "stddev",
                   recipe_format(recipe, "%.3g", side_deviation(input) / full_scale), NULL);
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
    if (choices->design != DESIGN_UNET || levels_differ(input, input_scale, target, full_scale)) {
        recipe_set(recipe, SECTION_TARGET, "mean", "auto", "the targets' own; predict undoes it");
        recipe_set(recipe, SECTION_TARGET, "stddev", "auto", NULL);
    }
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
    if (choices->design == DESIGN_UNET)
        write_range(choices, paired ? target : input, paired ? target_scale : input_scale);
    write_normalisation(choices, input_scale);
    if (target->raw)
        recipe_set(recipe, SECTION_TARGET, "raw_type", sample_type_info(target->guess.type).name,
                   NULL);
    if (paired)
        scale_target(choices, input_scale, target_scale);
}
