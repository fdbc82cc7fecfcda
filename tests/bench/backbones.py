"""Fine-tuning timm's networks, beside PyTorch. Their weights are random, so nothing is fetched."""

from bench import data, measure, profiles, workloads
from bench.report import Table, Target, percent, times

SPEED_TARGETS = {
    "resnet18": 1.3,
    "resnet50": 1,
    "mobilenetv3_large_100": 2.5,
    "efficientnet_b0": 1,
    "convnext_atto": 2,
}
MEMORY_TARGETS = {"resnet18": 2}
BATCH, SIDE, CLASSES, EXAMPLES = 16, 224, 10, 320
LENGTHEN = 4  # a step takes up to seconds


def ask_timm(*arguments):
    module = "bench.peers.timm_backbones"
    return measure.run([measure.peer_python("torch"), "-m", module, *arguments])


@data.kept
def model_folder(path, network):
    ask_timm("save", network, path)


def job_of(network, side):
    shape = f"{side}x{side}x3"
    return workloads.quiet(
        {
            "data": {"train": data.made_up(shape, str(CLASSES), EXAMPLES)},
            "input": {"shape": shape},
            "target": {"classes": CLASSES},
            "pipeline": {"batch_size": BATCH},
            "layer backbone": {"type": "pretrained", "model": model_folder(network)},
            "layer pool": {"type": "global_avg_pool"},
            "layer logits": {"type": "dense", "units": CLASSES},
            "train": {"loss": "softmax_cross_entropy", "optimizer": "adamw", "learning_rate": 1e-4},
        }
    )


def verdict(targets, name, ratio):
    return Target(f"{targets[name]}×", ratio >= targets[name]) if name in targets else None


def backbones(bench):
    """fine-tuning pretrained networks against PyTorch, with memory"""
    side, seconds = 32 if bench.quick else SIDE, LENGTHEN * bench.seconds
    speed = Table(
        "Fine-tuning",
        f"Pictures per second at {side}×{side}, in batches of {BATCH}, with AdamW in float32.",
        ["network", "trainerd", "PyTorch", "ratio", "share of peak", "cores filled", "target"],
    )
    memory = Table(
        "Memory in fine-tuning",
        "Peak resident megabytes. trainerd's includes saving a checkpoint.",
        ["network", "trainerd", "PyTorch", "theirs to ours", "target"],
    )
    for name in bench.chosen(SPEED_TARGETS) if "torch" in bench.peers else []:
        with bench.attempt(f"`{name}`"):
            job = job_of(name, side)
            [ours] = bench.rates((job, None), lengthen=LENGTHEN, window_s=seconds)
            peer = ask_timm("train", name, BATCH, side, seconds)
            theirs = measure.Rate(float(peer.output.split()[-1]), peer.megabytes)
            inside = profiles.ask("--seconds", 0, bench.write(job))
            faster, leaner = ours.per_second / theirs.per_second, theirs.megabytes / ours.megabytes
            speed.add(
                f"`{name}`",
                BATCH * ours.per_second,
                BATCH * theirs.per_second,
                times(faster),
                percent(ours.per_second * inside["flops_per_step"] / profiles.peak_gflops() / 1e9),
                profiles.cores_filled(inside["tasks"]),
                verdict(SPEED_TARGETS, name, faster),
            )
            sizes = ours.megabytes, theirs.megabytes
            memory.add(f"`{name}`", *sizes, times(leaner), verdict(MEMORY_TARGETS, name, leaner))
    return [speed, memory]
