/* What predict does to a decoded picture before the model sees it, as ONNX nodes. */
#pragma once

#include "model/export/export.h"
#include "pipeline/options.h"

/* TD_BAD_USAGE unless the model's input is a picture. */
enum td_status onnx_preprocess_check(const struct pipeline_options *options, struct td_error *err);

/* An export_request's `preprocess`. Its context is the `struct pipeline_options`. */
struct export_input onnx_preprocess(struct onnx_graph *graph, bool free_size, const void *context);
