"""Both of TensorBoard's loaders serve a run, and a resumed run as one clean curve."""

import shutil

import pytest

from support import checkpoints, events, jobs, programs, wire
from support.tensorboard import LOADERS, PATIENCE_S, TensorBoard

CURVES = [("train", "loss"), ("train", "hidden/weights/mean"), ("test", "accuracy")]
ENDLESS = {"train.max_steps": 10**9}


def start_and_pass(job, run_dir, step):
    daemon = programs.Daemon(job, run_dir, ENDLESS)
    daemon.wait_for_step(step)
    return daemon


def kill_after_logging_past_a_checkpoint(job, run_dir):
    """Returns a step beyond all that is logged."""
    for _ in range(20):  # a new best checkpoint may catch up with the events
        daemon = start_and_pass(job, run_dir, 20)
        daemon.ctl("checkpoint")
        later = checkpoints.checkpoint_steps(run_dir)[-1] + 20
        programs.wait_until(lambda step=later: last_step(run_dir / "test") > step, "later events")
        daemon.kill()
        if last_step(run_dir / "test") > checkpoints.checkpoint_steps(run_dir)[-1]:
            return last_step(run_dir / "train") + 15
        shutil.rmtree(run_dir)
    raise AssertionError("no kill left events beyond the last checkpoint")


def last_step(folder):
    return max((wire.last(event, 2) for event in events.read_events(folder)), default=0)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The same job undisturbed, stopped and resumed, and killed and resumed; and their length."""
    folder = tmp_path_factory.mktemp("loaders")
    layers = {  # wide, so that few steps pass between two commands
        "hidden": {"type": "dense", "units": 20000, "activation": "relu"},
        "logits": {"type": "dense", "units": jobs.CLASSES},
    }
    job = jobs.classifier_job(
        folder,
        layers,
        train={"learning_rate": 0.0001},
        evaluate={"every": "7 steps"},
        checkpoint={"every": "never"},
        summary={"scalars": "1 step", "variables": "3 steps", "flush": "5 steps"},
    )
    logdir = folder / "runs"
    start_and_pass(job, logdir / "stopped", 20).stop()
    steps = max(
        checkpoints.checkpoint_steps(logdir / "stopped")[-1] + 15,
        kill_after_logging_past_a_checkpoint(job, logdir / "killed"),
    )
    for name in ("whole", "stopped", "killed"):
        programs.train(job, logdir / name, {"train.max_steps": steps})
    return logdir, steps


@pytest.fixture(scope="module", params=LOADERS)
def board(request, runs):
    logdir, steps = runs
    with programs.cleaning_up():
        board = TensorBoard(logdir, request.param)
        for name in ("whole", "stopped", "killed"):
            for stream, tag in CURVES:
                board.wait_for_step(f"{name}/{stream}", tag, steps - (tag == "loss"))
        yield board


def test_scalars_are_served_as_written(runs, board):
    logdir, steps = runs
    assert [step for step, _ in board.curve("whole/train", "loss")] == list(range(steps))
    for stream in ("train", "test"):
        written = events.scalars(logdir / "whole" / stream)
        assert board.get("plugin/scalars/tags")[f"whole/{stream}"].keys() == written.keys()
        for tag, points in written.items():
            assert board.curve(f"whole/{stream}", tag) == points, tag


@pytest.mark.parametrize("name", ["stopped", "killed"])
def test_a_resumed_run_is_one_clean_curve(runs, board, name):
    assert len(list((runs[0] / name / "train").glob("*tfevents*"))) == 2
    for stream, tag in CURVES:
        assert board.curve(f"{name}/{stream}", tag) == board.curve(f"whole/{stream}", tag), tag


@pytest.mark.parametrize("name", ["whole", "stopped", "killed"])
def test_the_other_dashboards_have_their_data(board, name):
    run = f"{name}/train"
    assert "hidden/weights/histogram" in board.get("plugin/histograms/tags")[run]
    assert "input/image/0" in board.get("plugin/images/tags")[run]
    assert "[layer hidden]" in board.get("plugin/text/text", run=run, tag="job")[-1]["text"]
    assert b'name: "hidden/Relu"' in board.fetch("plugin/graphs/graph", run=run)


def test_hparams_show_the_settings_of_the_last_start(runs, board):
    def rows():
        request = '{"sliceSize": 9, "allowedStatuses": ["STATUS_SUCCESS"]}'
        groups = board.get("plugin/hparams/session_groups", request=request)["sessionGroups"]
        return len(groups) == 3 and groups

    for row in programs.wait_until(rows, "three finished runs", PATIENCE_S):
        assert row["hparams"]["train.max_steps"] == runs[1]
