#include "model/pretrained/parts.h"

#include "base/topology.h"
#include "tests/support/fault.h"
#include "tests/support/scratch.h"

/* Two backbones after an ordinary layer, joined at stride 4. */
static const struct layer_options layers[] = {
    {.name = "first", .type = LAYER_SCALE, .from = (int[]){TOPOLOGY_INPUT}, .from_count = 1},
    {.name = "a", .type = LAYER_PRETRAINED, .from = (int[]){0}, .from_count = 1},
    {.name = "b", .type = LAYER_PRETRAINED, .from = (int[]){TOPOLOGY_INPUT}, .from_count = 1},
    {.name = "join",
     .type = LAYER_CONCAT,
     .from = (int[]){2, 1},
     .from_strides = (int[]){4, 4},
     .from_count = 2},
};
static const struct architecture architectures[] = {{"a", "convnext_atto"}, {"b", "resnet18"}};
static const struct model_options options = {
    .layers = layers, .layer_count = COUNT_OF(layers), .architectures = {architectures, 2}};

static void assert_joined(const struct model_options *expanded)
{
    const struct layer_options *all = expanded->layers, *join = &all[expanded->layer_count - 1];
    cr_assert_eq(expanded->layer_count, 1 + 14 + 13 + 1);
    cr_assert_str_eq(all[1].name, "a/stem/0");
    cr_assert_eq(all[1].from[0], 0);
    cr_assert_str_eq(all[15].name, "b/conv1");
    cr_assert_eq(all[15].from[0], TOPOLOGY_INPUT);
    cr_assert_str_eq(all[join->from[0]].name, "b/layer1/1/add");
    cr_assert_str_eq(all[join->from[1]].name, "a/stages/0/blocks/1/add");
}

Test(parts, an_expansion_is_right_or_out_of_memory)
{
    bool struck = true;
    for (long nth = 1; struck; nth++) {
        struct td_error err;
        struct arena arena = {0};
        const struct model_options *expanded;
        fault_arm(FAULT_ALLOCATION, nth);
        enum td_status st = parts_expand(&options, &arena, &expanded, &err);
        struck = fault_disarm();
        cr_assert_eq(st, struck ? TD_NO_MEMORY : TD_OK);
        if (!struck)
            assert_joined(expanded);
        arena_free(&arena);
    }
}
