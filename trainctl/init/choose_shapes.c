/* The features and shapes of [input] and [target], and how examples are made to fit them. */
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "trainctl/init/choose.h"

enum {
    INSPECTED_SIDE = 224, /* of a square with the area that each design works at */
    MOST_INSPECTED_SIDE = 320,
    SCENE_SIDE = 112,
    USABLE_SIDE = 64, /* a picture this large is no thumbnail */
    WINDOW_SAMPLES = 2048,
    LONGEST_SOUND = 65536, /* samples */
    MOST_CROPS = 256,
};

/* A 2nd or 4th channel is often an alpha that a few pictures happen to have. */
static bool needs_extra_channel(const struct side *side)
{
    return side->only_in_extra_channel > 0 || 2 * side->with_extra_channel > side->sampled;
}

/* Sounds that are classified become mono. */
static int channels_for(const struct choices *choices, const struct side *side)
{
    int channels = side->most.channels;
    if (side->medium == MEDIUM_SOUND)
        return choices->design == DESIGN_LISTENER ? 1 : side->least.channels;
    if (!side->encoded || channels > 4 || side->channel_pages)
        return channels;
    return (channels >= 3 ? 3 : 1) + needs_extra_channel(side);
}

static int round_to(double size, int unit)
{
    return unit * (int)fmax(1, round(size / unit));
}

/* To the area of a square of `side`. Pictures that are nearly square become so, which lets them be
 * turned. */
static void resize(struct choices *choices, double side, int unit)
{
    struct shape *shape = &choices->input;
    double aspect = (double)shape->width / shape->height;
    double stretch = fabs(log2(aspect)) < 0.9 ? 1 : sqrt(aspect);
    shape->height = round_to(side / stretch, unit);
    shape->width = round_to(side * stretch, unit);
    choices->fit = FIT_RESIZE;
}

static void shrink(struct choices *choices, int side)
{
    const struct side *input = &choices->findings->input;
    double area = (double)choices->input.height * choices->input.width,
           root = fmin(sqrt(area), side);
    if (!input->rigid && !(side_has_one_size(input) && area <= 1.4 * side * side))
        resize(choices, root, root < 32 ? 4 : 8);
}

/* A fault may be only a few pixels across, so very large pictures keep more of theirs. */
int inspected_side(const struct choices *choices)
{
    struct shape whole = side_typical_shape(&choices->findings->input);
    double side = sqrt((double)whole.height * whole.width) / 8;
    return round_to(fmin(fmax(side, INSPECTED_SIDE), MOST_INSPECTED_SIDE), 16);
}

void shape_small(struct choices *choices)
{
    shrink(choices, choices->findings->task == TASK_MAP ? SCENE_SIDE : SMALL_SIDE);
}

void shape_scene(struct choices *choices)
{
    shrink(choices, SCENE_SIDE);
}

void shape_inspector(struct choices *choices)
{
    shrink(choices, inspected_side(choices));
}

void shape_listener(struct choices *choices)
{
    const struct side *input = &choices->findings->input;
    double typical = choices->input.width, length = fmin(input->most.width, 1.5 * typical);
    choices->input.width = (int)fmin(length, LONGEST_SOUND);
    if (typical > LONGEST_SOUND)
        choices->fit = FIT_CROP;
    else if (!side_has_one_size(input))
        choices->fit = FIT_RESIZE;
}

/* As large as wanted if the smallest example allows, and such that the U-Net can halve it. A stray
 * thumbnail does not get to decide. */
static int window_size(int wanted, int least, int stray, int unit)
{
    int room = least > stray ? least : stray;
    return room >= wanted ? wanted : room >= unit ? room / unit * unit : room;
}

static int stray_side(int typical)
{
    return typical / 2 < USABLE_SIDE ? typical / 2 : USABLE_SIDE;
}

static void cut_windows(struct choices *choices, int side, int unit)
{
    const struct side *input = &choices->findings->input;
    struct shape *shape = &choices->input, whole = *shape;
    if (input->rigid)
        return;
    if (input->medium == MEDIUM_SOUND) {
        shape->width = window_size(WINDOW_SAMPLES, input->least.width, whole.width / 2, 16);
    } else {
        shape->height = window_size(side, input->least.height, stray_side(whole.height), unit);
        shape->width = window_size(side, input->least.width, stray_side(whole.width), unit);
        choices->some_too_small =
            input->least.height < shape->height || input->least.width < shape->width;
    }
    if (side_has_one_size(input) && shape_equal(*shape, whole))
        return;
    /* A record is read whole for its windows, so a large one had better give many. */
    double windows = (double)shape_size(whole) / (double)shape_size(*shape);
    choices->fit = FIT_CROP;
    choices->crops = (int)exp2(floor(log2(fmin(fmax(windows / 2, 1), MOST_CROPS))));
}

void shape_pairs(struct choices *choices, int side, int unit)
{
    const struct findings *findings = choices->findings;
    bool paired = findings->task == TASK_MAP;
    int times = paired ? findings_enlargement(findings) : 1;
    if (times > 0) {
        cut_windows(choices, side, unit);
    } else if (findings->input.medium == MEDIUM_SOUND) {
        choices->input.width = window_size(LONGEST_SOUND, choices->input.width, 0, 16);
    } else {
        shrink(choices, SCENE_SIDE);
    }
    if (times == 0)
        choices->fit = FIT_RESIZE;
    choices->output = choices->input;
    choices->output.height *= times > 0 ? times : 1;
    choices->output.width *= times > 0 ? times : 1;
    if (paired)
        choices->output.channels = channels_for(choices, &findings->target);
}

void shape_scaled_pairs(struct choices *choices, double side, int unit)
{
    resize(choices, side, unit);
    choices->output = choices->input;
}

static const char *why_fit(const struct choices *choices)
{
    if (design_of(choices)->gives_pictures && choices->fit == FIT_CROP)
        return "trains on windows; evaluate and predict take any size whole";
    if (choices->findings->input.medium == MEDIUM_SOUND)
        return choices->fit == FIT_CROP ? "trains on windows, and judges by the middle one"
                                        : "pads short sounds, and cuts the end of long ones";
    if (choices->design == DESIGN_INSPECTOR && !choices->backbone.frozen)
        return "raise the shape if what matters would shrink to under two pixels";
    return "each picture is scaled to the shape";
}

static void write_input(const struct choices *choices)
{
    const struct side *input = &choices->findings->input;
    struct recipe *recipe = choices->recipe;
    if (input->feature)
        recipe_set(recipe, SECTION_INPUT, "feature", input->feature, NULL);
    if (choices->findings->categories.size > 0)
        recipe_set(recipe, SECTION_INPUT, "categories", choices->findings->categories.data,
                   "each is an input of 0 or 1");
    const char *why = input->medium == MEDIUM_NUMBERS ? NULL
                      : input->medium == MEDIUM_SOUND ? "1 x samples x channels"
                      : input->rigid ? "height x width x channels, as far as the records show"
                                     : "height x width x channels";
    recipe_set(recipe, SECTION_INPUT, "shape",
               recipe_format(recipe, "%s", shape_format(choices->input).text), why);
    if (input->with_extra_channel > 0 && choices->input.channels % 2 == 1)
        findings_note(
            choices->findings,
            "Not used: the alpha, or last channel, that some pictures have. A shape of %d "
            "channels would keep it.",
            choices->input.channels + 1);
    if (input->medium == MEDIUM_SOUND) {
        recipe_set_number(recipe, SECTION_INPUT, "sample_rate", choices->findings->sample_rate,
                          NULL);
        recipe_set(recipe, SECTION_INPUT, "resample", "yes", "converts sounds of other rates");
    }
    if (choices->fit != FIT_EXACT)
        recipe_set(recipe, SECTION_INPUT, "fit", choices->fit == FIT_CROP ? "crop" : "resize",
                   why_fit(choices));
    if (choices->crops > 1)
        recipe_set_number(recipe, SECTION_INPUT, "crops", choices->crops,
                          "windows cut each time an example is read");
}

static void write_kind(const struct findings *findings, struct recipe *recipe)
{
    recipe_set(recipe, SECTION_TARGET, "kind", findings->task == TASK_SEGMENT ? "mask" : "labels",
               NULL);
    recipe_set_number(recipe, SECTION_TARGET, "classes", findings->output_classes, NULL);
    if (findings->masks.values)
        recipe_set(recipe, SECTION_TARGET, "mask_values", findings->masks.values,
                   "what stands for each class in the masks");
    if (findings->masks.ignore)
        recipe_set(recipe, SECTION_TARGET, "ignore", findings->masks.ignore,
                   "pixels that are not labelled");
}

static void write_target(const struct choices *choices)
{
    const struct findings *findings = choices->findings;
    struct recipe *recipe = choices->recipe;
    if (findings->task == TASK_DENOISE) {
        recipe_set(recipe, SECTION_TARGET, "source", "input",
                   "as it was before [augment] spoiled it");
        return;
    }
    if (findings->target.feature)
        recipe_set(recipe, SECTION_TARGET, "feature", findings->target.feature, NULL);
    if (findings->output_classes) {
        write_kind(findings, recipe);
        return;
    }
    if (findings->class_names)
        recipe_set(recipe, SECTION_TARGET, "class_names", "folded", "letter case does not count");
    int times = findings_enlargement(findings);
    if (findings->trimmed > 0 && times > 1) {
        recipe_set(recipe, SECTION_TARGET, "trim", "yes", NULL);
        findings_note(choices->findings,
                      "The targets of %" PRId64 " pair%s lose their last %s, so as to be just %d "
                      "times as large as the inputs.",
                      findings->trimmed, plural(findings->trimmed),
                      times == 2 ? "row and column, where odd" : "rows and columns", times);
    }
    bool from_one = !findings->class_names && findings_class(findings, 0)->count == 0;
    if (findings->task == TASK_CLASSIFY)
        recipe_set_number(recipe, SECTION_TARGET, "classes", findings_classes(findings),
                          from_one ? "no example has label 0, so class 0 stays empty" : NULL);
    else
        recipe_set(recipe, SECTION_TARGET, "shape",
                   recipe_format(recipe, "%s", shape_format(choices->output).text), NULL);
}

void choose_shapes(struct choices *choices)
{
    const struct findings *findings = choices->findings;
    choices->input = side_typical_shape(&findings->input);
    choices->input.channels = channels_for(choices, &findings->input);
    choices->input.rank = choices->input.rank == 1 ? 1 : 3;
    choices->output =
        shape_of_vector(findings->task == TASK_CLASSIFY ? findings_classes(findings)
                        : findings->output_classes      ? findings->output_classes
                                                        : (int)shape_size(findings->target.most));
    choices->crops = choices->reduction = 1;
    const struct design_row *design = design_of(choices);
    bool has_head = choices->backbone.model && !design->gives_pictures;
    if (has_head && !findings->input.rigid)
        resize(choices, choices->backbone.side, BACKBONE_STRIDE);
    else if (!has_head && design->shape)
        design->shape(choices);
    write_input(choices);
    write_target(choices);
}
