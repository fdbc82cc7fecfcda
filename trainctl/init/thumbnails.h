/* Small copies of some pictures of each class. They show whether a pretrained network can already
 * tell the classes apart, in which case it need not be trained. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"
#include "pipeline/codec/samples.h"

enum { THUMBNAIL_SIDE = 160, THUMBNAIL_CHANNELS = 3 };

struct thumbnail {
    struct samples picture;
    int label;
    int place; /* among those of its class */
};

/* Zero-initialise it. */
struct thumbnails {
    struct thumbnail items[320];
    int count;
};

/* Takes the data of `picture`, the class's `place`th, if it is wanted. */
void thumbnails_offer(struct thumbnails *thumbnails, struct samples *picture, int label, int place,
                      int classes);
void thumbnails_free(struct thumbnails *thumbnails);

/* From `features`, [count, width], which it overwrites: the share of a class's pictures that lie
 * nearest to that class's mean, on average. The means come from other pictures than those that they
 * judge. 0 if there are too few to tell. */
enum td_status thumbnails_separation(const struct thumbnails *thumbnails, float *features,
                                     size_t width, double *share, struct td_error *err);
