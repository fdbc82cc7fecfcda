/* A rig's forward pass and loss as plain loops in doubles. */
#pragma once

#include "tests/model/rig.h"

struct reference {
    struct rig *rig;
    bool training;
    double *variables[RIG_MAX_LAYERS][MAX_LAYER_VARIABLES]; /* copies, free to change */
    bool *kept[RIG_MAX_LAYERS];                             /* dropout's mask, from the caller */
    double *inputs, *outputs[RIG_MAX_LAYERS];
};

/* The memory is the rig's. */
void reference_create(struct reference *reference, struct rig *rig, bool training);
/* Fills `outputs`, and returns the loss with L2. */
double reference_run(struct reference *reference);
