"""`balance` draws rare classes more often, and repeats like everything else."""

import json

import numpy as np
import pytest

from support import checkpoints, events, jobs, mpi, programs

COUNTS = (400, 100, 25, 0)
HALF = {"pipeline.balance": 0.5}


def write_classes(job, counts):
    """An example's first two pixels spell its number."""
    labels = np.random.default_rng(0).permutation(np.repeat(range(len(counts)), counts))
    images, _ = jobs.quadrants(len(labels))
    images[:, 0, 0, 0], images[:, 0, 1, 0] = np.divmod(np.arange(len(labels)), 256)
    jobs.write_labelled(job.parent / "train.tfrecords", images, labels)


@pytest.fixture
def job(job):
    write_classes(job, COUNTS)
    return job


def drawn(job, settings):
    programs.trainctl("batches", "-c", job, *programs.set_options(settings), "--out", "seen")
    return np.load("seen/inputs.npy")[:, 0, :2, 0], np.load("seen/targets.npy")


@pytest.mark.parametrize(("balance", "per_pass"), [(0.5, (100, 50, 25)), (1, (25, 25, 25))])
def test_shares_follow_the_power_and_every_example_has_its_turn(balance, per_pass, job):
    passes = {"pipeline.num_epochs": 200, "train.max_steps": ""}
    numbers, labels = drawn(job, passes | {"pipeline.balance": balance})
    np.testing.assert_allclose(np.bincount(labels) / 200, per_pass, rtol=0.05)
    assert len(np.unique(numbers, axis=0)) == sum(COUNTS)


def test_passes_smaller_than_a_batch_and_a_class_of_one(job):
    write_classes(job, (500, 1))
    _, labels = drawn(job, {"pipeline.balance": 1})
    assert len(labels) == 2000
    assert np.mean(labels) == pytest.approx(1 / 11, rel=0.2)


def test_weights_make_up_for_the_rest_and_epochs_count_passes(job, run_dir):
    settings = HALF | {
        "train.class_weights": "balanced",
        "train.schedule": "cosine",
        "train.max_steps": "",
        "pipeline.num_epochs": 12,
        "evaluate.every": "2 epochs",
    }
    log = programs.train(job, run_dir, settings).stderr
    assert "Done training for 12 epochs" in log
    assert "cosine schedule reached 0" not in log
    tensors = checkpoints.read_checkpoint(checkpoints.latest_checkpoint(run_dir))
    weights = json.loads(tensors["trainerd/state"].tobytes())["learned"]["class_weights"]
    np.testing.assert_allclose(weights, [175 / 300, 175 / 150, 175 / 75, 1], rtol=1e-6)
    steps = [step for step, _ in events.scalars(run_dir / "test")["loss"]]
    np.testing.assert_allclose(np.diff(steps), [2 * 175 / 20] * 6, atol=4)


@pytest.mark.sanitize
def test_restarts_and_threads_change_no_bit(job):
    settings = HALF | {"evaluate.every": "1 epoch"}
    programs.train(job, "whole", settings)
    for steps, threads in ((7, 1), (38, 3), (100, 2)):
        changes = {"train.max_steps": steps, "pipeline.num_threads": threads}
        programs.train(job, "parts", settings | changes)
    checkpoints.assert_same_bits("whole", "parts")
    whole, parts = (programs.trainctl_json("status", "--run", run) for run in ("whole", "parts"))
    assert whole["epoch"] == parts["epoch"]


@pytest.mark.mpi
def test_ranks_draw_the_same_batches(job):
    settings = HALF | {"summary.scalars": "1 step", "train.max_steps": 30}
    programs.train(job, "one", settings)
    mpi.start(2, job, "two", settings).wait()
    one, two = (events.scalars(f"{run}/train")["loss"] for run in ("one", "two"))
    np.testing.assert_allclose(two, one, rtol=2e-4)
