"""trainerd beside its peers on one job, each in every precision."""

import dataclasses
import re
from pathlib import Path

from bench import measure
from bench.job_file import in_precision
from bench.report import Table, number, times

# Each one's module in peers/, and its heading.
PEERS = {
    "tf1": ("tf1", "TF 1 queues"),
    "tf2": ("tf2", "TF 2"),
    "torch": ("pytorch", "PyTorch"),
    "torch-compile": ("pytorch", "torch.compile"),
    "jax": ("jax_jit", "JAX"),
}
PRECISIONS = ["bfloat16", "float32"]  # the leaner first, for the sake of the peers' peak memory
NOTE = "Each is in the faster of its precisions, and * marks bfloat16."
MEMORY_NOTE = "A peer's is in the precision that it ran first, bfloat16 if the CPU has it."
# Compiling takes minutes, so it gets one precision. It fuses the casts that slow bfloat16 in eager
# mode, so that is chosen even where it had only this share of float32's rate.
SHARE_TO_COMPILE_BFLOAT16 = 0.75


def native_precisions():
    native = re.search(r"\b(avx512_|amx_)?bf16\b", Path("/proc/cpuinfo").read_text())
    return PRECISIONS if native else ["float32"]


def among(peers, package):
    return [peer for peer in peers if measure.package_of(peer) == package]


def names(peers):
    return ["trainerd", *(PEERS[peer][1] for peer in peers)]


def table_of_modes(title, unit, names):
    return Table(title, f"{unit} per second.", ["workload", "precision", *names])


def fastest(rates):
    return max(rates, key=lambda rate: rate.per_second, default=None)


@dataclasses.dataclass
class Result:
    """The Rates of trainerd and then of each peer. A peer that failed has none."""

    sides: list[list[measure.Rate]]

    @property
    def ours(self):
        return fastest(self.sides[0])

    def scaled(self, factor):
        for rates in self.sides:
            for rate in rates:
                rate.per_second *= factor
        return self

    def cells(self):
        best = map(fastest, self.sides)
        return [r and number(r.per_second) + ("*" if "bfloat16" in r.mode else "") for r in best]

    def ratio(self):
        """Ours to the fastest peer's, unless one is missing."""
        theirs = [fastest(rates) for rates in self.sides[1:]]
        if not theirs or not all(theirs):
            return None
        return times(self.ours.per_second / fastest(theirs).per_second)

    def megabytes(self):
        return [self.ours.megabytes, *(r[0].megabytes if r else None for r in self.sides[1:])]

    def add_modes(self, table, name):
        for ours in self.sides[0]:
            alike = ([r.per_second for r in side if ours.mode in r.mode] for side in self.sides)
            table.add(name, ours.mode, *(rates[0] if rates else None for rates in alike))


def start_peers(path, peers):
    """A process for each peer, on the job at `path`. Both ways of PyTorch share one."""
    modules = {PEERS[peer][0] for peer in peers}
    processes = {module: measure.Peer(module, path) for module in modules}
    return {peer: processes[PEERS[peer][0]] for peer in peers}


def compiled_mode(precisions, eager):
    """`eager` is PyTorch's TimedPeer for each precision, or empty."""
    weights = {"bfloat16": 1, "float32": SHARE_TO_COMPILE_BFLOAT16}
    rates = {name: weights[name] * timed.first_rate for name, timed in zip(precisions, eager)}
    return max(precisions, key=lambda name: rates.get(name, weights[name])) + " compiled"


def run(bench, job, processes, lengthen=1):
    """`processes` has a measure.Peer for each of the peers."""
    paths = (bench.write(in_precision(job, precision)) for precision in bench.precisions)
    sides = {"trainerd": [measure.TimedDaemon(path) for path in paths]}
    for peer, process in processes.items():
        modes, sides[peer] = bench.precisions, []
        if peer == "torch-compile":
            modes = [compiled_mode(bench.precisions, sides.get("torch", []))]
        with bench.attempt(f"The peer {peer}"):
            sides[peer] = [measure.TimedPeer(process, mode) for mode in modes]
    rates = iter(bench.take_turns([timed for side in sides.values() for timed in side], lengthen))
    return Result([[next(rates) for _ in side] for side in sides.values()])
