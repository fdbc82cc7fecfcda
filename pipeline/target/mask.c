/* One of `classes` for each pixel. The pipeline holds it as mask_file.h says. */
#include <math.h>

#include "base/random.h"
#include "pipeline/element.h"
#include "pipeline/target/mask_file.h"
#include "pipeline/target/target.h"

enum { CODES = MAX_MASK_CLASSES + 1, BLOCK = 1024 };

static void count_codes(const struct samples *mask, int64_t counts[static CODES])
{
    const uint8_t *codes = mask->data;
    for (size_t i = 0, start = 0, size = shape_size(mask->shape); i < size; start = i) {
        while (i < size && codes[i] == codes[start])
            i++;
        counts[codes[start]] += (int64_t)(i - start);
    }
}

static void count(const struct samples *mask, int classes, int64_t *class_counts)
{
    int64_t counts[CODES] = {0};
    count_codes(mask, counts);
    for (int i = 0; i < classes; i++)
        class_counts[i] += counts[i + 1];
}

/* The place of the pixel with this code that has `skipped` such before it. */
static size_t find_pixel(const struct samples *mask, uint8_t code, int64_t skipped)
{
    const uint8_t *codes = mask->data;
    size_t at = 0;
    for (; at + BLOCK < shape_size(mask->shape); at += BLOCK) {
        int found = 0;
        for (int i = 0; i < BLOCK; i++)
            found += codes[at + (size_t)i] == code;
        if (found > skipped)
            break;
        skipped -= found;
    }
    while (codes[at] != code || skipped-- > 0)
        at++;
    return at;
}

/* A third of the crops hold a class other than the picture's commonest, each as often as another.
 * The others hold any labelled pixel. Windows that were placed evenly would seldom reach the
 * picture's edges, which would then be seen mostly beside rare classes, and be taken for them. */
static void seek(const struct samples *mask, uint64_t key, struct element *const *crops, int size)
{
    int64_t counts[CODES] = {0};
    count_codes(mask, counts);
    int64_t labelled = (int64_t)shape_size(mask->shape) - counts[0];
    int commonest = 1, rare[CODES], rare_count = 0;
    for (int code = 2; code < CODES; code++)
        commonest = counts[code] > counts[commonest] ? code : commonest;
    for (int code = 1; code < CODES; code++)
        if (counts[code] > 0 && code != commonest)
            rare[rare_count++] = code;

    for (int i = 0; i < size; i++) {
        uint64_t own = random_bits(key, (uint64_t)crops[i]->origin.crop);
        int code = 1;
        int64_t skipped = -1;
        if (rare_count > 0 && random_below(own, 0, 3) == 0) {
            code = rare[random_below(own, 1, (uint64_t)rare_count)];
            skipped = (int64_t)random_below(own, 2, (uint64_t)counts[code]);
        } else if (labelled > 0) {
            skipped = (int64_t)random_below(own, 2, (uint64_t)labelled);
            while (skipped >= counts[code])
                skipped -= counts[code++];
        }
        crops[i]->focus = skipped < 0 ? -1 : (int32_t)find_pixel(mask, (uint8_t)code, skipped);
    }
}

static int first_largest(const float *logits, int classes)
{
    int best = 0;
    for (int i = 1; i < classes; i++)
        best = logits[i] > logits[best] ? i : best;
    return best;
}

static void pick(const float *logits, int classes, size_t pixels, uint8_t *out)
{
    for (size_t i = 0; i < pixels; i++, logits += classes)
        out[i] = (uint8_t)(first_largest(logits, classes) + 1);
}

/* Returns the pixel's cross-entropy. */
static double add_probabilities(struct scores *scores, const float *logits, int label, int best)
{
    int classes = scores->options->classes;
    float odds[MAX_MASK_CLASSES], sum = 0;
    for (int i = 0; i < classes; i++)
        sum += odds[i] = expf(logits[i] - logits[best]);
    for (int i = 0; i < classes; i++) {
        scores->tallies[i].soft_predicted += odds[i] / sum;
        if (i == label)
            scores->tallies[i].soft_correct += odds[i] / sum;
    }
    return logf(sum) + (logits[best] - logits[label]);
}

static void score(struct scores *scores, const struct batch *batch, const float *logits)
{
    int classes = scores->options->classes;
    size_t pixels = shape_size(batch->target_shape) / (size_t)classes;
    const int32_t *label = batch->labels;
    for (int example = 0; example < batch->size; example++) {
        double loss = 0, labelled = 0;
        for (size_t i = 0; i < pixels; i++, label++, logits += classes) {
            if (*label < 0)
                continue;
            int best = first_largest(logits, classes);
            scores_add_verdict(scores, *label, best);
            loss += scores->without_loss ? 0 : add_probabilities(scores, logits, *label, best);
            labelled++;
        }
        scores_add_loss(scores, loss, labelled);
    }
}

static double iou_of(const struct class_tally *tally)
{
    return tally->correct / (tally->examples + tally->predicted - tally->correct);
}

static double dice_of(const struct class_tally *tally)
{
    return 2 * tally->correct / (tally->examples + tally->predicted);
}

static void conclude(const struct scores *scores, struct evaluation *out)
{
    double ious = 0, dices = 0, met = 0, soft_dices = 0, present = 0;
    for (const struct class_tally *t = scores->tallies; t < scores->tallies + out->classes; t++) {
        if (t->examples + t->predicted > 0) {
            ious += iou_of(t);
            dices += dice_of(t);
            met++;
        }
        if (t->examples > 0) {
            soft_dices += (2 * t->soft_correct + DICE_SMOOTHING) /
                          (t->soft_predicted + t->examples + DICE_SMOOTHING);
            present++;
        }
    }
    out->figures[METRIC_MEAN_IOU] = ious / met;
    out->figures[METRIC_DICE] = dices / met;
    if (scores->loss == LOSS_DICE)
        out->figures[METRIC_LOSS] = 0;
    if (scores->loss != LOSS_SOFTMAX_CROSS_ENTROPY)
        out->figures[METRIC_LOSS] += 1 - soft_dices / present;
}

/* The input's height and width. */
static struct shape default_shape(const struct pipeline_options *options)
{
    return shape_of_image(options->input.shape.height, options->input.shape.width, 1);
}

const struct target target_mask = {
    .losses = 1u << LOSS_SOFTMAX_CROSS_ENTROPY | 1u << LOSS_DICE | 1u << LOSS_CROSS_ENTROPY_DICE,
    .metrics = 1u << METRIC_MEAN_IOU | 1u << METRIC_DICE,
    .discrete = true,
    .exclusive = true,
    .unit = "pixels",
    .columns = {{"iou", "IoU", iou_of}, {"dice", "Dice", dice_of}},
    .default_shape = default_shape,
    .decode = mask_decode,
    .encode = mask_encode,
    .count = count,
    .seek = seek,
    .score = score,
    .conclude = conclude,
    .pick = pick,
};
