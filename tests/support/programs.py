"""Runs trainerd and trainctl as a user would, always under a time limit.

TRAINERD_BUILD names the build folder (default: build). TRAINERD_LAUNCHER is a command to put
before each program, such as an emulator. TRAINERD_SLOWDOWN multiplies every time limit.
"""

import contextlib
import json
import os
import pty
import select
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("TRAINERD_BUILD", "build")
EXAMPLES = ROOT / "config" / "examples"
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
PEER_PYTHON = Path(
    os.environ.get("TRAINERD_PEER_PYTHON", Path(sys.prefix).parent / "peers/bin/python")
)
SLOWDOWN = float(os.environ.get("TRAINERD_SLOWDOWN", "1"))
TIMEOUT_S = 60
ENDED = ("stopped", "finished", "failed", "dead")

_started = []


def command(name, *args):
    """The argument list that runs one of our programs."""
    launcher = shlex.split(os.environ.get("TRAINERD_LAUNCHER", ""))
    return [*launcher, str(BUILD / "bin" / name), *map(str, args)]


def set_options(settings):
    """{"train.max_steps": 5} as ["--set", "train.max_steps=5"]."""
    return [word for key, value in (settings or {}).items() for word in ("--set", f"{key}={value}")]


class Process:
    """A command in the background. `stdout` and `stderr` are what it has printed so far."""

    def __init__(self, argv, env=None, **popen):
        self.argv = [str(word) for word in argv]
        self._files = contextlib.ExitStack()
        self._out = self._files.enter_context(tempfile.TemporaryFile("a+b"))  # noqa: SIM115
        self._err = self._files.enter_context(tempfile.TemporaryFile("a+b"))  # noqa: SIM115
        streams = {"stdin": subprocess.DEVNULL, "stdout": self._out, "stderr": self._err}
        environment = {**os.environ, **(env or {})}
        self.popen = subprocess.Popen(
            self.argv, env=environment, process_group=0, **{**streams, **popen}
        )
        self.pid = self.popen.pid
        _started.append(self)

    @staticmethod
    def _text(file):
        size = os.fstat(file.fileno()).st_size
        return os.pread(file.fileno(), size, 0).decode(errors="replace")

    @property
    def stdout(self):
        return self._text(self._out)

    @property
    def stderr(self):
        return self._text(self._err)

    @property
    def returncode(self):
        """None while it runs; minus the signal's number if one ended it."""
        return self.popen.poll()

    def __repr__(self):
        return f"{shlex.join(self.argv)}: exit status {self.returncode}\n{self.stderr[-4000:]}"

    def send(self, number):
        self.popen.send_signal(number)

    def kill(self):
        """SIGKILL for it and its children; returns once it is gone."""
        if self.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.popen.wait()

    def _ends_within(self, seconds):
        """Popen's own timed wait polls, and would add up to 50 ms to each of thousands of runs."""
        if self.returncode is not None:
            return True
        with open(os.pidfd_open(self.pid), "rb") as process:
            return bool(select.select([process], [], [], seconds)[0])

    def wait(self, expect=0, timeout=TIMEOUT_S):
        """Waits for the end. `expect` is an exit status, a tuple of them, or None for any."""
        if not self._ends_within(timeout * SLOWDOWN):
            self.kill()
            raise AssertionError(f"still running after {timeout} s: {self}")
        status = self.popen.wait()
        assert "Sanitizer:" not in self.stderr, self
        allowed = expect if isinstance(expect, tuple) else (expect,)
        assert expect is None or status in allowed, f"expected exit status {expect}: {self}"
        return self

    def close(self):
        self.kill()
        self._files.close()


@contextlib.contextmanager
def cleaning_up():
    """Ends every process that is started inside the block."""
    before = len(_started)
    try:
        yield
    finally:
        while len(_started) > before:
            _started.pop().close()


def run(argv, expect=0, timeout=TIMEOUT_S, **popen):
    """Runs any command to its end, and returns its Process."""
    return Process(argv, **popen).wait(expect, timeout)


def trainerd(*args, **options):
    return run(command("trainerd", *args), **options)


def trainctl(*args, **options):
    return run(command("trainctl", *args), **options)


def trainctl_on_terminal(*args, **options):
    """The bytes that it shows when standard error is a terminal."""
    screen, terminal = pty.openpty()
    trainctl(*args, stderr=terminal, **options)
    os.write(terminal, b"\0")
    shown = b""
    while not shown.endswith(b"\0"):
        shown += os.read(screen, 65536)
    os.close(terminal)
    os.close(screen)
    return shown[:-1]


def trainctl_json(*args, **options):
    return json.loads(trainctl(*args, "--json", **options).stdout)


def train(job, run_dir, settings=None, *args, **options):
    """Runs a job to its end."""
    return trainerd(
        "-c", job, *set_options({"run.dir": run_dir, **(settings or {})}), *args, **options
    )


def wait_until(condition, what, timeout=TIMEOUT_S):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + timeout * SLOWDOWN
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.02)
    return value


class Daemon(Process):
    """A job in the background. `program` replaces trainerd, say by mpirun and trainerd-mpi."""

    def __init__(self, job, run_dir, settings=None, *args, program=None, **popen):
        self.run_dir = Path(run_dir)
        options = set_options({"run.dir": run_dir, **(settings or {})})
        super().__init__([*(program or command("trainerd")), "-c", job, *options, *args], **popen)

    def ctl(self, *args, **options):
        return trainctl("--run", self.run_dir, *args, **options)

    def status(self):
        """What `trainctl status --json` says, or None if it finds no job yet."""
        with cleaning_up():
            result = self.ctl("status", "--json", expect=None)
            return json.loads(result.stdout) if result.returncode == 0 else None

    def wait_for(self, condition, what, timeout=TIMEOUT_S):
        """Returns the first status that meets `condition`. Fails at once if the daemon ends."""

        def met():
            ended = self.returncode is not None
            status = self.status()
            # Until this daemon listens, an ended state is that of the run before it.
            current = status and (ended or status["state"] not in ENDED)
            if current and condition(status):
                return status
            assert not ended, f"ended before {what}, with {status}: {self}"
            return None

        return wait_until(met, what, timeout)

    def wait_for_state(self, state, timeout=TIMEOUT_S):
        return self.wait_for(lambda status: status["state"] == state, f"state {state}", timeout)

    def wait_for_step(self, step, timeout=TIMEOUT_S):
        return self.wait_for(lambda status: (status["step"] or 0) >= step, f"step {step}", timeout)

    def stop(self):
        self.ctl("stop")
        return self.wait()
