#include <stdlib.h>
#include <string.h>

#include "trainctl/init/look.h"

enum { FEWEST_TO_DIVIDE = 5 };

static int compare_lots(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Whether some fraction takes examples of each class, and leaves most of them. */
static bool divides_well(const struct findings *findings, enum split_by by)
{
    bool well = false;
    for (int i = 0; !well && i < FRACTION_COUNT; i++) {
        well = true;
        for (int label = 0; well && label < findings_classes(findings); label++) {
            const struct tally *tally = findings_class(findings, label);
            int64_t held = by == SPLIT_BY_NAME ? tally->held_out_by_name[i] : tally->held_out[i];
            well = tally->count < FEWEST_TO_DIVIDE || (held > 0 && 10 * held <= 3 * tally->count);
        }
    }
    return well;
}

enum td_status review_split_by(struct findings *findings, struct td_error *err)
{
    TD_TRY(buffer_status(&findings->lots, err));
    double *lots = (double *)findings->lots.data;
    size_t files = findings->lots.size / sizeof *lots, different = 1;
    if (files == 0 || findings->asked.group)
        return TD_OK;
    qsort(lots, files, sizeof *lots, compare_lots);
    for (size_t i = 1; i < files; i++)
        different += lots[i] != lots[i - 1];
    /* Copies of a handful of files leave nothing to test on. */
    if (different < files && different < FEWEST_TO_DIVIDE)
        memset(findings->all.held_out, 0, sizeof findings->all.held_out);

    /* The hash may miss a rare class. Without copies, that of the names is a fair second try. */
    if (different < files || divides_well(findings, SPLIT_BY_CONTENT) ||
        !divides_well(findings, SPLIT_BY_NAME))
        return TD_OK;
    findings->split_by = SPLIT_BY_NAME;
    for (int label = -1; label < findings_classes(findings); label++) {
        struct tally *tally = label < 0 ? &findings->all : findings_class(findings, label);
        memcpy(tally->held_out, tally->held_out_by_name, sizeof tally->held_out);
    }
    return TD_OK;
}
