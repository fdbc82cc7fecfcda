"""Retraining by `start = auto` never takes the model away."""

import shutil
from pathlib import Path

import pytest

from support import jobs, mpi, programs, restorers
from support.sources import class_folders

AUTO = {"run.start": "auto"}
BETTER = AUTO | {"run.promote": "better"}
POOR = {"train.max_steps": 1}


def in_use(run_dir, *args):
    """The run whose model `evaluate` takes, as `status` names it, and the model's step."""
    report = programs.trainctl_json("evaluate", "--run", run_dir, *args)
    run = str(Path(report["checkpoint"]).parents[1].relative_to(run_dir))
    return (None if run == "." else run), report["step"]


def status(run_dir):
    return programs.trainctl_json("status", "--run", run_dir)


@pytest.mark.sanitize
def test_the_old_model_serves_until_the_new_one_has_finished(job, run_dir):
    programs.train(job, run_dir, AUTO)
    best = in_use(run_dir, "--best")[1]
    daemon = programs.Daemon(job, run_dir, AUTO | {"train.max_steps": ""})
    assert daemon.wait_for_state("running")["in_use"] == "previous/1"
    daemon.ctl("checkpoint")
    assert in_use(run_dir) == ("previous/1", 100)
    daemon.kill()
    assert in_use(run_dir, "--best") == ("previous/1", best)
    assert "In use: the model of previous/1" in daemon.ctl("status").stdout

    steps = status(run_dir)["step"] + 1
    assert "now in use" in programs.train(job, run_dir, AUTO | {"train.max_steps": steps}).stderr
    assert in_use(run_dir)[0] is None
    assert status(run_dir)["in_use"] is None


def test_a_retraining_that_fails_leaves_it_and_fresh_does_not(job, run_dir):
    programs.train(job, run_dir, AUTO)
    wild = AUTO | {"train.optimizer": "sgd", "train.learning_rate": 1e30}
    programs.train(job, run_dir, wild, expect=65)
    assert in_use(run_dir) == ("previous/1", 100)
    programs.train(job, run_dir, wild, "--fresh", expect=65)
    assert in_use(run_dir) == (None, 0)
    assert "model of step 0" in programs.trainctl("evaluate", "--run", run_dir).stderr


def test_a_retraining_that_cannot_resume_starts_again(job, run_dir):
    programs.train(job, run_dir, AUTO)
    wild = AUTO | {"train.optimizer": "sgd", "train.learning_rate": 1e30}
    programs.train(job, run_dir, wild, expect=65)
    programs.train(job, run_dir, wild | {"run.seed": 77}, expect=65)
    assert in_use(run_dir) == ("previous/1", 100)
    programs.train(job, run_dir, AUTO | {"train.max_steps": 50})
    assert in_use(run_dir) == (None, 50)


@pytest.mark.sanitize
def test_a_worse_model_is_rejected_until_one_is_as_good(job, run_dir):
    programs.train(job, run_dir, BETTER)
    for _ in range(2):  # the second start has nothing to do
        programs.train(job, run_dir, BETTER | POOR)
        assert in_use(run_dir) == ("previous/1", 100)
        assert status(run_dir)["in_use"] == "previous/1"
        assert "worse than that of previous/1: loss" in status(run_dir)["warnings"][-1]
    log = programs.train(job, run_dir, BETTER | {"train.max_steps": 2}).stderr
    assert "The model of previous/1 stays in use" in log
    assert in_use(run_dir) == ("previous/1", 100)
    assert "no worse than that of previous/1" in programs.train(job, run_dir, BETTER).stderr
    assert in_use(run_dir) == (None, 100)


def test_always_puts_a_rejected_model_into_use_without_training(job, run_dir):
    programs.train(job, run_dir, BETTER)
    programs.train(job, run_dir, BETTER | POOR)
    assert "already finished" in programs.train(job, run_dir, AUTO | POOR).stderr
    assert in_use(run_dir) == (None, 1)
    assert status(run_dir)["in_use"] is None


def test_without_the_earlier_run_the_current_one_is_used(job, run_dir):
    programs.train(job, run_dir, BETTER)
    programs.train(job, run_dir, BETTER | POOR)
    shutil.rmtree(run_dir / "previous")
    assert in_use(run_dir) == (None, 1)


@pytest.fixture
def pictures():
    folder = class_folders("pictures", *jobs.quadrants(160))
    return BETTER | {"data.train": folder, "data.test": "", "data.test_fraction": 0.25}


def test_each_model_takes_the_pictures_at_its_own_size(job, run_dir, pictures):
    programs.train(job, run_dir, pictures)
    smaller = {"input.shape": "4x4x1", "input.fit": "resize", "evaluate.metric": "accuracy"}
    log = programs.train(job, run_dir, pictures | smaller | POOR).stderr
    assert "worse than that of previous/1: accuracy" in log
    assert "against 1 on" in log
    assert in_use(run_dir) == ("previous/1", 100)


def test_a_model_for_a_new_class_is_not_held_back(job, run_dir, pictures):
    programs.train(job, run_dir, pictures)
    images, _ = jobs.quadrants(40, seed=5)
    class_folders("pictures", images, [4] * 40, first=1000)
    wider = {"target.classes": 5, "layer.logits.units": 5}
    assert "cannot be compared" in programs.train(job, run_dir, pictures | wider | POOR).stderr
    assert in_use(run_dir) == (None, 1)


def test_a_model_for_another_scale_is_not_held_back(run_dir, tmp_path):
    job = restorers.job(tmp_path, "shrink")
    programs.train(job, run_dir, BETTER)
    larger = {"augment.shrink": 3, "layer.cells.filters": 9, "layer.out.factor": 3}
    log = programs.train(job, run_dir, BETTER | larger | {"input.shape": "8x8x1"}).stderr
    assert "cannot be compared with it: its `shrink` is 2" in log


def test_better_needs_data_to_compare_on(job, run_dir):
    log = programs.train(job, run_dir, BETTER | {"data.test": ""}, expect=78).stderr
    assert "needs validation or test data" in log


@pytest.mark.mpi
def test_ranks_reject_a_worse_model(job, run_dir):
    programs.train(job, run_dir, BETTER)
    mpi.start(2, job, run_dir, BETTER | POOR).wait()
    assert in_use(run_dir) == ("previous/1", 100)
