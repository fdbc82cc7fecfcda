"""An edit is never silently ignored, and a run is never lost."""

import os
from pathlib import Path

import numpy as np
import pytest

from support import checkpoints, events, jobs, programs
from support.sources import class_folders


def files_of(run_dir):
    folders = (run_dir / name for name in ("checkpoints", "train", "test"))
    return {path: path.read_bytes() for folder in folders for path in folder.iterdir()}


@pytest.fixture
def finished(job, run_dir):
    programs.train(job, run_dir)
    return files_of(run_dir)


def test_a_finished_job_exits_at_once_even_without_its_data(job, run_dir, finished):
    (job.parent / "train.tfrecords").unlink()
    assert "already finished" in programs.train(job, run_dir).stderr
    assert files_of(run_dir) == finished
    status = programs.trainctl_json("status", "--run", run_dir)
    assert (status["state"], status["step"], status["test"]["examples"]) == ("finished", 100, 100)
    assert (status["epoch"], status["learning_rate"]) == (5, 0.01)


def test_a_start_that_takes_no_step_keeps_the_epoch(job, run_dir):
    short = {"train.max_steps": 6, "run.threads": 1}
    programs.train(job, run_dir, short)
    for source in ("train.tfrecords", "test.tfrecords") * 10:
        log = programs.train(job, run_dir, short | {"data.test": source}).stderr
        assert log.splitlines()[-1] == "Done training for 0.3 epochs, 6 steps."


def test_a_finished_job_names_the_limit_that_holds_it(job, run_dir):
    one_epoch = {"pipeline.num_epochs": 1}
    programs.train(job, run_dir, one_epoch | {"train.max_steps": 3})
    again = programs.train(job, run_dir, one_epoch | {"train.max_steps": 3})
    assert "by train.max_steps" in again.stderr
    programs.train(job, run_dir, one_epoch)
    again = programs.train(job, run_dir, one_epoch | {"train.max_steps": 500})
    assert "by pipeline.num_epochs" in again.stderr


def test_a_renamed_class_is_explained(job, run_dir):
    class_folders("pictures", *jobs.quadrants(80))
    settings = {"data.train": "pictures", "data.test": ""}
    programs.train(job, run_dir, settings)
    first = min(Path("pictures").iterdir())
    first.rename("pictures/zebra")
    further = settings | {"train.max_steps": 200}
    assert (
        '"zebra" is new, but a run keeps' in programs.train(job, run_dir, further, expect=65).stderr
    )
    log = programs.train(job, run_dir, settings, "--warm").stderr
    assert f'output 0 was trained for the class "{first.name}"' in log


def test_what_changed_is_printed(job, run_dir, finished):
    changes = {"train.max_steps": 120, "train.learning_rate": 0.005, "pipeline.capacity": 300}
    log = programs.train(job, run_dir, changes).stderr
    assert "train.max_steps changed from 100 to 120" in log
    assert "train.learning_rate changed from 0.01 to 0.005" in log
    assert "pipeline.capacity changed from 200 to 300" in log


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("layer.hidden.units", 8),
        ("train.optimizer", "sgd"),
        ("pipeline.batch_size", 10),
        ("run.seed", 9),
        ("train.learning_rate", 0.5),
        ("data.train", "test.tfrecords"),
    ],
)
def test_an_edit_that_cannot_apply_is_refused(key, value, job, run_dir, finished):
    error = programs.train(job, run_dir, {key: value}, expect=78).stderr.splitlines()[-1]
    assert all(word in error for word in (key, "--fresh", "--warm"))
    assert files_of(run_dir) == finished


def test_a_new_rate_is_refused_when_the_epochs_have_run_out(job, run_dir):
    epochs = {"pipeline.num_epochs": 1}
    programs.train(job, run_dir, epochs)
    programs.train(job, run_dir, epochs | {"train.learning_rate": 0.5}, expect=78)


def test_new_test_data_is_evaluated_for_a_finished_job(job, run_dir, finished):
    programs.train(job, run_dir, {"data.test": "train.tfrecords"})
    assert programs.trainctl_json("status", "--run", run_dir)["test"]["examples"] == 400
    steps = [step for step, _ in events.scalars(run_dir / "test")["loss"]]
    assert steps.count(100) == 1


def test_a_project_folder_can_move(tmp_path):
    every = {"evaluate.every": "10 steps"}
    for name, steps in (("still", 100), ("a", 30)):
        job = jobs.classifier_job(name, train={"init_from": "base/checkpoints/model.ckpt-5"})
        programs.train(job, f"{name}/base", {"train.init_from": "", "train.max_steps": 5})
        programs.train(job, f"{name}/run", every | {"train.max_steps": steps})
    (tmp_path / "a").rename("b")
    programs.train("b/job.conf", "b/run", every)
    checkpoints.assert_same_bits("b/run", "still/run")
    (tmp_path / "b").rename("c")
    for start in ("resume", "auto"):
        log = programs.train("c/job.conf", "c/run", every | {"run.start": start}).stderr
        assert "already finished" in log


def test_the_best_score_is_forgotten_when_the_test_data_changes(job, run_dir, finished):
    images, labels = jobs.quadrants(100, seed=2)
    jobs.write_labelled(job.parent / "test.tfrecords", images, (labels + 1) % jobs.CLASSES)
    programs.train(job, run_dir, {"train.max_steps": 110})
    assert programs.trainctl_json("status", "--run", run_dir)["best_step"] == 110


@pytest.mark.sanitize
def test_fresh_keeps_every_earlier_run(job, run_dir, finished):
    first = checkpoints.variables(run_dir)
    for units in (8, 12):
        programs.train(job, run_dir, {"layer.hidden.units": units}, "--fresh")
    assert sorted(path.name for path in (run_dir / "previous").iterdir()) == ["1", "2"]
    kept = checkpoints.variables(run_dir / "previous" / "1")
    assert np.array_equal(kept["hidden/weights"], first["hidden/weights"])
    assert events.scalars(run_dir / "previous" / "2" / "test")["accuracy"]
    assert checkpoints.variables(run_dir)["hidden/weights"].shape == (64, 12)


def test_a_fresh_start_that_cannot_run_moves_nothing(job, run_dir, finished):
    programs.train(job, run_dir, {"data.train": "missing.tfrecords"}, "--fresh", expect=65)
    programs.train(job, run_dir, {"layer.logits.units": 3}, "--fresh", expect=78)
    programs.train(job, run_dir, {"input.feature": "typo"}, "--fresh", expect=65)
    assert files_of(run_dir) == finished


def test_a_move_that_was_cut_short_is_completed(job, run_dir, finished):
    staging = run_dir / "previous" / "moving"
    staging.mkdir(parents=True)
    (run_dir / "checkpoints").rename(staging / "checkpoints")
    assert programs.train(job, run_dir).stderr.splitlines()[0].endswith("step 0")
    checkpoints.assert_same_bits(run_dir, run_dir / "previous" / "1")
    assert events.scalars(run_dir / "previous" / "1" / "train")["loss"]


def test_warm_keeps_the_layers_that_still_fit(job, run_dir, finished):
    old = checkpoints.variables(run_dir)
    wider = {"target.classes": 5, "layer.logits.units": 5, "train.max_steps": 0}
    programs.train(job, run_dir, wider, "--warm")
    new = checkpoints.variables(run_dir)
    assert np.array_equal(new["hidden/weights"], old["hidden/weights"])
    assert new["logits/weights"].shape == (16, 5)
    assert new["global_step"] == 0
    assert not new["hidden/weights/Adam"].any()


def test_auto_starts_afresh_only_when_the_job_or_the_data_has_changed(job, run_dir):
    auto = {"run.start": "auto"}
    programs.train(job, run_dir, auto)
    (job.parent / "train.tfrecords").touch()
    programs.train(job, run_dir, auto | {"run.threads": 1})
    assert not (run_dir / "previous").exists()

    jobs.write_labelled(job.parent / "train.tfrecords", *jobs.quadrants(400, seed=7))
    assert "data has changed" in programs.train(job, run_dir, auto).stderr
    assert "job has changed" in programs.train(job, run_dir, auto | {"train.l2": 0.1}).stderr
    assert sorted(path.name for path in (run_dir / "previous").iterdir()) == ["1", "2"]


def test_a_set_value_lasts_until_the_jobs_own_changes(job, run_dir):
    endless = {"train.max_steps": ""}

    def rate_after_start(settings):
        daemon = programs.Daemon(job, run_dir, endless | settings)
        rate = daemon.wait_for_state("running")["learning_rate"]
        daemon.ctl("set", "train.learning_rate=0.003")
        daemon.stop()
        return rate

    assert rate_after_start({}) == 0.01
    assert rate_after_start({}) == 0.003
    assert rate_after_start({"train.learning_rate": 0.02}) == 0.02


def test_the_events_of_another_job_that_never_saved_are_kept(job, run_dir):
    unsaved = {"evaluate.every": "never", "train.optimizer": "sgd"}
    programs.train(job, run_dir, unsaved | {"train.learning_rate": 1e30}, expect=65)
    programs.train(job, run_dir, unsaved)
    assert events.scalars(run_dir / "previous" / "1" / "train")["loss"][0][0] == 0


def test_a_resume_does_not_import_again(job, run_dir):
    folders = {"data.train": class_folders("pictures", *jobs.quadrants(40))}
    assert "Imported" in programs.train(job, run_dir, folders | {"train.max_steps": 5}).stderr
    assert "Imported" not in programs.train(job, run_dir, folders).stderr


def test_data_in_a_folder_of_the_run_is_refused(job):
    class_folders("train", *jobs.quadrants(40))
    log = programs.train(job, ".", {"data.train": "train"}, "--fresh", expect=78).stderr
    assert "[run] dir of its own" in log
    assert len(list(Path("train").rglob("*.*"))) == 40


def test_a_checkpoint_that_may_not_be_read_is_not_taken_for_damaged(job, run_dir):
    programs.train(job, run_dir, {"train.max_steps": 40, "checkpoint.every": "20 steps"})
    (run_dir / "checkpoints" / "model.ckpt-40.index").chmod(0)
    bound = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    daemon = programs.Daemon(job, run_dir, program=[*bound, *programs.command("trainerd")])
    assert "Permission denied" in daemon.wait(expect=65).stderr
    assert checkpoints.checkpoint_steps(run_dir)[-1] == 40
