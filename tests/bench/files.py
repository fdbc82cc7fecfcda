"""Importing many pictures, and predicting on a large one."""

import os

from bench import data, measure, workloads
from bench.job_file import changed
from bench.report import Table, times
from support import programs

PICTURES = 60_000


def importing(bench):
    """importing small PNGs against tf.data decoding them"""
    count = bench.size(PICTURES)
    table = Table(
        "Import",
        f"Seconds for {count:,} small PNGs in the page cache. tf.data only decodes them.",
        ["trainctl import", "CPUs busy", "tf.data", "ratio"],
    )
    job = changed(workloads.bare("reader"), data={"train": data.class_folders(count)})
    command = programs.command("trainctl", "import", "-c", bench.write(job), "--out")
    runs = [measure.run([*command, bench.folder()]) for _ in range(measure.REPEATS)]
    ours = sorted(runs, key=lambda usage: usage.seconds)[len(runs) // 2]
    busy = f"{ours.cpus:.1f} of {len(os.sched_getaffinity(0))}"
    if "tf2" in bench.peers:
        theirs = bench.peer("tf_decode", job)
        table.add(ours.seconds, busy, theirs, times(theirs / ours.seconds))
    else:
        table.add(ours.seconds, busy, None, None)
    return [table]


def predicting(bench):
    """memory for a 24-megapixel picture"""
    table = Table(
        "Prediction",
        "`denoise` on one grey picture.",
        ["megapixels", "seconds", "peak resident MB"],
    )
    path = bench.write(changed(workloads.bare("denoise"), train={"max_steps": 1}))
    measure.run(programs.command("trainerd", "-c", path))
    height, width = bench.size(4000), 6000
    options = ["--run", path.parent / "run", "--out", bench.folder()]
    picture = data.photographs(1, height, width)
    usage = measure.run(programs.command("trainctl", "predict", picture, *options))
    table.add(height * width / 1e6, usage.seconds, usage.megabytes)
    return [table]
