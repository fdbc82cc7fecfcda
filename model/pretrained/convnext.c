/* ConvNeXt (Liu et al., 2022). timm stores a block's MLP as 1x1 convolutions or as linear layers,
 * which compute the same. */
#include <string.h>

#include "base/topology.h"
#include "model/pretrained/builder.h"

/* One convolution over patches of 4x4, or two of 3x3, of which the first may be half as wide. */
enum stem { PATCHES, OVERLAPPING, TIERED };

static const struct member {
    const char *name;
    int depths[4];
    int width; /* of the first stage; each doubles it */
    enum stem stem;
    bool ends_in_norm;
} members[] = {
    {"convnext_atto", {2, 2, 6, 2}, 40, PATCHES, false},
    {"convnext_atto_ols", {2, 2, 6, 2}, 40, TIERED, false},
    {"convnext_femto", {2, 2, 6, 2}, 48, PATCHES, false},
    {"convnext_femto_ols", {2, 2, 6, 2}, 48, TIERED, false},
    {"convnext_pico", {2, 2, 6, 2}, 64, PATCHES, false},
    {"convnext_pico_ols", {2, 2, 6, 2}, 64, TIERED, false},
    {"convnext_nano", {2, 2, 8, 2}, 80, PATCHES, false},
    {"convnext_nano_ols", {2, 2, 8, 2}, 80, OVERLAPPING, false},
    {"convnext_tiny", {3, 3, 9, 3}, 96, PATCHES, false},
    {"convnext_tiny_hnf", {3, 3, 9, 3}, 96, PATCHES, true},
    {"convnext_small", {3, 3, 27, 3}, 96, PATCHES, false},
    {"convnext_base", {3, 3, 27, 3}, 128, PATCHES, false},
    {"convnext_large", {3, 3, 27, 3}, 192, PATCHES, false},
    {"convnext_large_mlp", {3, 3, 27, 3}, 192, PATCHES, false},
    {"convnext_xlarge", {3, 3, 27, 3}, 256, PATCHES, false},
};

static struct conv_part conv(int filters, int kernel, int stride)
{
    return (struct conv_part){.filters = filters,
                              .kernel = kernel,
                              .stride = stride,
                              .bias = true,
                              .unpadded = kernel == stride && stride > 1};
}

static struct feature_map stem(struct builder *b, const struct member *member)
{
    struct feature_map x = {TOPOLOGY_INPUT, 0};
    int width = member->width;
    if (member->stem == PATCHES) {
        x = build_conv(b, "stem/0", x, conv(width, 4, 4));
        return build_simple(b, "stem/1", x, LAYER_LAYER_NORM);
    }
    int first_width = member->stem == TIERED ? round_channels(width / 2.0, 0.9) : width;
    x = build_conv(b, "stem/0", x, conv(first_width, 3, 2));
    x = build_conv(b, "stem/1", x, conv(width, 3, 2));
    return build_simple(b, "stem/2", x, LAYER_LAYER_NORM);
}

static struct feature_map block(struct builder *b, struct feature_map x)
{
    struct conv_part depthwise = conv(x.channels, 7, 1), expansion = conv(4 * x.channels, 1, 1);
    depthwise.groups = x.channels;
    expansion.activation = ACTIVATION_GELU;
    struct feature_map y = build_conv(b, "conv_dw", x, depthwise);
    y = build_simple(b, "norm", y, LAYER_LAYER_NORM);
    y = build_conv(b, "mlp/fc1", y, expansion);
    y = build_conv(b, "mlp/fc2", y, conv(x.channels, 1, 1));
    y = build_simple(b, "gamma", y, LAYER_SCALE);
    return build_add(b, y, x, ACTIVATION_NONE);
}

static void build_member(struct builder *b, const struct member *member)
{
    b->epsilon = 1e-6;
    struct feature_map x = stem(b, member);
    for (int stage = 0; stage < 4; stage++) {
        if (stage > 0) {
            build_in(b, "stages/%d/downsample/", stage);
            x = build_simple(b, "0", x, LAYER_LAYER_NORM);
            x = build_conv(b, "1", x, conv(2 * x.channels, 2, 2));
        }
        for (int i = 0; i < member->depths[stage]; i++) {
            build_in(b, "stages/%d/blocks/%d/", stage, i);
            x = block(b, x);
        }
        build_stage_end(b, 4 << stage);
    }
    build_in(b, "%s", "");
    if (member->ends_in_norm)
        build_simple(b, "norm_pre", x, LAYER_LAYER_NORM);
}

static bool build(struct builder *builder, const char *architecture)
{
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        if (strcmp(members[i].name, architecture) == 0) {
            build_member(builder, &members[i]);
            return true;
        }
    }
    return false;
}

const struct family convnext_family = {
    "ConvNeXt (convnext_atto to _xlarge, also _ols and _hnf)",
    build,
    {"head."},
};
