/* 95% intervals for the difference between two models' figures on the same examples. */
#pragma once

#include "session/metrics.h"

enum { INTERVAL_GROUPS = 100, INTERVAL_FEWEST_EXAMPLES = 10 };

/* Both are NaN where the examples do not give one. */
struct bounds {
    double low, high;
};

/* For accuracy, from the examples that only one model gets right. Agresti and Min (2005) add half
 * an example to each of the four outcomes, which keeps it honest when few verdicts differ. */
struct bounds interval_of_accuracy(double only_first, double only_second, double examples);

/* One model's sums over disjoint groups of the examples. Zero it, and set the first three. */
struct grouped_metrics {
    const struct pipeline_options *options;
    enum loss loss;
    double scale;                            /* its figure is multiplied by this */
    struct metrics *groups[INTERVAL_GROUPS]; /* NULL while empty */
};

/* `order` picks the group, and must be the same for both models. */
enum td_status grouped_metrics_add(struct grouped_metrics *grouped, int64_t order,
                                   const struct batch *example, const float *outputs,
                                   struct td_error *err);
void grouped_metrics_free(struct grouped_metrics *grouped);

/* For any metric, by the jackknife: from how `difference` moves as each group is left out. */
enum td_status interval_by_jackknife(const struct grouped_metrics *first,
                                     const struct grouped_metrics *second, enum metric metric,
                                     double difference, struct bounds *out, struct td_error *err);
