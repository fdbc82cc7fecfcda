/* MobileNetV2 and V3 (Sandler et al., 2018; Howard et al., 2019), and EfficientNet with its Lite
 * and V2 kinds (Tan and Le, 2019 and 2021). All are lists of the same blocks, which a member widens
 * and repeats by its own factors. */
#include <math.h>
#include <string.h>

#include "base/topology.h"
#include "model/pretrained/builder.h"

enum block_kind {
    END,
    PLAIN,     /* one convolution */
    SEPARABLE, /* depthwise, then 1x1 */
    INVERTED,  /* 1x1 that expands, depthwise, then 1x1 */
    FUSED,     /* a convolution that expands, then 1x1 */
};

enum { SE = 1, RELU = 2 }; /* squeeze-and-excitation; ReLU instead of the design's activation */

struct block {
    int group; /* timm's `blocks.N` */
    enum block_kind kind;
    int repeats, kernel, stride; /* only the first repeat has the stride */
    double expansion;
    int channels;
    unsigned flags;
};

struct design {
    int stem, head; /* channels; MobileNetV3's head comes after the pooling, so it has none */
    enum activation activation;
    bool hard_excitation; /* MobileNetV3's: a quarter of the expanded channels, and a hard gate */
    double least_share;   /* for round_channels */
    struct block blocks[11];
};

/* clang-format off */
static const struct design mobilenet_v2 = {32, 1280, ACTIVATION_RELU6, false, 0.9, {
    {0, SEPARABLE, 1, 3, 1, 1,  16, 0},
    {1, INVERTED,  2, 3, 2, 6,  24, 0},
    {2, INVERTED,  3, 3, 2, 6,  32, 0},
    {3, INVERTED,  4, 3, 2, 6,  64, 0},
    {4, INVERTED,  3, 3, 1, 6,  96, 0},
    {5, INVERTED,  3, 3, 2, 6, 160, 0},
    {6, INVERTED,  1, 3, 1, 6, 320, 0},
}};
static const struct design mobilenet_large = {16, 0, ACTIVATION_HARD_SWISH, true, 0.9, {
    {0, SEPARABLE, 1, 3, 1, 1,    16, RELU},
    {1, INVERTED,  1, 3, 2, 4,    24, RELU},
    {1, INVERTED,  1, 3, 1, 3,    24, RELU},
    {2, INVERTED,  3, 5, 2, 3,    40, RELU | SE},
    {3, INVERTED,  1, 3, 2, 6,    80, 0},
    {3, INVERTED,  1, 3, 1, 2.5,  80, 0},
    {3, INVERTED,  2, 3, 1, 2.3,  80, 0},
    {4, INVERTED,  2, 3, 1, 6,   112, SE},
    {5, INVERTED,  3, 5, 2, 6,   160, SE},
    {6, PLAIN,     1, 1, 1, 1,   960, 0},
}};
static const struct design mobilenet_small = {16, 0, ACTIVATION_HARD_SWISH, true, 0.9, {
    {0, SEPARABLE, 1, 3, 2, 1,     16, RELU | SE},
    {1, INVERTED,  1, 3, 2, 4.5,   24, RELU},
    {1, INVERTED,  1, 3, 1, 3.67,  24, RELU},
    {2, INVERTED,  1, 5, 2, 4,     40, SE},
    {2, INVERTED,  2, 5, 1, 6,     40, SE},
    {3, INVERTED,  2, 5, 1, 3,     48, SE},
    {4, INVERTED,  3, 5, 2, 6,     96, SE},
    {5, PLAIN,     1, 1, 1, 1,    576, 0},
}};
static const struct design efficientnet = {32, 1280, ACTIVATION_SILU, false, 0.9, {
    {0, SEPARABLE, 1, 3, 1, 1,  16, SE},
    {1, INVERTED,  2, 3, 2, 6,  24, SE},
    {2, INVERTED,  2, 5, 2, 6,  40, SE},
    {3, INVERTED,  3, 3, 2, 6,  80, SE},
    {4, INVERTED,  3, 5, 1, 6, 112, SE},
    {5, INVERTED,  4, 5, 2, 6, 192, SE},
    {6, INVERTED,  1, 3, 1, 6, 320, SE},
}};
static const struct design v2_base = {32, 1280, ACTIVATION_SILU, false, 0, {
    {0, PLAIN,    1, 3, 1, 1,  16, 0},
    {1, FUSED,    2, 3, 2, 4,  32, 0},
    {2, FUSED,    2, 3, 2, 4,  48, 0},
    {3, INVERTED, 3, 3, 2, 4,  96, SE},
    {4, INVERTED, 5, 3, 1, 6, 112, SE},
    {5, INVERTED, 8, 3, 2, 6, 192, SE},
}};
static const struct design v2_small = {24, 1280, ACTIVATION_SILU, false, 0.9, {
    {0, PLAIN,     2, 3, 1, 1,  24, 0},
    {1, FUSED,     4, 3, 2, 4,  48, 0},
    {2, FUSED,     4, 3, 2, 4,  64, 0},
    {3, INVERTED,  6, 3, 2, 4, 128, SE},
    {4, INVERTED,  9, 3, 1, 6, 160, SE},
    {5, INVERTED, 15, 3, 2, 6, 256, SE},
}};
/* clang-format on */

/* How a member departs from its design. */
enum {
    FIXED_STEM = 1,
    FIXED_HEAD = 2,
    FIXED_ENDS = FIXED_STEM | FIXED_HEAD | 4, /* and the first and last groups keep their depth */
    LITE = FIXED_ENDS | 8,                    /* and ReLU6, with no squeeze-and-excitation */
    MINIMAL = 16,                             /* ReLU and 3x3, with no squeeze-and-excitation */
};

/* With "tf_" before its name, a member has TensorFlow's padding and epsilon. */
static const struct member {
    const char *name;
    const struct design *design;
    double width, depth;
    unsigned changes;
} members[] = {
    {"mobilenetv2_035", &mobilenet_v2, 0.35, 1, FIXED_HEAD},
    {"mobilenetv2_050", &mobilenet_v2, 0.5, 1, FIXED_HEAD},
    {"mobilenetv2_075", &mobilenet_v2, 0.75, 1, FIXED_HEAD},
    {"mobilenetv2_100", &mobilenet_v2, 1, 1, 0},
    {"mobilenetv2_110d", &mobilenet_v2, 1.1, 1.2, FIXED_ENDS},
    {"mobilenetv2_120d", &mobilenet_v2, 1.2, 1.4, FIXED_ENDS},
    {"mobilenetv2_140", &mobilenet_v2, 1.4, 1, 0},
    {"mobilenetv3_small_050", &mobilenet_small, 0.5, 1, FIXED_STEM},
    {"mobilenetv3_small_075", &mobilenet_small, 0.75, 1, 0},
    {"mobilenetv3_small_100", &mobilenet_small, 1, 1, 0},
    {"mobilenetv3_small_minimal_100", &mobilenet_small, 1, 1, MINIMAL},
    {"mobilenetv3_large_075", &mobilenet_large, 0.75, 1, 0},
    {"mobilenetv3_large_100", &mobilenet_large, 1, 1, 0},
    {"mobilenetv3_large_150d", &mobilenet_large, 1.5, 1.2, 0},
    {"mobilenetv3_large_minimal_100", &mobilenet_large, 1, 1, MINIMAL},
    {"efficientnet_b0", &efficientnet, 1, 1, 0},
    {"efficientnet_b1", &efficientnet, 1, 1.1, 0},
    {"efficientnet_b2", &efficientnet, 1.1, 1.2, 0},
    {"efficientnet_b3", &efficientnet, 1.2, 1.4, 0},
    {"efficientnet_b4", &efficientnet, 1.4, 1.8, 0},
    {"efficientnet_b5", &efficientnet, 1.6, 2.2, 0},
    {"efficientnet_b6", &efficientnet, 1.8, 2.6, 0},
    {"efficientnet_b7", &efficientnet, 2, 3.1, 0},
    {"efficientnet_b8", &efficientnet, 2.2, 3.6, 0},
    {"efficientnet_lite0", &efficientnet, 1, 1, LITE},
    {"efficientnet_lite1", &efficientnet, 1, 1.1, LITE},
    {"efficientnet_lite2", &efficientnet, 1.1, 1.2, LITE},
    {"efficientnet_lite3", &efficientnet, 1.2, 1.4, LITE},
    {"efficientnet_lite4", &efficientnet, 1.4, 1.8, LITE},
    {"efficientnetv2_b0", &v2_base, 1, 1, 0},
    {"efficientnetv2_b1", &v2_base, 1, 1.1, 0},
    {"efficientnetv2_b2", &v2_base, 1.1, 1.2, 0},
    {"efficientnetv2_b3", &v2_base, 1.2, 1.4, 0},
    {"efficientnetv2_rw_t", &v2_small, 0.8, 0.9, 0},
    {"efficientnetv2_s", &v2_small, 1, 1, 0},
};

static bool has(const struct member *member, unsigned change)
{
    return (member->changes & change) == change;
}

static int widened(const struct member *member, int channels)
{
    return round_channels(channels * member->width, member->design->least_share);
}

static enum activation activation_of(const struct member *member, unsigned flags)
{
    return has(member, LITE)                      ? ACTIVATION_RELU6
           : has(member, MINIMAL) || flags & RELU ? ACTIVATION_RELU
                                                  : member->design->activation;
}

/* A group's depth is scaled as a whole, and shared out among its rows from the last. */
static int repeats_of(const struct member *member, const struct block *row)
{
    const struct block *first = row, *last = row;
    while (first > member->design->blocks && first[-1].group == row->group)
        first--;
    while (last[1].kind != END && last[1].group == row->group)
        last++;
    if (has(member, FIXED_ENDS) && (row->group == 0 || last[1].kind == END))
        return row->repeats;
    double listed = 0;
    for (const struct block *each = first; each <= last; each++)
        listed += each->repeats;
    for (double left = ceil(listed * member->depth);; last--) {
        double share = fmax(1, nearbyint(last->repeats / listed * left));
        if (last == row)
            return (int)share;
        listed -= last->repeats;
        left -= share;
    }
}

static struct feature_map excite(struct builder *b, const struct member *member,
                                 const struct block *row, struct feature_map x)
{
    if (!(row->flags & SE) || has(member, LITE) || has(member, MINIMAL))
        return x;
    bool hard = member->design->hard_excitation;
    struct excitation excitation = {
        .reduce_name = "se/conv_reduce",
        .expand_name = "se/conv_expand",
        .units = hard ? round_channels(x.channels / 4.0, 0.9)
                      : (int)nearbyint(x.channels / row->expansion / 4),
        .activation = hard ? ACTIVATION_RELU : activation_of(member, row->flags),
        .gate = hard ? ACTIVATION_HARD_SIGMOID : ACTIVATION_SIGMOID,
    };
    return build_excitation(b, x, excitation);
}

static struct feature_map branch(struct builder *b, const struct member *member,
                                 const struct block *row, struct feature_map x, int stride)
{
    int expanded = round_channels(x.channels * row->expansion, 0.9);
    struct conv_part projection = {.filters = widened(member, row->channels), .kernel = 1};
    struct conv_part spatial = {
        .filters = row->kind == PLAIN ? projection.filters : expanded,
        .kernel = has(member, MINIMAL) && row->kernel > 3 ? 3 : row->kernel,
        .stride = stride,
        .groups = row->kind == SEPARABLE || row->kind == INVERTED ? expanded : 1,
        .activation = activation_of(member, row->flags),
    };
    struct conv_part expansion = {
        .filters = expanded, .kernel = 1, .activation = spatial.activation};
    switch (row->kind) {
    case SEPARABLE:
        x = build_conv_norm(b, "conv_dw", "bn1", x, spatial);
        return build_conv_norm(b, "conv_pw", "bn2", excite(b, member, row, x), projection);
    case INVERTED:
        x = build_conv_norm(b, "conv_pw", "bn1", x, expansion);
        x = build_conv_norm(b, "conv_dw", "bn2", x, spatial);
        return build_conv_norm(b, "conv_pwl", "bn3", excite(b, member, row, x), projection);
    case FUSED:
        x = build_conv_norm(b, "conv_exp", "bn1", x, spatial);
        return build_conv_norm(b, "conv_pwl", "bn2", x, projection);
    default:
        return build_conv_norm(b, "conv", "bn1", x, spatial);
    }
}

static struct feature_map build_blocks(struct builder *b, const struct member *member,
                                       struct feature_map x)
{
    int total_stride = 2, index = 0;
    for (const struct block *row = member->design->blocks; row->kind != END; row++) {
        if (row->stride > 1)
            build_stage_end(b, total_stride);
        total_stride *= row->stride;
        for (int i = 0, repeats = repeats_of(member, row); i < repeats; i++) {
            int stride = i == 0 ? row->stride : 1;
            build_in(b, "blocks/%d/%d/", row->group, index++);
            struct feature_map y = branch(b, member, row, x, stride);
            /* MobileNetV3's closing 1x1 convolutions have no shortcut, even if they repeat. */
            bool residual = stride == 1 && y.channels == x.channels && row->kernel > 1;
            x = residual ? build_add(b, y, x, ACTIVATION_NONE) : y;
        }
        index = row[1].group == row->group ? index : 0;
    }
    build_stage_end(b, total_stride);
    return x;
}

static void build_member(struct builder *b, const struct member *member)
{
    const struct design *design = member->design;
    struct conv_part stem = {
        .filters = has(member, FIXED_STEM) ? design->stem : widened(member, design->stem),
        .kernel = 3,
        .stride = 2,
        .activation = activation_of(member, 0),
    };
    struct conv_part head = {
        .filters = has(member, FIXED_HEAD) ? design->head : widened(member, design->head),
        .kernel = 1,
        .activation = stem.activation,
    };
    struct feature_map x = {TOPOLOGY_INPUT, 0};
    x = build_blocks(b, member, build_conv_norm(b, "conv_stem", "bn1", x, stem));
    build_in(b, "%s", "");
    if (design->head)
        build_conv_norm(b, "conv_head", "bn2", x, head);
}

static bool build(struct builder *builder, const char *architecture)
{
    bool ported = strncmp(architecture, "tf_", 3) == 0;
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        if (strcmp(members[i].name, architecture + (ported ? 3 : 0)) == 0) {
            builder->same_padding = ported;
            builder->epsilon = ported ? 1e-3 : 1e-5;
            build_member(builder, &members[i]);
            return true;
        }
    }
    return false;
}

const struct family efficientnet_family = {
    "MobileNet (mobilenetv2, mobilenetv3_small and _large), EfficientNet (efficientnet_b0 to _b8, "
    "_lite0 to _lite4, efficientnetv2_b0 to _b3, _rw_t and _s), their tf_ ports",
    build,
    {"conv_head.", "classifier."},
};
