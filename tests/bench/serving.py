"""`trainctl serve` on the loopback: what HTTP adds to an answer, and many clients at once."""

import re
import statistics
import time
from pathlib import Path

from bench import data, measure, workloads
from bench.job_file import changed
from bench.report import Table, times
from support import models, programs
from support.serving import Crowd, Server, ask

CLIENTS, REQUESTS, FILES = 50, 1000, 2000


def resident_megabytes(server):
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1000


def ms_in_predict(run_dir, picture, count):
    """For each file but the first, which bears the start."""
    argv = programs.command("trainctl", "predict", "--run", run_dir, picture)
    one, many = (measure.run(argv + argv[-1:] * more).seconds for more in (0, count))
    return 1000 * (many - one) / count


def latency(bench, server, run_dir, picture):
    table = Table(
        "Serving one client",
        "Milliseconds for a PNG and `convnet`. Decoding and the forward pass are what one more "
        "file costs `predict`, which has the advantage of batches.",
        ["median of POST /predict", "decoding and forward pass"],
    )
    body, spans = picture.read_bytes(), []
    with server.connection() as connection:
        for _ in range(bench.size(REQUESTS)):
            start = time.perf_counter()
            assert ask(connection, "/predict", body).status == 200
            spans.append(1000 * (time.perf_counter() - start))
    median, work = statistics.median(spans), ms_in_predict(run_dir, picture, bench.size(FILES))
    table.add(median, work)
    return table


def serving(bench):
    """one client's latency, and 50 clients across a promotion for 30 times --seconds"""
    job = changed(workloads.bare("convnet"), run={"start": "auto"}, train={"max_steps": 2})
    path = bench.write(job)
    run_dir = path.parent / "run"
    programs.train(path, run_dir)
    picture = models.save(path.parent / "a.png", data.fashion_mnist("t10k")[0][0].squeeze())
    server = Server(run_dir)
    yield latency(bench, server, run_dir, picture)

    seconds = 30 * bench.seconds
    table = Table(
        "Serving many clients",
        f"{CLIENTS} clients post without a pause for {seconds:g} seconds, and a third of the way "
        "through the job retrains. Resident megabytes are those just before that, and at the end.",
        ["by the old model", "by the new", "failed", "MB", "then", "ratio"],
    )
    with Crowd(server, CLIENTS, picture.read_bytes()) as crowd:
        end = time.monotonic() + seconds
        time.sleep(seconds / 3)
        before = resident_megabytes(server)
        programs.train(path, run_dir, {"train.max_steps": 3})
        crowd.wait_for(3)
        time.sleep(max(0, end - time.monotonic()))
        after = resident_megabytes(server)
    server.stop()
    counts = crowd.steps.count(2), crowd.steps.count(3), len(crowd.failures)
    table.add(*counts, before, after, times(after / before))
    yield table
