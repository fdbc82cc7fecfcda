#include "trainctl/interval.h"

#define NORMAL_QUANTILE 1.959964 /* of 97.5% */

struct bounds interval_of_accuracy(double only_first, double only_second, double examples)
{
    double n = examples + 2, lead = only_first - only_second;
    double reach = NORMAL_QUANTILE * sqrt(only_first + only_second + 1 - lead * lead / n);
    return (struct bounds){fmax(-1, (lead - reach) / n), fmin(1, (lead + reach) / n)};
}

enum td_status grouped_metrics_add(struct grouped_metrics *grouped, int64_t order,
                                   const struct batch *example, const float *outputs,
                                   struct td_error *err)
{
    struct metrics **group = &grouped->groups[order % INTERVAL_GROUPS];
    if (!*group)
        *group = metrics_create(grouped->options, grouped->loss);
    if (!*group)
        return td_no_memory(err);
    metrics_add(*group, example, outputs);
    return TD_OK;
}

void grouped_metrics_free(struct grouped_metrics *grouped)
{
    for (int i = 0; i < INTERVAL_GROUPS; i++)
        metrics_destroy(grouped->groups[i]);
}

static enum td_status figure_without(const struct grouped_metrics *grouped, int left_out,
                                     enum metric metric, double *out, struct td_error *err)
{
    struct metrics *rest = metrics_create(grouped->options, grouped->loss);
    if (!rest)
        return td_no_memory(err);
    for (int i = 0; i < INTERVAL_GROUPS; i++)
        if (i != left_out && grouped->groups[i])
            metrics_merge(rest, grouped->groups[i]);
    enum td_status st = metrics_gather(rest, NULL, err);
    *out = metrics_finish(rest, NULL).figures[metric] * grouped->scale;
    metrics_destroy(rest);
    return st;
}

/* Student's, of 97.5%, by Fisher's expansion: within 0.002 from nine degrees of freedom up. */
static double t_quantile(double freedom)
{
    double z = NORMAL_QUANTILE;
    return z + (pow(z, 3) + z) / (4 * freedom) +
           (5 * pow(z, 5) + 16 * pow(z, 3) + 3 * z) / (96 * freedom * freedom);
}

enum td_status interval_by_jackknife(const struct grouped_metrics *first,
                                     const struct grouped_metrics *second, enum metric metric,
                                     double difference, struct bounds *out, struct td_error *err)
{
    double groups = 0, sum = 0, squares = 0;
    for (int i = 0; i < INTERVAL_GROUPS; i++) {
        if (!first->groups[i])
            continue;
        double a, b;
        TD_TRY(figure_without(first, i, metric, &a, err));
        TD_TRY(figure_without(second, i, metric, &b, err));
        double shift = a - b - difference;
        groups++;
        sum += shift;
        squares += shift * shift;
    }
    *out = (struct bounds){NAN, NAN};
    if (groups < INTERVAL_FEWEST_EXAMPLES || !isfinite(squares))
        return TD_OK;
    double variance = (groups - 1) / groups * fmax(0, squares - sum * sum / groups);
    double reach = t_quantile(groups - 1) * sqrt(variance);
    *out = (struct bounds){difference - reach, difference + reach};
    return TD_OK;
}
