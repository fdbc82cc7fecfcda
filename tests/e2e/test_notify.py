"""What the daemon tells its service manager. test_systemd.py has the real one."""

import os
import signal
from pathlib import Path

import pytest

from support import programs
from support.control import ENDLESS, ServiceManager, hung_trainer
from support.programs import Daemon

WATCHDOG_S = 0.5


@pytest.fixture
def manager():
    manager = ServiceManager(WATCHDOG_S)
    with manager.socket:
        yield manager


@pytest.fixture
def daemon(job, run_dir, manager):
    daemon = Daemon(job, run_dir, ENDLESS, env=manager.env)
    manager.expect("READY=1")
    assert (run_dir / "control.sock").is_socket()
    manager.expect("STATUS=running")
    return daemon


def test_a_life_in_messages(daemon, job, manager):
    job.write_text("[nonsense]\nkey = 1\n")
    daemon.send(signal.SIGHUP)
    manager.expect("RELOADING=1")
    manager.expect("READY=1")
    daemon.send(signal.SIGTERM)
    assert manager.expect("STOPPING=1")[1].startswith("EXTEND_TIMEOUT_USEC=")
    manager.expect("STATUS=stopped, step ")
    daemon.wait()


def test_an_error_stays_one_assignment(manager):
    programs.trainerd("-c", "x\nREADY=1", env=manager.env, expect=78)
    assert len(manager.expect("STATUS=failed: ")) == 1


@pytest.mark.parametrize("is_journal", [True, False])
def test_only_the_journal_gets_priorities(job, run_dir, is_journal):
    with open("log", "w") as log:
        stream = os.stat("log" if is_journal else job)
        options = {"stderr": log, "env": {"JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}}
        programs.train(job, run_dir, {"train.momentum": 0.5}, **options)
        programs.trainerd("-c", "two\n<7>lines", expect=78, **options)
    *lines, done, error = Path("log").read_text().splitlines()
    low, middle, high = ("<6>", "<4>", "<3>") if is_journal else ("", "", "")
    assert any(line.startswith(f"{middle}warning: ") for line in lines)
    assert done.startswith(f"{low}Done training")
    assert error.startswith(f"{high}error: two") and "lines" in error


def test_the_watchdog_is_fed_while_paused(daemon, manager):
    programs.Process(programs.command("trainctl", "pause", "--run", daemon.run_dir))
    manager.expect("STATUS=paused")
    for _ in range(10):
        manager.expect("WATCHDOG=1")


@pytest.mark.root
def test_the_watchdog_starves_while_the_trainer_hangs(daemon, manager):
    manager.expect("WATCHDOG=1")
    with hung_trainer(daemon.pid):
        programs.wait_until(
            lambda: "WATCHDOG=1" not in manager.listen(2 * WATCHDOG_S), "silence", timeout=10
        )
    manager.expect("WATCHDOG=1")
