/* Chooses a job for what was found: one that trains well as it is, in the time that was asked for
 * on this machine. */
#pragma once

#include "model/pretrained/model_folder.h"
#include "trainctl/init/findings.h"
#include "trainctl/init/recipe.h"

enum { USUAL_MINUTES = 4 };

/* TD_BAD_DATA if no network here suits the data. It may add notes and warnings to `findings`. */
enum td_status choose_job(struct findings *findings, struct recipe *recipe, struct td_error *err);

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

/* The pretrained network that the job starts from. */
struct backbone {
    const char *model; /* NULL for a job from scratch */
    struct model_config config;
    int side; /* of a square with the area of its input */
    bool frozen;
    const char *why; /* it is frozen */
};

/* Each step adds to the recipe, and leaves here what later ones need. */
struct choices {
    struct findings *findings;
    struct recipe *recipe;
    enum design design;
    struct backbone backbone;
    int64_t examples, validation_examples; /* the former for training */
    bool tested;
    bool imbalanced;
    bool few_faults;     /* for an inspector: so few that it could learn them by heart */
    double rarest_share; /* of the smallest class that has examples */

    struct shape input, output;
    enum fit fit;
    int crops;
    bool some_too_small; /* to cut a window from */
    bool skips;
    int batch_size;
    double steps;
};

/* How a kind of network is usually trained. */
struct habit {
    int batch_size;
    double learning_rate;
    double passes;   /* over the data in the usual minutes, if the machine is fast enough */
    int least_steps; /* however little data there is */
};

/* Those during the run. */
struct evaluations {
    double times, examples;
    bool limited; /* to fewer examples than there are */
};

/* In the order in which they are called. */
enum td_status choose_backbone(struct choices *choices, struct td_error *err);
void choose_shapes(struct choices *choices);
void choose_data(struct choices *choices);
void choose_scaling(struct choices *choices);
void choose_network(struct choices *choices);
void choose_optimizer(struct choices *choices);
enum td_status choose_steps(struct choices *choices, struct td_error *err);
void choose_augmentation(const struct choices *choices);
void choose_schedule(const struct choices *choices);

/* The side of a square with the area at which parts are inspected. */
int inspected_side(const struct choices *choices);
void build_on_frozen_backbone(struct recipe *recipe, const char *model, int classes);

const struct habit *habit_of(const struct choices *choices);
struct evaluations plan_evaluations(const struct choices *choices);
/* What --minutes leaves for the network, once the data is imported. */
double seconds_to_compute(const struct choices *choices);
/* How many examples of the job's shape one of the data's amounts to. */
double windows_per_example(const struct choices *choices);
/* How often training goes over the data. */
double passes_over_data(const struct choices *choices);
/* Rounded to two digits. */
double tidy(double number);
