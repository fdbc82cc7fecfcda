/* The [augment] section. */
#include <math.h>

#include "trainctl/init/choose.h"

/* A network from scratch has little to spare for mirror images that never occur. A pretrained one
 * gains from them, unless they belong to another class. */
static bool may_mirror(const struct choices *choices, enum mirror mirror)
{
    const struct symmetry *symmetry = &choices->findings->symmetry;
    if (choices->findings->task == TASK_LABEL) /* whose sample is not compared */
        return choices->backbone.model;
    return choices->backbone.model ? !symmetry_confuses(symmetry, mirror)
                                   : symmetry_allows(symmetry, mirror);
}

void augment_classes(const struct choices *choices)
{
    if (choices->findings->task == TASK_MAP) /* a number may be a place or a size */
        return;
    struct recipe *recipe = choices->recipe;
    struct shape shape = choices->input;
    /* Most photographs have an up and a down; parts under a camera seldom do. */
    bool inspects = choices->design == DESIGN_INSPECTOR;
    bool across = may_mirror(choices, MIRROR_HORIZONTAL);
    bool down = inspects && may_mirror(choices, MIRROR_VERTICAL);
    if (across || down)
        recipe_set(recipe, SECTION_AUGMENT, "flip",
                   across && down ? "both"
                   : across       ? "horizontal"
                                  : "vertical",
                   "remove it if a mirror image can be of another class");
    else
        recipe_comment(recipe, SECTION_AUGMENT,
                       "No flips: a mirror image may be of another class in this data.");
    /* Parts often lie the same way in every picture, and a short run has no time to learn both. */
    bool may_turn = !choices->backbone.model || passes_over_data(choices) > 50;
    if (across && down && shape.height == shape.width && may_turn &&
        may_mirror(choices, MIRROR_DIAGONAL))
        recipe_set(recipe, SECTION_AUGMENT, "rotate90", "yes", NULL);
    int shift = (shape.height < shape.width ? shape.height : shape.width) / 14;
    if (!inspects && passes_over_data(choices) > 15 && shift > 0)
        recipe_set_number(recipe, SECTION_AUGMENT, "shift", shift, "pixels");
    if (!choices->backbone.model)
        return;
    /* A fault may lie at the very edge, where a zoom would cut it off. */
    if (!inspects)
        recipe_set(recipe, SECTION_AUGMENT, "zoom", "0.15", NULL);
    recipe_set(recipe, SECTION_AUGMENT, "brightness", "0.2",
               "lower it if shades tell classes apart");
    recipe_set(recipe, SECTION_AUGMENT, "contrast", "0.2", NULL);
}

static void add_noise(const struct choices *choices)
{
    const struct side *input = &choices->findings->input;
    struct recipe *recipe = choices->recipe;
    /* For sound, a third of the signal; its range is 2 wide. */
    double hiss = fmax(side_deviation(input) / 3 * 255 / 2, 0.01);
    recipe_set(recipe, SECTION_AUGMENT, "noise",
               recipe_format(recipe, "%.2g", input->medium == MEDIUM_PICTURE ? 25 : hiss),
               choices->peak > 0
                   ? recipe_format(recipe,
                                   "in 255ths of %g, so %.3g; match it to the noise to be removed",
                                   choices->peak, choices->peak * 25 / 255)
                   : "in 255ths of full scale; match it to the noise to be removed");
}

void augment_restoration(const struct choices *choices)
{
    const struct findings *findings = choices->findings;
    struct recipe *recipe = choices->recipe;
    bool pictures = findings->input.medium == MEDIUM_PICTURE;
    if (findings->task == TASK_MAP) {
        if (pictures && passes_over_data(choices) > 20)
            recipe_set(recipe, SECTION_AUGMENT, "flip", "both",
                       "remove it if inputs and targets differ by a shift or a slant");
        return;
    }
    if (pictures)
        recipe_set(recipe, SECTION_AUGMENT, "flip", "both", NULL);
    if (pictures && choices->input.height == choices->input.width)
        recipe_set(recipe, SECTION_AUGMENT, "rotate90", "yes", NULL);
    if (choices->reduction > 1) /* which has made the pairs */
        return;
    if (findings->asked.noisy)
        recipe_set(recipe, SECTION_AUGMENT, "blind_spot", "0.03",
                   "the share that is hidden, and that the loss counts");
    else
        add_noise(choices);
}

void choose_augmentation(const struct choices *choices)
{
    if (choices->backbone.frozen)
        recipe_comment(choices->recipe, SECTION_AUGMENT,
                       "None, so that the frozen backbone has to see each picture only once.");
    else if (design_of(choices)->augment)
        design_of(choices)->augment(choices);
}
