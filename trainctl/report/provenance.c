#include "trainctl/report/provenance.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "base/checksum.h"
#include "base/scoped.h"
#include "trainctl/report/page.h"

static void write_split(struct buffer *page, const struct inventory *inventory, enum split split)
{
    const struct chosen_model *chosen = inventory->chosen;
    const struct data_options *data =
        &(chosen->job ? chosen->job : chosen->trained->job)->pipeline.data;
    const struct inventory_split *found = &inventory->splits[split];
    if (!data_has_split(data, split))
        return;
    buffer_printf(page, "\n<tr><th>Data: %s<td>%s", split_name(split),
                  data->sources[split] ? "" : "a share of ");
    page_text(page, data->sources[data->sources[split] ? split : SPLIT_TRAIN]);
    if (found->problem.message[0])
        page_wrap(page, "<br><b>It could not be read:</b> ", found->problem.message, "");
    else if (!found->repeated)
        buffer_printf(page, "<br>%" PRId64 " example%s now, with the fingerprint %016" PRIx64,
                      found->count, plural(found->count), found->fingerprint);
}

static void write_model(struct buffer *page, const struct trained *trained)
{
    int count;
    const struct variable *variables = model_variables(trained->model, &count);
    uint64_t hash = 0;
    size_t parameters = 0;
    for (const struct variable *v = variables; v < variables + count; v++) {
        hash = hash_extend(hash, v->values, v->count * sizeof *v->values);
        parameters += v->role == VARIABLE_PARAMETER ? v->count : 0;
    }
    page_wrap(page, "<tr><th>Checkpoint<td>", trained->prefix, "");
    buffer_printf(page, "<br>%zu parameters, with the fingerprint %016" PRIx64, parameters, hash);
    page_wrap(page, "<tr><th>Release<td>", *trained->release ? trained->release : "not recorded",
              "");
    const struct model_options *options = &trained->job->model;
    for (int i = 0; i < options->layer_count; i++)
        if (options->layers[i].type == LAYER_PRETRAINED)
            page_wrap(page, "<tr><th>Pretrained<td>", options->layers[i].model, "");
}

static void write_job(struct buffer *page, const struct job *job)
{
    SCOPED(buffer_free) struct buffer text = {0};
    job_format(job, &text);
    page->failed |= text.failed;
    page_add(page, "<details><summary>The job that trained it, with every default</summary><pre>");
    for (char *rest = text.data; rest;)
        page_wrap(page, "", strsep(&rest, "\n"), "\n");
    page_add(page, "</pre></details>\n");
}

void provenance_write(struct buffer *page, const struct inventory *inventory, const char *source)
{
    const struct trained *trained = inventory->chosen->trained;
    page_add(page, "<h2 id=provenance>What made this model</h2><table>");
    write_model(page, trained);
    for (enum split split = 0; split < SPLIT_COUNT; split++)
        write_split(page, inventory, split);
    page_wrap(page, "\n<tr><th>Measured on<td>", source, "");
    char date[32] = "";
    struct tm now;
    if (gmtime_r(&(time_t){time(NULL)}, &now))
        strftime(date, sizeof date, "%Y-%m-%d %H:%M UTC", &now);
    buffer_printf(page, "<tr><th>This report<td>trainerd " TRAINERD_VERSION ", %s</table>", date);
    write_job(page, trained->job);
}
