/* Examples whose input an earlier split has too, which flatter a score. */
#include <stdlib.h>

#include "base/scoped.h"
#include "trainctl/cells.h"
#include "trainctl/report/inventory.h"
#include "trainctl/report/page.h"

enum { MAX_SHOWN = 50 };

static int compare_items(const void *left, const void *right)
{
    const struct inventory_item *a = left, *b = right;
    if (a->hash != b->hash)
        return a->hash < b->hash ? -1 : 1;
    if (a->split != b->split)
        return a->split < b->split ? -1 : 1;
    return (a->name.order > b->name.order) - (a->name.order < b->name.order);
}

static void write_cell(struct buffer *rows, const struct inventory_item *item)
{
    struct example_text file = example_name_format(&item->name);
    buffer_printf(rows, "<td>%s: ", split_name(item->split));
    page_wrap(rows, "<code>", file.text, "</code>");
}

static json_t *copy_to_json(const struct inventory_item *copy, const struct inventory_item *first)
{
    struct example_text file = example_name_format(&copy->name);
    struct example_text other = example_name_format(&first->name);
    json_t *json = json_with(json_object(), "file", json_path(file.text));
    json = json_with(json, "split", json_string(split_name(copy->split)));
    json = json_with(json, "same_as", json_path(other.text));
    return json_with(json, "same_as_split", json_string(split_name(first->split)));
}

enum td_status shared_copies_write(struct buffer *page, const struct inventory *inventory,
                                   json_t *findings, struct td_error *err)
{
    json_auto_t *list = json_array();
    if (json_object_set(findings, "shared_copies", list) != 0)
        return td_no_memory(err);
    /* A table's rows may be equal by chance. */
    if (inventory->chosen->trained->options.input.shape.rank < 2 || inventory->items.size == 0)
        return TD_OK;
    SCOPED(buffer_free) struct buffer sorted = {0};
    SCOPED(buffer_free) struct buffer rows = {0};
    buffer_append(&sorted, inventory->items.data, inventory->items.size);
    TD_TRY(buffer_status(&sorted, err));
    struct inventory_item *items = (struct inventory_item *)sorted.data;
    size_t count = sorted.size / sizeof *items;
    qsort(items, count, sizeof *items, compare_items);
    for (size_t i = 0, first = 0; i < count; i++) {
        first = items[i].hash == items[first].hash ? first : i;
        if (items[i].split == items[first].split)
            continue;
        if (json_array_append_new(list, copy_to_json(&items[i], &items[first])) != 0)
            return td_no_memory(err);
        if (json_array_size(list) > MAX_SHOWN)
            continue;
        page_add(&rows, "\n<tr>");
        write_cell(&rows, &items[i]);
        write_cell(&rows, &items[first]);
    }

    page_add(page, "<h2 id=copies>Copies shared between splits</h2>");
    bool repeated = false;
    for (enum split split = 0; split < SPLIT_COUNT; split++)
        repeated |= inventory->splits[split].repeated;
    size_t copies = json_array_size(list);
    if (repeated)
        page_add(page, "<p class=warning>The job names one source for two splits, so they share "
                       "all their examples.</p>\n");
    if (copies > 0)
        buffer_printf(
            page,
            "<p class=warning>%zu held-out example%s also in another split, which "
            "flatters the score.%s</p><table><tr><th>Example<th>Is the same as%s</table>\n",
            copies, copies == 1 ? " is" : "s are",
            copies > MAX_SHOWN ? " <code>--json</code> lists them all." : "", buffer_text(&rows));
    else if (!repeated)
        page_add(page, "<p>No two of the splits that were read have the same input. Only exact "
                       "copies are found, and not two photographs of one thing.</p>\n");
    return buffer_status(&rows, err);
}
