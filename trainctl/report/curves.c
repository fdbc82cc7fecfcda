#include "trainctl/report/curves.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/message.h"
#include "base/scoped.h"
#include "events/event.pb-c.h"
#include "pipeline/options.h"
#include "pipeline/record/reader.h"
#include "trainctl/report/chart.h"
#include "trainctl/report/page.h"
#include "trainctl/report/verdict.h"

struct curve {
    const char *tag;
    struct chart chart; /* with a line for each split */
};

enum { CURVES = 2 };

/* A run that resumes takes back the steps after its checkpoint. */
static void forget_from(struct buffer *line, int64_t step)
{
    const struct point *points = (const struct point *)line->data;
    while (line->size > 0 && points[line->size / sizeof *points - 1].x >= (double)step)
        line->size -= sizeof *points;
}

static void add_event(struct curve *curve, enum split split, const Events__Event *event)
{
    struct buffer *line = &curve->chart.lines[split].points;
    if (event->session_log && event->session_log->status == EVENTS__SESSION_LOG__STATUS__START)
        forget_from(line, event->step);
    for (size_t i = 0; event->summary && i < event->summary->n_value; i++) {
        const Events__Value *value = event->summary->value[i];
        if (value->kind_case == EVENTS__VALUE__KIND_SIMPLE_VALUE && isfinite(value->simple_value) &&
            strcmp(value->tag, curve->tag) == 0)
            buffer_append(line, &(struct point){(double)event->step, value->simple_value},
                          sizeof(struct point));
    }
}

static void read_events(const char *path, enum split split, struct curve curves[static CURVES])
{
    struct td_error ignored;
    struct record_reader *reader;
    if (record_reader_open(path, &reader, &ignored) != TD_OK)
        return;
    for (struct record record; record_reader_next(reader, &record, &ignored) == TD_OK;) {
        SCOPED(arena_free) struct arena arena = {0};
        void *event;
        if (message_unpack(&events__event__descriptor, record.data, record.size, &arena, &event,
                           &ignored) != TD_OK)
            break;
        for (int i = 0; i < CURVES; i++)
            add_event(&curves[i], split, event);
    }
    record_reader_close(reader);
}

static void read_split(const char *run_dir, enum split split, struct curve curves[static CURVES])
{
    struct td_error ignored;
    char folder[PATH_MAX], path[PATH_MAX];
    struct dirent **entries;
    if (path_format(folder, &ignored, "%s/%s", run_dir, split_name(split)) != TD_OK)
        return;
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (strstr(entries[i]->d_name, "tfevents") &&
            path_format(path, &ignored, "%s/%s", folder, entries[i]->d_name) == TD_OK)
            read_events(path, split, curves);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
}

void curves_write(struct buffer *page, const char *run_dir, enum metric metric)
{
    struct curve curves[CURVES] = {
        {metric_names[METRIC_LOSS], {verdict_title(METRIC_LOSS), .x_title = "step"}},
        {metric == METRIC_LOSS ? "" : metric_names[metric],
         {verdict_title(metric), .x_title = "step"}},
    };
    for (enum split split = 0; split < SPLIT_COUNT; split++)
        read_split(run_dir, split, curves);
    page_add(page, "<h2 id=curves>Learning curves</h2><div class='grid wide'>");
    bool any = false;
    for (int i = 0; i < CURVES; i++) {
        struct chart *chart = &curves[i].chart;
        chart->line_count = SPLIT_COUNT;
        for (enum split split = 0; split < SPLIT_COUNT; split++)
            snprintf(chart->lines[split].name, sizeof chart->lines[split].name, "%s",
                     split_name(split));
        any |= chart_draw(page, chart);
        chart_free(chart);
    }
    page_add(page, any ? "</div><p>The training figures are those of single batches, so they "
                         "jump about.</p>\n"
                       : "</div><p>No event files with figures lie beside this checkpoint.</p>\n");
}
