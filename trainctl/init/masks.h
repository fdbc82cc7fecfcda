/* Whether the targets of pictures are masks, and how their classes are coded. */
#pragma once

#include "trainctl/init/mask_census.h"

struct findings;

/* For TASK_SEGMENT. */
struct mask_facts {
    const char *values, *ignore;     /* the keys of [target], or NULL */
    double shares[MAX_MASK_CLASSES]; /* of each class, among the labelled pixels for training */
    bool sparse;                     /* most pixels are not labelled */
    /* The width of the narrow things of the narrowest class, as a share of a picture's side. */
    double detail;
    bool mostly_blank; /* as where most parts have no defect */
    /* Whether one class keeps to the top and another to the bottom; and to the left and right. */
    bool sided[2];
};

/* Whether the next target may be a mask. Once the first ones show pictures, the rest are spared. */
bool masks_wanted(const struct findings *findings);
enum td_status masks_add(struct findings *findings, enum split split, const struct content *content,
                         struct td_error *err);
/* After all the splits: sets the task, the classes and the coding, if the targets are masks. */
enum td_status masks_conclude(struct findings *findings, struct td_error *err);
/* TD_BAD_USAGE unless the text is a value or a colour, as --ignore takes. */
enum td_status masks_parse_value(const char *text, uint64_t *out, struct td_error *err);
