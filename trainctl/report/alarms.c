#include "trainctl/report/alarms.h"

#include <stdlib.h>
#include <string.h>

#include "base/scoped.h"
#include "trainctl/report/chart.h"
#include "trainctl/report/page.h"

enum { MAX_CLASSES = 50 };
static const int recall_percents[] = {80, 90, 95, 100};

struct score {
    float probability;
    short class;
    bool present;
};

void alarms_add(struct buffer *scores, const struct pipeline_options *options,
                const struct scored_example *example)
{
    const struct target *target = target_of(options);
    if (!options->classes || options->classes > MAX_CLASSES || target->pick)
        return;
    float probabilities[MAX_CLASSES];
    memcpy(probabilities, example->outputs, (size_t)options->classes * sizeof(float));
    target->answer(probabilities, (size_t)options->classes);
    const struct batch *batch = &example->batch;
    for (int i = 0; i < options->classes; i++) {
        struct score score = {isnan(probabilities[i]) ? 0 : probabilities[i], (short)i,
                              batch->labels ? *batch->labels == i : batch->targets[i] == 1};
        buffer_append(scores, &score, sizeof score);
    }
}

/* By class, then from the likeliest. */
static int compare_scores(const void *left, const void *right)
{
    const struct score *a = left, *b = right;
    return a->class != b->class ? a->class - b->class
                                : (a->probability < b->probability) -
                                      (a->probability > b->probability);
}

/* Lowers the threshold past one class's scores. `line` may be NULL. */
static void trace(const struct score *scores, size_t count, const char *name, struct buffer *table,
                  struct chart_line *line)
{
    double present = 0, found = 0, alarms = 0;
    for (size_t i = 0; i < count; i++)
        present += scores[i].present;
    double absent = (double)count - present;
    if (present == 0 || absent == 0)
        return;
    page_wrap(table, "\n<tr><th>", name, "");
    if (line) {
        text_printable(line->name, sizeof line->name, name);
        buffer_append(&line->points, &(struct point){0, 0}, sizeof(struct point));
    }
    for (size_t i = 0, reached = 0; i < count; i++) {
        found += scores[i].present;
        alarms += !scores[i].present;
        if (i + 1 < count && scores[i + 1].probability == scores[i].probability)
            continue;
        struct point point = {100 * alarms / absent, 100 * found / present};
        if (line)
            buffer_append(&line->points, &point, sizeof point);
        for (; reached < COUNT_OF(recall_percents) && point.y >= recall_percents[reached];
             reached++)
            page_number(table, point.x, 1, "%");
    }
}

void alarms_write(struct buffer *page, struct buffer *scores, const struct class_names *classes)
{
    struct score *all = (struct score *)scores->data;
    size_t total = scores->size / sizeof *all;
    page->failed |= scores->failed;
    if (total == 0)
        return;
    qsort(all, total, sizeof *all, compare_scores);
    int class_count = all[total - 1].class + 1;
    size_t count = total / (size_t)class_count;
    SCOPED(chart_free) struct chart chart = {"Recall", "false alarms", .percent = true};
    SCOPED(buffer_free) struct buffer table = {0};
    for (int i = 0; i < class_count; i++)
        trace(all + (size_t)i * count, count, CLASS_TEXT(classes, i), &table,
              i < MAX_CHART_LINES ? &chart.lines[chart.line_count++] : NULL);
    page->failed |= table.failed;
    if (table.size == 0)
        return;
    page_add(page, "<h2 id=alarms>Recall against false alarms</h2><p>A lower threshold finds more "
                   "of a class, and raises a false alarm on more of the other examples. "
                   "<code>trainctl evaluate --recall CLASS=0.95</code> gives the threshold.</p>"
                   "<div class='grid wide'>");
    chart_draw(page, &chart);
    page_add(page, "<div class=scroll><table><tr><th>False alarms at a recall of");
    for (size_t i = 0; i < COUNT_OF(recall_percents); i++)
        buffer_printf(page, "<th class=n>%d%%", recall_percents[i]);
    buffer_printf(page, "%s</table></div></div>\n", buffer_text(&table));
}
