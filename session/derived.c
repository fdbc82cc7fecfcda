#include "session/derived.h"

#include <string.h>

#include "base/json.h"
#include "base/scoped.h"
#include "pipeline/balance.h"
#include "pipeline/survey.h"

static const char *const scaling_names[SCALING_KEYS] = {"input_mean", "input_stddev", "target_mean",
                                                        "target_stddev"};

static bool decay_is_open(const struct job *job)
{
    return job->model.schedule.kind == SCHEDULE_COSINE && job->model.schedule.decay_steps == 0;
}

bool scaling_is_open(const struct pipeline_options *options)
{
    return options->input.mean.automatic || options->input.stddev.automatic ||
           options->target.mean.automatic || options->target.stddev.automatic;
}

static int64_t step_limit(const struct job *job, int64_t records, struct thinning thinning)
{
    const struct pipeline_options *options = &job->pipeline;
    if (options->num_epochs == 0)
        return job->max_steps;
    double read = (double)records * (double)options->num_epochs, taken = read;
    if (thinning.chances) /* by chance it may be a few deviations more than the mean */
        taken = read * thinning.share + 4 * sqrt(read * thinning.share * (1 - thinning.share));
    double batches = taken * options->crops / options->batch_size;
    double steps = options->allow_smaller_final_batch ? ceil(batches) : floor(batches);
    return (int64_t)fmin(steps, job->max_steps < 0 ? 0x1p62 : (double)job->max_steps);
}

static void thin_classes(const struct survey *survey, const struct pipeline_options *options,
                         struct derived *out)
{
    float *chances = arena_alloc(&out->arena, (size_t)options->classes, sizeof *chances);
    if (chances)
        out->thinning =
            balance_thinning(options->balance, survey->class_counts, options->classes, chances);
}

/* Every class then weighs the same in the loss, and the mean weight of an example is 1, among
 * those that are drawn. Among several labels, a class's presence weighs as much as its absence. */
static void balance_classes(const struct survey *survey, const struct pipeline_options *options,
                            struct derived *out)
{
    int classes = options->classes;
    float *weights = arena_alloc(&out->arena, (size_t)classes, sizeof *weights);
    if (!weights)
        return;
    int present = 0;
    double all = 0;
    for (int i = 0; i < classes; i++) {
        present += survey->class_counts[i] > 0;
        all += (double)survey->class_counts[i];
    }
    const float *chances = out->thinning.chances;
    all *= chances ? out->thinning.share : 1;
    for (int i = 0; i < classes; i++) {
        double count = (double)survey->class_counts[i] * (chances ? chances[i] : 1);
        double weight = target_of(options)->exclusive ? all / (present * count)
                                                      : ((double)survey->records - count) / count;
        weights[i] = count > 0 && weight > 0 ? (float)weight : 1;
    }
    out->class_weights = (struct class_weights){true, classes, weights};
}

/* An image that inherits `auto` from the input takes the input's numbers, so that a network which
 * adds its input to its output starts from the identity. */
static bool shares_scaling(const struct job *job, const char *key)
{
    const struct setting *own = job_find(job, key);
    struct shape shape = job->pipeline.target.shape;
    return own && !own->given && shape.rank > 1 &&
           shape.channels == job->pipeline.input.shape.channels;
}

/* Bad records are left for training to meet, at the step that the order fixes. */
static void keep_first_problem(void *context, const char *message)
{
    struct td_error *first = context;
    if (!first->message[0])
        td_error_set(first, "%s", message);
}

static bool needs_all_records(const struct job *job)
{
    return scaling_is_open(&job->pipeline) || job->model.class_weights.balanced ||
           job->pipeline.balance > 0 || (decay_is_open(job) && job->pipeline.num_epochs > 0);
}

static enum td_status derive_by_survey(const struct job *job, const struct source *source,
                                       const struct progress *progress, struct derived *out,
                                       struct td_error *err)
{
    struct td_error problem = {""};
    struct survey_request request = {
        .options = &job->pipeline,
        .source = source,
        .max_records = needs_all_records(job) ? 0 : 1,
        .labels_only = !scaling_is_open(&job->pipeline),
        .problem = keep_first_problem,
        .context = &problem,
        .progress = progress,
    };
    SCOPED(survey_free) struct survey survey = {0};
    TD_TRY(survey_run(&request, &survey, err));
    if (survey.records == 0)
        return problem.message[0] ? td_fail(err, TD_BAD_DATA, "%s", problem.message)
                                  : td_fail(err, TD_BAD_DATA, "%s: no records", source->name);
    if (!request.labels_only) {
        out->scaling[INPUT_MEAN] = survey.input_mean;
        out->scaling[INPUT_STDDEV] = survey.input_stddev;
        out->scaling[TARGET_MEAN] =
            shares_scaling(job, "target.mean") ? survey.input_mean : survey.target_mean;
        out->scaling[TARGET_STDDEV] =
            shares_scaling(job, "target.stddev") ? survey.input_stddev : survey.target_stddev;
    }
    if (job->pipeline.balance > 0)
        thin_classes(&survey, &job->pipeline, out);
    if (job->model.class_weights.balanced)
        balance_classes(&survey, &job->pipeline, out);
    if (decay_is_open(job))
        out->decay_steps = step_limit(job, survey.records, out->thinning);
    out->style = survey.style;
    return TD_OK;
}

static const char **allocate_names(struct derived *derived, size_t count)
{
    derived->classes.names = arena_alloc(&derived->arena, count, sizeof(char *));
    derived->classes.count = derived->classes.names ? (int)count : 0;
    return derived->classes.names;
}

enum td_status derived_from_data(const struct job *job, const struct dataset *data,
                                 const struct progress *progress, struct derived *out,
                                 struct td_error *err)
{
    const char **names = allocate_names(out, (size_t)data->classes.count);
    for (int i = 0; i < out->classes.count; i++)
        names[i] = arena_strdup(&out->arena, data->classes.names[i]);

    if (decay_is_open(job))
        out->decay_steps = job->max_steps;
    if (needs_all_records(job) || target_of(&job->pipeline)->encode)
        TD_TRY(derive_by_survey(job, &data->splits[SPLIT_TRAIN], progress, out, err));
    TD_TRY(survey_types(&job->pipeline, &data->splits[SPLIT_TRAIN], &out->input_type,
                        &out->target_type, err));
    if (decay_is_open(job) && out->decay_steps < 1)
        out->decay_steps = 1;
    return out->arena.failed ? td_no_memory(err) : TD_OK;
}

enum td_status derived_add_architecture(struct derived *derived, const char *layer,
                                        const char *name, struct td_error *err)
{
    struct architectures *all = &derived->architectures;
    struct architecture added = {arena_strdup(&derived->arena, layer),
                                 arena_strdup(&derived->arena, name)};
    struct architecture *list = arena_alloc(&derived->arena, (size_t)all->count + 1, sizeof *list);
    if (derived->arena.failed)
        return td_no_memory(err);
    for (int i = 0; i <= all->count; i++)
        list[i] = i < all->count ? all->list[i] : added;
    *all = (struct architectures){list, all->count + 1};
    return TD_OK;
}

void derived_free(struct derived *derived)
{
    arena_free(&derived->arena);
    *derived = (struct derived){0};
}

static json_t *floats_to_json(const float *values, int count)
{
    json_t *array = json_array();
    for (int i = 0; i < count; i++)
        array = json_appended(array, json_real(values[i]));
    return array;
}

/* A folder's name need not be UTF-8. Such a name is stored as an array of its bytes. */
static json_t *name_to_json(const char *name)
{
    json_t *json = json_string(name);
    if (json)
        return json;
    for (json = json_array(); *name; name++)
        json = json_appended(json, json_integer((unsigned char)*name));
    return json;
}

static const char *name_from_json(const json_t *json, struct arena *arena)
{
    if (json_is_string(json))
        return arena_strdup(arena, json_string_value(json));
    char *name = arena_alloc(arena, json_array_size(json) + 1, 1);
    for (size_t i = 0; name && i < json_array_size(json); i++)
        name[i] = (char)json_integer_value(json_array_get(json, i));
    return name;
}

static json_t *style_to_json(const struct target_style *style)
{
    json_t *palette = json_array();
    for (int i = 0; i < style->palette.count; i++) {
        const uint8_t *colour = style->palette.colours[i];
        palette =
            json_appended(palette, json_integer(colour[0] << 16 | colour[1] << 8 | colour[2]));
    }
    return json_pack("{si sb so}", "top", style->top, "16_bits", style->deep, "palette", palette);
}

static void style_from_json(const json_t *json, struct target_style *out)
{
    const json_t *palette = json_object_get(json, "palette");
    out->top = (uint16_t)json_integer_value(json_object_get(json, "top"));
    out->deep = json_is_true(json_object_get(json, "16_bits"));
    for (size_t i = 0; i < json_array_size(palette) && i < COUNT_OF(out->palette.colours); i++) {
        out->palette.count = (int)i + 1;
        for (int k = 0; k < 3; k++)
            out->palette.colours[i][k] =
                (uint8_t)(json_integer_value(json_array_get(palette, i)) >> (16 - 8 * k));
    }
}

static json_t *with_type(json_t *json, const char *key, struct found_type found)
{
    return found.known ? json_with(json, key, json_string(sample_type_info(found.type).name))
                       : json;
}

static struct found_type type_from_json(const json_t *json)
{
    for (enum sample_type type = 0; json_is_string(json) && type < SAMPLE_TYPE_COUNT; type++)
        if (strcmp(json_string_value(json), sample_type_info(type).name) == 0)
            return (struct found_type){true, type};
    return (struct found_type){0};
}

json_t *derived_to_json(const struct derived *derived)
{
    json_t *names = json_array();
    for (int i = 0; i < derived->classes.count; i++)
        names = json_appended(names, name_to_json(derived->classes.names[i]));
    const struct class_weights *weights = &derived->class_weights;
    json_t *json = json_with(json_object(), "classes", names);
    json = json_with(json, "class_weights", floats_to_json(weights->values, weights->count));
    if (derived->thinning.chances) {
        json = json_with(json, "chances",
                         floats_to_json(derived->thinning.chances, derived->thinning.classes));
        json = json_with(json, "share_taken", json_real(derived->thinning.share));
    }
    if (derived->style.top || derived->style.deep || derived->style.palette.count)
        json = json_with(json, "mask", style_to_json(&derived->style));
    for (int i = 0; i < SCALING_KEYS; i++)
        json = json_with(json, scaling_names[i],
                         floats_to_json(derived->scaling[i].values, derived->scaling[i].count));
    json_t *architectures = json_object();
    for (int i = 0; i < derived->architectures.count; i++) {
        const struct architecture *each = &derived->architectures.list[i];
        architectures = json_with(architectures, each->layer, json_string(each->name));
    }
    json = json_with(json, "architectures", architectures);
    json = with_type(json, "input_type", derived->input_type);
    json = with_type(json, "target_type", derived->target_type);
    return json_with(json, "decay_steps", json_integer(derived->decay_steps));
}

static int floats_from_json(const json_t *array, float *values, size_t capacity)
{
    size_t count = 0;
    for (; count < json_array_size(array) && count < capacity; count++)
        values[count] = (float)json_number_value(json_array_get(array, count));
    return (int)count;
}

enum td_status derived_from_json(const json_t *json, struct derived *out, struct td_error *err)
{
    const json_t *classes = json_object_get(json, "classes");
    const json_t *weights = json_object_get(json, "class_weights");
    if (!json_is_array(classes) || !json_is_array(weights))
        return td_fail(err, TD_BAD_DATA, "the run's state has no valid classes");

    const char **names = allocate_names(out, json_array_size(classes));
    for (int i = 0; i < out->classes.count; i++)
        names[i] = name_from_json(json_array_get(classes, (size_t)i), &out->arena);
    float *values = arena_alloc(&out->arena, json_array_size(weights), sizeof *values);
    const json_t *stored = json_object_get(json, "chances");
    float *chances = arena_alloc(&out->arena, json_array_size(stored), sizeof *chances);
    if (out->arena.failed)
        return td_no_memory(err);
    int count = floats_from_json(weights, values, json_array_size(weights));
    out->class_weights = (struct class_weights){true, count, values};
    count = floats_from_json(stored, chances, json_array_size(stored));
    if (stored)
        out->thinning = (struct thinning){chances, count,
                                          json_number_value(json_object_get(json, "share_taken"))};

    for (int i = 0; i < SCALING_KEYS; i++)
        out->scaling[i].count = floats_from_json(json_object_get(json, scaling_names[i]),
                                                 out->scaling[i].values, MAX_CHANNEL_VALUES);
    style_from_json(json_object_get(json, "mask"), &out->style);
    out->input_type = type_from_json(json_object_get(json, "input_type"));
    out->target_type = type_from_json(json_object_get(json, "target_type"));
    out->decay_steps = json_integer_value(json_object_get(json, "decay_steps"));

    const char *layer;
    json_t *name, *architectures = json_object_get(json, "architectures");
    json_object_foreach(architectures, layer, name) if (json_is_string(name))
        TD_TRY(derived_add_architecture(out, layer, json_string_value(name), err));
    return TD_OK;
}

struct pipeline_options derived_pipeline_options(const struct job *job,
                                                 const struct derived *derived)
{
    struct pipeline_options options = job->pipeline;
    if (derived->thinning.classes == options.classes)
        options.thinning = derived->thinning;
    options.target_style = derived->style;
    options.input.found = derived->input_type;
    options.target.found = derived->target_type;
    struct channel_values *keys[SCALING_KEYS] = {&options.input.mean, &options.input.stddev,
                                                 &options.target.mean, &options.target.stddev};
    for (int i = 0; i < SCALING_KEYS; i++)
        if (keys[i]->automatic) {
            *keys[i] = derived->scaling[i];
            keys[i]->automatic = true;
        }
    return options;
}

struct model_options derived_model_options(const struct job *job, const struct derived *derived)
{
    struct model_options options = job->model;
    options.architectures = derived->architectures;
    if (options.class_weights.balanced)
        options.class_weights = derived->class_weights;
    if (decay_is_open(job))
        options.schedule.decay_steps = derived->decay_steps;
    return options;
}
