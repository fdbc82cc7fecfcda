/* Only the keys of a `pretrained` layer. No network has one: model_create replaces it by its parts
 * (model/pretrained/parts.h). */
#include "model/layers/layer.h"

const struct layer_ops pretrained_ops = {
    .keys = "model revision freeze_stride statistics" VARIABLE_KEYS,
};
