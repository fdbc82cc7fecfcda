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

enum { BACKBONE_STRIDE = 32 };

enum design {
    DESIGN_DENSE,       /* numbers */
    DESIGN_SMALL,       /* small pictures, and any whose targets are numbers */
    DESIGN_SCENE,       /* photographs in several classes */
    DESIGN_INSPECTOR,   /* large pictures that one small spot may set apart */
    DESIGN_LISTENER,    /* sounds in classes */
    DESIGN_UNET,        /* sounds to sounds, and pictures to those of unrelated sizes */
    DESIGN_RESTORER,    /* pairs of pictures of one size */
    DESIGN_DENOISER,    /* clean pictures alone */
    DESIGN_PIXEL_PAIRS, /* noisy pictures alone */
    DESIGN_BLIND_SPOT,  /* those that cannot be halved */
    DESIGN_ENLARGER,    /* sharp pictures alone, or with small partners */
    DESIGN_SEGMENTER,   /* pictures and masks */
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
    bool few_each;       /* too few examples of each class to train a backbone on */
    bool few_faults;     /* for an inspector: so few that it could learn them by heart */
    double rarest_share; /* of the smallest class that has examples */

    struct shape input, output;
    enum fit fit;
    int crops;
    int reduction;       /* of a window to the input, along each side */
    bool some_too_small; /* to cut a window from */
    bool skips;
    double peak; /* of pictures to restore, in their stored units; or 0 */
    int batch_size;
    double steps, learning_rate;
    double speedup; /* of a step in its precision, over float32, which evaluations use */
};

/* How a kind of network is usually trained. */
struct habit {
    int batch_size;
    double learning_rate;
    double passes;   /* over the data in the usual minutes, if the machine is fast enough */
    int least_steps; /* however little data there is */
};

struct builder;
typedef void network_builder(struct builder *b, const struct choices *choices);

/* All but `build` and `habit` may be left out. */
struct design_row {
    void (*shape)(struct choices *choices); /* a head on a backbone takes the backbone's instead */
    network_builder *build;
    void (*augment)(const struct choices *choices);
    struct habit habit;
    network_builder *on_backbone; /* if it can start from a pretrained model */
    struct habit tuned;           /* when it trains that */
    /* Or sounds. It trains on windows, is judged on whole examples, and has no dense layer. */
    bool gives_pictures;
    void (*optimize)(struct choices *choices); /* adds keys to [train], and may change the rate */
    const char *loss, *metric;                 /* in place of the task's */
};

const struct design_row *design_of(const struct choices *choices);

void shape_small(struct choices *choices);
void shape_scene(struct choices *choices);
void shape_inspector(struct choices *choices);
void shape_listener(struct choices *choices);
void shape_restorer(struct choices *choices);
void shape_pixel_pairs(struct choices *choices);
void shape_enlarger(struct choices *choices);
void shape_segmenter(struct choices *choices);
/* Windows of up to `side`, a multiple of `unit`, and the output that goes with them. */
void shape_pairs(struct choices *choices, int side, int unit);
/* Pictures and their targets, both scaled to the area of a square of `side`. */
void shape_scaled_pairs(struct choices *choices, double side, int unit);
void augment_classes(const struct choices *choices);
void augment_restoration(const struct choices *choices);
void augment_masks(const struct choices *choices);
void optimize_masks(struct choices *choices);
void optimize_residual(struct choices *choices);

/* Those during the run. */
struct evaluations {
    double times, examples; /* both 0 if there is no time for any */
    bool limited;           /* to fewer examples than there are */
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

/* Takes back the test and validation data of choose_data. */
void hold_nothing_out(struct choices *choices);
/* The side of a square with the area at which parts are inspected. */
int inspected_side(const struct choices *choices);
void build_on_frozen_backbone(struct recipe *recipe, const char *model, int classes);

const struct habit *habit_of(const struct choices *choices);
struct evaluations plan_evaluations(const struct choices *choices);
/* The minutes times the CPUs, over the usual minutes on two. */
double relative_time(const struct choices *choices);
/* What --minutes leaves for the network, once the data is imported. */
double seconds_to_compute(const struct choices *choices);
/* How many examples of the job's shape one of the data's amounts to. */
double windows_per_example(const struct choices *choices);
/* How often training goes over the data. */
double passes_over_data(const struct choices *choices);
/* Rounded to two digits. */
double tidy(double number);
