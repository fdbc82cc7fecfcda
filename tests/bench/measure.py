"""Times whole programs by the clock outside them."""

import dataclasses
import math
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench import job_file
from support import jobs, programs

TIMEOUT_S = 3600
REPEATS = 3
READY_BATCHES, READY_BYTES = 100, 32 << 20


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


def run(argv, env=None):
    """Through GNU time: a direct child would inherit this process's peak memory."""
    argv = [str(word) for word in argv]
    start = time.perf_counter()
    done = subprocess.run(
        ["/usr/bin/time", "--format=\n%M %U %S", *argv],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        timeout=TIMEOUT_S,
    )
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        raise CommandError(f"{shlex.join(argv)}\n{done.stderr[-2000:]}")
    kibibytes, user, system = map(float, done.stderr.split()[-3:])
    return Usage(seconds, kibibytes * 1024 / 1e6, (user + system) / seconds, done.stdout)


def peer_python(peer):
    """TensorFlow is installed beside the tests, and the others apart from it."""
    return sys.executable if peer.startswith("tf") else os.environ["TRAINERD_PEER_PYTHON"]


def peer_version(peer):
    package = "tensorflow" if peer.startswith("tf") else peer
    script = f"import {package}; print({package}.__version__)"
    return f"{package} {run([peer_python(peer), '-c', script]).output.strip()}"


def rates(runners, seconds, repeats=REPEATS):
    """A Rate for each `runner(steps)`, from the difference between a short run and a long one.

    The runners take turns, so that a change in the machine's speed falls on all of them.
    """
    window = seconds / REPEATS
    counts = []
    for runner in runners:
        idle, steps = runner(1).seconds, 4
        while (elapsed := runner(steps).seconds - idle) < max(window / 4, idle / 2):
            steps *= 4
        counts.append(math.ceil(steps / elapsed * max(window, elapsed)))
    samples = [[] for _ in runners]
    for _ in range(repeats):
        for runner, count, found in zip(runners, counts, samples):
            warm_up = 1 + count // 10
            short, long = runner(warm_up), runner(warm_up + count)
            found.append(((long.seconds - short.seconds) / count, long.megabytes))
    return [
        Rate(1 / statistics.median(step for step, _ in found), max(peak for _, peak in found))
        for found in samples
    ]


@dataclasses.dataclass
class Bench:
    """What one run of the benchmark was asked for, and its scratch space."""

    seconds: float
    quick: bool
    peers: list[str]
    workloads: list[str]
    scratch: Path | None = None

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

    def trainer(self, job, program=None):
        """A function that trains a new run for so many steps, and returns its Usage."""

        def train(steps):
            path = self.write(job_file.changed(job, train={"max_steps": steps}))
            return run([*(program or programs.command("trainerd")), "-c", path])

        return train

    def rate(self, job, program=None):
        return rates([self.trainer(job, program)], self.seconds)[0]

    def peer(self, module, job):
        """The number that one of peers/*.py prints last, and its peak memory."""
        path = self.write(job)
        if not module.startswith("tf"):
            batch_bytes = 4 * job_file.batch_size(job) * math.prod(job_file.input_shape(job))
            count = min(READY_BATCHES, READY_BYTES // batch_bytes)
            options = ["-c", path, "--steps", count, "--out", path.parent]
            run(programs.command("trainctl", "batches", *options))
        argv = [peer_python(module), "-m", f"bench.peers.{module}", path, self.seconds]
        usage = run(argv, {"TF_CPP_MIN_LOG_LEVEL": "3"})
        return float(usage.output.split()[-1]), usage.megabytes

    def peer_rate(self, module, job):
        return Rate(*self.peer(module, job))
