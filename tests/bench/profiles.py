"""What the program built from profile.c sees inside a step, and the machine's FMA peak."""

import functools
import json

from bench import measure, workloads
from bench.report import Table, percent
from support import programs


def ask(*arguments):
    return json.loads(measure.run([programs.BUILD / "tests/profile", "--json", *arguments]).output)


@functools.cache
def peak_gflops():
    return ask("--peak")["peak_gflops"]


def steps_per_second_at_peak(bench, job):
    return peak_gflops() * 1e9 / ask(bench.write(job))["flops_per_step"]


def layers(bench):
    """where the time of a step goes"""
    tables = []
    for name in bench.chosen([*workloads.STANDARD, "denoise"]):
        table = Table(
            f"Layers of `{name}`",
            "Milliseconds in a step.",
            ["layer", "forward", "backward", "share"],
        )
        found = ask(bench.write(workloads.bare(name)))["layers"]
        total = sum(layer["forward_ms"] + layer["backward_ms"] for layer in found)
        for layer in found:
            both = layer["forward_ms"], layer["backward_ms"]
            table.add(layer["name"], *both, percent(sum(both) / total))
        tables.append(table)
    return tables
