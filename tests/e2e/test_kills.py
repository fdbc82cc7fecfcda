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
    assert (run_dir / "previous").exists() == (undisturbed / "previous").exists()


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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("earlier", "start"),
    [(None, "resume"), ({"train.max_steps": 3}, "resume"), ({"run.seed": 7}, "auto")],
    ids=["first-start", "raised-limit", "automatic-fresh-start"],
)
def test_before_each_change_to_the_run_directory(earlier, start, job, tmp_path):
    """`earlier` is how the finished run that is already there differs from this one."""
    settings = {
        "run.start": start,
        "data.train": class_folders(tmp_path / "images", *jobs.quadrants(40)),
        "train.max_steps": 6,
        "checkpoint.every": "2 steps",
        "checkpoint.keep": 1,
        "summary.scalars": "1 step",
        "summary.variables": "2 steps",
        "evaluate.every": "3 steps",
    }
    before, undisturbed, run_dir = (tmp_path / name for name in ("before", "undisturbed", "run"))
    before.mkdir()
    if earlier:
        programs.train(job, before, settings | earlier)
    shutil.copytree(before, undisturbed)
    programs.train(job, undisturbed, settings)

    for nth in itertools.count(1):
        shutil.copytree(before, run_dir)
        with programs.cleaning_up():
            trap = {"LD_PRELOAD": programs.BUILD / "tests/libkill_at.so", "KILL_AT_CALL": str(nth)}
            first = programs.train(job, run_dir, settings, env=trap, expect=(0, -signal.SIGKILL))
            programs.train(job, run_dir, settings)
        assert_same_run(run_dir, undisturbed)
        if start == "auto":
            assert os.listdir(run_dir / "previous") == ["1"]
            assert_same_run(run_dir / "previous" / "1", before)
        if first.returncode == 0:
            break
        shutil.rmtree(run_dir)
    assert nth > 20
