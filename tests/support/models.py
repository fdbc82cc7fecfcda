"""Tiny trained runs for the commands that use a model, and their arithmetic in NumPy."""

from pathlib import Path

import numpy as np
from PIL import Image

from support import checkpoints, jobs, programs

CLASS_NAMES = ['a "big", one', "café", "plain", "with space"]
BLUR = {"blur": {"type": "conv2d", "filters": 1, "kernel": 3}}
UNET = {
    "down": {"type": "conv2d", "filters": 4, "kernel": 3, "activation": "relu"},
    "pool": {"type": "max_pool", "size": 2},
    "middle": {"type": "conv2d", "filters": 4, "kernel": 3, "activation": "relu"},
    "up": {"type": "conv2d_transpose", "filters": 4, "kernel": 2, "stride": 2},
    "join": {"type": "concat", "from": "down up"},
    "out": {"type": "conv2d", "filters": 1, "kernel": 3},
}


def save(path, pixels, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def write_idx(path, values):
    header = np.array([0x800 + values.ndim, *values.shape], ">u4")
    Path(path).write_bytes(header.tobytes() + values.tobytes())


def load(path):
    with Image.open(path) as image:
        return np.asarray(image)


def noise(shape, seed=0, dtype=np.uint8, top=255):
    return np.random.default_rng(seed).integers(0, top + 1, shape, dtype)


def train(folder, layers, **sections):
    """Writes job.conf in `folder`, trains it, and returns the run directory."""
    sections["train"] = {"max_steps": 60, "learning_rate": 0.02, **sections.get("train", {})}
    sections["pipeline"] = {"batch_size": 4, **sections.get("pipeline", {})}
    sections |= {f"layer {name}": keys for name, keys in layers.items()}
    programs.train(jobs.write_job(folder / "job.conf", sections), folder / "run")
    return folder / "run"


def named_classes(folder, images, labels):
    for number, (image, label) in enumerate(zip(images, labels)):
        save(folder / CLASS_NAMES[label] / f"{number:03}.png", image[..., 0])


def classifier(folder, **input_keys):
    """One dense layer, on the class folders `train` and `test`, which hold jobs.quadrants."""
    named_classes(folder / "train", *jobs.quadrants(40, seed=1))
    named_classes(folder / "test", *jobs.quadrants(30, seed=2))
    return train(
        folder,
        {"logits": {"type": "dense", "units": jobs.CLASSES}},
        data={"train": "train", "test": "test"},
        input={"shape": "8x8x1", **input_keys},
        target={"classes": jobs.CLASSES},
        train={"loss": "softmax_cross_entropy", "max_steps": 8},
    )


def restorer(folder, layers=BLUR, top=255, **input_keys):
    """Learns to give back the 16x16 grey pictures of `clean`, whose values go up to `top`."""
    for number in range(8):
        pixels = noise((16, 16), number, np.uint8 if top <= 255 else np.uint16, top)
        save(folder / "clean" / f"{number}.png", pixels)
    return train(
        folder,
        layers,
        data={"train": "clean", "test": "clean"},
        input={"shape": "16x16x1", **input_keys},
        target={"source": "input"},
        train={"loss": "mse"},
    )


def dense(run_dir, layer, inputs):
    weights = checkpoints.variables(run_dir)
    flat = np.reshape(inputs, (len(inputs), -1)).astype(np.float64)
    return flat @ weights[f"{layer}/weights"] + weights[f"{layer}/biases"]


def softmax(logits):
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return exponentials / exponentials.sum(axis=1, keepdims=True)


def convolve(run_dir, layer, image):
    """An odd kernel at stride 1 with `same` padding, on [height, width, channels]."""
    weights = checkpoints.variables(run_dir)
    kernel = weights[f"{layer}/weights"].astype(np.float64)
    rows, columns = kernel.shape[:2]
    padded = np.pad(image, [(rows // 2,) * 2, (columns // 2,) * 2, (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (rows, columns), axis=(0, 1))
    return np.einsum("yxcij,ijcf->yxf", windows, kernel) + weights[f"{layer}/biases"]


def blur(run_dir, grey):
    return convolve(run_dir, "blur", grey[..., None])[..., 0]


def unet(run_dir, grey):
    """On the whole picture, mirrored out to even sides."""
    height, width = grey.shape
    even = np.pad(grey, [(0, height % 2), (0, width % 2)], "symmetric")[..., None]
    down = np.maximum(convolve(run_dir, "down", even), 0)
    pool = down.reshape(len(down) // 2, 2, -1, 2, 4).max(axis=(1, 3))
    middle = np.maximum(convolve(run_dir, "middle", pool), 0)
    weights = checkpoints.variables(run_dir)
    up = np.einsum("yxc,ijfc->yixjf", middle, weights["up/weights"]).reshape(down.shape)
    join = np.concatenate([down, up + weights["up/biases"]], axis=2)
    return convolve(run_dir, "out", join)[:height, :width, 0]


def snapshot(folder):
    """Changes when anything below the folder does."""
    paths = [Path(folder), *Path(folder).rglob("*")]
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in paths}
