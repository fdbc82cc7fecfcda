#include "pipeline/balance.h"

struct thinning balance_thinning(double balance, const int64_t *counts, int classes, float *chances)
{
    double rarest = INFINITY, commonest = 0, all = 0, kept = 0;
    for (int i = 0; i < classes; i++) {
        rarest = counts[i] > 0 ? fmin(rarest, (double)counts[i]) : rarest;
        commonest = fmax(commonest, (double)counts[i]);
    }
    /* A class of at most this many is kept whole. */
    double whole = fmax(rarest, commonest * pow(BALANCE_MOST_THINNING, -1 / balance));
    for (int i = 0; i < classes; i++) {
        double count = (double)counts[i];
        chances[i] = count > whole ? (float)pow(whole / count, balance) : 1;
        all += count;
        kept += count * chances[i];
    }
    return (struct thinning){chances, classes, kept / all};
}
