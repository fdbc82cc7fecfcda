"""Rate and memory beside the peers."""

from bench import job_file, measure, profiles, race, workloads
from bench.report import Table, percent, times
from support import programs


def pipeline(bench):
    """The input alone, in examples per second. Only TensorFlow has a pipeline to compare."""
    job = workloads.bare("reader")
    path = bench.write(job)

    def draw(steps):
        return measure.run(programs.command("trainctl", "batches", "-c", path, "--steps", steps))

    ours = measure.rate_by_difference(draw, bench.seconds)
    no_layers = {name: keys for name, keys in job.items() if not name.startswith("layer ")}
    processes = race.start_peers(bench.write(no_layers), race.among(bench.peers, "tensorflow"))
    timed = [measure.TimedPeer(process, "float32") for process in processes.values()]
    theirs = dict(zip(processes, bench.take_turns(timed)))
    result = race.Result([[ours], *([theirs[p]] if p in theirs else [] for p in bench.peers)])
    ratio = times(ours.per_second / race.fastest(theirs.values()).per_second) if theirs else None
    return result.scaled(job_file.batch_size(job)), ratio, None


def training(bench, name, peers):
    """The Result, our ratio to the fastest peer, and our share of the FMA peak."""
    job = workloads.bare(name)
    result = race.run(bench, job, race.start_peers(bench.write_with_batches(job), peers))
    share = result.ours.per_second / profiles.steps_per_second_at_peak(bench, job)
    return result, result.ratio(), percent(share)


def standard(bench):
    """the example jobs against every peer, with memory"""
    names = race.names(bench.peers)
    speed = Table(
        "Rate",
        f"Steps per second; examples per second for `pipeline`. {race.NOTE} The share of the "
        "float32 FMA peak counts the plain arithmetic, so it can pass 100 %.",
        ["workload", *names, "to the fastest", "share of peak"],
    )
    each = race.table_of_modes("Rate in each precision", "Steps", names)
    memory = Table(
        "Memory",
        f"Peak resident megabytes. {race.MEMORY_NOTE}",
        ["workload", *names, "leanest to ours"],
    )
    for name in bench.chosen(["pipeline", *workloads.COMPARED]):
        with bench.attempt(f"`{name}`"):
            if name == "pipeline":
                result, *ratios = pipeline(bench)
            else:
                result, *ratios = training(bench, name, bench.peers)
                result.add_modes(each, f"`{name}`")
            speed.add(f"`{name}`", *result.cells(), *ratios)
            ours, *theirs = result.megabytes()
            leanest = min(filter(None, theirs), default=None)
            memory.add(f"`{name}`", ours, *theirs, leanest and times(leanest / ours))
    return [speed, each, memory]


def general(bench):
    """other networks against PyTorch"""
    peers = race.among(bench.peers, "torch")
    table = Table(
        "Other networks",
        f"Steps per second. {race.NOTE}",
        ["network", *race.names(peers), "to the fastest", "share of peak"],
    )
    for name in bench.chosen(workloads.GENERAL):
        with bench.attempt(f"`{name}`"):
            result, *ratios = training(bench, name, peers)
            table.add(f"`{name}`", *result.cells(), *ratios)
    return [table]
