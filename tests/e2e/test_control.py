"""trainctl's control commands and the daemon's signals, on a real job."""

import json
import os
import pty
import re
import resource
import signal
import time
from pathlib import Path

import pytest

from support import programs
from support.control import ENDLESS, Connection
from support.programs import Daemon, Process, trainctl, trainctl_json

DESIGNED_MEMBERS = {
    *("state", "error", "step", "epoch", "loss", "steps_per_second", "eta_seconds", "queue"),
    *("input_wait_fraction", "last_checkpoint", "skipped_records", "kernels", "logdir", "test"),
}


@pytest.fixture
def daemon(job, run_dir):
    running = Daemon(job, run_dir, ENDLESS)
    running.wait_for_step(10)
    return running


def saved_step(prefix):
    assert Path(f"{prefix}.index").exists()
    return int(prefix.rsplit("-", 1)[1])


def start_waiting(run_dir, *args, **popen):
    return Process(programs.command("trainctl", "wait", "--run", run_dir, *args), **popen)


def test_status_of_a_running_job(daemon, run_dir):
    status = daemon.wait_for(lambda s: s["input_wait_fraction"] is not None, "a measured rate")
    assert set(status) >= DESIGNED_MEMBERS
    assert (status["state"], status["pid"], status["exit_status"]) == ("running", daemon.pid, None)
    text = daemon.ctl("status").stdout
    assert re.search(r"State: running.*Progress: step \d+.*steps/s", text, re.S)
    assert re.search(r"Bottleneck: (input|compute) .*queue \d+ of 200", text)
    assert f"Logdir: {run_dir}\n" in text


def test_every_member_of_the_status_is_documented(daemon):
    page = (programs.ROOT / "systemd/man/trainerd-run.5.scd").read_text()
    assert [member for member in daemon.status() if f"*{member}*" not in page] == []


def test_status_of_a_finished_job_is_its_file(job, run_dir):
    programs.train(job, run_dir)
    status = trainctl_json("status", "--run", run_dir)
    assert status == json.loads((run_dir / "status.json").read_text())
    assert (status["state"], status["step"], status["exit_status"]) == ("finished", 100, 0)
    text = trainctl("status", "--run", run_dir).stdout
    assert "100%, step 100 of 100" in text
    assert "accuracy" in text
    assert not (run_dir / "control.sock").exists()


def test_the_status_file_keeps_up(daemon, run_dir):
    step = daemon.status()["step"]
    path = run_dir / "status.json"
    programs.wait_until(
        lambda: path.exists() and (json.loads(path.read_text())["step"] or 0) > step, "a new status"
    )


def test_a_killed_job_is_dead(daemon, job, run_dir):
    waiting = start_waiting(run_dir)
    saved = trainctl_json("checkpoint", "--run", run_dir)
    daemon.kill()
    waiting.wait(69)
    status = daemon.status()
    assert status["state"] == "dead"
    assert status["last_checkpoint"] == saved["checkpoint"]
    assert status["step"] >= saved["step"]
    assert set(status) >= DESIGNED_MEMBERS
    for command in ("wait", "checkpoint", "pause", "resume", "reload"):
        daemon.ctl(command, expect=69)
    assert "dead" in daemon.ctl("stop").stdout
    Daemon(job, run_dir, ENDLESS).wait_for_state("running")


@pytest.mark.sanitize
def test_stop_saves_and_frees_the_run(daemon, job, run_dir):
    status = trainctl_json("stop", "--run", run_dir)
    assert status["state"] == "stopped"
    assert saved_step(status["last_checkpoint"]) == status["step"]
    assert not (run_dir / "control.sock").exists()
    programs.train(job, run_dir, {"train.max_steps": status["step"] + 1})
    daemon.wait()
    assert "Not running" in daemon.ctl("stop").stdout


def test_stop_fails_if_the_save_is_lost(daemon):
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (4096, 4096))
    assert "File too large" in daemon.ctl("stop", expect=74).stderr
    daemon.wait(74)
    daemon.ctl("wait", expect=74)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_signals_stop(daemon, number):
    while daemon.returncode is None:  # repeated, even during the exit, they change nothing
        daemon.send(number)
        time.sleep(0.001)
    daemon.wait()
    status = daemon.status()
    assert status["state"] == "stopped"
    assert saved_step(status["last_checkpoint"]) == status["step"]


def test_checkpoint_prints_its_path(daemon):
    assert saved_step(daemon.ctl("checkpoint").stdout.strip()) >= 10


def context_switches(pid):
    text = "".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status"))
    return sum(map(int, re.findall(r"ctxt_switches:\s*(\d+)", text)))


@pytest.mark.sanitize
def test_pause_and_resume(daemon):
    daemon.ctl("pause")
    daemon.ctl("pause")
    paused = daemon.status()
    assert paused["state"] == "paused"
    assert saved_step(daemon.ctl("checkpoint").stdout.strip()) == paused["step"]
    daemon.ctl("resume")
    daemon.wait_for_step(paused["step"] + 1)
    daemon.ctl("pause")
    daemon.stop()


@pytest.mark.slow
def test_a_paused_job_never_wakes(job, run_dir):
    daemon = Daemon(job, run_dir, {**ENDLESS, "checkpoint.every": "0.1 s"})
    daemon.wait_for_step(10)
    daemon.ctl("pause")

    def slept():
        before = context_switches(daemon.pid)
        time.sleep(2.5)
        return context_switches(daemon.pid) == before

    programs.wait_until(slept, "a quiet spell", timeout=10)


@pytest.mark.sanitize
def test_set(daemon, run_dir):
    reply = trainctl_json("set", "train.learning_rate=0.005", "--run", run_dir)
    assert reply["changes"] == [{"key": "train.learning_rate", "before": "0.01", "after": "0.005"}]
    assert saved_step(reply["checkpoint"]) == reply["step"]
    daemon.wait_for(lambda s: s["learning_rate"] == pytest.approx(0.005), "the new rate")
    assert "hidden.units" in daemon.ctl("set", "layer.hidden.units=3", expect=78).stderr
    assert "learning_rate" in daemon.ctl("set", "train.learning_rat=1", expect=78).stderr
    daemon.ctl("set", "nonsense", expect=64)
    daemon.stop()


def test_an_interval_in_seconds_follows_set(daemon):
    daemon.ctl("set", "checkpoint.every=0.05 s")
    first = daemon.status()["last_checkpoint"]
    daemon.wait_for(lambda s: s["last_checkpoint"] != first, "a timed checkpoint", timeout=20)


def test_reload_and_sighup(daemon, job):
    original = job.read_text()
    assert daemon.ctl("reload").stdout == "No setting changed.\n"
    job.write_text(original.replace("= 0.01", "= 0.02"))
    assert "train.learning_rate: 0.01 -> 0.02" in daemon.ctl("reload").stdout

    job.write_text(original.replace("= 0.01", "= 0.03") + "typo = 1\n")
    assert "typo" in daemon.ctl("reload", expect=78).stderr
    daemon.send(signal.SIGHUP)
    programs.wait_until(lambda: "not reloaded" in daemon.stderr, "the rejection")
    assert daemon.status()["learning_rate"] == pytest.approx(0.02)

    job.write_text(original.replace("= 0.01", "= 0.04"))
    daemon.send(signal.SIGHUP)
    daemon.wait_for(lambda s: s["learning_rate"] == pytest.approx(0.04), "the new rate")


def test_reload_says_whether_the_data_has_changed(daemon, job):
    assert trainctl_json("reload", "--run", daemon.run_dir)["data_changed"] is False
    (job.parent / "test.tfrecords").write_bytes((job.parent / "train.tfrecords").read_bytes())
    assert "The data has changed" in daemon.ctl("reload").stdout


def test_wait_tells_how_the_job_ended(daemon, job, run_dir):
    waiting = start_waiting(run_dir, "--json")
    daemon.stop()
    assert json.loads(waiting.wait(75).stdout)["state"] == "stopped"

    limit = daemon.status()["step"] + 50
    Daemon(job, run_dir, {"train.max_steps": limit})
    assert daemon.ctl("wait").stdout == f"Finished at step {limit}.\n"

    Daemon(job, run_dir, {**ENDLESS, "data.train": "missing"}, "--fresh")
    assert "missing" in daemon.ctl("wait", expect=65).stderr


def test_wait_draws_a_bar_on_a_terminal_and_can_be_interrupted(job, run_dir):
    daemon = Daemon(job, run_dir, {"train.max_steps": 10**9})
    daemon.wait_for_step(10)
    screen, terminal = pty.openpty()
    waiting = start_waiting(run_dir, stderr=terminal)
    os.close(terminal)
    assert re.match(rb"\r\[-{20}\] running, step \d+ of 1000000000", os.read(screen, 200))
    waiting.send(signal.SIGINT)
    waiting.wait(-signal.SIGINT)
    os.close(screen)
    assert daemon.status()["state"] == "running"


def test_a_second_daemon_is_refused_and_disturbs_nothing(daemon, job, run_dir):
    assert "in use" in programs.train(job, run_dir, None, "--fresh", expect=78).stderr
    assert daemon.status()["pid"] == daemon.pid
    assert not (run_dir / "previous").exists()


def test_status_never_sees_a_starting_or_ending_job_as_dead(job, run_dir):
    programs.train(job, run_dir, {"train.max_steps": 1})
    for limit in range(2, 12):
        daemon = Daemon(job, run_dir, {"train.max_steps": limit})
        while daemon.returncode is None:
            assert trainctl_json("status", "--run", run_dir)["state"] != "dead"
        daemon.wait()


def test_the_status_of_a_run_that_has_moved_names_its_new_place(job, run_dir, tmp_path):
    programs.train(job, run_dir)
    moved = run_dir.rename(tmp_path / "moved")
    status = trainctl_json("status", "--run", "moved")
    assert status["logdir"] == status["run_dir"] == str(moved)
    assert status["last_checkpoint"] == str(moved / "checkpoints" / "model.ckpt-100")


def test_a_run_directory_longer_than_a_socket_address(job, tmp_path):
    daemon = Daemon(job, tmp_path / ("long " * 40) / ("path" * 40), ENDLESS)
    daemon.wait_for_step(1)
    trainctl("checkpoint", "-s", daemon.run_dir / "control.sock")
    daemon.stop()


@pytest.mark.sanitize
def test_rude_clients_affect_nobody(daemon, run_dir):
    silent = [Connection(run_dir) for _ in range(300)]
    with Connection(run_dir) as deaf, Connection(run_dir) as noisy:
        deaf.socket.sendall(b'{"command": "status"}\n' * 2000)
        noisy.socket.sendall(b"\xff" * 1_000_000 + b"\n" + b"[" * 5000 + b"\n")
        assert "65536" in noisy.reply()["error"]
        assert noisy.reply()["exit_status"] == 64
        assert noisy.ask("status", version=2)["ok"] is False
        for command in ("checkpoint", "status", "wait"):
            with Connection(run_dir) as hasty:
                hasty.send(command)
        assert noisy.ask("status", version=1)["result"]["state"] == "running"
        daemon.ctl("checkpoint")
        daemon.stop()
    assert len(silent) == 300


def test_status_falls_back_on_the_file_when_the_daemon_is_frozen(daemon, run_dir):
    programs.wait_until((run_dir / "status.json").exists, "status.json")
    daemon.send(signal.SIGSTOP)
    result = daemon.ctl("status")
    assert "does not answer" in result.stderr
    assert f"pid {daemon.pid}" in result.stdout


@pytest.mark.root
def test_a_reader_sees_the_status_but_has_no_control(daemon, run_dir):
    def as_reader(*args, **options):
        # Through descriptors, since the folders above the program and the run may be private.
        program = os.open(programs.BUILD / "bin" / "trainctl", os.O_RDONLY)
        argv = [f"/proc/self/fd/{program}", "--run", ".", *args]
        process = Process(argv, cwd=run_dir, user=65534, group=65534, extra_groups=[],
                          pass_fds=[program], **options)  # fmt: skip
        os.close(program)
        return process

    programs.wait_until(lambda: "running" in as_reader("status").wait().stdout, "status.json")
    for command in ("stop", "pause"):
        assert "Permission denied" in as_reader(command).wait(69).stderr
    waiting = as_reader("wait")
    daemon.stop()
    waiting.wait(75)
