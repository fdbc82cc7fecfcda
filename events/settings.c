/* Text and HParams: the two summaries that are a string tensor addressed to a plugin. */
#include <math.h>
#include <string.h>

#include "base/scoped.h"
#include "base/system.h"
#include "base/text.h"
#include "events/entry.h"
#include "events/hparams.pb-c.h"

/* The HParams dashboard opens with this many settings: those marked as differing, else by name. */
enum { FIRST_COLUMNS = 5 };

static bool emit_tensor(const struct entry *entry, const char *plugin_name,
                        ProtobufCBinaryData content, const char *text)
{
    Events__PluginData plugin = EVENTS__PLUGIN_DATA__INIT;
    plugin.plugin_name = (char *)plugin_name;
    plugin.content = content;
    Events__Metadata metadata = EVENTS__METADATA__INIT;
    metadata.plugin_data = &plugin;
    metadata.data_class = EVENTS__METADATA__DATA_CLASS__TENSOR;

    Events__Tensor tensor = EVENTS__TENSOR__INIT;
    tensor.dtype = EVENTS__TENSOR__TYPE__STRING;
    tensor.n_string_val = 1;
    tensor.string_val = (char **)&text;

    Events__Value value = EVENTS__VALUE__INIT;
    value.metadata = &metadata;
    value.kind_case = EVENTS__VALUE__KIND_TENSOR;
    value.tensor = &tensor;
    return entry_emit_value(entry, &value);
}

/* TensorBoard rejects a message with a string that is not UTF-8. */
static char *printable(struct arena *arena, const char *text)
{
    size_t size = 4 * strlen(text) + 1;
    char *out = arena_alloc(arena, size, 1);
    return out ? text_printable(out, size, text) : NULL;
}

/* Indents every line, for a block of code that, unlike a fenced one, no line can close. */
static bool encode_text(const struct entry *entry, struct buffer *scratch)
{
    for (char *rest = (char *)entry->payload; rest;) {
        SCOPED(arena_free) struct arena arena = {0};
        const char *line = printable(&arena, strsep(&rest, "\n"));
        if (!line)
            return false;
        buffer_printf(scratch, "    %s\n", line);
    }
    return !scratch->failed && emit_tensor(entry, "text", (ProtobufCBinaryData){0}, scratch->data);
}

void summary_text(struct event_point at, const char *tag, const char *text)
{
    entry_submit_copy(at, encode_text, tag, text, strlen(text) + 1);
}

static bool encode_hparams(const struct entry *entry, struct buffer *scratch)
{
    (void)scratch;
    return emit_tensor(entry, "hparams", entry_bytes(entry), "");
}

/* `complete` is false if memory ran out while `data` was built. */
static void submit_hparams(struct event_log *log, const char *tag, const Hparams__PluginData *data,
                           bool complete)
{
    SCOPED(buffer_free) struct buffer bytes = {0};
    if (complete)
        message_append(&bytes, &data->base);
    entry_submit_copy((struct event_point){log, STREAM_ROOT, 0}, encode_hparams, tag, bytes.data,
                      bytes.size);
}

static void add_setting(Hparams__Experiment *experiment, Hparams__SessionStart *start,
                        const struct hparam *from, struct arena *arena)
{
    Hparams__Column *column = arena_alloc(arena, 1, sizeof *column);
    Hparams__Setting *setting = arena_alloc(arena, 1, sizeof *setting);
    Hparams__Value *value = arena_alloc(arena, 1, sizeof *value);
    if (arena->failed)
        return;
    hparams__column__init(column);
    hparams__setting__init(setting);
    hparams__value__init(value);
    column->name = setting->key = printable(arena, from->name);
    column->differs = experiment->n_hparam_infos < FIRST_COLUMNS;
    setting->value = value;
    if (from->text) {
        column->type = HPARAMS__COLUMN__TYPE__STRING;
        value->kind_case = HPARAMS__VALUE__KIND_STRING_VALUE;
        value->string_value = printable(arena, from->text);
    } else {
        column->type = HPARAMS__COLUMN__TYPE__FLOAT64;
        value->kind_case = HPARAMS__VALUE__KIND_NUMBER_VALUE;
        value->number_value = from->number;
    }
    experiment->hparam_infos[experiment->n_hparam_infos++] = column;
    if (from->text || isfinite(from->number))
        start->hparams[start->n_hparams++] = setting;
}

static void add_metric(Hparams__Experiment *experiment, const struct hparam_metric *from,
                       struct arena *arena)
{
    Hparams__Metric *metric = arena_alloc(arena, 1, sizeof *metric);
    Hparams__MetricName *name = arena_alloc(arena, 1, sizeof *name);
    if (arena->failed)
        return;
    hparams__metric__init(metric);
    hparams__metric_name__init(name);
    metric->name = name;
    name->group = (char *)event_stream_names[from->stream];
    name->tag = (char *)from->tag;
    experiment->metric_infos[experiment->n_metric_infos++] = metric;
}

void summary_hparams(struct event_log *log, const struct hparam *settings, int count,
                     const struct hparam_metric *metrics, int metric_count)
{
    SCOPED(arena_free) struct arena arena = {0};
    Hparams__Experiment experiment = HPARAMS__EXPERIMENT__INIT;
    Hparams__SessionStart start = HPARAMS__SESSION_START__INIT;
    start.start_time_secs = wall_seconds();
    start.hparams = arena_alloc(&arena, count, sizeof *start.hparams);
    experiment.hparam_infos = arena_alloc(&arena, count, sizeof *experiment.hparam_infos);
    experiment.metric_infos = arena_alloc(&arena, metric_count, sizeof *experiment.metric_infos);
    for (int i = 0; i < count; i++)
        add_setting(&experiment, &start, &settings[i], &arena);
    for (int i = 0; i < metric_count; i++)
        add_metric(&experiment, &metrics[i], &arena);

    Hparams__PluginData columns = HPARAMS__PLUGIN_DATA__INIT, row = HPARAMS__PLUGIN_DATA__INIT;
    columns.experiment = &experiment;
    row.session_start_info = &start;
    submit_hparams(log, "_hparams_/experiment", &columns, !arena.failed);
    submit_hparams(log, "_hparams_/session_start_info", &row, !arena.failed);
}

void summary_hparams_end(struct event_log *log)
{
    Hparams__SessionEnd end = HPARAMS__SESSION_END__INIT;
    end.status = HPARAMS__SESSION_END__STATUS__SUCCESS;
    end.end_time_secs = wall_seconds();
    Hparams__PluginData data = HPARAMS__PLUGIN_DATA__INIT;
    data.session_end_info = &end;
    submit_hparams(log, "_hparams_/session_end_info", &data, true);
}
