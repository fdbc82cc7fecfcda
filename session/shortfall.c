#include "session/shortfall.h"

#include <inttypes.h>

enum { LEAST_EXAMPLES = 20 };
/* In standard errors. Chance exceeds the first once in 20 times, and the second once in 700. */
static const double LIKELY = 1.645, SURE = 3;
/* A difference of accuracies, and a ratio of losses, from which one model is far better. */
static const double FAR_ACCURACY = 0.15, FAR_LOSS_RATIO = 3;
static const double LEAST_IOU_LEAD = 0.01;

/* A job that weighs rare classes may give up accuracy to find them. It has succeeded if its
 * balanced accuracy is half way from that of a constant answer to 1. */
static bool finds_rare_classes(const struct job *job, const struct evaluation *result, int present)
{
    const struct class_weights *weights = &job->model.class_weights;
    return (weights->balanced || weights->count || job->metric == METRIC_BALANCED_ACCURACY) &&
           result->figures[METRIC_BALANCED_ACCURACY] >= (1 + 1.0 / present) / 2;
}

/* Ends a list of things to try. */
static const char *advice_to_pretrain(const struct job *job)
{
    for (int i = 0; i < job->model.layer_count; i++)
        if (job->model.layers[i].type == LAYER_PRETRAINED)
            return "";
    return ", or, for pictures, a pretrained network";
}

bool shortfall_of_learning(const struct job *job, const struct class_names *classes,
                           const struct evaluation *result, const char *data, struct td_error *out)
{
    double accuracy = result->figures[METRIC_ACCURACY], examples = (double)result->examples;
    bool segments = result->main == METRIC_MEAN_IOU;
    if (!segments && (isnan(accuracy) || examples < LEAST_EXAMPLES))
        return false;
    int commonest = 0, present = 0;
    double total = 0;
    for (int i = 0; i < result->classes; i++) {
        present += result->tallies[i].examples > 0;
        total += result->tallies[i].examples;
        if (result->tallies[i].examples > result->tallies[commonest].examples)
            commonest = i;
    }
    /* A lead in accuracy counts if chance is unlikely to give it, or if it saves a fifth of the
     * mistakes. Pixels are too alike to say what chance would give. */
    double share = result->tallies[commonest].examples / total;
    double figure = result->figures[result->main], constant = segments ? share / present : share;
    double lead = segments ? LEAST_IOU_LEAD
                           : fmin(LIKELY * sqrt(share * (1 - share) / examples), (1 - share) / 5);
    if (present < 2 || figure > constant + lead || finds_rare_classes(job, result, present))
        return false;
    td_error_set(out,
                 "the model is no better than always answering the commonest class: its %s "
                 "on %" PRId64 " %s examples is %.3f, and \"%.80s\" alone would score %.3f; check "
                 "the labels with `trainctl check`, and try more steps or another learning_rate%s",
                 metric_styles[result->main].title, result->examples, data, figure,
                 CLASS_TEXT(classes, commonest), constant, advice_to_pretrain(job));
    return true;
}

/* A hundredth of a constant answer's loss is good, however much smaller the training loss is. */
bool shortfall_has_room(const struct evaluation *held_out)
{
    if (held_out->classes)
        return held_out->figures[held_out->main] <= 1 - FAR_ACCURACY;
    return held_out->figures[METRIC_LOSS] > held_out->constant_loss / 100;
}

/* Of a share, with one success and one failure added, so that 3 of 3 is no certainty. */
static double recall_variance(const struct class_tally *tally)
{
    double recall = (tally->correct + 1) / (tally->examples + 2);
    return recall * (1 - recall) / (tally->examples + 2);
}

/* The sample may hold the classes in other proportions, so both accuracies are means of the
 * recalls, in the proportions of the held-out data. */
static bool accuracy_differs(const struct evaluation *training, const struct evaluation *held_out,
                             struct td_error *figures)
{
    double examples = 0, trained = 0, held = 0, variance = 0;
    for (int i = 0; i < held_out->classes; i++) {
        const struct class_tally *seen = &training->tallies[i], *unseen = &held_out->tallies[i];
        if (seen->examples == 0)
            continue;
        examples += unseen->examples;
        trained += unseen->examples * seen->correct / seen->examples;
        held += unseen->correct;
        variance +=
            unseen->examples * unseen->examples * (recall_variance(seen) + recall_variance(unseen));
    }
    td_error_set(figures, "accuracy %.3f against %.3f", trained / examples, held / examples);
    return trained - held >= FAR_ACCURACY * examples && trained - held > SURE * sqrt(variance);
}

static bool loss_differs(const struct evaluation *training, const struct evaluation *held_out,
                         struct td_error *figures)
{
    double trained = training->figures[METRIC_LOSS], held = held_out->figures[METRIC_LOSS];
    td_error_set(figures, "loss %.3g against %.3g", trained, held);
    return held >= FAR_LOSS_RATIO * trained &&
           held - trained > SURE * hypot(training->loss_error, held_out->loss_error);
}

/* For a figure that is no mean over examples, their losses say whether chance is at work. */
static bool figure_differs(const struct evaluation *training, const struct evaluation *held_out,
                           struct td_error *figures)
{
    double trained = training->figures[held_out->main], held = held_out->figures[held_out->main];
    td_error_set(figures, "%s %.3f against %.3f", metric_styles[held_out->main].title, trained,
                 held);
    return held_out->main != METRIC_LOSS && trained - held >= FAR_ACCURACY &&
           held_out->example_loss - training->example_loss >
               SURE * hypot(training->loss_error, held_out->loss_error);
}

bool shortfall_of_generalizing(const struct job *job, const struct evaluation *training,
                               const struct evaluation *held_out, struct td_error *out)
{
    bool differs = held_out->main == METRIC_ACCURACY ? accuracy_differs(training, held_out, out)
                   : held_out->classes               ? figure_differs(training, held_out, out)
                                                     : loss_differs(training, held_out, out);
    if (!differs || !shortfall_has_room(held_out))
        return false;
    td_error_set(out,
                 "the model is far better on its training data than on held-out data (%s), so it "
                 "is overfitting, or the two differ in kind; try more examples, [augment] or fewer "
                 "steps%s",
                 out->message, advice_to_pretrain(job));
    return true;
}
