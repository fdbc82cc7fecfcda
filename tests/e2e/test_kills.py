"""Whenever SIGKILL strikes, the next start leaves what an undisturbed run would have left."""

import itertools
import os
import random
import shutil
import signal
import time

import pytest

from support import checkpoints, events, jobs, programs
from support.sources import class_folders


@pytest.fixture
def job(tmp_path):
    return jobs.stateful_job(tmp_path)


def checkpoint_files(run_dir):
    folder = run_dir / "checkpoints"
    return sorted(path.name for path in folder.iterdir()), (folder / "checkpoint").read_text()


def assert_same_run(run_dir, undisturbed):
    assert checkpoint_files(run_dir) == checkpoint_files(undisturbed)
    checkpoints.assert_same_bits(run_dir, undisturbed)
    for folder, tag in (("train", "loss"), ("train", "conv/weights/mean"), ("test", "loss")):
        assert events.scalars(run_dir / folder)[tag] == events.scalars(undisturbed / folder)[tag]
    assert len(list(run_dir.glob("previous/*"))) == len(list(undisturbed.glob("previous/*")))


def run_with_kills(job, run_dir, settings, kills, longest_seconds, rng):
    """Kills the job at random moments until it finishes, and returns how many kills struck."""
    for struck in range(kills):
        with programs.cleaning_up():
            daemon = programs.Daemon(job, run_dir, settings)
            time.sleep(rng.uniform(0, longest_seconds))
            if daemon.returncode is not None:
                daemon.wait()
                return struck
            daemon.kill()
    programs.train(job, run_dir, settings)
    return kills


def test_at_random_moments(job, tmp_path):
    """Each round imports anew, and saves and prunes all the time. TRAINERD_KILLS sets how many."""
    images = class_folders(tmp_path / "images", *jobs.quadrants(1200))
    settings = {
        "data.train": images,
        "train.max_steps": 300,
        "checkpoint.every": "5 steps",
        "checkpoint.keep": 1,
        "summary.scalars": "1 step",
        "summary.variables": "50 steps",
        "evaluate.every": "1 epoch",
    }
    undisturbed = tmp_path / "undisturbed"
    start = time.monotonic()
    programs.train(job, undisturbed, settings)
    longest = (time.monotonic() - start) / 4

    rng, left = random.Random(1), int(os.environ.get("TRAINERD_KILLS", "30"))
    while left > 0:
        run_dir = tmp_path / f"killed-{left}"
        left -= max(1, run_with_kills(job, run_dir, settings, min(left, 15), longest, rng))
        assert_same_run(run_dir, undisturbed)


SHORT = {
    "train.max_steps": 6,
    "checkpoint.every": "2 steps",
    "checkpoint.keep": 1,
    "summary.scalars": "1 step",
    "summary.variables": "2 steps",
    "evaluate.every": "3 steps",
}


def each_kill(job, before, settings, *args):
    """Copies of `before` where the job was killed before its first change, its second, ..."""
    run_dir = before.with_name("killed")
    for nth in itertools.count(1):
        shutil.copytree(before, run_dir)
        trap = {"LD_PRELOAD": programs.BUILD / "tests/libkill_at.so", "KILL_AT_CALL": str(nth)}
        with programs.cleaning_up():
            ended = programs.train(
                job, run_dir, settings, *args, env=trap, expect=(0, -signal.SIGKILL)
            )
            if ended.returncode == 0:
                break
            yield run_dir
        shutil.rmtree(run_dir)
    assert nth > 20


@pytest.fixture
def before(tmp_path):
    (tmp_path / "before").mkdir()
    return tmp_path / "before"


def evaluation(run_dir):
    """Of the model in use."""
    report = programs.trainctl_json("evaluate", "--run", run_dir)
    return report["step"], report["loss"]


def run_undisturbed(job, before, settings, *args):
    run_dir = shutil.copytree(before, before.with_name("undisturbed"))
    programs.train(job, run_dir, settings, *args)
    return run_dir


@pytest.mark.slow
@pytest.mark.parametrize(
    ("earlier", "start"),
    [(None, "resume"), ({"train.max_steps": 3}, "resume"), ({"run.seed": 7}, "auto")],
    ids=["first-start", "raised-limit", "automatic-fresh-start"],
)
def test_before_each_change_to_the_run_directory(earlier, start, job, before):
    """`earlier` is how the finished run that is already there differs from this one."""
    images = class_folders(job.parent / "images", *jobs.quadrants(40))
    settings = SHORT | {"run.start": start, "data.train": images}
    if earlier:
        programs.train(job, before, settings | earlier)
    undisturbed = run_undisturbed(job, before, settings)
    finished = {evaluation(before), evaluation(undisturbed)} if start == "auto" else None
    for run_dir in each_kill(job, before, settings):
        assert not finished or evaluation(run_dir) in finished
        programs.train(job, run_dir, settings)
        assert not (run_dir / "in-use").exists()
        assert_same_run(run_dir, undisturbed)
        if start == "auto":
            assert_same_run(run_dir / "previous" / "1", before)


@pytest.mark.slow
def test_a_warm_start_stays_warm_once_it_has_moved_anything(job, before):
    programs.train(job, before, SHORT)
    undisturbed = run_undisturbed(job, before, SHORT, "--warm")
    for run_dir in each_kill(job, before, SHORT, "--warm"):
        moved = any(run_dir.glob("previous/*"))
        programs.train(job, run_dir, SHORT)
        assert_same_run(run_dir, undisturbed if moved else before)
        assert not (run_dir / "warm-start").exists()


@pytest.mark.slow
def test_a_run_that_is_replaced_lists_its_newest_checkpoint(job, before):
    for run_dir in each_kill(job, before, SHORT):
        steps = checkpoints.checkpoint_steps(run_dir)
        programs.train(job, run_dir, {"train.max_steps": 0}, "--fresh")
        if steps:
            assert checkpoints.checkpoint_steps(run_dir / "previous" / "1") == steps
            assert checkpoints.variables(run_dir / "previous" / "1")["global_step"] == steps[-1]


def test_warm_passes_over_earlier_runs_that_died_before_a_checkpoint(job, before):
    programs.train(job, before, SHORT)
    undisturbed = run_undisturbed(job, before, SHORT, "--warm")
    for _ in range(2):
        programs.train(job, before, SHORT, "--fresh")
        shutil.rmtree(before / "checkpoints")
    programs.train(job, before, SHORT, "--warm")
    checkpoints.assert_same_bits(before, undisturbed)
