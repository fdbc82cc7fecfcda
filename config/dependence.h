/* How keys of the option table depend on earlier ones. */
#pragma once

#include "config/option.h"

/* When a key has an effect, for `when`. */
extern const struct condition with_validation, with_test, with_crop, with_own_target, with_classes,
    with_labels, with_mask, with_shape, with_colour, with_recoloring, with_shuffle, with_momentum,
    with_adam, with_adamw, with_decay, with_exponential, with_truncated_normal;

/* Defaults that follow from other keys, for `derive`. */
void derive_target_kind(struct job *job, struct layer_options *layer);
void derive_target_shape(struct job *job, struct layer_options *layer);
void derive_target_raw_type(struct job *job, struct layer_options *layer);
void derive_recolor_target(struct job *job, struct layer_options *layer);
void derive_capacity(struct job *job, struct layer_options *layer);
void derive_stride(struct job *job, struct layer_options *layer);
void derive_loss(struct job *job, struct layer_options *layer);
