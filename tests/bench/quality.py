"""What the jobs that `init` writes reach on public data, unedited.

A trial is a function of the data's folder and an empty one. It prepares its files and returns a
Task, which scores what `predict` writes without any help from trainerd.
"""

import sys

from bench import measure, quality_classification, quality_restoration, quality_segmentation
from bench.report import Table
from support import programs

# The function, and the minutes that it gives to `init`.
TRIALS = {
    "insects": (quality_classification.insects, 1),
    **{f"tiles{seed}": (quality_classification.tiles(seed), 4) for seed in (1, 2, 3)},
    "enlarge": (quality_restoration.enlarge, 4),
    "noisy": (quality_restoration.noisy, 4),
    "denoise": (quality_restoration.denoise, 60),
    "streets": (quality_segmentation.streets, 10),
    "strokes": (quality_segmentation.strokes, 10),
    "blocks": (quality_segmentation.blocks, 10),
    "defects": (quality_segmentation.defects, 4),
}


def trainctl(*words):
    return measure.run(programs.command("trainctl", *words), timeout_s=1800).output


def run_trial(bench, name):
    prepare, minutes = TRIALS[name]
    minutes /= 50 if bench.quick else 1
    folder = bench.folder()
    task = prepare(bench.public_data, folder)
    job, run_dir = folder / "job.conf", folder / "run"
    job.write_text(trainctl("init", *task.init, "--minutes", minutes))
    settings = "--set", f"run.dir={run_dir}", "--set", f"run.seed={task.seed}"
    command = programs.command("trainerd", "-c", job, *settings)
    usage = measure.run(command, timeout_s=measure.TIMEOUT_S + 180 * minutes)
    figure = task.score(lambda *words: trainctl("predict", "--run", run_dir, *words))
    return name, task.about, f"{minutes:g}", usage.seconds / 60, usage.cpus, figure


def quality(bench):
    """what unedited jobs reach on public data, which takes over an hour"""
    if not bench.public_data:
        print("`quality` is skipped: it needs --public-data.\n", file=sys.stderr)
        return []
    table = Table(
        "Quality",
        "Jobs as `trainctl init` wrote them, scored by what `predict` gives for the test data.",
        ["trial", "data", "minutes given", "taken", "CPUs busy", "result"],
    )
    for name in bench.trials:
        with bench.attempt(f"The trial {name}"):
            table.add(*run_trial(bench, name))
    return [table]
