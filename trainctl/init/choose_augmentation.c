/* The [augment] section. */
#include <math.h>

#include "trainctl/init/choose.h"

/* A network from scratch has little to spare for mirror images that never occur. A pretrained one
 * gains from them, unless they belong to another class. */
static bool may_mirror(const struct choices *choices, enum mirror mirror)
{
    const struct symmetry *symmetry = &choices->findings->symmetry;
    return choices->backbone.model ? !symmetry_confuses(symmetry, mirror)
                                   : symmetry_allows(symmetry, mirror);
}

static void augment_classes(const struct choices *choices)
{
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
    if (across && down && shape.height == shape.width && may_mirror(choices, MIRROR_DIAGONAL))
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

void choose_augmentation(const struct choices *choices)
{
    const struct findings *findings = choices->findings;
    struct recipe *recipe = choices->recipe;
    bool pictures = findings->input.medium == MEDIUM_PICTURE;
    if (choices->backbone.frozen) {
        recipe_comment(recipe, SECTION_AUGMENT,
                       "None, so that the frozen backbone has to see each picture only once.");
        return;
    }
    if (pictures && findings->task == TASK_CLASSIFY)
        augment_classes(choices);
    if (pictures && choices->design == DESIGN_UNET && findings->task == TASK_MAP &&
        passes_over_data(choices) > 20)
        recipe_set(recipe, SECTION_AUGMENT, "flip", "both",
                   "remove it if inputs and targets differ by a shift or a slant");
    if (findings->task != TASK_DENOISE)
        return;
    if (pictures)
        recipe_set(recipe, SECTION_AUGMENT, "flip", "both", NULL);
    if (pictures && choices->input.height == choices->input.width)
        recipe_set(recipe, SECTION_AUGMENT, "rotate90", "yes", NULL);
    /* For sound, a third of the signal; its range is 2 wide. */
    double hiss = fmax(side_deviation(&findings->input) / 3 * 255 / 2, 0.01);
    recipe_set(recipe, SECTION_AUGMENT, "noise",
               recipe_format(recipe, "%.2g", pictures ? 25 : hiss),
               "in 255ths of full scale; match it to the noise to be removed");
}
