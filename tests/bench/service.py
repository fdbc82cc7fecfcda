"""How soon the daemon starts, answers, stops and resumes, and whether it stays lean."""

import contextlib
import json
import re
import selectors
import socket
import statistics
import subprocess
import time

import numpy as np

from bench import data, job_file, measure, workloads
from bench.job_file import changed
from bench.report import Table, times
from support import programs

TRIES = 7
CLIENTS, POLLS_PER_SECOND = 200, 10
TRAINING_RECORDS = 60_000
LONG_TIMEOUT_S = 3600


def ms_to_first_step(path):
    """From launch until it begins, and until it is logged. The daemon is then killed unsaved."""
    argv = programs.command("trainerd", "-c", path, "--set", "log.every=1 step")
    start = time.perf_counter()
    daemon = programs.Process(argv, stderr=subprocess.PIPE)
    log = []
    with daemon.popen.stderr as lines:
        for line in lines:
            if step := re.match(rb"Step .*\(([\d.]+) sec\)", line):
                elapsed = time.perf_counter() - start
                daemon.kill()
                return 1000 * (elapsed - float(step[1])), 1000 * elapsed
            log.append(line.decode())
    raise measure.CommandError(f"no step was logged:\n{''.join(log)}")


def launch(bench):
    """from launch to the first step"""
    table = Table(
        "Launch",
        "Median milliseconds from launch, with default summaries. The first step begins when its "
        "progress line arrives, less the duration that the line gives.",
        ["workload", "the first step is done", "it begins"],
    )
    for name in bench.chosen(workloads.STANDARD):
        with bench.attempt(f"`{name}`"):
            job = workloads.with_defaults(name)
            tries = [ms_to_first_step(bench.write(job)) for _ in range(TRIES)]
            begun, done = np.median(tries, axis=0)
            table.add(f"`{name}`", done, begun)
    return [table]


def status_latencies(socket_path, seconds):
    """The clients' requests are spread evenly in time. One that waits for a reply skips a turn."""
    spacing = 1 / (CLIENTS * POLLS_PER_SECOND)
    asked, latencies, replies = {}, [], []
    with contextlib.ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        clients = [stack.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(CLIENTS)]
        for client in clients:
            client.connect(socket_path)
            selector.register(client, selectors.EVENT_READ)

        def collect(timeout):
            for key, _ in selector.select(timeout):
                replies.append(key.fileobj.recv(1 << 16))
                latencies.append(1000 * (time.perf_counter() - asked.pop(key.fileobj)))

        start = time.perf_counter()
        for turn in range(round(seconds / spacing)):
            collect(0)
            while (early := start + turn * spacing - time.perf_counter()) > 0:
                collect(early)
            if (client := clients[turn % CLIENTS]) not in asked:
                asked[client] = time.perf_counter()
                client.sendall(b'{"version": 1, "command": "status"}\n')
        while asked:
            assert time.perf_counter() < start + measure.TIMEOUT_S, "a request got no answer"
            collect(1)
    assert all(json.loads(reply)["result"]["state"] == "running" for reply in replies)
    return latencies


def running_convnet(bench):
    path = bench.write(workloads.with_defaults("convnet"))
    daemon = programs.Daemon(path, path.parent / "run")
    daemon.wait_for_step(3)
    return daemon


def ms_of_command(daemon, command):
    argv = programs.command("trainctl", "--run", daemon.run_dir, command)
    return 1000 * measure.run(argv).seconds


def control(bench):
    """the latency of status with 200 clients, and of stop"""
    status = Table(
        "Status",
        f"Milliseconds while `convnet` trains and {CLIENTS} clients each ask {POLLS_PER_SECOND} "
        "times a second. The clients share the CPUs, and their own delays count.",
        ["requests", "median", "99th percentile", "longest"],
    )
    daemon = running_convnet(bench)
    with contextlib.chdir(daemon.run_dir):  # the whole path may not fit a socket address
        latencies = status_latencies("control.sock", 3 * bench.seconds)
    daemon.kill()
    median, worst_percent, longest = np.percentile(latencies, [50, 99, 100])
    status.add(len(latencies), median, worst_percent, longest)
    yield status

    stop = Table(
        "Stop",
        "Median milliseconds for `convnet`. A save is `trainctl checkpoint` on a paused job.",
        ["trainctl stop", "one step", "one save"],
    )
    stops, saves = [], []
    for _ in range(bench.size(TRIES)):
        daemon = running_convnet(bench)
        daemon.ctl("pause")
        saves.append(ms_of_command(daemon, "checkpoint"))
        daemon.ctl("resume")
        daemon.wait_for_step(daemon.status()["step"] + 2)
        stops.append(ms_of_command(daemon, "stop"))
        daemon.wait()
    step = 1000 / bench.rate(workloads.bare("convnet")).per_second
    stopping, saving = statistics.median(stops), statistics.median(saves)
    stop.add(stopping, step, saving)
    yield stop


def reader_on_more_data(bench, job, copies):
    source = data.repeated(job["data"]["train"], copies, bench.folder() / "train.tfrecords")
    return changed(job, data={"train": source})


def resume(bench):
    """resuming at the start and at the end of a 1 GB source"""
    job = workloads.bare("reader")
    copies = bench.size(1 + 10**9 // job["data"]["train"].stat().st_size)
    job = reader_on_more_data(bench, job, copies)
    table = Table(
        "Resume",
        "Median milliseconds from launch to the first step, on a plain source of "
        f"{job['data']['train'].stat().st_size / 1e9:.2f} GB.",
        ["near its start", "near its end", "ratio"],
    )
    path, found = bench.write(job), []
    for steps in (50, copies * TRAINING_RECORDS // job_file.batch_size(job) - 50):
        measure.run(programs.command("trainerd", "-c", path, "--set", f"train.max_steps={steps}"))
        found.append(statistics.median(ms_to_first_step(path)[1] for _ in range(TRIES)))
    table.add(*found, times(found[1] / found[0]))
    return [table]


def growth(bench):
    """memory over a million steps, and with ten times the data"""
    table = Table(
        "Memory over time",
        "Peak resident megabytes of `reader`, with default summaries and checkpoints.",
        ["steps", "records", "peak", "ratio"],
    )
    job, few = workloads.with_defaults("reader"), bench.size(10_000)
    first = bench.train(job, few).megabytes
    table.add(f"{few:,}", f"{TRAINING_RECORDS:,}", first, None)
    for steps, copies in ((few, 10), (100 * few, 1)):
        peak = bench.train(reader_on_more_data(bench, job, copies), steps, LONG_TIMEOUT_S).megabytes
        table.add(f"{steps:,}", f"{copies * TRAINING_RECORDS:,}", peak, times(peak / first))
    return [table]
