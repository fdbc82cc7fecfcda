"""Run directories that earlier releases made still open and resume. See tests/releases."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from releases import answers
from support import checkpoints, events, programs

KEPT = sorted((programs.ROOT / "tests" / "releases").glob("*/*/expected.json"))
assert KEPT


def cases(state=None):
    for path in KEPT:
        if state in (None, json.loads(path.read_text())["state"]):
            name = "-".join(path.parts[-3:-1])
            yield pytest.param((path, True), id=name)
            if (path.parent / "run" / "records").exists():
                yield pytest.param((path, False), id=f"{name}-without_records")


@pytest.fixture(params=list(cases()))
def expected(request, tmp_path):
    """Copies a job, its data and its run here, and gives what its own release made of them.

    As after a checkout, the files have neither the paths nor the times that the run knew.
    """
    path, with_records = request.param
    shutil.copytree(path.parent, tmp_path, dirs_exist_ok=True, copy_function=shutil.copy)
    if not with_records:
        shutil.rmtree("run/records")
    return json.loads(path.read_text())


def assert_same_prediction(found, recorded):
    for field, value in recorded.items():
        if field == "samples":
            np.testing.assert_allclose(found[field], value, rtol=0, atol=1)
        elif field in ("probability", "outputs"):
            assert found[field] == pytest.approx(value, rel=1e-4), recorded
        else:
            assert found[field] == value, recorded


def assert_nothing_is_amiss(log, expected):
    """No warning, and no change but of the place and of what the test has set."""
    allowed = expected.get("warns_of", "\n")
    lines = log.replace(str(Path.cwd()), "HERE").splitlines()
    assert [line for line in lines if "warning" in line and allowed not in line] == []
    changes = [line for line in lines if re.search("changed(?! from .* to HERE)", line)]
    changed = {line.removeprefix("The ").split()[0] for line in changes}
    assert changed <= {"run.start", *expected["resume_with"], *expected.get("changes", [])}, log


def test_it_opens(expected):
    status = programs.trainctl_json("status", "--run", "run")
    assert (status["state"], status["step"]) == (expected["state"], expected["step"])
    loss = answers.loss("--data", *expected["test_data"])
    assert loss == pytest.approx(expected["test_loss"], rel=1e-4)
    if "held_out_loss" in expected:
        assert answers.loss(model=("-c", "job.conf")) == pytest.approx(
            expected["held_out_loss"], rel=1e-4
        )
    programs.trainctl("export", "--run", "run", "--out", "model.onnx")
    assert Path("model.onnx").stat().st_size > 0
    recorded = expected.get("predictions") or [{"class": c} for c in expected.get("classes", [])]
    if recorded:
        for pair in zip(answers.predictions(expected), recorded, strict=True):
            assert_same_prediction(*pair)


def test_it_resumes(expected):
    """Later steps see the same batches, noise and optimizer state, so they give the same losses."""
    earlier_runs = sorted(Path("run").glob("previous/*"))
    log = programs.train("job.conf", "run", expected["resume_with"]).stderr
    assert log.splitlines()[0].endswith(f"step {expected['step']}")
    assert_nothing_is_amiss(log, expected)
    assert sorted(Path("run").glob("previous/*")) == earlier_runs
    losses = events.scalars("run/train")["loss"]
    np.testing.assert_allclose(losses, expected["losses"], rtol=1e-3)
    assert checkpoints.variables("run")["global_step"] == len(losses)
    if "final_held_out_loss" in expected:
        # An earlier run that stays in use has not learned where the data is now.
        model = ("-c", "job.conf") if Path("run/in-use").exists() else ("--run", "run")
        assert answers.loss(model=model) == pytest.approx(expected["final_held_out_loss"], rel=1e-3)


@pytest.mark.parametrize("expected", list(cases("finished")), indirect=True)
def test_unchanged_data_is_not_trained_on_again(expected):
    earlier_runs = sorted(Path("run").glob("previous/*"))
    before = {path: path.read_bytes() for path in Path("run/checkpoints").iterdir()}
    log = programs.train("job.conf", "run", {"run.start": "auto"}).stderr
    *before_end, end = log.splitlines()
    assert end == "The job has already finished, and neither it nor its data has changed"
    assert_nothing_is_amiss("\n".join(before_end), expected)
    assert sorted(Path("run").glob("previous/*")) == earlier_runs
    assert {path: path.read_bytes() for path in Path("run/checkpoints").iterdir()} == before
