/* What a model learns to give. Each kind of target is a file in this folder, which says how it is
 * decoded, augmented, scored and answered. Any thread. */
#pragma once

#include "base/batch.h"
#include "base/measures.h"
#include "pipeline/options.h"
#include "pipeline/record/example.h"

struct element;

struct class_tally {
    double examples, predicted, correct;
    double soft_predicted, soft_correct; /* the same two, in probabilities */
    double figure;                       /* that `conclude` has found */
};

/* Sums over the examples of an evaluation. */
struct scores {
    const struct pipeline_options *options;
    enum loss loss;
    struct class_tally *tallies; /* [classes] */
    double *confusion;           /* [true class, predicted class], or NULL */
    struct score_sums {
        double examples, loss, loss_terms;
        double example_losses, example_squares; /* of each example's own mean loss */
        double own[4];                          /* the kind's */
    } * sums;
    struct buffer kept; /* what cannot be summed; `conclude` has that of all ranks */
    bool without_loss;  /* which need not be computed, nor a baseline */
};

/* Adds one example's loss, which is a sum of so many terms. */
static inline void scores_add_loss(struct scores *scores, double loss, double terms)
{
    struct score_sums *sums = scores->sums;
    double mean = terms > 0 ? loss / terms : 0;
    sums->loss += loss;
    sums->loss_terms += terms;
    sums->example_losses += mean;
    sums->example_squares += mean * mean;
}

static inline void scores_add_verdict(struct scores *scores, int label, int predicted)
{
    scores->tallies[label].examples++;
    scores->tallies[label].correct += predicted == label;
    scores->tallies[predicted].predicted++;
    if (scores->confusion)
        scores->confusion[label * scores->options->classes + predicted]++;
}

struct evaluation {
    const struct target *target;
    int64_t examples, skipped_records;
    /* NaN where the target has no such figure. The loss is without L2 and class weights. */
    double figures[METRIC_COUNT];
    enum metric main; /* the first figure after the loss, or the loss if there is none */
    double example_loss, loss_error; /* the mean of the examples' losses, and its standard error */
    double constant_loss;            /* about what a constant answer would get; or 0 */
    struct psnr_scale psnr;          /* where there is a PSNR */
    int classes;
    const struct class_tally *tallies; /* [classes] */
    const double *confusion;           /* [true class, predicted class], or NULL */
};

/* What is said of an example: a class, or numbers. */
struct answer {
    int class; /* or -1 */
    double probability;
    size_t count; /* of the outputs that are shown */
};

struct target {
    /* A bit for each that suits. The lowest is the default loss, and the main metric. */
    unsigned losses, metrics;
    /* Its values stand for classes: they are never blended, and what is added to them is 0. */
    bool discrete;
    /* An example or a pixel has one class: a batch has `labels`, and mistakes make a matrix. */
    bool exclusive;
    const char *unit; /* what a class's tally counts */
    /* Reported for each class, after precision and recall. */
    struct class_column {
        const char *member, *title;
        double (*of)(const struct class_tally *tally);
    } columns[2];

    /* For a job that gives no `shape`. Like all below but `score` and `conclude`, it may be NULL.
     */
    struct shape (*default_shape)(const struct pipeline_options *options);
    /* As label_parse, for a target that is one class number. Without
     * it, the target is a tensor of `options->target.shape`, which is cut and moved with the input
     * if that shape is spatial. */
    enum td_status (*parse_label)(const struct feature *feature, int classes,
                                  enum sample_type raw_type, struct buffer *scratch, int32_t *out,
                                  struct td_error *err);
    /* Checks a tensor as it was saved, and makes it `decoded_type` with the job's channels. It is
     * the `page` of an encoded `picture` (a place, as image_decode_at takes), or else in `samples`,
     * whose data is from malloc and is the caller's to free on every outcome. The caller adds the
     * place to an error. */
    enum td_status (*decode)(const struct pipeline_options *options, struct byte_span picture,
                             uint64_t page, struct samples *samples, struct target_style *style,
                             struct td_error *err);
    enum sample_type decoded_type;
    /* The reverse, for a picture. `style` is left with the palette to write it with, if any. */
    enum td_status (*encode)(const struct pipeline_options *options, struct target_style *style,
                             struct samples *samples, struct td_error *err);
    /* Adds a decoded tensor's classes to `counts`. */
    void (*count)(const struct samples *samples, int classes, int64_t *counts);
    /* Sets the `focus` of a record's random crops, by their numbers and its random `key`. */
    void (*seek)(const struct samples *whole, uint64_t key, struct element *const *crops, int size);

    /* Example by example, so that the sums do not depend on the size of the batches. */
    void (*score)(struct scores *scores, const struct batch *batch, const float *outputs);
    /* Sets those of `metrics` that the sums give. */
    void (*conclude)(const struct scores *scores, struct evaluation *out);
    /* Turns one example's outputs into probabilities, in place. Without it, they are the answer. */
    struct answer (*answer)(float *outputs, size_t count);
    /* Turns the outputs of pixels into a decoded tensor, for `encode`. */
    void (*pick)(const float *outputs, int classes, size_t pixels, uint8_t *out);
};

#define DECLARE_TARGET(constant, name) extern const struct target target_##name;
TARGET_KINDS(DECLARE_TARGET)

static inline const struct target *target_of(const struct pipeline_options *options)
{
#define TARGET_ROW(constant, name) &target_##name,
    static const struct target *const rows[] = {TARGET_KINDS(TARGET_ROW)};
    return rows[options->classes ? options->target_kind : TARGET_VALUES];
}

/* A bit for each metric that the job's target gives, besides the loss. */
static inline unsigned target_metrics(const struct pipeline_options *options)
{
    return target_of(options)->metrics & ~(options->classes == 2 ? 0 : 1u << METRIC_AUROC);
}

static inline bool target_is_label(const struct pipeline_options *options)
{
    return target_of(options)->parse_label;
}

/* What the last layer must give for a target of this shape: itself, or a score for each class. */
static inline struct shape target_outputs_for(const struct pipeline_options *options,
                                              struct shape target)
{
    if (!options->classes)
        return target;
    return shape_is_spatial(target) ? shape_of_image(target.height, target.width, options->classes)
                                    : shape_of_vector(options->classes);
}

static inline struct shape target_output_shape(const struct pipeline_options *options)
{
    return target_outputs_for(options, options->target.shape);
}
