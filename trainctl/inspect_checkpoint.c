#include "trainctl/inspect.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "base/scoped.h"
#include "model/checkpoint/catalog.h"
#include "model/checkpoint/locate.h"
#include "session/saved_run.h"

/* A tensor, and what the catalog knows of it. */
struct row {
    const struct bundle_tensor *tensor;
    const char *name;  /* as `init_from` takes it */
    const char *alias; /* its name in Python, or NULL */
    bool slot, parameter;
};

struct contents {
    const char *prefix;
    struct row *rows;
    int count;
    int64_t step;                 /* -1 if there is none */
    const struct saved_run *ours; /* or NULL */
};

static enum td_status list_rows(const struct bundle *bundle, struct catalog *catalog,
                                struct contents *out, struct td_error *err)
{
    const struct bundle_tensor *tensors = bundle_tensors(bundle, &out->count);
    out->rows = arena_alloc(&catalog->arena, (size_t)out->count, sizeof *out->rows);
    if (!out->rows)
        return td_no_memory(err);
    for (int i = 0; i < out->count; i++)
        out->rows[i] = (struct row){&tensors[i], .name = catalog_name(catalog, &tensors[i])};
    if (catalog->arena.failed)
        return td_no_memory(err);
    for (const struct catalog_entry *entry = catalog->entries;
         entry < catalog->entries + catalog->count; entry++) {
        struct row *row = &out->rows[entry->tensor - tensors];
        row->slot = entry->slot;
        row->parameter = !entry->slot;
        if (strcmp(row->name, entry->name) != 0)
            row->alias = entry->name;
    }
    return TD_OK;
}

/* In floating point, since a partitioned variable can claim any size. */
static int64_t count_parameters(const struct contents *contents)
{
    double count = 0;
    for (int i = 0; i < contents->count; i++)
        if (contents->rows[i].parameter)
            count += (double)bundle_element_count(contents->rows[i].tensor);
    return (int64_t)fmin(count, 0x1p62);
}

static json_t *row_json(const struct row *row)
{
    const struct bundle_tensor *tensor = row->tensor;
    json_t *shape = json_array();
    for (int i = 0; i < tensor->rank; i++)
        shape = json_appended(shape, json_integer(tensor->sizes[i]));
    return json_pack("{so so so ss so sb}", "name", json_text(row->name), "key",
                     json_text(tensor->name), "python_name", json_text(row->alias), "type",
                     bundle_type_name(tensor->type), "shape", shape, "slot", row->slot);
}

static enum td_status fill_report(const struct contents *contents, json_t *report,
                                  struct td_error *err)
{
    json_t *variables = json_array();
    for (int i = 0; i < contents->count; i++)
        variables = json_appended(variables, row_json(&contents->rows[i]));
    /* A path in the job need not be UTF-8, which JSON must be. */
    json_t *job = contents->ours ? json_string(contents->ours->description.job.data) : NULL;
    json_t *all = json_pack(
        "{ss so so sI so so?}", "kind", "checkpoint", "checkpoint", json_text(contents->prefix),
        "step", contents->step < 0 ? json_null() : json_integer(contents->step), "parameters",
        (json_int_t)count_parameters(contents), "variables", variables, "job", job);
    return json_object_update_new(report, all) == 0 ? TD_OK : td_no_memory(err);
}

static void print_contents(const struct contents *contents)
{
    char text[PATH_MAX];
    printf("%s: ", text_printable(text, sizeof text, contents->prefix));
    if (contents->step >= 0)
        printf("step %" PRId64 ", ", contents->step);
    int64_t parameters = count_parameters(contents);
    printf("%" PRId64 " parameter%s\n", parameters, plural(parameters));

    size_t width = 0;
    for (int i = 0; i < contents->count; i++) {
        size_t length = strlen(text_printable(text, sizeof text, contents->rows[i].name));
        width = length > width ? length : width;
    }
    for (const struct row *row = contents->rows; row < contents->rows + contents->count; row++) {
        const struct bundle_tensor *tensor = row->tensor;
        printf("  %-*s  %-7s  %s%s", (int)width, text_printable(text, sizeof text, row->name),
               bundle_type_name(tensor->type),
               bundle_format_sizes(tensor->rank, tensor->sizes).text,
               tensor->partitioned ? "  (partitioned)" : "");
        if (row->slot)
            printf("  (slot)");
        else if (row->alias)
            printf("  (also %s)", text_printable(text, sizeof text, row->alias));
        printf("\n");
    }
}

/* Fills the step, and for one of ours the rest of `saved`. */
static enum td_status verify(struct saved_run *saved, struct contents *contents,
                             struct td_error *err)
{
    TD_TRY(checkpoint_step(saved->bundle, &contents->step, err));
    if (!checkpoint_is_ours(saved->bundle))
        return bundle_verify(saved->bundle, err);
    TD_TRY(saved_run_load(saved, err));
    contents->ours = saved;
    return TD_OK;
}

enum td_status inspect_checkpoint(const char *path, bool print, json_t *report,
                                  struct td_error *err)
{
    SCOPED(saved_run_close) struct saved_run saved = {0};
    SCOPED(catalog_free) struct catalog catalog = {0};
    TD_TRY(checkpoint_open(path, &saved.bundle, err));
    struct contents contents = {.prefix = bundle_prefix(saved.bundle), .step = -1};
    TD_TRY(catalog_load(saved.bundle, &catalog, err));
    TD_TRY(list_rows(saved.bundle, &catalog, &contents, err));
    enum td_status st = verify(&saved, &contents, err);
    if (print)
        print_contents(&contents);
    else
        TD_TRY(fill_report(&contents, report, err));
    return st;
}
