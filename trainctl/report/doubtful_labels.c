/* Labels that the other examples speak against. */
#include <stdlib.h>

#include "base/scoped.h"
#include "trainctl/cells.h"
#include "trainctl/report/inventory.h"
#include "trainctl/report/page.h"
#include "trainctl/report/picture.h"
#include "trainctl/report/second_opinion.h"

enum { MAX_SHOWN = 50, SIDE = 128 };

struct suspect {
    const struct inventory_item *item;
    int label;
    struct opinion opinion;
};

/* The first suspects' pictures, as HTML. */
struct gallery {
    const struct tensor_options *input;
    const struct suspect *suspects;
    size_t count;
    enum split split;
    struct buffer pictures[MAX_SHOWN];
};

static const struct {
    const char *name, *words;
} origins[] = {
    [FEATURES_PRETRAINED] = {"pretrained", "the features of the pretrained network with its "
                                           "original weights, which never saw these labels"},
    [FEATURES_FINE_TUNED] = {"fine_tuned",
                             "the features of the trained backbone, since its original weights "
                             "could not be read. It may have learned wrong labels, and hide them"},
    [FEATURES_TRAINED] = {"trained",
                          "what the model's last layer reads, since it has no pretrained "
                          "backbone. It may have learned wrong labels, and hide them"},
    [FEATURES_INPUT] = {"input", "their inputs alone, since the model has no pretrained backbone"},
};

static int compare_suspects(const void *left, const void *right)
{
    const struct suspect *a = left, *b = right;
    if (a->opinion.doubt != b->opinion.doubt)
        return a->opinion.doubt > b->opinion.doubt ? -1 : 1;
    return (a->item > b->item) - (a->item < b->item);
}

static enum td_status find_suspects(struct inventory *inventory, struct engine *engine,
                                    struct buffer *out, struct td_error *err)
{
    struct labelled_features data = {
        (float *)inventory->values.data, (const int32_t *)inventory->labels.data,
        inventory->labels.size / sizeof(int32_t), inventory->features.count,
        inventory->chosen->trained->options.classes};
    SCOPED(arena_free) struct arena arena = {0};
    struct opinion *opinions = arena_alloc(&arena, data.count, sizeof *opinions);
    if (!opinions)
        return td_no_memory(err);
    TD_TRY(second_opinions(&data, engine_pool(engine), opinions, err));
    const struct inventory_item *items = (const struct inventory_item *)inventory->items.data;
    for (size_t i = 0; i < data.count; i++)
        if (opinions[i].doubt > 0)
            buffer_append(out, &(struct suspect){&items[i], data.labels[i], opinions[i]},
                          sizeof(struct suspect));
    if (out->size > 0)
        qsort(out->data, out->size / sizeof(struct suspect), sizeof(struct suspect),
              compare_suspects);
    return buffer_status(out, err);
}

static enum td_status draw_if_suspect(void *context, const struct example_name *name,
                                      const struct scored_example *example, struct td_error *err)
{
    struct gallery *gallery = context;
    for (size_t i = 0; i < gallery->count; i++) {
        const struct inventory_item *item = gallery->suspects[i].item;
        if (item->split != gallery->split || item->name.order != name->order)
            continue;
        struct picture picture = {
            view_of(gallery->input, example->batch.inputs, example->batch.input_shape), SIDE,
            .caption = ""};
        TD_TRY(picture_write(&gallery->pictures[i], &picture, err));
        return buffer_status(&gallery->pictures[i], err);
    }
    return TD_OK;
}

static enum td_status draw_suspects(struct gallery *gallery, const struct inventory *inventory,
                                    struct td_error *err)
{
    for (enum split split = 0; split < SPLIT_COUNT && tensor_is_picture(gallery->input); split++) {
        bool wanted = false;
        for (size_t i = 0; i < gallery->count; i++)
            wanted |= gallery->suspects[i].item->split == split;
        gallery->split = split;
        if (wanted && !inventory->splits[split].problem.message[0])
            TD_TRY(inventory_visit(inventory, split, draw_if_suspect, gallery, err));
    }
    return TD_OK;
}

static void gallery_free(struct gallery *gallery)
{
    for (size_t i = 0; i < MAX_SHOWN; i++)
        buffer_free(&gallery->pictures[i]);
}

static json_t *suspect_to_json(const struct suspect *suspect, const struct class_names *classes)
{
    struct example_text file = example_name_format(&suspect->item->name);
    json_t *json = json_with(json_object(), "file", json_path(file.text));
    json = json_with(json, "split", json_string(split_name(suspect->item->split)));
    json = json_with(json, "label", json_text(CLASS_TEXT(classes, suspect->label)));
    json = json_with(json, "suggested", json_text(CLASS_TEXT(classes, suspect->opinion.class)));
    return json_with(json, "doubt", json_finite(suspect->opinion.doubt));
}

static void write_suspect(struct buffer *page, const struct suspect *suspect,
                          const struct buffer *picture, const struct class_names *classes)
{
    struct example_text file = example_name_format(&suspect->item->name);
    buffer_printf(page, "<figure>%s<figcaption>", buffer_text(picture));
    page_wrap(page, "Labelled <b>", CLASS_TEXT(classes, suspect->label), "</b>, ");
    page_wrap(page, "looks like <b>", CLASS_TEXT(classes, suspect->opinion.class), "</b>");
    page_wrap(page, "<br><code>", file.text, "</code></figcaption></figure>\n");
}

/* A rare class that the features do not show is outvoted as a whole. */
static void warn_of_whole_classes(struct buffer *page, const struct inventory *inventory,
                                  size_t checked, const struct suspect *suspects, size_t count)
{
    const struct trained *trained = inventory->chosen->trained;
    const int32_t *labels = (const int32_t *)inventory->labels.data;
    for (int label = 0; label < trained->options.classes; label++) {
        size_t doubted = 0, all = 0;
        for (size_t i = 0; i < count; i++)
            doubted += suspects[i].label == label;
        for (size_t i = 0; doubted > 0 && i < checked; i++)
            all += labels[i] == label;
        if (2 * doubted <= all)
            continue;
        page_wrap(page, "<p>This check cannot tell <b>", CLASS_TEXT(&trained->classes, label),
                  "</b> from the other classes: ");
        buffer_printf(page, "it doubts %zu of %zu. Do not relabel those on its word alone.</p>",
                      doubted, all);
    }
}

enum td_status doubtful_labels_write(struct buffer *page, struct inventory *inventory,
                                     struct engine *engine, json_t *findings, struct td_error *err)
{
    const struct trained *trained = inventory->chosen->trained;
    size_t checked = inventory->labels.size / sizeof(int32_t);
    json_auto_t *list = json_array();
    if (json_object_set(findings, "doubtful_labels", list) != 0)
        return td_no_memory(err);
    if (checked < 2 || trained->options.classes < 2)
        return TD_OK;
    enum feature_origin origin = inventory->features.origin;
    SCOPED(buffer_free) struct buffer found = {0};
    TD_TRY(find_suspects(inventory, engine, &found, err));
    const struct suspect *suspects = (const struct suspect *)found.data;
    size_t count = found.size / sizeof *suspects;
    int failed = json_object_set_new(findings, "label_features", json_string(origins[origin].name));
    failed |= json_object_set_new(findings, "checked_labels", json_integer((json_int_t)checked));
    for (size_t i = 0; i < count; i++)
        failed |= json_array_append_new(list, suspect_to_json(&suspects[i], &trained->classes));

    SCOPED(gallery_free)
    struct gallery gallery = {&trained->options.input, suspects,
                              .count = count < MAX_SHOWN ? count : MAX_SHOWN};
    TD_TRY(draw_suspects(&gallery, inventory, err));
    buffer_printf(
        page,
        "<h2>Labels that may be wrong</h2><p>Of %zu examples, %zu look more like another "
        "class than their own. Each was compared with all the others, by %s. A person "
        "must decide, since a hard example looks like a wrong one. The most doubtful come "
        "first%s.</p>",
        checked, count, origins[origin].words,
        count > MAX_SHOWN ? ", and <code>--json</code> lists them all" : "");
    warn_of_whole_classes(page, inventory, checked, suspects, count);
    page_add(page, "<div id=doubtful class='grid small'>");
    for (size_t i = 0; i < gallery.count; i++)
        write_suspect(page, &suspects[i], &gallery.pictures[i], &trained->classes);
    page_add(page, "</div>\n");
    return failed ? td_no_memory(err) : TD_OK;
}
