"""Times whole programs by the clock outside them."""

import contextlib
import dataclasses
import math
import os
import re
import select
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

from bench import job_file
from support import jobs, programs
from support.control import Connection

TIMEOUT_S = 180
REPEATS = 3
WINDOW_S, POLLS_PER_WINDOW = 0.7, 300
COMPILE_TIMEOUT_S = 1800
# Through GNU time: a direct child would inherit this process's peak memory.
ACCOUNTING = ["/usr/bin/time", "--format=\n%M %U %S"]
READY_BATCHES, READY_BYTES = 100, 32 << 20
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "trainerd"
PEER_ENVIRONMENT = {"TF_CPP_MIN_LOG_LEVEL": "3", "TORCHINDUCTOR_CACHE_DIR": str(CACHE / "inductor")}


class CommandError(Exception):
    pass


@dataclasses.dataclass
class Usage:
    seconds: float
    megabytes: float  # peak resident
    cpus: float
    output: str


@dataclasses.dataclass
class Rate:
    per_second: float
    megabytes: float
    mode: str = ""  # a precision, and for PyTorch perhaps "compiled"


def run(argv, env=None, timeout_s=TIMEOUT_S):
    argv = [str(word) for word in argv]
    limit = ["timeout", "--foreground", "--verbose", "--kill-after=5", str(timeout_s)]
    start = time.perf_counter()
    done = subprocess.run(
        [*ACCOUNTING, *limit, *argv],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
    )
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        raise CommandError(f"{shlex.join(argv)}\n{done.stderr[-2000:]}")
    megabytes, cpu_seconds = accounted(done.stderr)
    return Usage(seconds, megabytes, cpu_seconds / seconds, done.stdout)


def accounted(log):
    """Peak resident megabytes and CPU seconds, from the line that ACCOUNTING adds to a log."""
    kibibytes, user, system = map(float, log.split()[-3:])
    return kibibytes * 1024 / 1e6, user + system


def peer_python(name):
    """TensorFlow and the ONNX runtimes are installed beside the tests, and the others apart."""
    beside = package_of(name) in ("tensorflow", "runtimes", "onnxruntime", "openvino")
    return sys.executable if beside else os.environ["TRAINERD_PEER_PYTHON"]


def package_of(peer):
    return "tensorflow" if peer.startswith("tf") else peer.removesuffix("-compile")


def package_version(package):
    script = (  # importing the runtimes would start their telemetry
        "from importlib import metadata\n"
        f"print(metadata.version(metadata.packages_distributions()[{package!r}][0]))"
    )
    return f"{package} {run([peer_python(package), '-c', script]).output.strip()}"


def rate_by_difference(runner, seconds):
    """The Rate of `runner(steps)`, from the differences between short runs and long ones."""
    idle, steps = runner(1).seconds, 4
    while (elapsed := runner(steps).seconds - idle) < seconds / 10:
        steps *= 4
    count = math.ceil(steps / elapsed * seconds / REPEATS)
    warm_up = 1 + count // 10
    pairs = [(runner(warm_up), runner(warm_up + count)) for _ in range(REPEATS)]
    difference = statistics.median(long.seconds - short.seconds for short, long in pairs)
    return Rate(count / difference, max(long.megabytes for _, long in pairs))


class TimedDaemon:
    """An endless job that is paused except while it is being timed."""

    def __init__(self, path, program=None):
        self._mode = job_file.precision_of(job_file.read_job(path))
        program = program or programs.command("trainerd")
        self._daemon = programs.Daemon(path, path.parent / "run", program=[*ACCOUNTING, *program])
        self._daemon.wait_for_step(3)
        with contextlib.chdir(self._daemon.run_dir):  # the whole path may not fit a socket address
            self._connection = Connection(Path())
        self._rates = []
        self._ask("pause")

    def _ask(self, command):
        reply = self._connection.ask(command)
        assert reply["ok"], f"{command}: {reply}: {self._daemon}"
        return reply["result"]

    def _next_step(self, poll_s):
        """The step and the time just after a step has ended, so that a window holds whole ones."""
        before, deadline = self._ask("status")["step"], time.perf_counter() + TIMEOUT_S
        while (step := self._ask("status")["step"]) == before:
            assert time.perf_counter() < deadline, f"stuck at step {step}: {self._daemon}"
            time.sleep(poll_s)
        return step, time.perf_counter()

    def time_window(self, seconds):
        self._ask("resume")
        time.sleep(seconds / 5)  # uses up the input that was prefetched during the pause
        first, start = self._next_step(seconds / POLLS_PER_WINDOW)
        time.sleep(seconds)
        last, end = self._next_step(seconds / POLLS_PER_WINDOW)
        self._ask("pause")
        self._rates.append((last - first) / (end - start))

    def finish(self):
        with self._connection:
            self._ask("stop")
        megabytes, _ = accounted(self._daemon.wait().stderr)
        return Rate(statistics.median(self._rates), megabytes, self._mode)


class Server:
    """A program that answers as `common.serve` does. It idles except while it is being timed."""

    def __init__(self, argv):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = programs.Process(argv, PEER_ENVIRONMENT, text=True, **pipes)

    def steps_per_second(self, mode, seconds):
        popen = self._process.popen
        with contextlib.suppress(BrokenPipeError):
            print(seconds, mode, file=popen.stdin, flush=True)
        answered, _, _ = select.select([popen.stdout], [], [], COMPILE_TIMEOUT_S)
        if not answered or not (line := popen.stdout.readline()):
            raise CommandError(f"no answer in {mode}: {self._process}")
        return float(line)

    def peak_megabytes(self):
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6


class Peer(Server):
    """One of peers/*.py."""

    def __init__(self, module, *arguments):
        super().__init__([peer_python(module), "-m", f"bench.peers.{module}", *arguments])


class TimedPeer:
    """A Server in one mode. Its memory is the peak so far, so only the first mode's is exact."""

    def __init__(self, peer, mode):
        self._peer, self._mode, self._rates = peer, mode, []
        self.first_rate = peer.steps_per_second(mode, 0)
        self._megabytes = peer.peak_megabytes()

    def time_window(self, seconds):
        self._rates.append(self._peer.steps_per_second(self._mode, seconds))

    def finish(self):
        return Rate(statistics.median(self._rates), self._megabytes, self._mode)


@dataclasses.dataclass
class Bench:
    """What one run of the benchmark was asked for, and its scratch space."""

    seconds: float
    quick: bool
    peers: list[str]  # that train
    runtimes: list[str]  # peers that only predict
    precisions: list[str]
    workloads: list[str]
    trials: list[str]
    public_data: Path | None
    scratch: Path | None = None
    failures: list[tuple[str, str]] = dataclasses.field(default_factory=list)

    @contextlib.contextmanager
    def attempt(self, what):
        """If the block fails, notes why, ends its processes, and lets the benchmark go on."""
        try:
            with programs.cleaning_up():
                yield
        except Exception as error:
            expected = isinstance(error, CommandError | AssertionError)
            self.failures.append((what, str(error) if expected else traceback.format_exc()))

    def chosen(self, names):
        return [name for name in names if name in self.workloads]

    def size(self, count):
        """A count of steps, files or tries: a fiftieth in a quick run."""
        return math.ceil(count / 50) if self.quick else count

    def folder(self):
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def write(self, job):
        """The job's file, in a new folder that also takes its run directory."""
        return jobs.write_job(self.folder() / "job.conf", job_file.changed(job, run={"dir": "run"}))

    def train(self, job, steps, timeout_s=TIMEOUT_S):
        """The Usage of a new run."""
        path = self.write(job_file.changed(job, train={"max_steps": steps}))
        return run(programs.command("trainerd", "-c", path), timeout_s=timeout_s)

    def take_turns(self, timed, lengthen=1):
        """A Rate for each TimedDaemon or TimedPeer: the median of its windows.

        They take turns, so that a change in the machine's speed falls on all of them.
        """
        windows = math.ceil(self.seconds / WINDOW_S)
        for one in timed * windows:
            one.time_window(self.seconds * lengthen / windows)
        return [one.finish() for one in timed]

    def rates(self, *runs, lengthen=1):
        """A Rate for each (job, program)."""
        with programs.cleaning_up():
            daemons = [TimedDaemon(self.write(job), program) for job, program in runs]
            return self.take_turns(daemons, lengthen)

    def rate(self, job, program=None):
        return self.rates((job, program))[0]

    def write_with_batches(self, job):
        """As `write`, with some batches beside the file for the peers that read no records."""
        path = self.write(job)
        batch_bytes = 4 * job_file.batch_size(job) * math.prod(job_file.input_shape(job))
        count = min(READY_BATCHES, READY_BYTES // batch_bytes)
        options = ["-c", path, "--steps", count, "--out", path.parent]
        run(programs.command("trainctl", "batches", *options))
        return path

    def peer(self, module, job):
        """The number that one of peers/*.py prints, if it ends in `common.main`."""
        path = self.write(job) if module.startswith("tf") else self.write_with_batches(job)
        argv = [peer_python(module), "-m", f"bench.peers.{module}", path, self.seconds]
        return float(run(argv, PEER_ENVIRONMENT).output.split()[-1])
