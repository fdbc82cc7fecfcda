/* A class for each pixel: a light decoder on the maps of a pretrained network, or on those of a
 * small one from scratch, which makes a U-Net. */
#include <math.h>

#include "trainctl/init/builder.h"

enum { MOST_LEVELS = 5, LEAST_MAP_SIDE = 4 };

static const double LEAST_DETAIL_PIXELS = 2; /* across narrow things, once a picture is scaled */
static const double MOST_CLASS_WEIGHT = 10;

/* Feature maps, each of half the size of the one before. */
struct pyramid {
    const char *names[MOST_LEVELS];
    int filters[MOST_LEVELS]; /* that the decoder has at each */
    int count;
};

static const char *normalised_conv(struct builder *b, const char *name, const char *from,
                                   int filters, int kernel, int stride)
{
    const char *norm = recipe_format(b->recipe, "%s_norm", name);
    builder_conv(b, name, filters, kernel, stride);
    recipe_set(b->recipe, SECTION_LAYER, "bias", "no", NULL);
    if (from)
        builder_from(b, from);
    builder_norm(b, norm);
    return norm;
}

static void build_decoder(struct builder *b, const struct pyramid *maps, int classes)
{
    b->why = "The decoder: from the coarsest map on, each is enlarged and added to the next finer.";
    for (int i = maps->count - 1; i >= 0; i--) {
        const char *coarser = i + 1 < maps->count ? builder_name(b, "grow", i + 1) : NULL;
        if (coarser)
            builder_upsample(b, coarser, 2);
        const char *own = normalised_conv(b, builder_name(b, "side", i + 1), maps->names[i],
                                          maps->filters[i], 1, 1);
        if (coarser)
            builder_join(b, builder_name(b, "sum", i + 1), "add", coarser, own);
        normalised_conv(b, builder_name(b, "mix", i + 1), NULL, maps->filters[i > 0 ? i - 1 : 0], 3,
                        1);
        builder_relu(b);
    }
    builder_conv(b, "classes", classes, 1, 1);
}

void build_segmenter(struct builder *b, const struct choices *choices)
{
    struct pyramid maps = {.filters = {16, 16, 32, 48, 64}};
    b->why = "A U-Net: the way down sees ever more of the surroundings.";
    do {
        int level = ++maps.count;
        maps.names[level - 1] = normalised_conv(b, builder_name(b, "down", level), NULL, 16 * level,
                                                3, level > 1 ? 2 : 1);
        builder_relu(b);
    } while (maps.count < MOST_LEVELS && builder_divides(b, 2) &&
             builder_shorter_side(b) >= 2 * LEAST_MAP_SIDE);
    build_decoder(b, &maps, choices->findings->output_classes);
}

void build_segmenter_on_backbone(struct builder *b, const struct choices *choices)
{
    static const struct pyramid maps = {
        {"backbone.4", "backbone.8", "backbone.16", "backbone"}, {48, 48, 64, 96}, 4};
    builder_backbone(b, &choices->backbone, 0.05); /* it takes many more steps than a classifier */
    build_decoder(b, &maps, choices->findings->output_classes);
    builder_upsample(b, "full_size", 4);
}

/* A larger window shows more of the surroundings, and a smaller one allows more steps. Each is
 * placed over a labelled pixel, so where those are few, small windows waste less on the rest. */
static int window_side(const struct choices *choices)
{
    double time = relative_time(choices);
    if (choices->backbone.model && choices->findings->masks.sparse)
        return time >= 2 ? 160 : 128;
    if (choices->backbone.model)
        return time >= 2 ? 256 : time >= 0.5 ? 224 : time >= 0.2 ? 160 : 128;
    return time >= 0.5 ? 128 : 64;
}

/* Windows keep every pixel, and let the model take pictures of any size. But they show too little
 * of large pictures, or where narrow ones make them small. Those are scaled, if the narrow things
 * in them can bear it, which a few strokes do not tell. */
void shape_segmenter(struct choices *choices)
{
    const struct mask_facts *masks = &choices->findings->masks;
    const struct side *input = &choices->findings->input;
    int window = window_side(choices), unit = choices->backbone.model ? BACKBONE_STRIDE : 16;
    double whole = sqrt((double)choices->input.height * choices->input.width);
    bool narrow = 1.5 * fmin(input->least.height, input->least.width) < fmin(window, whole) &&
                  !side_has_one_size(input);
    /* Small windows are so poor a choice that less will do. */
    double least_pixels = narrow ? LEAST_DETAIL_PIXELS / 2 : LEAST_DETAIL_PIXELS;
    double side = fmin(whole, fmax(window, least_pixels / masks->detail));
    if (!input->rigid && (narrow || whole > 2.5 * window) && side <= 1.5 * window && !masks->sparse)
        shape_scaled_pairs(choices, side, unit);
    else
        shape_pairs(choices, window, unit);
}

/* Unweighed, a short run never finds the rare classes; `balanced` paints them far too wide. */
void optimize_masks(struct choices *choices)
{
    const double *shares = choices->findings->masks.shares;
    int classes = choices->findings->output_classes;
    double most = 0, least = 1;
    for (int i = 0; i < classes; i++) {
        most = fmax(most, shares[i]);
        least = fmin(least, shares[i]);
    }
    if (most < 3 * least)
        return;
    const char *weights = "";
    for (int i = 0; i < classes; i++)
        weights =
            recipe_format(choices->recipe, "%s%s%.2g", weights, i ? " " : "",
                          shares[i] > 0 ? fmin(sqrt(most / shares[i]), MOST_CLASS_WEIGHT) : 1);
    recipe_set(choices->recipe, SECTION_TRAIN, "class_weights", weights,
               "by the root of each class's rarity; a higher weight finds more of it");
}

/* Most photographs have an up and a down; what grey cameras and microscopes show seldom does. */
void augment_masks(const struct choices *choices)
{
    struct recipe *recipe = choices->recipe;
    const bool *sided = choices->findings->masks.sided;
    bool across = !sided[1], down = across && !sided[0] && choices->input.channels == 1;
    if (across)
        recipe_set(recipe, SECTION_AUGMENT, "flip", down ? "both" : "horizontal",
                   "remove it if a mirror image can be of another class");
    else
        recipe_comment(recipe, SECTION_AUGMENT,
                       "No flips: one class keeps to the left, and another to the right.");
    recipe_set(recipe, SECTION_AUGMENT, "zoom", "0.2", NULL);
    recipe_set(recipe, SECTION_AUGMENT, "brightness", "0.2",
               "lower it if shades tell classes apart");
    recipe_set(recipe, SECTION_AUGMENT, "contrast", "0.2", NULL);
}
