"""Measures trainerd beside its peers, and prints Markdown tables.

It uses every CPU that it may run on, so keep the machine otherwise idle. The exit status is 1 if a
measurement fails.
"""

import argparse
import os
import platform
import re
import signal
import sys
import tempfile
import time
from pathlib import Path

from bench import (
    backbones,
    files,
    measure,
    photographs,
    prediction,
    profiles,
    quality,
    race,
    scaling,
    service,
    serving,
    speed,
    summaries,
    workloads,
)
from support import programs

SECTIONS = {
    "standard": speed.standard,
    "general": speed.general,
    "backbones": backbones.backbones,
    "prediction": prediction.prediction,
    "input": photographs.photographs,
    "threads": scaling.threads,
    "tasks": profiles.tasks,
    "layers": profiles.layers,
    "mpi": scaling.mpi,
    "summaries": summaries.summaries,
    "launch": service.launch,
    "control": service.control,
    "resume": service.resume,
    "import": files.importing,
    "predict": files.predicting,
    "serve": serving.serving,
    "growth": service.growth,
    "quality": quality.quality,
}
PEERS = [*race.PEERS, *prediction.PEERS]
WORKLOADS = ["pipeline", *workloads.COMPARED, *workloads.GENERAL, *backbones.NETWORKS]


def names_from(known):
    def parse(text):
        names = [] if text == "none" else text.split(",")
        if unknown := [name for name in names if name not in known]:
            raise argparse.ArgumentTypeError(f"no {unknown[0]} among {', '.join(known)}")
        return names

    return parse


def parse_arguments():
    listing = (f"  {name:11}{section.__doc__}" for name, section in SECTIONS.items())
    parser = argparse.ArgumentParser(
        "scripts/bench",
        description=__doc__,
        epilog="\n".join(["sections:", *listing]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    for option, known in (
        ("sections", SECTIONS),
        ("workloads", WORKLOADS),
        ("peers", PEERS),
        ("trials", quality.TRIALS),
    ):
        parser.add_argument(
            f"--{option}",
            type=names_from(known),
            default=list(known),
            metavar="A,B",
            help=f"some of {', '.join(known)}" + (", or none" if option == "peers" else ""),
        )
    parser.add_argument(
        "--precisions",
        type=names_from(race.PRECISIONS),
        default=race.native_precisions(),
        metavar="A,B",
        help=f"some of {', '.join(race.PRECISIONS)} (default: those that the CPU computes in)",
    )
    parser.add_argument("--seconds", type=float, help="for each rate (default: 2)")
    parser.add_argument("--public-data", type=Path, metavar="DIR", help="for `quality`")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it all runs")
    return parser.parse_args()


def heading(bench):
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    version = measure.run(programs.command("trainerd", "--version")).output.splitlines()[0]
    text = (
        f"# Benchmark\n\n{version} on {len(os.sched_getaffinity(0))} CPUs of "
        f"{model[1] if model else platform.machine()}, with a measured FMA peak of "
        f"{profiles.peak_gflops():.0f} GFLOP/s.\n"
    )
    if packages := dict.fromkeys(map(measure.package_of, bench.peers + bench.runtimes)):
        text += f"Peers: {', '.join(map(measure.package_version, packages))}.\n"
    return text + ("This is a quick run: its figures mean nothing.\n" if bench.quick else "")


def run_section(bench, name):
    """Prints each table as soon as it is done, and then what failed."""
    start, known_failures = time.monotonic(), len(bench.failures)
    with tempfile.TemporaryDirectory(dir=programs.BUILD) as scratch, bench.attempt(f"`{name}`"):
        bench.scratch = Path(scratch)
        for table in SECTIONS[name](bench):
            if table.rows:
                print(table, flush=True)
    for what, cause in bench.failures[known_failures:]:
        print(f"**{what} failed:**\n\n```\n{cause.strip()}\n```\n", flush=True)
    print(f"== {name} took {time.monotonic() - start:.0f} s\n", file=sys.stderr)


def main():
    options = parse_arguments()
    for number in (signal.SIGTERM, signal.SIGHUP):  # unwinding ends the endless jobs
        signal.signal(number, signal.default_int_handler)
    bench = measure.Bench(
        seconds=options.seconds or (0.2 if options.quick else 2),
        quick=options.quick,
        peers=[peer for peer in options.peers if peer in race.PEERS],
        runtimes=[peer for peer in options.peers if peer in prediction.PEERS],
        precisions=options.precisions,
        workloads=options.workloads,
        trials=options.trials,
        public_data=options.public_data,
    )
    print(heading(bench), flush=True)
    for name in options.sections:
        run_section(bench, name)
    if bench.failures:
        print(f"{len(bench.failures)} measurements failed.")
    return bool(bench.failures)


if __name__ == "__main__":
    sys.exit(main())
