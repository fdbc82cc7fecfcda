"""What logging costs."""

from bench import job_file, workloads
from bench.report import Table, percent, times


def everything(bench):
    table = Table(
        "Logging everything",
        "Seconds for all of `summaries.conf`. TensorFlow's time leaves out importing it.",
        ["trainerd", "TensorFlow", "ratio"],
    )
    job = workloads.whole("summaries")
    steps = bench.size(int(job["train"]["max_steps"]))
    ours = bench.train(job, steps).seconds
    if {"tf1", "tf2"} & set(bench.peers):
        theirs = bench.peer("tf_summaries", job_file.changed(job, train={"max_steps": steps}))
        table.add(ours, theirs, times(theirs / ours))
    else:
        table.add(ours, None, None)
    return table


def defaults(bench):
    table = Table(
        "Default summaries and checkpoints",
        "Steps per second. An interval that is longer than a run here does not show.",
        ["workload", "all off", "defaults", "cost"],
    )
    for name in bench.chosen(workloads.STANDARD):
        with bench.attempt(f"`{name}`"):
            runs = [(job(name), None) for job in (workloads.bare, workloads.with_defaults)]
            off, on = (rate.per_second for rate in bench.rates(*runs, lengthen=2))
            cost = 1 - on / off
            table.add(f"`{name}`", off, on, percent(cost))
    return table


def summaries(bench):
    """logging everything against TensorFlow, and the cost of the defaults"""
    yield defaults(bench)
    if bench.chosen(["summaries"]):
        yield everything(bench)
