"""Rate and memory beside the peers."""

from bench import job_file, measure, profiles, workloads
from bench.report import Table, Target, percent, times
from support import programs

PEERS = {
    "tf1": ("tf1", "TF 1 queues"),
    "tf2": ("tf2", "TF 2"),
    "torch": ("pytorch", "PyTorch"),
    "jax": ("jax_jit", "JAX"),
}
SPEED_TARGETS = {"pipeline": 10, "reader": 2.5, "summaries": 2, "restore": 2, "convnet": 2}
MEMORY_TARGETS = {"reader": 10, "summaries": 5, "restore": 10, "convnet": 5, "pipeline": 5}
READER_MEGABYTES = 32
GENERAL_TARGET, NEAR_PEAK = 1.3, 0.75


def pipeline_rates(bench):
    """Ours and the peers', in examples per second."""
    job = workloads.bare("reader")
    path = bench.write(job)

    def draw(steps):
        return measure.run(programs.command("trainctl", "batches", "-c", path, "--steps", steps))

    ours = measure.rate_by_difference(draw, bench.seconds)
    no_layers = {name: keys for name, keys in job.items() if not name.startswith("layer ")}
    theirs = {peer: bench.peer_rate(peer, no_layers) for peer in bench.peers if peer[:2] == "tf"}
    for rate in filter(None, (ours, *theirs.values())):
        rate.per_second *= job_file.batch_size(job)
    return ours, theirs


def memory_target(name, ours, leanest):
    factor = MEMORY_TARGETS[name]
    met = ours * factor <= leanest
    if name == "reader":
        return Target(f"{factor}× and {READER_MEGABYTES} MB", met and ours <= READER_MEGABYTES)
    return Target(f"{factor}×", met)


def standard(bench):
    """five workloads against every peer, with memory"""
    names = ["workload", "trainerd", *(PEERS[peer][1] for peer in bench.peers)]
    speed = Table(
        "Rate",
        "Steps per second; examples per second for `pipeline`. The share of the FMA peak counts "
        "the plain arithmetic, so algorithms that do less of it can pass 100 %.",
        [*names, "to the fastest", "share of peak", "target"],
    )
    memory = Table("Memory", "Peak resident megabytes.", [*names, "leanest to ours", "target"])
    for name in bench.chosen(SPEED_TARGETS):
        with bench.attempt(f"`{name}`"):
            share = None
            if name == "pipeline":
                ours, theirs = pipeline_rates(bench)
            else:
                job = workloads.bare(name)
                ours = bench.rate(job)
                theirs = {peer: bench.peer_rate(PEERS[peer][0], job) for peer in bench.peers}
                share = percent(ours.per_second / profiles.steps_per_second_at_peak(bench, job))
            ratios, targets = [None, None], [None, None]
            if theirs and all(theirs.values()):
                faster = ours.per_second / max(rate.per_second for rate in theirs.values())
                leanest = min(rate.megabytes for rate in theirs.values())
                ratios = times(faster), times(leanest / ours.megabytes)
                targets = (
                    Target(f"{SPEED_TARGETS[name]}×", faster >= SPEED_TARGETS[name]),
                    memory_target(name, ours.megabytes, leanest),
                )
            row = [ours, *map(theirs.get, bench.peers)]
            speed.add(f"`{name}`", *(r and r.per_second for r in row), ratios[0], share, targets[0])
            memory.add(f"`{name}`", *(r and r.megabytes for r in row), ratios[1], targets[1])
    return [speed, memory]


def general(bench):
    """other networks against PyTorch"""
    table = Table(
        "Other networks",
        f"Steps per second. The target is {GENERAL_TARGET}× PyTorch, or three quarters of the FMA "
        "peak where that is less.",
        ["network", "trainerd", "PyTorch", "ratio", "share of peak", "PyTorch's share", "target"],
    )
    for name in bench.chosen(workloads.GENERAL):
        with bench.attempt(f"`{name}`"):
            job = workloads.bare(name)
            ours, peak = bench.rate(job).per_second, profiles.steps_per_second_at_peak(bench, job)
            peer = "torch" in bench.peers and bench.peer_rate("pytorch", job)
            if not peer:
                table.add(f"`{name}`", ours, None, None, percent(ours / peak), None, None)
                continue
            theirs = peer.per_second
            wanted, text = min(
                (GENERAL_TARGET * theirs, f"{GENERAL_TARGET}×"), (NEAR_PEAK * peak, "75 % of peak")
            )
            shares = percent(ours / peak), percent(theirs / peak)
            table.add(
                f"`{name}`",
                ours,
                theirs,
                times(ours / theirs),
                *shares,
                Target(text, ours >= wanted),
            )
    return [table]
