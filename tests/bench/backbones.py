"""Fine-tuning timm's networks, beside PyTorch. Their weights are random, so nothing is fetched."""

from bench import data, measure, profiles, race, workloads
from bench.job_file import in_precision
from bench.report import Table, times

NETWORKS = ["resnet18", "resnet50", "mobilenetv3_large_100", "efficientnet_b0", "convnext_atto"]
BATCH, SIDE, CLASSES, EXAMPLES = 16, 224, 10, 320
LENGTHEN = 2  # a step takes up to seconds


@data.kept
def model_folder(path, network):
    measure.run(
        [measure.peer_python("torch"), "-m", "bench.peers.timm_backbones", "save", network, path]
    )


def job_of(network, side):
    shape = f"{side}x{side}x3"
    return workloads.quiet(
        {
            "data": {"train": data.made_up(shape, str(CLASSES), EXAMPLES)},
            "input": {"shape": shape},
            "target": {"classes": CLASSES},
            "pipeline": {"batch_size": BATCH, "min_after_dequeue": EXAMPLES},  # as init would
            "layer backbone": {"type": "pretrained", "model": model_folder(network)},
            "layer pool": {"type": "global_avg_pool"},
            "layer logits": {"type": "dense", "units": CLASSES},
            "train": {"loss": "softmax_cross_entropy", "optimizer": "adamw", "learning_rate": 1e-4},
        }
    )


def side_of(bench):
    return 32 if bench.quick else SIDE


def backbones(bench):
    """fine-tuning pretrained networks against PyTorch, with memory"""
    if "torch" not in bench.peers:
        return []
    side, peers = side_of(bench), race.among(bench.peers, "torch")
    names = race.names(peers)
    speed = Table(
        "Fine-tuning",
        f"Pictures per second at {side}×{side}, in batches of {BATCH}, with AdamW. {race.NOTE}",
        ["network", *names, "to the fastest", "cores filled"],
    )
    each = race.table_of_modes("Fine-tuning in each precision", "Pictures", names)
    memory = Table(
        "Memory in fine-tuning",
        f"Peak resident megabytes. trainerd's includes saving a checkpoint. {race.MEMORY_NOTE}",
        ["network", "trainerd", "PyTorch", "theirs to ours"],
    )
    for name in bench.chosen(NETWORKS):
        with bench.attempt(f"`{name}`"):
            job = job_of(name, side)
            process = measure.Peer("timm_backbones", "train", name, BATCH, side)
            result = race.run(bench, job, dict.fromkeys(peers, process), LENGTHEN).scaled(BATCH)
            fastest = bench.write(in_precision(job, result.ours.mode))
            census = profiles.ask("--tasks", fastest)["tasks"]
            speed.add(f"`{name}`", *result.cells(), result.ratio(), profiles.cores_filled(census))
            result.add_modes(each, f"`{name}`")
            ours, theirs, *_ = result.megabytes()
            memory.add(f"`{name}`", ours, theirs, theirs and times(theirs / ours))
    return [speed, each, memory]
