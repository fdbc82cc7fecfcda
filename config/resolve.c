#include "config/resolve.h"

#include <string.h>

#include "config/path.h"
#include "config/value.h"

struct resolver {
    const struct draft *draft;
    struct job *job;
    struct setting *settings;
    const char **warnings;
    struct buffer spelling;
    struct td_error *err;
};

static bool suits_layer(const struct option *option, const struct layer_options *layer)
{
    unsigned types = layer ? layer_types_with_key(option->name) : 0;
    return !types || types >> layer->type & 1;
}

static void add_warning(struct resolver *resolver, const struct td_error *warning)
{
    resolver->warnings[resolver->job->warning_count++] =
        arena_strdup(resolver->draft->arena, warning->message);
}

/* A key that is idle under other settings is only a warning, so that those can be switched. One
 * that a layer's type lacks is a mistake, unless an override has changed the type, or the job
 * is a stored one, which has no folder. */
static enum td_status report_idle_key(struct resolver *resolver, const struct value *value,
                                      const struct layer_draft *source)
{
    const struct draft *draft = resolver->draft;
    const struct option *option = value->option;
    struct td_error note;
    bool mistake = false;
    if (source) {
        const struct entry *type = draft_entry(draft, source, option_find(SECTION_LAYER, "type"));
        mistake = draft->folder && (type->line || !draft_entry(draft, source, option)->line);
        td_error_set(&note, "%sdoes not apply to a layer of type `%s`",
                     mistake ? "" : "ignored, since it ", layer_type_names[value->layer->type]);
    } else {
        td_error_set(&note, "ignored, since it applies only with %s", option->when->text);
    }
    draft_blame(draft, source, option, &note);
    if (mistake)
        return td_fail(resolver->err, TD_BAD_JOB, "%s", note.message);
    add_warning(resolver, &note);
    return TD_OK;
}

static const char *default_text(const struct resolver *resolver, const struct value *value)
{
    const struct option *option = value->option;
    if (value->layer && option->type == VALUE_LAYERS)
        return value->layer == resolver->job->model.layers ? "input" : value->layer[-1].name;
    if (!option->like_input)
        return option->fallback;
    char key[64];
    snprintf(key, sizeof key, "input.%s", option->name);
    const struct setting *input = job_find(resolver->job, key); /* absent if it was in error */
    return input && *input->value ? input->value : NULL;
}

/* Sets the field, and leaves its canonical spelling in the resolver. */
static enum td_status fill_value(struct resolver *resolver, const struct value *value,
                                 const char *given)
{
    const struct option *option = value->option;
    const char *text = given ? given : default_text(resolver, value);
    buffer_clear(&resolver->spelling);
    if (text) {
        TD_TRY(value_parse(value, text, resolver->err));
    } else if (option->derive) {
        option->derive(resolver->job, value->layer);
    } else if (option->required) {
        value_describe(option, &resolver->spelling);
        TD_TRY(buffer_status(&resolver->spelling, resolver->err));
        return td_fail(resolver->err, TD_BAD_JOB, "missing; expected %s",
                       buffer_text(&resolver->spelling));
    } else {
        return TD_OK;
    }
    value_format(value, &resolver->spelling);
    return buffer_status(&resolver->spelling, resolver->err);
}

static enum td_status add_setting(struct resolver *resolver, const struct value *value, bool given)
{
    const struct option *option = value->option;
    struct arena *arena = value->arena;
    resolver->settings[resolver->job->setting_count++] = (struct setting){
        .key = value->layer
                   ? arena_printf(arena, "layer.%s.%s", value->layer->name, option->name)
                   : arena_printf(arena, "%s.%s", section_names[option->section], option->name),
        .value = arena_strdup(arena, buffer_text(&resolver->spelling)),
        .kind = option->kind,
        .given = given,
        .numeric = value_is_number(option) && resolver->spelling.size > 0,
    };
    return arena->failed ? td_no_memory(resolver->err) : TD_OK;
}

static enum td_status resolve_key(struct resolver *resolver, const struct value *value,
                                  const struct layer_draft *source)
{
    const struct option *option = value->option;
    const char *text = draft_entry(resolver->draft, source, option)->text;
    const char *given = text && *text ? text : NULL;
    if (!suits_layer(option, value->layer) || (option->when && !option->when->holds(value->job)))
        return given ? report_idle_key(resolver, value, source) : TD_OK;

    enum td_status st = fill_value(resolver, value, given);
    if (option->section == SECTION_SUMMARY && option->type == VALUE_INTERVAL)
        ((struct interval *)((char *)value->job + option->offset))->grows = !given;
    if (st == TD_OK)
        return add_setting(resolver, value, given);
    draft_blame(resolver->draft, source, option, resolver->err);
    return st;
}

static enum td_status resolve_section(struct resolver *resolver, enum section section,
                                      struct layer_options *layer, const struct layer_draft *source)
{
    for (int i = 0; i < option_count; i++) {
        struct value value = {&option_table[i], resolver->job, layer, resolver->draft->arena};
        if (value.option->section != section)
            continue;
        enum td_status st = resolve_key(resolver, &value, source);
        TD_TRY(draft_go_on(resolver->draft, st, resolver->err));
        if (st != TD_OK && strcmp(value.option->name, "type") == 0)
            break; /* it decides which other keys the layer has */
    }
    return TD_OK;
}

static void warn_of_loose_ends(struct resolver *resolver)
{
    const struct model_options *model = &resolver->job->model;
    bool used[MAX_LAYERS] = {0};
    for (int i = 0; i < model->layer_count; i++)
        for (int j = 0; j < model->layers[i].from_count; j++)
            if (model->layers[i].from[j] != TOPOLOGY_INPUT)
                used[model->layers[i].from[j]] = true;
    for (int i = 0; i < model->layer_count - 1; i++) {
        if (used[i])
            continue;
        struct td_error note;
        td_error_set(&note, "%s: no later layer takes the output of [layer %s]",
                     model->layers[i].place, model->layers[i].name);
        add_warning(resolver, &note);
    }
}

static enum td_status list_layer_names(struct resolver *resolver)
{
    const struct draft *draft = resolver->draft;
    buffer_clear(&resolver->spelling);
    for (int i = 0; i < draft->layer_count; i++)
        buffer_printf(&resolver->spelling, "%s%s", i ? " " : "", draft->layers[i].name);
    resolver->job->layer_names = arena_strdup(draft->arena, buffer_text(&resolver->spelling));
    return buffer_status(&resolver->spelling, resolver->err);
}

/* `model` stays as it was written, so that a job means the same once its model is gone. */
static enum td_status locate_model(struct resolver *resolver, struct layer_options *layer,
                                   const struct layer_draft *source)
{
    const struct draft *draft = resolver->draft;
    const struct option *option = option_find(SECTION_LAYER, "model");
    const char *folder = draft_entry(draft, source, option)->line ? draft->folder : ".";
    char path[PATH_MAX];
    enum td_status st = path_resolve(folder, layer->model, false, path, resolver->err);
    if (st == TD_OK)
        layer->model_path = arena_strdup(draft->arena, path);
    else
        draft_blame(draft, source, option, resolver->err);
    return draft_go_on(draft, st, resolver->err);
}

static enum td_status resolve_layers(struct resolver *resolver)
{
    const struct draft *draft = resolver->draft;
    struct layer_options *layers =
        arena_alloc(draft->arena, (size_t)draft->layer_count, sizeof *layers);
    if (!layers)
        return td_no_memory(resolver->err);
    resolver->job->model.layers = layers;
    resolver->job->model.layer_count = draft->layer_count;
    for (int i = 0; i < draft->layer_count; i++) {
        const struct layer_draft *source = &draft->layers[i];
        layers[i] = (struct layer_options){
            .name = source->name,
            .place = arena_printf(draft->arena, "%s:%d", draft->name, source->line),
            .stride = {1, 1},
        };
        TD_TRY(resolve_section(resolver, SECTION_LAYER, &layers[i], source));
        if (layers[i].model)
            TD_TRY(locate_model(resolver, &layers[i], source));
    }
    warn_of_loose_ends(resolver);
    return list_layer_names(resolver);
}

/* Gives the early keys their values ahead of their turn, in which any error is reported. */
static void look_ahead(struct resolver *resolver)
{
    for (const struct option *option = option_table; option < option_table + option_count;
         option++) {
        const char *text = option->early ? draft_entry(resolver->draft, NULL, option)->text : NULL;
        struct value value = {option, resolver->job, NULL, resolver->draft->arena};
        if (text)
            (void)value_parse(&value, text, &(struct td_error){""});
    }
}

enum td_status resolve_job(const struct draft *draft, struct job *job, struct td_error *err)
{
    size_t room = (size_t)option_count * (size_t)(draft->layer_count + 1);
    struct resolver resolver = {
        .draft = draft,
        .job = job,
        .settings = arena_alloc(draft->arena, room, sizeof(struct setting)),
        .warnings = arena_alloc(draft->arena, room, sizeof(char *)),
        .err = err,
    };
    job->settings = resolver.settings;
    job->warnings = resolver.warnings;
    job->pipeline.crops = 1;
    job->max_steps = -1;
    look_ahead(&resolver);

    enum td_status st = draft->arena->failed ? td_no_memory(err) : TD_OK;
    for (enum section section = 0; section < SECTION_COUNT && st == TD_OK; section++)
        st = section == SECTION_LAYER ? resolve_layers(&resolver)
                                      : resolve_section(&resolver, section, NULL, NULL);
    buffer_free(&resolver.spelling);
    job->pipeline.seed = job->model.seed;
    return draft->arena->failed ? td_no_memory(err) : st;
}
