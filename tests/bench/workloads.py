"""The jobs that are timed: the examples and jobs/*.conf, on the benchmark's data."""

from pathlib import Path

from bench import data
from bench.job_file import changed, read_job
from support import programs

JOBS = Path(__file__).parent / "jobs"
STANDARD = ["reader", "summaries", "restore", "convnet"]
COMPARED = [*STANDARD, "denoise"]  # with every peer
GENERAL = sorted(path.stem for path in JOBS.glob("*.conf"))
SUMMARIES = ["scalars", "variables", "activations", "images", "audio", "trace"]


def whole(name):
    """With its summaries, evaluations and checkpoints."""
    job = read_job(
        (JOBS if (JOBS / f"{name}.conf").exists() else programs.EXAMPLES) / f"{name}.conf"
    )
    if name == "denoise":
        job["data"] = {"train": data.photographs(100, 180, 180)}
    elif name in GENERAL:
        target = job["target"].get("classes") or job["target"]["shape"]
        job["data"] = {"train": data.made_up(job["input"]["shape"], target)}
    else:
        source = data.pairs if name == "restore" else data.labelled
        job["data"] = {"train": source("train"), "test": source("t10k")}
    return job


def with_defaults(name):
    """Without limits or evaluation, and with the default summaries and checkpoints."""
    job = whole(name)
    for section in ("summary", "checkpoint", "evaluate", "log"):
        job.pop(section, None)
    limits = dict.fromkeys(["max_steps", "schedule", "decay_steps", "warmup_steps"])
    return changed(job, data={"test": None}, pipeline={"num_epochs": None}, train=limits)


def quiet(job):
    """Without summaries, checkpoints or progress lines."""
    never = {"every": "never"}
    summary = dict.fromkeys(SUMMARIES, "never")
    return changed(job, summary=summary, checkpoint=never, log=never)


def bare(name):
    """Training alone."""
    return quiet(with_defaults(name))
