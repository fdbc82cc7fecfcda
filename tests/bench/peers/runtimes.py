"""An exported model in ONNX Runtime and OpenVINO, with one batch ready in memory.

runtimes.py FILE BATCH SIDE    serves the modes "onnxruntime float32" and "openvino PRECISION"

Both get the graph with all its sizes fixed, which lets them optimize it best.
"""

import os
import sys

import numpy as np
import onnx

from bench.peers import common

THREADS = len(os.sched_getaffinity(0))

# Both would report their use to their makers when imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None


def in_onnxruntime(graph, pictures, precision):
    import onnxruntime

    assert precision == "float32"
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(graph, options)
    return lambda: session.run(None, {"input": pictures})


def in_openvino(graph, pictures, precision):
    """The request keeps its tensors, so that no call copies the pictures."""
    import openvino

    core, hint = openvino.Core(), {"float32": "f32", "bfloat16": "bf16"}[precision]
    compiled = core.compile_model(core.read_model(graph), "CPU", {"INFERENCE_PRECISION_HINT": hint})
    request = compiled.create_infer_request()
    request.get_input_tensor().data[:] = pictures
    return lambda: request.infer(share_outputs=True)


def main(path, batch, side):
    shape = int(batch), int(side), int(side), 3
    pictures = np.random.default_rng(1).random(shape, np.float32) - 0.5
    model = onnx.load(path)
    for axis, size in zip(model.graph.input[0].type.tensor_type.shape.dim, shape, strict=True):
        axis.dim_value = size

    def prepare(mode):
        runtime, precision = mode.split()
        start = {"onnxruntime": in_onnxruntime, "openvino": in_openvino}[runtime]
        predict = start(model.SerializeToString(), pictures, precision)

        def step():
            predict()

        return step

    common.serve(prepare)


if __name__ == "__main__":
    main(*sys.argv[1:])
