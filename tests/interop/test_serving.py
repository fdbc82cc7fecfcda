"""trainctl serve, asked by Triton's client and by curl, beside ONNX Runtime on the export."""

import contextlib
import json

import numpy as np
import onnxruntime
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException

from support import models, programs
from support.serving import Server, tensor


def inputs_of(values, binary):
    given = triton.InferInput("input", list(values.shape), "FP32")
    return [given.set_data_from_numpy(values, binary_data=binary)]


@pytest.mark.parametrize(
    ("train", "shape"), [(models.classifier, (3, 8, 8, 1)), (models.restorer, (2, 19, 30, 1))]
)
def test_tritonclient_gets_the_tensors_of_the_export(tmp_path, train, shape):
    run_dir = train(tmp_path)
    programs.trainctl("export", "--run", run_dir, "--out", "model.onnx")
    session = onnxruntime.InferenceSession("model.onnx")
    names = [output.name for output in session.get_outputs()]
    values = np.random.default_rng(0).random(shape, np.float32)
    expected = session.run(names, {"input": values})

    host, port = Server(run_dir).address
    with contextlib.closing(triton.InferenceServerClient(f"{host}:{port}")) as client:
        assert client.is_server_live()
        assert client.is_server_ready()
        assert client.is_model_ready("m")
        assert not client.is_model_ready("other")
        assert client.get_server_metadata()["name"] == "trainerd"
        assert [each["name"] for each in client.get_model_metadata("m")["outputs"]] == names
        for binary in (True, False):
            for outputs in (None, [triton.InferRequestedOutput(name, binary) for name in names]):
                result = client.infer("m", inputs_of(values, binary), outputs=outputs)
                for name, wanted in zip(names, expected):
                    assert result.as_numpy(name) == pytest.approx(wanted, abs=1e-4)
        with pytest.raises(InferenceServerException, match="the shape must be"):
            client.infer("m", inputs_of(values[0], True))


def test_curl(tmp_path):
    run_dir = models.classifier(tmp_path)
    host, port = Server(run_dir).address

    def post(path, data):
        options = ["-sS", "--noproxy", "*", "--data-binary", data]
        return json.loads(programs.run(["curl", *options, f"http://{host}:{port}{path}"]).stdout)

    pixels = models.noise((8, 8))
    models.save("a.png", pixels)
    (answer,) = post("/predict", "@a.png")["predictions"]
    request = json.dumps({"inputs": [tensor(pixels[None, ..., None] / 255)]})
    chances = post("/v2/models/m/infer", request)["outputs"][1]["data"]
    assert answer["class"] == models.CLASS_NAMES[np.argmax(chances)]
    assert answer["probability"] == pytest.approx(max(chances), abs=1e-5)
    with open("large", "wb") as file:
        file.truncate(65 << 20)
    assert "64 MiB" in post("/predict", "@large")["error"]
