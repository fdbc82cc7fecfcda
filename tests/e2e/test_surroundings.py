"""A daemon whose directory is taken away, whose disk is full, or that starts under limits."""

import os
import resource
import shutil
import signal
from pathlib import Path

import pytest

from support import checkpoints, jobs, programs
from support.control import ENDLESS, Connection
from support.programs import Daemon
from support.sources import class_folders

BUSY = ENDLESS | {"checkpoint.every": "5 steps", "checkpoint.keep": 1, "summary.scalars": "1 step"}
GONE = "was deleted or moved while the job ran"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def freeze(daemon):
    daemon.send(signal.SIGSTOP)
    os.waitpid(daemon.pid, os.WUNTRACED)


@pytest.mark.sanitize
@pytest.mark.parametrize("how", ["deleted", "moved"])
def test_a_daemon_leaves_alone_what_takes_the_place_of_its_directory(how, job, run_dir):
    pictures = class_folders("pictures", *jobs.quadrants(40))
    first = Daemon(job, run_dir, BUSY | {"data.train": pictures})
    first.wait_for_step(10)
    freeze(first)
    if how == "deleted":
        shutil.rmtree(run_dir)
    else:
        run_dir.rename("moved")
    second = Daemon(job, run_dir, ENDLESS)
    second.wait_for_step(1)
    second.ctl("checkpoint")
    freeze(second)
    before = contents(run_dir)

    class_folders("pictures", *jobs.quadrants(60, seed=3))
    first.send(signal.SIGHUP)  # which would import them
    first.send(signal.SIGCONT)
    log = first.wait(expect=74).stderr
    assert f"{run_dir} {GONE}" in log.splitlines()[-1]
    assert "/proc/" not in log
    assert contents(run_dir) == before
    second.send(signal.SIGCONT)
    assert "Stopped at step" in second.ctl("stop").stdout
    if how == "moved":
        status = programs.trainctl_json("status", "--run", "moved")
        assert (status["state"], GONE in status["error"]) == ("failed", True)
        assert checkpoints.checkpoint_steps("moved")[-1] == status["step"]


def test_a_paused_daemon_ends_too_and_makes_no_directory(job, run_dir):
    daemon = Daemon(job, run_dir, ENDLESS)
    daemon.wait_for_step(1)
    daemon.ctl("pause")
    with Connection(run_dir) as waiter:
        waiter.send("wait")
        run_dir.rename("moved")
        assert GONE in waiter.reply()["result"]["error"]
    daemon.wait(expect=74)
    assert not run_dir.exists()


def test_deleting_the_lock_file_lets_no_second_daemon_in(job, run_dir):
    first = Daemon(job, run_dir, ENDLESS)
    first.wait_for_step(1)
    freeze(first)
    (run_dir / "lock").unlink()
    assert "in use" in programs.train(job, run_dir, expect=78).stderr
    first.send(signal.SIGCONT)
    first.wait(expect=74)


def test_wait_tells_of_a_failure_that_the_disk_had_no_room_for(job, run_dir):
    daemon = Daemon(job, run_dir, ENDLESS)
    daemon.wait_for_step(1)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (100, 100))
    daemon.send(signal.SIGTERM)
    daemon.wait(expect=74)
    assert "no space left" in daemon.ctl("wait", expect=74).stderr
    assert daemon.status()["state"] == "failed"

    again = Daemon(job, run_dir, ENDLESS)
    again.wait_for_step(1)
    again.kill()
    again.ctl("wait", expect=69)


def test_a_hangup_that_was_ignored_stays_ignored(job, run_dir):
    daemon = Daemon(job, run_dir, ENDLESS, program=["nohup", *programs.command("trainerd")])
    daemon.wait_for_step(1)
    job.write_text(job.read_text().replace("= 0.01", "= 0.02"))
    daemon.send(signal.SIGHUP)
    daemon.ctl("checkpoint")  # orders are carried out in turn
    assert "learning_rate changed" not in daemon.stop().stderr


@pytest.mark.skipif("TRAINERD_LAUNCHER" in os.environ, reason="the limit would be the launcher's")
def test_a_job_that_fits_an_address_limit_fits_every_higher_one(job):
    settings = {"train.max_steps": 2, "run.threads": 2, "pipeline.num_threads": 2}
    for megabytes in range(200, 520, 10):
        limited = ["prlimit", f"--as={megabytes << 20}"]
        run_dir = Path(f"run-{megabytes}")
        Daemon(job, run_dir, settings, program=[*limited, *programs.command("trainerd")]).wait()
        programs.run([*limited, *programs.command("trainctl", "evaluate", "--run", run_dir)])
