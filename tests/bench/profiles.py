"""What the program built from profile.c sees inside a step, and the machine's FMA peak."""

import functools
import json

from bench import measure, workloads
from bench.job_file import in_precision
from bench.report import Table, percent
from support import programs

PHASES = ["forward", "backward", "update"]


def ask(*arguments):
    return json.loads(measure.run([programs.BUILD / "tests/profile", "--json", *arguments]).output)


@functools.cache
def peak_gflops():
    return ask("--peak")["peak_gflops"]


def steps_per_second_at_peak(bench, job):
    return peak_gflops() * 1e9 / ask("--size", bench.write(job))["flops_per_step"]


def cores_filled(census):
    return f"{census['cores_filled']:.1f} of {census['cores']}"


def tasks(bench):
    """the number and size of the tasks in a step"""
    table = Table(
        "Tasks",
        "One step's parallel loops and their tasks. The cores that they would keep busy are "
        "computed from the tasks' measured times, without the cost of handing them out.",
        ["network", "precision", "loops", "tasks", "mean µs", "longest µs", "cores filled"],
    )
    for name in bench.chosen([*workloads.COMPARED, *workloads.GENERAL]):
        with bench.attempt(f"`{name}`"):
            for precision in bench.precisions:
                job = in_precision(workloads.bare(name), precision)
                found = ask("--tasks", bench.write(job))["tasks"]
                sizes = (found[key] for key in ("loops", "tasks", "mean_us", "longest_us"))
                table.add(f"`{name}`", precision, *sizes, cores_filled(found))
    return [table]


def layers(bench):
    """where the time of a step goes"""
    tables = []
    for name in bench.chosen(workloads.COMPARED):
        with bench.attempt(f"`{name}`"):
            table = Table(
                f"Layers of `{name}`",
                "Milliseconds in a step. GFLOP/s counts the plain arithmetic.",
                ["layer", *PHASES, "share", "GFLOP/s"],
            )
            found = ask("--seconds", bench.seconds / 3, bench.write(workloads.bare(name)))["layers"]
            spans = [[layer[f"{phase}_ms"] for phase in PHASES] for layer in found]
            for layer, ms in zip(found, spans):
                gflops = layer["flops"] / sum(ms) / 1e6 if layer["flops"] else None
                share = percent(sum(ms) / sum(map(sum, spans)))
                table.add(layer["name"], *(f"{span:.3f}" for span in ms), share, gflops)
            tables.append(table)
    return tables
