"""Run directories that earlier releases made still open and resume. See tests/releases."""

import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from support import checkpoints, events, programs

KEPT = sorted((programs.ROOT / "tests" / "releases").glob("*/*/expected.json"))
assert KEPT


@pytest.fixture(params=KEPT, ids=lambda path: "-".join(path.parts[-3:-1]))
def expected(request, tmp_path):
    """Copies a job, its data and its run here, and gives what its own release made of them."""
    shutil.copytree(request.param.parent, tmp_path, dirs_exist_ok=True)
    return json.loads(request.param.read_text())


def test_it_opens(expected):
    status = programs.trainctl_json("status", "--run", "run")
    assert (status["state"], status["step"]) == (expected["state"], expected["step"])
    result = programs.trainctl_json("evaluate", "--run", "run", "--data", *expected["test_data"])
    assert result["loss"] == pytest.approx(expected["test_loss"], rel=1e-4)
    programs.trainctl("export", "--run", "run", "--out", "model.onnx")
    assert Path("model.onnx").stat().st_size > 0
    if "classes" in expected:
        table = programs.trainctl("predict", "--run", "run", *expected["test_data"]).stdout
        assert [row["class"] for row in csv.DictReader(io.StringIO(table))] == expected["classes"]


def test_it_resumes(expected):
    """Later steps see the same batches, noise and optimizer state, so they give the same losses."""
    log = programs.train("job.conf", "run", expected["resume_with"]).stderr
    assert log.splitlines()[0].endswith(f"step {expected['step']}")
    assert "warning" not in log
    assert not Path("run/previous").exists()
    losses = events.scalars("run/train")["loss"]
    np.testing.assert_allclose(losses, expected["losses"], rtol=1e-3)
    assert checkpoints.variables("run")["global_step"] == len(losses)
