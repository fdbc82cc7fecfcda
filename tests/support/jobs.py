"""Job files, and a small made-up data set that a classifier learns in a few dozen steps."""

from pathlib import Path

import numpy as np

from support.records import write_records

SIDE, CLASSES, TRAIN_EXAMPLES, TEST_EXAMPLES = 8, 4, 400, 100
FINE_TUNING = {
    "train.optimizer": "adamw",
    "train.weight_decay": 0.1,
    "train.clip_norm": 0.5,
    "train.label_smoothing": 0.1,
    "layer.conv.learning_rate_scale": 0.3,
}


def write_job(path, sections):
    """{"train": {"loss": "mse"}, "layer out": {...}} as INI. A value of None is left out."""
    lines = []
    for section, keys in sections.items():
        lines += [f"[{section}]", *(f"{k} = {v}" for k, v in keys.items() if v is not None), ""]
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines))
    return path


def quadrants(count, seed=0):
    """Noisy uint8 images [count, 8, 8, 1], and labels that say which quadrant is brighter."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(count) % CLASSES
    images = rng.integers(0, 160, (count, SIDE, SIDE, 1), np.uint8)
    half = SIDE // 2
    for image, label in zip(images, labels):
        top, left = half * (label // 2), half * (label % 2)
        image[top : top + half, left : left + half] += 90
    return images, labels


def write_labelled(path, images, labels, compression=None):
    """Records with the features `image_raw` and `label`."""
    rows = ({"image_raw": x.tobytes(), "label": int(y)} for x, y in zip(images, labels))
    return write_records(path, rows, compression)


def classifier_job(folder, layers=None, **changes):
    """Writes train.tfrecords, test.tfrecords and job.conf, and returns the job's path.

    `layers` maps names to keys and replaces the network; `changes` adds keys to sections, as in
    train={"max_steps": None}. Unchanged, the job runs 100 steps of 20 examples.
    """
    folder = Path(folder)
    write_labelled(folder / "train.tfrecords", *quadrants(TRAIN_EXAMPLES, seed=1))
    write_labelled(folder / "test.tfrecords", *quadrants(TEST_EXAMPLES, seed=2))
    layers = layers or {
        "hidden": {"type": "dense", "units": 16, "activation": "relu"},
        "logits": {"type": "dense", "units": CLASSES},
    }
    sections = {
        "data": {"train": "train.tfrecords", "test": "test.tfrecords"},
        "input": {"feature": "image_raw", "shape": f"{SIDE}x{SIDE}x1"},
        "target": {"feature": "label", "classes": CLASSES},
        "pipeline": {"batch_size": 20, "capacity": 200, "min_after_dequeue": 100},
        **{f"layer {name}": keys for name, keys in layers.items()},
        "train": {"loss": "softmax_cross_entropy", "learning_rate": 0.01, "max_steps": 100},
    }
    for section, keys in changes.items():
        sections[section] = {**sections.get(section, {}), **keys}
    return write_job(folder / "job.conf", sections)


def stateful_job(folder):
    """A classifier with all that a resume must restore: slots, statistics, averages and noise."""
    layers = {
        "conv": {"type": "conv2d", "filters": 5, "kernel": 3, "bias": "no"},
        "norm": {"type": "batch_norm", "activation": "relu"},
        "pool": {"type": "max_pool", "size": 2},
        "hidden": {"type": "dense", "units": 24, "activation": "relu"},
        "dropout": {"type": "dropout", "keep_probability": 0.8},
        "logits": {"type": "dense", "units": CLASSES},
    }
    return classifier_job(
        folder, layers, train={"moving_average": 0.99, "l2": 0.001}, augment={"noise": 10}
    )
