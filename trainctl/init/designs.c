/* A row for each kind of job that init writes. */
#include "trainctl/init/builder.h"

/* clang-format off */
#define TUNED .on_backbone = build_head_on_backbone, .tuned = {16, 0.0015, 40, 300}
#define RESIDUAL .gives_pictures = true, .optimize = optimize_residual, .metric = "psnr"

static const struct design_row rows[] = {
    [DESIGN_DENSE] = {NULL, build_perceptron, NULL, {32, 0.003, 30, 2000}},
    [DESIGN_SMALL] = {shape_small, build_small, augment_classes, {32, 0.002, 12, 600}, TUNED},
    [DESIGN_SCENE] = {shape_scene, build_scene, augment_classes, {32, 0.003, 30, 400}, TUNED},
    [DESIGN_INSPECTOR] = {shape_inspector, build_inspector, augment_classes, {64, 0.005, 30, 400},
                          TUNED},
    [DESIGN_LISTENER] = {shape_listener, build_listener, NULL, {16, 0.003, 30, 500}},
    [DESIGN_UNET] = {shape_restorer, build_unet, augment_restoration, {8, 0.002, 8, 1500},
                     .gives_pictures = true},
    /* Noise that is new each time cannot be learned by heart, as that of real pairs can. */
    [DESIGN_RESTORER] = {shape_restorer, build_denoiser, augment_restoration,
                         {4, 0.0025, 200, 1500}, RESIDUAL},
    [DESIGN_DENOISER] = {shape_restorer, build_denoiser, augment_restoration,
                         {4, 0.0025, 1000, 1500}, RESIDUAL},
    [DESIGN_PIXEL_PAIRS] = {shape_pixel_pairs, build_denoiser, augment_restoration,
                            {4, 0.0025, 200, 1500}, RESIDUAL},
    [DESIGN_BLIND_SPOT] = {shape_restorer, build_denoiser, augment_restoration,
                           {8, 0.001, 1000, 1500}, RESIDUAL},
    [DESIGN_ENLARGER] = {shape_enlarger, build_enlarger, augment_restoration,
                         {8, 0.0025, 1000, 1500}, RESIDUAL, .loss = "l1"},
    [DESIGN_SEGMENTER] = {shape_segmenter, build_segmenter, augment_masks, {8, 0.005, 200, 1000},
                          .on_backbone = build_segmenter_on_backbone, .tuned = {4, 0.002, 400, 1500},
                          .gives_pictures = true, .optimize = optimize_masks,
                          .loss = "cross_entropy_dice", .metric = "mean_iou"},
};
/* clang-format on */

const struct design_row *design_of(const struct choices *choices)
{
    return &rows[choices->design];
}
