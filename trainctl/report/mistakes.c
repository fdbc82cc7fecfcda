#include "trainctl/report/mistakes.h"

#include <string.h>

#include "base/scoped.h"
#include "trainctl/cells.h"
#include "trainctl/report/heat_map.h"
#include "trainctl/report/page.h"
#include "trainctl/report/picture.h"
#include "trainctl/report/verdict.h"

enum { SIDE = 256, CLASSIFIED_SIDE = 224 };

static bool gives_pictures(const struct pipeline_options *options)
{
    return tensor_is_picture(&options->input) && tensor_is_picture(&options->target);
}

/* A mask over a picture, which may have another size. */
struct overlay {
    struct shape picture, mask;
    const int32_t *labels;  /* one of these two */
    const uint8_t *answers; /* as a decoded mask, which counts classes from 1 */
};

static void tint_mask(const void *context, int y, int x, double rgb[static 3])
{
    const struct overlay *overlay = context;
    size_t row = (size_t)y * (size_t)overlay->mask.height / (size_t)overlay->picture.height;
    size_t column = (size_t)x * (size_t)overlay->mask.width / (size_t)overlay->picture.width;
    size_t at = row * (size_t)overlay->mask.width + column;
    int class = overlay->labels ? overlay->labels[at] : overlay->answers[at] - 1;
    if (class < 0)
        picture_blend(rgb, (const unsigned char[]){255, 255, 255}, 0.8);
    else if (class > 0)
        picture_blend(rgb, page_colour(class), 0.6);
}

static enum td_status draw_masks(struct buffer *out, const struct pipeline_options *options,
                                 const struct scored_example *example, struct td_error *err)
{
    const struct batch *batch = &example->batch;
    size_t pixels = batch_labels_per_example(batch);
    SCOPED(buffer_free) struct buffer room = {0};
    uint8_t *answers = buffer_extend(&room, pixels);
    if (!answers)
        return td_no_memory(err);
    target_of(options)->pick(example->outputs, options->classes, pixels, answers);
    struct view input = view_of(&options->input, batch->inputs, batch->input_shape);
    struct overlay labelled = {batch->input_shape, batch->target_shape, batch->labels, NULL};
    struct overlay answered = {batch->input_shape, batch->target_shape, NULL, answers};
    const struct picture pictures[] = {
        {input, SIDE, .caption = "picture"},
        {input, SIDE, .tint = tint_mask, .context = &labelled, .caption = "its mask"},
        {input, SIDE, .tint = tint_mask, .context = &answered, .caption = "the model's"},
    };
    for (size_t i = 0; i < COUNT_OF(pictures); i++)
        TD_TRY(picture_write(out, &pictures[i], err));
    return TD_OK;
}

static enum td_status draw_restored(struct buffer *out, const struct pipeline_options *options,
                                    const struct scored_example *example, struct td_error *err)
{
    const struct batch *batch = &example->batch;
    struct view target = view_of(&options->target, batch->targets, batch->target_shape);
    struct view result = target;
    result.values = example->outputs;
    /* The same part of the scene, if the model enlarges. */
    int side =
        (int)fmax(1, fmin(SIDE, (double)SIDE * batch->input_shape.width / target.shape.width));
    const struct picture pictures[] = {
        {view_of(&options->input, batch->inputs, batch->input_shape), side, true,
         .caption = "before"},
        {result, SIDE, true, .caption = "after"},
        {target, SIDE, true, .caption = "target"},
    };
    for (size_t i = 0; i < COUNT_OF(pictures); i++)
        TD_TRY(picture_write(out, &pictures[i], err));
    return TD_OK;
}

static enum td_status classify(struct mistake *mistake, const struct pipeline_options *options,
                               const struct scored_example *example, struct td_error *err)
{
    SCOPED(buffer_free) struct buffer logits = {0};
    buffer_append(&logits, example->outputs, (size_t)options->classes * sizeof(float));
    TD_TRY(buffer_status(&logits, err));
    struct answer answer =
        target_of(options)->answer((float *)logits.data, (size_t)options->classes);
    mistake->label = *example->batch.labels;
    mistake->answer = answer.class;
    mistake->probability = answer.probability;
    return TD_OK;
}

static enum td_status illustrate(struct mistake *mistake, const struct pipeline_options *options,
                                 const struct scored_example *example, struct td_error *err)
{
    const struct batch *batch = &example->batch;
    if (!tensor_is_picture(&options->input))
        return TD_OK;
    if (target_is_label(options)) {
        buffer_append(&mistake->input, batch->inputs,
                      shape_size(batch->input_shape) * sizeof(float));
        return buffer_status(&mistake->input, err);
    }
    struct picture input = {view_of(&options->input, batch->inputs, batch->input_shape), SIDE,
                            .caption = "picture"};
    TD_TRY(!gives_pictures(options) ? picture_write(&mistake->pictures, &input, err)
           : options->classes       ? draw_masks(&mistake->pictures, options, example, err)
                                    : draw_restored(&mistake->pictures, options, example, err));
    return buffer_status(&mistake->pictures, err);
}

static void mistake_free(struct mistake *mistake)
{
    buffer_free(&mistake->input);
    buffer_free(&mistake->pictures);
}

enum td_status mistakes_add(struct mistakes *mistakes, const struct example_name *name,
                            const struct scored_example *example, struct td_error *err)
{
    const struct pipeline_options *options = &mistakes->trained->options;
    enum metric metric = shape_is_spatial(options->target.shape) ? example->own->main : METRIC_LOSS;
    double figure = example->own->figures[metric];
    struct mistake mistake = {*name, metric == METRIC_LOSS ? figure : -figure, metric,
                              .figure = figure};
    if (target_is_label(options))
        TD_TRY(classify(&mistake, options, example, err));
    if (isnan(figure) || (target_is_label(options) && mistake.answer == mistake.label))
        return TD_OK;

    int limit = gives_pictures(options) ? MAX_PICTURE_MISTAKES : MAX_MISTAKES;
    int place = mistakes->count;
    while (place > 0 && mistakes->worst[place - 1].badness < mistake.badness)
        place--;
    if (place >= limit)
        return TD_OK;
    if (mistakes->count == limit)
        mistake_free(&mistakes->worst[--mistakes->count]);
    struct mistake *slot = &mistakes->worst[place];
    memmove(slot + 1, slot, (size_t)(mistakes->count++ - place) * sizeof *slot);
    *slot = mistake;
    return illustrate(slot, options, example, err);
}

static enum td_status draw_heat(struct buffer *page, const struct mistake *mistake,
                                const struct pipeline_options *options, struct network *network,
                                struct td_error *err)
{
    const float *input = (const float *)mistake->input.data;
    struct heat_map map;
    TD_TRY(heat_map_make(network, input, options->input.shape, options->classes, mistake->answer,
                         &map, err));
    struct view view = view_of(&options->input, input, options->input.shape);
    TD_TRY(
        picture_write(page, &(struct picture){view, CLASSIFIED_SIDE, .caption = "picture"}, err));
    struct picture heated = {view, CLASSIFIED_SIDE, .tint = heat_map_tint, .context = &map,
                             .caption = "where it looked"};
    return picture_write(page, &heated, err);
}

/* Writes the caption, and returns the same as JSON. */
static json_t *describe(struct buffer *page, const struct mistake *mistake,
                        const struct trained *trained)
{
    struct example_text file = example_name_format(&mistake->name);
    json_t *json = json_with(json_object(), "file", json_path(file.text));
    page_add(page, "<figcaption>");
    if (target_is_label(&trained->options)) {
        const char *label = CLASS_TEXT(&trained->classes, mistake->label);
        const char *answer = CLASS_TEXT(&trained->classes, mistake->answer);
        page_wrap(page, "Labelled <b>", label, "</b>, ");
        page_wrap(page, "answered <b>", answer, "</b>");
        buffer_printf(page, " (%.0f%%)", 100 * mistake->probability);
        json = json_with(json_with(json, "label", json_text(label)), "class", json_text(answer));
    } else {
        buffer_printf(page, "%s <b>%.4g</b>", verdict_title(mistake->metric), mistake->figure);
    }
    page_wrap(page, "<br><code>", file.text, "</code></figcaption>");
    return json_with(json, metric_member(mistake->metric), json_finite(mistake->figure));
}

static void introduce(struct buffer *page, const struct mistakes *mistakes)
{
    const struct pipeline_options *options = &mistakes->trained->options;
    page_add(page, "<h2>The worst mistakes</h2><p>");
    if (mistakes->count == 0) {
        page_add(page, "The model made none.");
    } else if (target_is_label(options)) {
        page_add(page, "These wrong answers gave the label the least chance.");
        if (tensor_is_picture(&options->input))
            page_add(page, " The pictures are as the model saw them. Orange marks the parts whose "
                           "covering most weakens its answer.");
    } else if (gives_pictures(options) && options->classes) {
        page_add(page, "These pictures scored lowest. Ignored pixels are pale, and the first class "
                       "has no colour.<br>");
        for (int i = 1; i < options->classes; i++)
            page_key(page, i, CLASS_TEXT(&mistakes->trained->classes, i));
    } else {
        page_add(page, "These examples scored worst.");
        if (gives_pictures(options))
            buffer_printf(page, " Of a large picture, the middle %d pixels are shown.", SIDE);
    }
    buffer_printf(page, "</p><div id=mistakes class='grid%s'>",
                  gives_pictures(options)    ? " wide"
                  : target_is_label(options) ? ""
                                             : " small");
}

static enum td_status write_figures(struct buffer *page, const struct mistakes *mistakes,
                                    struct network *network, json_t *list, struct td_error *err)
{
    for (int i = 0; i < mistakes->count; i++) {
        const struct mistake *mistake = &mistakes->worst[i];
        if (!progress_update(progress_bar(), "drawing", (uint64_t)i, (uint64_t)mistakes->count))
            return TD_CANCELLED;
        buffer_printf(page, "<figure><div class=row>%s", buffer_text(&mistake->pictures));
        if (network)
            TD_TRY(draw_heat(page, mistake, &mistakes->trained->options, network, err));
        page_add(page, "</div>");
        if (json_array_append_new(list, describe(page, mistake, mistakes->trained)) != 0)
            return td_no_memory(err);
        page_add(page, "</figure>\n");
    }
    page_add(page, "</div>\n");
    return TD_OK;
}

enum td_status mistakes_write(struct buffer *page, const struct mistakes *mistakes,
                              struct engine *engine, json_t *findings, struct td_error *err)
{
    json_auto_t *list = json_array();
    if (json_object_set(findings, "worst_examples", list) != 0)
        return td_no_memory(err);
    introduce(page, mistakes);
    struct network *network = NULL;
    if (mistakes->worst[0].input.size > 0) {
        const struct trained *trained = mistakes->trained;
        struct network_request request = {trained->model, engine, trained->options.input.shape,
                                          .max_batch = 1};
        TD_TRY(network_create(&request, &network, err));
        network_load_variables(network);
    }
    enum td_status st = write_figures(page, mistakes, network, list, err);
    network_destroy(network);
    return st;
}

void mistakes_free(struct mistakes *mistakes)
{
    for (int i = 0; i < mistakes->count; i++)
        mistake_free(&mistakes->worst[i]);
}
