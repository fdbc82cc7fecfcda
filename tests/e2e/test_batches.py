"""`trainctl batches`: what the model would have seen."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support import checkpoints, jobs, programs, records

pytestmark = pytest.mark.sanitize

COUNT = 103


@pytest.fixture
def numbered(tmp_path):
    """A job without limits, on three shards of examples whose every value is their number."""
    for shard, compression in enumerate([None, "gzip", "zlib"]):
        rows = ({"x": bytes([n] * 6), "y": n % 4} for n in range(shard, COUNT, 3))
        records.write_records(f"data/{shard}.tfrecords", rows, compression)
    sections = {
        "data": {"train": "data/*.tfrecords"},
        "input": {"feature": "x", "shape": "2x3x1", "range": "0 255"},
        "target": {"feature": "y", "classes": 4},
        "pipeline": {"batch_size": 10, "min_after_dequeue": 20},
        "layer out": {"type": "dense", "units": 4},
        "train": {"loss": "softmax_cross_entropy"},
    }
    return jobs.write_job(tmp_path / "job.conf", sections)


def batches(job, settings=None, *args):
    options = programs.set_options(settings)
    report = programs.trainctl_json("batches", "-c", job, *options, "--out", "out", *args)
    inputs, targets = np.load("out/inputs.npy"), np.load("out/targets.npy")
    assert len(inputs) == len(targets) == report["examples"]
    return report, inputs, targets


def numbers_of(inputs):
    return inputs[:, 0, 0, 0].astype(int)


def test_every_record_comes_num_epochs_times_in_one_order_for_any_threads(numbered):
    orders = []
    for threads in (1, 2, 8):
        settings = {"pipeline.num_epochs": 3, "pipeline.num_threads": threads}
        report, inputs, targets = batches(numbered, settings)
        orders.append(numbers_of(inputs).tolist())
    assert orders[0] == orders[1] == orders[2]
    assert (inputs.shape, inputs.dtype, targets.dtype) == ((300, 2, 3, 1), np.float32, np.int64)
    assert (report["batches"], report["skipped_records"]) == (30, 0)
    assert report["examples_per_second"] > 0
    assert np.array_equal(targets, numbers_of(inputs) % 4)

    _, inputs, _ = batches(numbered, {**settings, "pipeline.allow_smaller_final_batch": "yes"})
    assert numbers_of(inputs)[:300].tolist() == orders[0]
    assert np.bincount(numbers_of(inputs)).tolist() == [3] * COUNT


@pytest.mark.parametrize(
    ("settings", "args", "expected"),
    [
        ({}, [], 10),
        ({}, ["--steps", 25], 25),
        ({"train.max_steps": 0}, [], 0),
        ({"train.max_steps": 14}, [], 14),
        ({"train.max_steps": 14}, ["--steps", 17], 17),
        ({"pipeline.num_epochs": 2}, ["--steps", 99], 20),
    ],
)
def test_it_runs_to_the_limit_or_for_one_epoch(numbered, settings, args, expected):
    assert batches(numbered, settings, *args)[0]["batches"] == expected


def test_a_person_gets_the_same_figures(numbered):
    lines = programs.trainctl("batches", "-c", numbered).stdout.splitlines()
    assert lines[:2] == ["examples: 100", "batches: 10"]
    assert [line.split(":")[0] for line in lines[2:]] == ["examples_per_second", "skipped_records"]


def test_the_daemon_trains_on_these_batches(numbered, run_dir):
    settings = {
        "input.mean": "auto",
        "input.stddev": "auto",
        "train.optimizer": "sgd",
        "train.learning_rate": 0.1,
    }
    programs.train(numbered, run_dir, {**settings, "train.max_steps": 0})
    first = checkpoints.variables(run_dir)
    weights, biases = first["out/weights"], first["out/biases"]
    programs.train(numbered, run_dir, {**settings, "train.max_steps": 15})

    _, inputs, targets = batches(numbered, settings, "--steps", 15)
    assert abs(inputs.mean()) < 0.5 < inputs.std() < 1.5
    for x, labels in zip(inputs.reshape(15, 10, 6), targets.reshape(15, 10)):
        odds = np.exp(x @ weights + biases)
        gradient = (odds / odds.sum(1, keepdims=True) - np.eye(4)[labels]) / 10
        weights, biases = weights - 0.1 * x.T @ gradient, biases - 0.1 * gradient.sum(0)
    np.testing.assert_allclose(checkpoints.variables(run_dir)["out/weights"], weights, atol=1e-4)


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_noisy_crops_of_imported_pictures_come_with_their_clean_targets(suffix, tmp_path):
    Path("photos").mkdir()
    rng = np.random.default_rng(0)
    Image.fromarray(rng.integers(0, 256, (96, 80), np.uint8)).save(f"photos/a.{suffix}")
    sections = {
        "data": {"train": "photos"},
        "input": {"shape": "16x16x1", "fit": "crop", "crops": 4, "range": "0 255"},
        "target": {"source": "input"},
        "augment": {"noise": 25},
        "pipeline": {"batch_size": 4, "num_epochs": 8},
        "layer out": {"type": "conv2d", "filters": 1, "kernel": 1},
    }
    _, inputs, targets = batches(jobs.write_job(tmp_path / "job.conf", sections))
    assert (targets.shape, targets.dtype) == ((32, 16, 16, 1), np.float32)
    assert (inputs - targets).std() == pytest.approx(25, rel=0.05)
    photo = np.asarray(Image.open(f"photos/a.{suffix}"), np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(photo, (16, 16))
    for target in targets:
        assert np.abs(windows - target[..., 0]).max(axis=(2, 3)).min() <= 1


def test_a_failure_leaves_no_arrays(numbered):
    shutil.copy("job.conf", "data/3.tfrecords")
    result = programs.trainctl("batches", "-c", numbered, "--out", "out", expect=65)
    assert "3.tfrecords" in result.stderr
    assert not list(Path("out").glob("*"))
