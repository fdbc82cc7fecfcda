/* A model as an ONNX file that computes what network_infer does.
 *
 * `input` and `output` are float32 with a free batch size, channels last, and free height and width
 * unless a dense layer or a flat target fixes them. Classifiers also have `probabilities`. */
#pragma once

#include "model/model.h"
#include "model/onnx/graph.h"

/* The values that a request's `preprocess` has added. */
struct export_input {
    const char *picture; /* [1, height, width, channels], as the model takes it */
    const char *levels;  /* two floats, which become the output `levels`; or NULL */
};

struct export_request {
    const struct model *model;
    struct shape target; /* as in the model's request; with the input's, it gives the ranks */
    const struct export_property *metadata;
    int metadata_count;
    /* For a free size: the multiples by which it must differ from the model's own, or zeros. With
     * them, other sizes are mirrored out, and the output is cut back to the input's size times
     * `enlargement`. */
    struct extent alignment, enlargement;

    /* If set, this adds the port `input` and what leads from there to the model's input. That has
     * the model's own size, unless `keeps_size` asks for the port's. */
    struct export_input (*preprocess)(struct onnx_graph *graph, bool free_size,
                                      const void *context);
    const void *context;
    bool keeps_size;
};

/* Whether the exported network, after any preprocessing, takes any height and width. */
bool export_has_free_size(const struct export_request *request);

/* Appends the file to `out`. A model beyond protobuf's 2 GiB is TD_BAD_JOB. */
enum td_status export_onnx(const struct export_request *request, struct buffer *out,
                           struct td_error *err);
