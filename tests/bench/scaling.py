"""More threads, fewer CPUs than threads, and MPI ranks."""

import contextlib
import os
import re
import sys
from pathlib import Path

from bench import workloads
from bench.job_file import changed, in_precision
from bench.report import Table, percent, times
from support import programs


def with_threads(name, count):
    return changed(workloads.bare(name), run={"threads": count})


def on_two_cpus(*argv):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    return ["taskset", "--cpu-list", ",".join(map(str, cpus)), *argv]


@contextlib.contextmanager
def quota_of_one_cpu():
    """Yields the words to put before a command, or None where we may not set a quota."""
    if Path("/run/systemd/system").is_dir():
        scope = ["--scope", *(["--user"] if os.geteuid() else [])]
        yield ["systemd-run", "--quiet", *scope, "--property=CPUQuota=100%"]
        return
    own = re.search(r"^\d+:cpu(?:,\w+)*:/(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    parent = own and Path("/sys/fs/cgroup/cpu") / own[1]
    if not parent or not os.access(parent, os.W_OK):
        yield None
        return
    group = parent / f"trainerd-bench-{os.getpid()}"
    group.mkdir()
    try:
        (group / "cpu.cfs_quota_us").write_text((group / "cpu.cfs_period_us").read_text())
        yield ["sh", "-c", 'echo $$ >"$0" && exec "$@"', group / "cgroup.procs"]
    finally:
        group.rmdir()


def threads(bench):
    """one thread against two, beside a busy process, and under a quota"""
    scaling = Table("Threads", "Steps per second.", ["workload", "one", "two", "ratio"])
    crowded = Table(
        "Half the CPU time",
        "Two threads on two CPUs: steps per second, and their share of the undisturbed rate.",
        ["workload", "condition", "rate", "share"],
    )
    program = on_two_cpus(*programs.command("trainerd"))
    for name in bench.chosen(["restore", "convnet"]):
        with bench.attempt(f"`{name}`"):
            runs = [(with_threads(name, count), program) for count in (1, 2)]
            one, two = (rate.per_second for rate in bench.rates(*runs))
            scaling.add(f"`{name}`", one, two, times(two / one))

            job = with_threads(name, 2)
            with programs.cleaning_up():
                programs.Process(on_two_cpus(sys.executable, "-c", "while True: pass"))
                beside = bench.rate(job, program)
            with quota_of_one_cpu() as prefix:
                limited = prefix and bench.rate(job, [*prefix, *program])
            for condition, rate in (
                ("beside a busy process", beside),
                ("quota of one CPU", limited),
            ):
                if rate:
                    crowded.add(
                        f"`{name}`", condition, rate.per_second, percent(rate.per_second / two)
                    )
                else:
                    crowded.add(f"`{name}`", condition, "not measured: no right to set one", None)
    return [scaling, crowded]


def mpi(bench):
    """two ranks against one, and against DistributedDataParallel"""
    table = Table(
        "MPI",
        "Steps per second of `convnet`, with one thread to a rank. Two threads of one rank show "
        "what the second CPU was worth meanwhile.",
        [
            "precision",
            "one rank",
            "two ranks",
            "ratio",
            "two threads",
            "PyTorch DDP",
            "two ranks of ours to it",
        ],
    )
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n"]
    program = programs.command("trainerd-mpi")
    for precision in bench.precisions:
        job = in_precision(with_threads("convnet", 1), precision)
        runs = [(job, on_two_cpus(*mpirun, ranks, *program)) for ranks in (1, 2)]
        runs.append((changed(job, run={"threads": 2}), runs[0][1]))
        one, two, threaded = (rate.per_second for rate in bench.rates(*runs, lengthen=1.5))
        theirs = bench.peer("pytorch_ddp", job) if "torch" in bench.peers else None
        to_theirs = theirs and times(two / theirs)
        table.add(precision, one, two, times(two / one), threaded, theirs, to_theirs)
    return [table]
