"""--arithmetic in predict, evaluate and serve."""

from pathlib import Path

import numpy as np
import pytest
import tifffile

from support import models, programs
from support.processor import needs_bfloat16
from support.serving import Server, tensor

NARROW = ["--arithmetic", "bfloat16"]
LAYERS = {
    "widen": {"type": "conv2d", "filters": 64, "kernel": 3, "activation": "relu"},
    "down": {"type": "conv2d", "filters": 64, "kernel": 3, "stride": 2},
    "norm": {"type": "batch_norm", "decay": 0, "activation": "relu"},
    "up": {"type": "conv2d_transpose", "filters": 1, "kernel": 2, "stride": 2},
}
SIDES = [16, 40]  # the model's own, and one that goes through the tiler


@pytest.fixture(scope="module")
def run_dir(tmp_path_factory):
    return models.restorer(tmp_path_factory.mktemp("restorer"), LAYERS)


def picture(side):
    return models.noise((side, side)) / np.float32(255)


def predicted(side, *options):
    tifffile.imwrite("in.tif", picture(side))
    [made] = programs.trainctl_json("predict", "in.tif", "--out", "out", *options)["predictions"]
    return tifffile.imread(made["output"])


def assert_rounded(narrow, wide):
    """bfloat16 has eight bits, and the outputs are about 1."""
    assert 1e-5 < np.abs(np.subtract(narrow, wide)).max() < 2**-6


@needs_bfloat16
@pytest.mark.parametrize("side", SIDES)
def test_predict_rounds_only_when_asked(run_dir, side):
    wide = predicted(side, "--run", run_dir)
    assert np.array_equal(predicted(side, "--run", run_dir, "--arithmetic", "float32"), wide)
    assert_rounded(predicted(side, "--run", run_dir, *NARROW), wide)


@needs_bfloat16
def test_evaluate_differs_by_rounding(run_dir):
    wide = programs.trainctl_json("evaluate", "--run", run_dir)["loss"]
    narrow = programs.trainctl_json("evaluate", "--run", run_dir, *NARROW)["loss"]
    assert narrow != wide and narrow == pytest.approx(wide, rel=0.05)


@needs_bfloat16
def test_serve_rounds_tensors_and_files_as_predict_does(run_dir):
    wide, narrow = Server(run_dir), Server(run_dir, *NARROW)
    for side in SIDES:
        request = tensor(picture(side)[None, ..., None])
        assert_rounded(*(s.infer(request).json["outputs"][0]["data"] for s in (narrow, wide)))
        expected = predicted(side, "--run", run_dir, *NARROW)
        Path("served.tif").write_bytes(narrow.ask("/predict", Path("in.tif").read_bytes()).body)
        assert np.array_equal(tifffile.imread("served.tif"), expected)
    assert "float32" not in narrow.stop().stderr
    wide.stop()


def test_without_the_instructions_it_computes_in_float32_and_says_so(run_dir):
    job = ["-c", run_dir.parent / "job.conf", "--set", "run.kernels=portable", "--run", run_dir]
    wide, narrow = (programs.trainctl("evaluate", "--json", *job, *more) for more in ([], NARROW))
    assert narrow.stdout == wide.stdout
    assert "computing in float32" in narrow.stderr and "float32" not in wide.stderr


def test_other_types_and_other_commands_are_refused(run_dir):
    log = programs.trainctl("evaluate", "--run", run_dir, "--arithmetic", "half", expect=64).stderr
    assert "--arithmetic needs float32 or bfloat16, not 'half'" in log
    log = programs.trainctl("export", "--run", run_dir, *NARROW, expect=64).stderr
    assert "export does not take --arithmetic" in log
