/* One example on its way through predict: found by the reader, loaded, inferred, then written. */
#pragma once

#include "pipeline/codec/image.h"
#include "pipeline/import/source_item.h"
#include "session/trained.h"
#include "trainctl/predict/inputs.h"

struct item {
    struct input *input;
    struct source_item found; /* for loading */
    struct buffer bytes;      /* that it borrows */
    size_t expected_values;   /* once loaded */
    double files_done;        /* with this item, for showing progress */

    bool whole;             /* it goes through the model at its own size, and is not fitted */
    int sample_rate;        /* of a sound's file */
    struct shape decoded;   /* before it was fitted */
    struct samples samples; /* the model's input, unscaled */
    struct levels levels;   /* by which it is scaled */
    struct tiff_tags tags;  /* of a TIFF's page */
    double brightest;       /* of the input, if that is above its `full_scale`; else 0 */
    size_t clipped;         /* values of the result */
    struct samples result;  /* its output, with the scaling undone; a classifier's logits */
    char *output;           /* the file that the result goes to; NULL if it is printed */
    bool kept;              /* --skip-existing found that file */

    /* Once it is not TD_OK, later stages pass the item over. The message names the item. */
    enum td_status status;
    struct td_error error;
};

/* Frees what it holds, and zeroes it. */
void item_clear(struct item *item);

/* Sets the status, and for a failure puts the item's file and place before the message. */
void item_conclude(struct item *item, enum td_status status);

/* Decodes the item, and fits it to the model as training does. Any thread. */
void item_load(struct item *item, const struct trained *trained);
