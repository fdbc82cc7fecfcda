/* What training minimises, and the figures by which a model is judged. */
#pragma once

#include <stddef.h>

enum loss { LOSS_SOFTMAX_CROSS_ENTROPY, LOSS_MSE, LOSS_L1 };
static const char *const loss_names[] = {"softmax_cross_entropy", "mse", "l1", NULL};

/* Higher is better, but for the loss. The name serves in job files, in JSON and as a tag. */
enum metric { METRIC_LOSS, METRIC_ACCURACY, METRIC_BALANCED_ACCURACY, METRIC_PSNR, METRIC_COUNT };
static const char *const metric_names[] = {"loss", "accuracy", "balanced_accuracy", "psnr", NULL};

/* For people. A model's first metric is its main one, and the others follow it in brackets. */
static const struct {
    const char *title, *unit;
    int decimals;
} metric_styles[METRIC_COUNT] = {
    [METRIC_ACCURACY] = {"accuracy", "", 4},
    [METRIC_BALANCED_ACCURACY] = {"balanced", "", 4},
    [METRIC_PSNR] = {"PSNR", " dB", 2},
};
