"""[train] precision = bfloat16."""

import numpy as np
import pytest

from support import checkpoints, events, jobs, mpi, programs
from support.processor import needs_bfloat16

# Winograd, a stride, 1x1 and a dense layer, each wide enough to be faster in bfloat16.
LAYERS = {
    "first": {"type": "conv2d", "filters": 32, "kernel": 3, "activation": "tanh"},
    "second": {"type": "conv2d", "filters": 48, "kernel": 3, "activation": "tanh"},
    "down": {"type": "conv2d", "filters": 40, "kernel": 3, "stride": 2, "activation": "tanh"},
    "mix": {"type": "conv2d", "filters": 24, "kernel": 1, "activation": "gelu"},
    "hidden": {"type": "dense", "units": 32, "activation": "tanh"},
    "logits": {"type": "dense", "units": jobs.CLASSES},
}
STEPS = 30
WIDE = {"train.precision": "float32"}


@pytest.fixture
def job(tmp_path):
    return jobs.classifier_job(
        tmp_path,
        LAYERS,
        pipeline={"batch_size": 33},
        summary={"scalars": "1 step"},
        train={
            "max_steps": STEPS,
            "precision": "bfloat16",
            "optimizer": "sgd",
            "learning_rate": 0.02,
        },
    )


def losses(run_dir):
    return np.array(events.scalars(run_dir / "train")["loss"])


def precision_of(run_dir):
    return programs.trainctl_json("status", "--run", run_dir)["precision"]


def assert_follows(run_dir, other):
    assert not np.array_equal(losses(run_dir), losses(other))
    np.testing.assert_allclose(losses(run_dir), losses(other), rtol=0.05)


@needs_bfloat16
@pytest.mark.sanitize
def test_it_learns_as_float32_does_and_says_what_it_uses(job, run_dir, tmp_path):
    assert "Training in bfloat16, with A" in programs.train(job, run_dir).stderr
    assert "bfloat16" not in programs.train(job, tmp_path / "wide", WIDE).stderr
    assert (precision_of(run_dir), precision_of(tmp_path / "wide")) == ("bfloat16", "float32")
    assert_follows(run_dir, tmp_path / "wide")
    assert losses(run_dir)[-1, 1] < losses(run_dir)[0, 1] / 2


@needs_bfloat16
def test_bits_repeat_across_threads_and_kills(job, run_dir, tmp_path):
    settings = {"train.max_steps": 300, "checkpoint.every": "7 steps"}
    programs.train(job, tmp_path / "alone", {**settings, "run.threads": 1})
    daemon = programs.Daemon(job, run_dir, {**settings, "run.threads": 5})
    daemon.wait_for_step(20)
    daemon.kill()
    programs.train(job, run_dir, {**settings, "run.threads": 2})
    checkpoints.assert_same_bits(run_dir, tmp_path / "alone")


@needs_bfloat16
def test_it_changes_at_a_restart_and_the_run_goes_on(job, run_dir, tmp_path):
    programs.train(job, tmp_path / "wide", WIDE)
    programs.train(job, run_dir, {**WIDE, "train.max_steps": 10})
    assert "The precision changed from float32 to bfloat16" in programs.train(job, run_dir).stderr
    assert np.array_equal(losses(run_dir)[:10], losses(tmp_path / "wide")[:10])
    assert_follows(run_dir, tmp_path / "wide")


def test_without_the_instructions_it_trains_in_float32_and_says_so(job, run_dir, tmp_path):
    settings = {"run.kernels": "portable", "train.max_steps": 3}
    assert "Training in float32" in programs.train(job, run_dir, settings).stderr
    assert precision_of(run_dir) == "float32"
    programs.train(job, tmp_path / "wide", {**settings, **WIDE})
    checkpoints.assert_same_bits(run_dir, tmp_path / "wide")


@needs_bfloat16
@pytest.mark.mpi
def test_two_ranks_follow_one_process(job, run_dir, tmp_path):
    programs.train(job, tmp_path / "single")
    assert mpi.start(2, job, run_dir).wait().stderr.count("Training in bfloat16") == 1
    assert_follows(run_dir, tmp_path / "single")
