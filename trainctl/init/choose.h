/* Chooses a job for what was found: one that trains well as it is, in minutes on two cores.
 * It looks at no file and at nothing of this machine, so the same data gives the same job. */
#pragma once

#include "trainctl/init/findings.h"
#include "trainctl/init/recipe.h"

/* TD_BAD_DATA if no network here suits the data. */
enum td_status choose_job(const struct findings *findings, struct recipe *recipe,
                          struct td_error *err);

/* The rest is for the files of this folder. */

enum { SMALL_SIDE = 48 }; /* of a square as large as the largest small picture */

enum design {
    DESIGN_DENSE,     /* numbers */
    DESIGN_SMALL,     /* small pictures, and any whose targets are numbers */
    DESIGN_SCENE,     /* photographs in several classes */
    DESIGN_INSPECTOR, /* large pictures that one small spot may set apart */
    DESIGN_LISTENER,  /* sounds in classes */
    DESIGN_UNET,      /* pictures or sounds to their like */
};

/* Each step adds to the recipe, and leaves here what later ones need. */
struct choices {
    const struct findings *findings;
    struct recipe *recipe;
    enum design design;
    int64_t examples; /* for training */
    bool tested;
    bool imbalanced;
    bool few_faults;     /* for an inspector: so few that it could learn them by heart */
    double rarest_share; /* of the smallest class that has examples */

    struct shape input, output;
    enum fit fit;
    int crops;
    bool some_too_small; /* to cut a window from */
    bool skips;
    double multiply_adds; /* for one example */
};

void choose_shapes(struct choices *choices);
void choose_data(struct choices *choices);
void choose_scaling(struct choices *choices);
void choose_network(struct choices *choices);
void choose_training(struct choices *choices);
