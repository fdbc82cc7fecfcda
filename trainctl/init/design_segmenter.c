/* A class for each pixel: a light decoder on the maps of a pretrained network, or on those of a
 * small one from scratch, which makes a U-Net. */
#include "trainctl/init/builder.h"

enum { MOST_LEVELS = 5, LEAST_MAP_SIDE = 4 };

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
    builder_backbone(b, &choices->backbone);
    build_decoder(b, &maps, choices->findings->output_classes);
    builder_upsample(b, "full_size", 4);
}

/* A larger window shows more of the surroundings, and a smaller one allows more steps. */
void shape_segmenter(struct choices *choices)
{
    double time = relative_time(choices);
    if (choices->backbone.model)
        shape_pairs(choices, time >= 2 ? 192 : time >= 0.5 ? 160 : 128, BACKBONE_STRIDE);
    else
        shape_pairs(choices, time >= 0.5 ? 128 : 64, 16);
}

void augment_masks(const struct choices *choices)
{
    struct recipe *recipe = choices->recipe;
    recipe_set(recipe, SECTION_AUGMENT, "flip", "horizontal",
               "remove it if left and right decide a class");
    recipe_set(recipe, SECTION_AUGMENT, "zoom", "0.2", NULL);
    recipe_set(recipe, SECTION_AUGMENT, "brightness", "0.2",
               "lower it if shades tell classes apart");
    recipe_set(recipe, SECTION_AUGMENT, "contrast", "0.2", NULL);
}
