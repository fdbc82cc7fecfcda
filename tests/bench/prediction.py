"""Pretrained networks' forward pass, beside the runtimes that a user would export them to."""

from bench import backbones, job_file, measure
from bench.report import Table, times
from support import programs

# The layers that timm has between the pool and the logits.
NETWORKS = {
    "resnet18": {},
    "mobilenetv3_large_100": {
        "layer head": {"type": "dense", "units": 1280, "activation": "hard_swish"}
    },
}
BATCHES = [1, 16]
# Each one's heading and precisions. ONNX Runtime has no bfloat16 convolution for CPUs.
PEERS = {
    "onnxruntime": ("ONNX Runtime", ["float32"]),
    "openvino": ("OpenVINO", ["float32", "bfloat16"]),
}


def train_and_export(bench, network, side):
    """The run directory of one short step, and its model as an ONNX file."""
    job = backbones.job_of(network, side)
    job |= NETWORKS[network] | {"layer logits": job.pop("layer logits")}
    path = bench.write(job_file.changed(job, pipeline={"batch_size": 2}, train={"max_steps": 1}))
    run_dir, exported = path.parent / "run", path.parent / "model.onnx"
    measure.run(programs.command("trainerd", "-c", path))
    measure.run(programs.command("trainctl", "export", "--run", run_dir, "--out", exported))
    return run_dir, exported


def race(bench, run_dir, exported, batch, side):
    """Pictures per second, by side and precision."""
    ours = measure.Server([programs.BUILD / "tests/predictor", run_dir, batch])
    timed = {("trainerd", name): measure.TimedPeer(ours, name) for name in bench.precisions}
    for peer in bench.runtimes:
        process = measure.Peer("runtimes", exported, batch, side)
        for precision in (name for name in bench.precisions if name in PEERS[peer][1]):
            timed[peer, precision] = measure.TimedPeer(process, f"{peer} {precision}")
    rates = bench.take_turns(list(timed.values()))
    return {key: batch * rate.per_second for key, rate in zip(timed, rates, strict=True)}


def prediction(bench):
    """pretrained networks' forward pass against ONNX Runtime and OpenVINO"""
    if "torch" not in bench.peers:  # timm makes the weights
        return []
    side, headings = backbones.side_of(bench), [heading for heading, _ in PEERS.values()]
    table = Table(
        "Prediction",
        f"Pictures per second at {side}×{side}, from floats that are ready in memory. The peers "
        "run the file that `trainctl export` writes.",
        ["network", "batch", "precision", "trainerd", *headings, "to the fastest"],
    )
    for network in bench.chosen(NETWORKS):
        with bench.attempt(f"`{network}`"):
            model = train_and_export(bench, network, side)
            for batch in BATCHES:
                with programs.cleaning_up():
                    rates = race(bench, *model, batch, side)
                for precision in reversed(bench.precisions):
                    ours, *theirs = (rates.get((s, precision)) for s in ["trainerd", *PEERS])
                    fastest = max(filter(None, theirs), default=None)
                    ratio = fastest and times(ours / fastest)
                    table.add(f"`{network}`", batch, precision, ours, *theirs, ratio)
    return [table]
