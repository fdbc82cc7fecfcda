"""What the peers share: their arguments, first weights, batches and clock."""

import functools
import itertools
import math
import os
import statistics
import sys
import time
from pathlib import Path

import numpy as np

from bench.job_file import read_job

WINDOWS = 5
WARM_UP_CALLS, WARM_UP_S, SHORT_WINDOW_S = 2, 0.1, 1
SETTLE_S = 0.2  # for so long OpenMP's threads may spin, which would slow whoever is timed next


def main(measure):
    """Prints `measure(job, folder of the job, seconds)`."""
    path = Path(sys.argv[1])
    print(measure(read_job(path), path.parent, float(sys.argv[2])))


def serve(prepare):
    """Answers each line "SECONDS MODE" with the steps per second in a window of that length.

    `prepare(mode)` returns a function that takes some steps, and their number if that is not one.
    """
    calls = {}
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # libraries print too
    for line in sys.stdin:
        seconds, mode = line.strip().split(" ", 1)
        if mode not in calls:
            calls[mode] = prepare(mode)
            for _ in range(WARM_UP_CALLS):
                rate_in_window(calls[mode], WARM_UP_S)
        elif float(seconds) < SHORT_WINDOW_S:
            calls[mode]()  # brings its data back into the caches
        rate = rate_in_window(calls[mode], max(float(seconds), WARM_UP_S))
        time.sleep(SETTLE_S)
        print(rate, file=answers, flush=True)


def serve_job(prepare):
    """`serve` for `prepare(job, folder of the job, mode)`."""
    path = Path(sys.argv[1])
    serve(functools.partial(prepare, read_job(path), path.parent))


def rate_in_window(call, seconds):
    start, steps = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        steps += call() or 1
    return steps / elapsed


def optimizer_of(job):
    """Its name and learning rate."""
    return job["train"].get("optimizer", "adam"), float(job["train"].get("learning_rate", 0.001))


def first_weights(network):
    """Layer name to {"weights": ..., "biases": ...}."""
    rng, found = np.random.default_rng(1), {}
    for layer in network:
        if shape := layer.weight_shape:
            deviation = math.prod(shape[:-1]) ** -0.5
            found[layer.name] = {"weights": rng.normal(0, deviation, shape).astype(np.float32)}
            if layer.has_bias:
                found[layer.name]["biases"] = np.zeros(layer.shape[-1], np.float32)
    return found


def ready_batches(folder, size, convert):
    """An endless round of (inputs, targets), made once from what `trainctl batches` wrote."""
    arrays = [np.load(folder / name) for name in ("inputs.npy", "targets.npy")]
    starts = range(0, len(arrays[0]) - size + 1, size)
    return itertools.cycle([[convert(array[i : i + size]) for array in arrays] for i in starts])


def calls_per_second(call, seconds, clock=time.perf_counter):
    """The median over several windows, after a warm-up that also sizes them."""

    def timed(count):
        start = clock()
        for _ in range(count):
            call()
        return clock() - start

    call()
    count = 1
    while (elapsed := timed(count)) < seconds / 10:
        count *= 2
    count = max(1, round(count / elapsed * seconds / WINDOWS))
    return statistics.median(count / timed(count) for _ in range(WINDOWS))
