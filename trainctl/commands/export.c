#include "model/export/export.h"

#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/json.h"
#include "base/scoped.h"
#include "pipeline/fit.h"
#include "pipeline/levels.h"
#include "session/tiler.h"
#include "trainctl/chosen_model.h"
#include "trainctl/onnx_preprocess.h"

static json_t *channels_json(const struct channel_values *values, double unset)
{
    json_t *list = json_array();
    for (int i = 0; i < values->count; i++)
        list = json_appended(list, json_real(values->values[i]));
    return values->count ? list : json_appended(list, json_real(unset));
}

static json_t *shape_json(struct shape shape)
{
    if (shape.rank == 1)
        return json_pack("[i]", shape.channels);
    return shape.rank == 2 ? json_pack("[ii]", shape.height, shape.width)
                           : json_pack("[iii]", shape.height, shape.width, shape.channels);
}

/* The job's own keys, with `auto` filled in, and the type that the samples really had. */
static json_t *tensor_json(const struct tensor_options *tensor)
{
    /* clang-format off */
    return json_pack("{so so so ss so s[ff] so so}",
        "feature", json_text(tensor->feature),
        "shape", shape_json(tensor->shape),
        "sample_rate", tensor->sample_rate ? json_integer(tensor->sample_rate) : json_null(),
        "raw_type", sample_type_info(tensor_type(tensor)).name,
        "full_scale", tensor->full_scale ? json_real(tensor->full_scale) : json_null(),
        "range", tensor->range.low, tensor->range.high,
        "mean", channels_json(&tensor->mean, 0),
        "stddev", channels_json(&tensor->stddev, 1));
    /* clang-format on */
}

static json_t *with_percentiles(json_t *json, bool normalized)
{
    if (!normalized)
        return json;
    json = json_with(json, "normalize", json_string("percentile"));
    return json_with(json, "percentiles", json_pack("[ff]", LOW_PERCENTILE, HIGH_PERCENTILE));
}

/* Each member becomes a property of the file, as JSON text. */
static json_t *metadata_json(const struct trained *trained, bool preprocess)
{
    const struct pipeline_options *options = &trained->options;
    json_t *fit = json_string(job_find(trained->job, "input.fit")->value);
    json_t *input = with_percentiles(tensor_json(&options->input), options->normalize);
    if (preprocess)
        input = json_with(input, "in_graph", json_true());
    json_t *metadata = json_pack("{si so so}", "format_version", 1, "step",
                                 trained->step < 0 ? json_null() : json_integer(trained->step),
                                 "preprocessing", json_with(input, "fit", fit));
    return options->classes
               ? json_with(metadata, "classes",
                           class_names_to_json(&trained->classes, options->classes))
               : json_with(metadata, "postprocessing",
                           with_percentiles(tensor_json(&options->target),
                                            options->normalize &&
                                                shape_is_spatial(options->target.shape)));
}

/* Branches of different strides meet only at some sizes. The file then mirrors, as predict does. */
static enum td_status find_alignment(const struct trained *trained, struct export_request *out,
                                     struct td_error *err)
{
    const struct model_options *options = model_options(trained->model);
    bool joins = false;
    for (int i = 0; i < options->layer_count; i++)
        joins |= options->layers[i].from_count > 1;
    if (!joins || (out->preprocess && !export_has_free_size(out)) ||
        !takes_any_size(trained->model, &trained->options))
        return TD_OK;
    struct tiler *tiler;
    TD_TRY(tiler_create(trained->model, NULL, PRECISION_FLOAT32, &tiler, err));
    out->enlargement = tiler_enlargement(tiler);
    if (out->enlargement.height && out->enlargement.width)
        out->alignment = tiler_alignment(tiler);
    tiler_destroy(tiler);
    return TD_OK;
}

enum { MAX_PROPERTIES = 5 };

static enum td_status encode(const struct trained *trained, bool preprocess, json_t *metadata,
                             struct buffer *file, bool *free_size, struct td_error *err)
{
    struct export_property properties[MAX_PROPERTIES];
    struct export_request request = {
        .model = trained->model,
        .target = model_request_for(&trained->options, NULL, false).target,
        .metadata = properties,
        .preprocess = preprocess ? onnx_preprocess : NULL,
        .context = &trained->options,
        .keeps_size =
            !fit_resizes(trained->options.fit) && takes_any_size(trained->model, &trained->options),
    };
    enum td_status st = find_alignment(trained, &request, err);
    const char *key;
    json_t *value;
    json_object_foreach(metadata, key, value)
    {
        const char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
        properties[request.metadata_count++] = (struct export_property){key, text};
        if (!text)
            st = td_no_memory(err);
    }
    *free_size = export_has_free_size(&request);
    if (st == TD_OK)
        st = export_onnx(&request, file, err);
    for (int i = 0; i < request.metadata_count; i++)
        free((char *)properties[i].value);
    return st;
}

/* An earlier export may be replaced; a job file or a checkpoint, named by mistake, may not. */
static enum td_status check_destination(const char *path, struct td_error *err)
{
    struct stat info;
    const char *extension = strrchr(path, '.');
    bool exists = stat(path, &info) == 0;
    if (path[strlen(path) - 1] == '/' || (exists && !S_ISREG(info.st_mode)))
        return td_fail(err, TD_BAD_USAGE, "--out %s is not a file; give a name like model.onnx",
                       path);
    if (exists && info.st_size > 0 && !(extension && strcasecmp(extension, ".onnx") == 0))
        return td_fail(err, TD_BAD_USAGE, "--out %s exists, and only a .onnx file is replaced",
                       path);
    return TD_OK;
}

static enum td_status write_file(const char *path, const struct buffer *file, struct td_error *err)
{
    char copy[PATH_MAX];
    TD_TRY(path_format(copy, err, "%s", path));
    TD_TRY(make_directories(dirname(copy), err));
    return replace_file(path, file->data, file->size, err);
}

static void print_result(const struct trained *trained, const struct invocation *call,
                         size_t size_bytes, bool free_size)
{
    char text[PATH_MAX];
    printf("Wrote %s", text_printable(text, sizeof text, call->out));
    printf(" (%s)", text_bytes(text, (double)size_bytes));
    printf(" from %s\n", text_printable(text, sizeof text, trained->prefix));
    const struct tensor_options *input = &trained->options.input;
    if (call->preprocess)
        printf("It takes one picture of %s as decoded, of %s",
               sample_type_info(tensor_type(input)).name,
               free_size ? "any size" : shape_format(input->shape).text);
    else
        printf("It takes batches of %s%s", shape_format(input->shape).text,
               free_size ? " or another height and width" : "");
    printf(", and gives `output`%s.\n", trained->options.classes ? " and `probabilities`" : "");
}

static enum td_status export_model(const struct invocation *call, const struct trained *trained,
                                   json_t *report, struct td_error *err)
{
    SCOPED(buffer_free) struct buffer file = {0};
    bool free_size = false;
    if (call->preprocess)
        TD_TRY(onnx_preprocess_check(&trained->options, err));
    json_auto_t *metadata = metadata_json(trained, call->preprocess);
    TD_TRY(metadata ? encode(trained, call->preprocess, metadata, &file, &free_size, err)
                    : td_no_memory(err));
    free_size |= call->preprocess && trained->options.fit != FIT_EXACT;
    TD_TRY(write_file(call->out, &file, err));
    if (!call->json) {
        print_result(trained, call, file.size, free_size);
        return TD_OK;
    }
    json_t *result = json_pack("{so sI sb sO}", "out", json_text(call->out), "size_bytes",
                               (json_int_t)file.size, "free_size", free_size, "metadata", metadata);
    return json_object_update_new(report, result) == 0 ? TD_OK : td_no_memory(err);
}

static enum td_status run(const struct invocation *call, json_t *report, struct td_error *err)
{
    if (!call->out)
        return td_fail(err, TD_BAD_USAGE, "export needs --out FILE.onnx");
    TD_TRY(check_destination(call->out, err));
    SCOPED(chosen_model_close) struct chosen_model chosen;
    TD_TRY(chosen_model_open(call, &chosen, err));
    TD_TRY(export_model(call, chosen.trained, report, err));
    return chosen_model_report(&chosen, report, err);
}

const struct command command_export = {
    .name = "export",
    .synopsis = "--out FILE.onnx [--preprocess]",
    .summary = "Write the trained model as ONNX.",
    .details = "`input` is a float32 batch, channels last and already scaled, as `batches --out`\n"
               "writes it. `output` is the last layer's, and classifiers add `probabilities`. The\n"
               "file's metadata holds the class names and the preprocessing. With --preprocess,\n"
               "`input` is one picture as decoded, [1, height, width, channels], and the graph\n"
               "resizes and scales it as `predict` does.",
    .group = GROUP_MODEL,
    .options = OPTION_OUT | OPTION_CHECKPOINT | OPTION_PREPROCESS,
    .run = run,
};
