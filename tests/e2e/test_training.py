"""What a run logs, evaluates and keeps, and how it ends when things go wrong."""

import re
import resource

import numpy as np
import pytest

from support import checkpoints, events, jobs, programs


def steps_of(run_dir, folder, tag):
    return [step for step, _ in events.summary_values(run_dir / folder)[tag]]


@pytest.mark.sanitize
def test_batches_are_logged_at_0_to_n_less_1_and_weights_at_0_to_n(job, run_dir):
    every = {
        f"summary.{kind}": "1 step" for kind in ("scalars", "variables", "activations", "images")
    }
    programs.train(job, run_dir, every | {"evaluate.every": "1 step", "train.max_steps": 4})
    for tag in (
        "loss",
        "accuracy",
        "learning_rate",
        "steps_per_second",
        "hidden/pre_activations",
        "hidden/activations",
        "input/image/0",
        "input_producer/fraction_of_32_full",
        "shuffle_batch/fraction_over_100_of_100_full",
    ):
        assert steps_of(run_dir, "train", tag) == [0, 1, 2, 3], tag
    for tag in ("hidden/weights/mean", "logits/biases/histogram"):
        assert steps_of(run_dir, "train", tag) == [0, 1, 2, 3, 4], tag
    assert steps_of(run_dir, "test", "accuracy") == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("limit", [{}, {"train.max_steps": "", "pipeline.num_epochs": 5}])
def test_timed_summaries_include_the_first_batch_and_the_last(limit, job, run_dir):
    programs.train(job, run_dir, limit | {"summary.images": "60 min"})
    assert steps_of(run_dir, "train", "input/image/0") == [0, 99]


def test_an_epoch_interval_fires_at_the_first_step_that_reaches_the_boundary(job, run_dir):
    settings = {"pipeline.batch_size": 30, "train.max_steps": 60, "log.every": "1 epoch"}
    log = programs.train(job, run_dir, settings).stderr
    found = re.findall(r"^Step (\d+): loss = \d+\.\d+ \(\d\.\d+ sec\)$", log, re.MULTILINE)
    assert list(map(int, found)) == [0, 14, 27, 40, 54]


def test_the_training_loss_is_the_sum_of_its_parts(job, run_dir):
    programs.train(job, run_dir, {"train.l2": 0.01, "summary.scalars": "10 steps"})
    logged = events.scalars(run_dir / "train")
    loss, entropy, l2 = (
        np.array(logged[tag])[:, 1] for tag in ("loss", "loss/cross_entropy", "loss/l2")
    )
    assert (l2 > 0.05).all()
    np.testing.assert_allclose(loss, entropy + l2, rtol=1e-6)


@pytest.mark.parametrize("limit", [{}, {"train.max_steps": "", "pipeline.num_epochs": 5}])
def test_a_finished_run_ends_with_all_of_the_test_set(limit, job, run_dir):
    settings = limit | {"evaluate.every": "50 steps", "evaluate.examples": 10}
    log = programs.train(job, run_dir, settings).stderr
    assert re.findall(r"step (\d+):.* on (\d+) examples", log) == [
        ("0", "10"),
        ("50", "10"),
        ("100", "100"),
    ]
    assert steps_of(run_dir, "test", "loss") == [0, 50, 100]


def test_validation_is_watched_and_test_is_kept_for_the_end(job, run_dir):
    programs.train(
        job, run_dir, {"data.validation": "train.tfrecords", "evaluate.every": "40 steps"}
    )
    assert steps_of(run_dir, "validation", "loss") == [0, 40, 80, 100]
    assert steps_of(run_dir, "test", "loss") == [100]


@pytest.fixture
def overfitting(job):
    """A third of the test labels are wrong, so the test loss falls and then rises."""
    images, labels = jobs.quadrants(100, seed=2)
    labels[::3] = (labels[::3] + 1) % jobs.CLASSES
    jobs.write_labelled(job.parent / "test.tfrecords", images, labels)
    return {"evaluate.every": "10 steps", "checkpoint.every": "10 steps", "checkpoint.keep": 2}


def test_the_best_checkpoint_is_kept_beside_the_newest(job, run_dir, overfitting):
    programs.train(job, run_dir, overfitting | {"train.max_steps": 300})
    best, _ = min(events.scalars(run_dir / "test")["loss"], key=lambda point: point[1])
    assert 0 < best < 250
    assert checkpoints.checkpoint_steps(run_dir) == [best, 290, 300]
    assert programs.trainctl_json("status", "--run", run_dir)["best_step"] == best


def test_patience_ends_the_run_at_the_same_step_however_it_got_there(
    job, run_dir, overfitting, tmp_path
):
    patient = overfitting | {"evaluate.patience": 3, "train.max_steps": 1000}
    programs.train(job, run_dir, patient)
    status = programs.trainctl_json("status", "--run", run_dir)
    assert status["state"] == "finished"
    assert status["step"] == status["best_step"] + 30

    other = tmp_path / "other"
    for steps in (status["best_step"] + 3, status["step"] - 10, 1000):
        programs.train(job, other, patient | {"train.max_steps": steps})
    checkpoints.assert_same_bits(run_dir, other)


def test_measuring_a_finished_run_again_changes_no_checkpoint(job, run_dir, overfitting):
    patient = overfitting | {"evaluate.patience": 3, "train.max_steps": 1000}
    programs.train(job, run_dir, patient)
    steps, before = checkpoints.checkpoint_steps(run_dir), checkpoints.variables(run_dir)
    programs.train(job, run_dir, patient | {"data.test": "train.tfrecords"})
    status = programs.trainctl_json("status", "--run", run_dir)
    assert (status["test"]["examples"], status["best_step"]) == (400, steps[0])
    assert checkpoints.checkpoint_steps(run_dir) == steps
    assert np.array_equal(checkpoints.variables(run_dir)["logits/biases"], before["logits/biases"])


def test_a_cosine_keeps_the_limit_of_its_first_start(job, run_dir):
    cosine = {"train.schedule": "cosine", "train.max_steps": "", "summary.scalars": "1 step"}
    assert "warning" not in programs.train(job, run_dir, cosine | {"pipeline.num_epochs": 2}).stderr
    log = programs.train(job, run_dir, cosine | {"pipeline.num_epochs": 3}).stderr
    assert log.count("the cosine schedule reached 0 at step 40") == 1
    rates = dict(events.scalars(run_dir / "train")["learning_rate"])
    assert [rates[0], rates[20], rates[40], rates[59]] == pytest.approx([0.01, 0.005, 0, 0])


def test_what_is_left_to_the_data_is_settled_once(job, run_dir):
    """`auto` and `balanced` equal their numbers written out, even after the data has changed."""
    images, labels = jobs.quadrants(400, seed=1)
    labels[labels == 3] = np.resize([3, 0], 100)
    counts = np.bincount(labels)
    pixels = images / 255
    written = {
        "input.mean": f"{pixels.mean():.9g}",
        "input.stddev": f"{pixels.std():.9g}",
        "train.class_weights": " ".join(f"{400 / 4 / count:.9g}" for count in counts),
    }
    automatic = {"input.mean": "auto", "input.stddev": "auto", "train.class_weights": "balanced"}
    for data, steps in ((images, 10), (images // 2, 20)):
        jobs.write_labelled(job.parent / "train.tfrecords", data, labels)
        for name, settings in (("written", written), ("automatic", automatic)):
            programs.train(job, run_dir / name, settings | {"train.max_steps": steps})
    ours, expected = (checkpoints.variables(run_dir / name) for name in ("automatic", "written"))
    np.testing.assert_allclose(ours["logits/weights"], expected["logits/weights"], atol=1e-4)


def test_a_start_points_out_data_sorted_by_class(job, run_dir):
    assert "warning" not in programs.train(job, run_dir / "mixed").stderr
    images, labels = jobs.quadrants(4000)
    order = np.argsort(labels, kind="stable")
    jobs.write_labelled(job.parent / "train.tfrecords", images[order], labels[order])
    assert re.search("warning: .*sorted", programs.train(job, run_dir / "sorted").stderr)


def test_a_diverged_model_is_never_saved(job, run_dir):
    settings = {"train.optimizer": "sgd", "checkpoint.keep": 1}
    programs.train(job, run_dir, settings)
    good = checkpoints.variables(run_dir)
    wild = settings | {"train.learning_rate": 1e38, "train.max_steps": 200}
    assert "diverged" in programs.train(job, run_dir, wild, expect=65).stderr
    assert np.array_equal(checkpoints.variables(run_dir)["logits/weights"], good["logits/weights"])
    assert programs.trainctl("wait", "--run", run_dir, expect=65)
    programs.train(job, run_dir, settings | {"train.max_steps": 200})


def limit_file_size(daemon, size):
    """To the job, this is a full disk."""
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@pytest.fixture
def cramped(job, run_dir):
    """A running job with one good checkpoint, whose next ones do not fit."""
    settings = {"train.max_steps": "", "layer.hidden.units": 400, "evaluate.every": "never"}
    daemon = programs.Daemon(job, run_dir, settings | {"checkpoint.keep": 1})
    daemon.wait_for_step(1)
    daemon.ctl("checkpoint")
    limit_file_size(daemon, 200_000)
    return daemon


@pytest.mark.sanitize
def test_a_failed_save_shows_in_the_status_and_is_tried_again(cramped, run_dir):
    before = checkpoints.checkpoint_steps(run_dir)
    assert "File too large" in cramped.ctl("checkpoint", expect=74).stderr
    status = cramped.status()
    assert status["state"] == "running"
    assert "File too large" in status["write_error"]
    assert checkpoints.checkpoint_steps(run_dir) == before
    assert checkpoints.variables(run_dir)["global_step"] == before[-1]

    limit_file_size(cramped, resource.RLIM_INFINITY)
    cramped.wait_for(lambda status: status["write_error"] is None, "the save to succeed")
    assert checkpoints.checkpoint_steps(run_dir)[-1] > before[-1]
    cramped.stop()


def test_a_large_model_is_saved_as_it_was_when_the_first_attempt_failed(job, run_dir, tmp_path):
    """It is too large to be copied for a first attempt, and trains on before the second."""
    settings = {"layer.hidden.units": 90_000, "pipeline.batch_size": 2, "evaluate.every": "never"}
    settings |= {"train.optimizer": "adam", "summary.variables": "never"}
    daemon = programs.Daemon(job, run_dir, settings | {"train.max_steps": ""})
    daemon.wait_for_step(1)
    daemon.ctl("pause")
    limit_file_size(daemon, 1_000_000)
    daemon.ctl("checkpoint", expect=74)
    step = daemon.status()["step"]
    daemon.ctl("resume")
    daemon.wait_for_step(step + 1)
    daemon.ctl("pause")
    limit_file_size(daemon, resource.RLIM_INFINITY)
    daemon.wait_for(lambda status: status["write_error"] is None, "the save to succeed")
    late = checkpoints.variables(run_dir)
    daemon.stop()

    programs.train(job, tmp_path / "direct", settings | {"train.max_steps": step})
    direct = checkpoints.variables(tmp_path / "direct")
    assert late["global_step"] == step
    assert 3 * direct["hidden/weights"].nbytes > 64 << 20
    assert np.array_equal(late["hidden/weights"], direct["hidden/weights"])


def test_a_lost_final_save_fails_the_job(cramped, run_dir):
    before = checkpoints.variables(run_dir)["global_step"]
    cramped.ctl("stop", expect=74)
    assert "final checkpoint is lost" in cramped.wait(expect=74).stderr
    assert checkpoints.variables(run_dir)["global_step"] == before


def test_a_model_beyond_the_memory_is_refused(job, run_dir):
    log = programs.train(
        job,
        run_dir,
        {"layer.hidden.units": 10**6, "pipeline.batch_size": 10**6, "pipeline.capacity": ""},
        expect=78,
    ).stderr
    assert "memory" in log
