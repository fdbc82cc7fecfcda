/* ResNet (He et al., 2015), with the variants that timm's class of that name builds. */
#include <string.h>

#include "base/topology.h"
#include "model/pretrained/builder.h"

enum block { BASIC, BOTTLENECK };

/* The letter after a member's depth. The stems of all but PLAIN are three 3x3 convolutions. */
enum variant { PLAIN, C, D, S, T };

static const struct {
    int stem[3];
    bool pools_shortcut; /* halves it by averaging, not by its convolution's stride */
} variants[] = {
    [C] = {{32, 32, 64}, false},
    [D] = {{32, 32, 64}, true},
    [S] = {{64, 64, 128}, false},
    [T] = {{24, 32, 64}, true},
};

/* With "se" before its name, a member has squeeze-and-excitation in each block. */
static const struct member {
    const char *name;
    enum block block;
    int depths[4];
    enum variant variant;
    int groups, group_width; /* of the 3x3 convolutions in the first stage */
} members[] = {
    {"resnet10t", BASIC, {1, 1, 1, 1}, T, 1, 64},
    {"resnet14t", BOTTLENECK, {1, 1, 1, 1}, T, 1, 64},
    {"resnet18", BASIC, {2, 2, 2, 2}, PLAIN, 1, 64},
    {"resnet18d", BASIC, {2, 2, 2, 2}, D, 1, 64},
    {"resnet26", BOTTLENECK, {2, 2, 2, 2}, PLAIN, 1, 64},
    {"resnet26d", BOTTLENECK, {2, 2, 2, 2}, D, 1, 64},
    {"resnet26t", BOTTLENECK, {2, 2, 2, 2}, T, 1, 64},
    {"resnet34", BASIC, {3, 4, 6, 3}, PLAIN, 1, 64},
    {"resnet34d", BASIC, {3, 4, 6, 3}, D, 1, 64},
    {"resnet50", BOTTLENECK, {3, 4, 6, 3}, PLAIN, 1, 64},
    {"resnet50c", BOTTLENECK, {3, 4, 6, 3}, C, 1, 64},
    {"resnet50d", BOTTLENECK, {3, 4, 6, 3}, D, 1, 64},
    {"resnet50s", BOTTLENECK, {3, 4, 6, 3}, S, 1, 64},
    {"resnet50t", BOTTLENECK, {3, 4, 6, 3}, T, 1, 64},
    {"resnet101", BOTTLENECK, {3, 4, 23, 3}, PLAIN, 1, 64},
    {"resnet101c", BOTTLENECK, {3, 4, 23, 3}, C, 1, 64},
    {"resnet101d", BOTTLENECK, {3, 4, 23, 3}, D, 1, 64},
    {"resnet101s", BOTTLENECK, {3, 4, 23, 3}, S, 1, 64},
    {"resnet152", BOTTLENECK, {3, 8, 36, 3}, PLAIN, 1, 64},
    {"resnet152c", BOTTLENECK, {3, 8, 36, 3}, C, 1, 64},
    {"resnet152d", BOTTLENECK, {3, 8, 36, 3}, D, 1, 64},
    {"resnet152s", BOTTLENECK, {3, 8, 36, 3}, S, 1, 64},
    {"resnet200", BOTTLENECK, {3, 24, 36, 3}, PLAIN, 1, 64},
    {"resnet200d", BOTTLENECK, {3, 24, 36, 3}, D, 1, 64},
    {"wide_resnet50_2", BOTTLENECK, {3, 4, 6, 3}, PLAIN, 1, 128},
    {"wide_resnet101_2", BOTTLENECK, {3, 4, 23, 3}, PLAIN, 1, 128},
    {"resnext26d_32x4d", BOTTLENECK, {2, 2, 2, 2}, D, 32, 4},
    {"resnext26t_32x4d", BOTTLENECK, {2, 2, 2, 2}, T, 32, 4},
    {"resnext50_32x4d", BOTTLENECK, {3, 4, 6, 3}, PLAIN, 32, 4},
    {"resnext50d_32x4d", BOTTLENECK, {3, 4, 6, 3}, D, 32, 4},
    {"resnext101_32x4d", BOTTLENECK, {3, 4, 23, 3}, PLAIN, 32, 4},
    {"resnext101_32x8d", BOTTLENECK, {3, 4, 23, 3}, PLAIN, 32, 8},
    {"resnext101d_32x8d", BOTTLENECK, {3, 4, 23, 3}, D, 32, 8},
    {"resnext101_32x16d", BOTTLENECK, {3, 4, 23, 3}, PLAIN, 32, 16},
    {"resnext101_32x32d", BOTTLENECK, {3, 4, 23, 3}, PLAIN, 32, 32},
    {"resnext101_64x4d", BOTTLENECK, {3, 4, 23, 3}, PLAIN, 64, 4},
};

static struct conv_part linear(int filters, int kernel, int stride)
{
    return (struct conv_part){.filters = filters, .kernel = kernel, .stride = stride};
}

static struct conv_part rectified(int filters, int kernel, int stride)
{
    return (struct conv_part){
        .filters = filters, .kernel = kernel, .stride = stride, .activation = ACTIVATION_RELU};
}

static struct feature_map stem(struct builder *b, enum variant variant)
{
    struct feature_map x = {TOPOLOGY_INPUT, 0};
    if (variant == PLAIN)
        return build_conv_norm(b, "conv1", "bn1", x, rectified(64, 7, 2));
    const int *widths = variants[variant].stem;
    x = build_conv_norm(b, "conv1/0", "conv1/1", x, rectified(widths[0], 3, 2));
    x = build_conv_norm(b, "conv1/3", "conv1/4", x, rectified(widths[1], 3, 1));
    return build_conv_norm(b, "conv1/6", "bn1", x, rectified(widths[2], 3, 1));
}

static struct feature_map branch(struct builder *b, const struct member *member,
                                 struct feature_map x, int stage, int stride)
{
    int width = (member->groups * member->group_width) << stage;
    struct conv_part strided = rectified(width, 3, stride);
    strided.groups = member->groups;
    if (member->block == BASIC) {
        x = build_conv_norm(b, "conv1", "bn1", x, strided);
        return build_conv_norm(b, "conv2", "bn2", x, linear(width, 3, 1));
    }
    x = build_conv_norm(b, "conv1", "bn1", x, rectified(width, 1, 1));
    x = build_conv_norm(b, "conv2", "bn2", x, strided);
    return build_conv_norm(b, "conv3", "bn3", x, linear(256 << stage, 1, 1));
}

static struct feature_map shortcut(struct builder *b, enum variant variant, struct feature_map x,
                                   int channels, int stride)
{
    if (stride == 1 && x.channels == channels)
        return x;
    if (!variants[variant].pools_shortcut)
        return build_conv_norm(b, "downsample/0", "downsample/1", x, linear(channels, 1, stride));
    if (stride > 1)
        x = build_pool(b, "downsample/0", x, LAYER_AVG_POOL, 2);
    return build_conv_norm(b, "downsample/1", "downsample/2", x, linear(channels, 1, 1));
}

static void build_member(struct builder *b, const struct member *member, bool excited)
{
    b->epsilon = 1e-5;
    struct feature_map x = stem(b, member->variant);
    build_stage_end(b, 2);
    x = build_pool(b, "maxpool", x, LAYER_MAX_POOL, 3);
    for (int stage = 0; stage < 4; stage++) {
        for (int i = 0; i < member->depths[stage]; i++) {
            int stride = stage > 0 && i == 0 ? 2 : 1;
            build_in(b, "layer%d/%d/", stage + 1, i);
            struct feature_map y = branch(b, member, x, stage, stride);
            if (excited)
                y = build_excitation(b, y,
                                     (struct excitation){"se/fc1", "se/fc2",
                                                         round_channels(y.channels / 16.0, 0),
                                                         ACTIVATION_RELU, ACTIVATION_SIGMOID});
            x = shortcut(b, member->variant, x, y.channels, stride);
            x = build_add(b, y, x, ACTIVATION_RELU);
        }
        build_stage_end(b, 4 << stage);
    }
}

static bool build(struct builder *builder, const char *architecture)
{
    bool excited = strncmp(architecture, "se", 2) == 0;
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        if (strcmp(members[i].name, architecture + (excited ? 2 : 0)) == 0) {
            build_member(builder, &members[i], excited);
            return true;
        }
    }
    return false;
}

const struct family resnet_family = {
    "ResNet (resnet10t to resnet200d, wide_resnet, resnext, seresnet, seresnext)",
    build,
    {"fc."},
};
