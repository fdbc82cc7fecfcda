/* What training minimises, and the figures by which a model is judged. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

enum loss {
    LOSS_SOFTMAX_CROSS_ENTROPY,
    LOSS_MSE,
    LOSS_L1,
    LOSS_SIGMOID_CROSS_ENTROPY,
    LOSS_DICE,
    LOSS_CROSS_ENTROPY_DICE,
};
static const char *const loss_names[] = {
    "softmax_cross_entropy", "mse", "l1", "sigmoid_cross_entropy", "dice",
    "cross_entropy_dice",    NULL};

/* Whether the last layer's outputs are the logits of classes that exclude each other. */
static inline bool loss_has_softmax(enum loss loss)
{
    return loss == LOSS_SOFTMAX_CROSS_ENTROPY || loss == LOSS_DICE ||
           loss == LOSS_CROSS_ENTROPY_DICE;
}

enum { MAX_MASK_CLASSES = 255, DICE_SMOOTHING = 1 /* pixel */ };

/* Higher is better, but for the loss. The name serves in job files, in JSON and as a tag. */
enum metric {
    METRIC_LOSS,
    METRIC_ACCURACY,
    METRIC_BALANCED_ACCURACY,
    METRIC_PSNR,
    METRIC_MEAN_IOU,
    METRIC_DICE,
    METRIC_MEAN_AVERAGE_PRECISION,
    METRIC_AUROC,
    METRIC_COUNT,
};
static const char *const metric_names[] = {
    "loss",  "accuracy", "balanced_accuracy", "psnr", "mean_iou", "dice", "mean_average_precision",
    "auroc", NULL};

/* For people. A model's first metric is its main one, and the others follow it in brackets. */
static const struct {
    const char *title, *unit;
    int decimals;
} metric_styles[METRIC_COUNT] = {
    [METRIC_ACCURACY] = {"accuracy", "", 4}, [METRIC_BALANCED_ACCURACY] = {"balanced", "", 4},
    [METRIC_PSNR] = {"PSNR", " dB", 2},      [METRIC_MEAN_IOU] = {"mean IoU", "", 4},
    [METRIC_DICE] = {"Dice", "", 4},         [METRIC_MEAN_AVERAGE_PRECISION] = {"mean AP", "", 4},
    [METRIC_AUROC] = {"AUROC", "", 4},
};

/* What a PSNR is to be read against. */
struct psnr_scale {
    double peak; /* in the units of the stored samples */
    const char
        *baseline; /* "input", or "bicubic" for the input enlarged; NULL if neither compares */
    double baseline_psnr;
};

struct psnr_text {
    char text[96];
};

/* " (input 20.17 dB, peak 255)", or nothing without a peak. */
static inline struct psnr_text psnr_scale_format(struct psnr_scale scale)
{
    struct psnr_text out = {""};
    if (scale.peak > 0 && scale.baseline)
        snprintf(out.text, sizeof out.text, " (%.16s %.2f dB, peak %g)", scale.baseline,
                 scale.baseline_psnr, scale.peak);
    else if (scale.peak > 0)
        snprintf(out.text, sizeof out.text, " (peak %g)", scale.peak);
    return out;
}

/* In JSON, `dice` is the list by class. */
static inline const char *metric_member(enum metric metric)
{
    return metric == METRIC_DICE ? "mean_dice" : metric_names[metric];
}
