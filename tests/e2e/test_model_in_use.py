"""Which model a finished run leaves in use, and what it says of one that falls short."""

import numpy as np
import pytest

from support import checkpoints, events, jobs, programs

BASELINE, OVERFIT = "no better than always answering", "far better on its training data"
BEST = {"evaluate.use": "best", "evaluate.every": "20 steps", "checkpoint.keep": 1}


@pytest.fixture
def memorizing(tmp_path):
    """A job whose few training labels are half wrong, so that it is best early on."""
    layers = {
        "hidden": {"type": "dense", "units": 64, "activation": "relu"},
        "logits": {"type": "dense", "units": jobs.CLASSES},
    }
    job = jobs.classifier_job(
        tmp_path, layers, data={"validation": "validation.tfrecords"}, train={"max_steps": 600}
    )
    images, labels = jobs.quadrants(80, seed=1)
    labels[::2] = np.random.default_rng(0).integers(0, jobs.CLASSES, 40)
    jobs.write_labelled(tmp_path / "train.tfrecords", images, labels)
    jobs.write_labelled(tmp_path / "validation.tfrecords", *jobs.quadrants(60, seed=3))
    return job


def ask(command, run_dir, *args):
    return programs.trainctl_json(command, "--run", run_dir, *args)


def assert_said(words, job, run_dir, settings=None):
    log = programs.train(job, run_dir, settings).stderr
    (warning,) = ask("status", run_dir)["warnings"]
    assert words in warning
    assert warning in log
    assert warning in programs.trainctl("wait", "--run", run_dir).stderr
    programs.train(job, run_dir, settings)  # it has finished, and does nothing
    assert warning in programs.trainctl("status", "--run", run_dir).stdout


def test_a_good_model_gets_no_warning(job, run_dir):
    assert "warning" not in programs.train(job, run_dir).stderr
    assert ask("status", run_dir)["warnings"] == []


@pytest.mark.parametrize("test", ["test.tfrecords", ""])
def test_a_model_that_learned_nothing(job, run_dir, test):
    assert_said(BASELINE, job, run_dir, {"train.learning_rate": 0, "data.test": test})
    programs.train(job, run_dir, {"train.max_steps": 200, "data.test": test})
    assert ask("status", run_dir)["warnings"] == []


@pytest.mark.sanitize
def test_a_classifier_that_memorized(memorizing, run_dir):
    assert_said(OVERFIT, memorizing, run_dir)


def test_a_regression_that_memorized(tmp_path, run_dir):
    names = [f"x{i}" for i in range(30)]
    for name, rows in (("train", 20), ("test", 100)):
        table = np.random.default_rng(rows).normal(size=(rows, 31))
        np.savetxt(f"{name}.csv", table, "%.4f", ",", header=",".join([*names, "y"]), comments="")
    sections = {
        "data": {"train": "train.csv", "test": "test.csv"},
        "input": {"feature": ",".join(names), "shape": 30},
        "target": {"feature": "y", "shape": 1},
        "pipeline": {"batch_size": 10, "min_after_dequeue": 10},
        "layer out": {"type": "dense", "units": 1},
        "train": {"learning_rate": 0.03, "max_steps": 300},
    }
    assert_said(OVERFIT, jobs.write_job(tmp_path / "job.conf", sections), run_dir)


def assert_best_is_in_use(run_dir):
    status, found = ask("status", run_dir), ask("evaluate", run_dir)
    assert 0 < status["best_step"] < status["step"]
    assert found == ask("evaluate", run_dir, "--best")
    assert {key: found[key] for key in status["test"]} == status["test"]
    return status


@pytest.mark.sanitize
def test_the_best_checkpoint_is_used_and_tested(memorizing, run_dir):
    programs.train(memorizing, run_dir, BEST)
    status = assert_best_is_in_use(run_dir)
    ((step, loss),) = events.scalars(run_dir / "test")["loss"]
    assert (step, loss) == (600, pytest.approx(status["test"]["loss"]))
    said = programs.trainctl("wait", "--run", run_dir).stdout
    assert f"in use is that of step {status['best_step']}" in said


def test_the_choice_can_be_changed_once_the_run_has_finished(memorizing, run_dir):
    last = {**BEST, "evaluate.use": "last"}
    for settings in (last, BEST, last):
        programs.train(memorizing, run_dir, settings)
        if settings is BEST:
            assert_best_is_in_use(run_dir)
        else:
            assert ask("evaluate", run_dir)["step"] == ask("status", run_dir)["test"]["step"] == 600


def test_without_test_data_the_status_has_the_best_validation(memorizing, run_dir):
    programs.train(memorizing, run_dir, {**BEST, "data.test": ""})
    assert assert_best_is_in_use(run_dir)["test"]["split"] == "validation"


def test_a_kill_and_a_raised_limit_change_nothing(memorizing, tmp_path, run_dir):
    programs.train(memorizing, tmp_path / "whole", BEST)
    programs.train(memorizing, run_dir, {**BEST, "train.max_steps": 200})
    daemon = programs.Daemon(memorizing, run_dir, {**BEST, "checkpoint.every": "7 steps"})
    programs.wait_until(lambda: "Validation at step 2" in daemon.stderr, "an evaluation")
    daemon.kill()
    programs.train(memorizing, run_dir, BEST)
    checkpoints.assert_same_bits(run_dir, tmp_path / "whole")
    ours, theirs = assert_best_is_in_use(run_dir), ask("status", tmp_path / "whole")
    assert all(ours[key] == theirs[key] for key in ("test", "best_step", "warnings"))


def test_a_damaged_best_checkpoint_gives_way_to_the_last(memorizing, run_dir):
    programs.train(memorizing, run_dir, {**BEST, "train.max_steps": 580})
    best = ask("status", run_dir)["best_step"]
    (run_dir / f"checkpoints/model.ckpt-{best}.data-00000-of-00001").write_bytes(b"lost")
    assert "the last is used" in programs.train(memorizing, run_dir, BEST).stderr
    assert ask("evaluate", run_dir)["step"] == ask("status", run_dir)["test"]["step"] == 600


@pytest.mark.parametrize(
    ("change", "words"),
    [({"data.validation": ""}, "validation"), ({"evaluate.every": "1 min"}, "steps or epochs")],
)
def test_the_choice_is_never_made_on_test_data_or_by_the_clock(memorizing, run_dir, change, words):
    assert words in programs.train(memorizing, run_dir, {**BEST, **change}, expect=78).stderr
