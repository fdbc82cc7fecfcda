"""Tiny jobs whose targets are masks or several labels. Their one layer is easy to redo in NumPy."""

from pathlib import Path

import numpy as np

from support import checkpoints, jobs
from support.models import noise, save

IGNORE = 255


def scene(seed, classes=3, size=(12, 14)):
    """A colour picture in which channel c is bright where the class is c, and those classes."""
    rng = np.random.default_rng(seed)
    blocks = rng.integers(0, classes, [(side + 1) // 2 for side in size])
    mask = blocks.repeat(2, 0).repeat(2, 1)[: size[0], : size[1]].astype(np.uint8)
    return noise((*size, 3), seed, top=100) + 150 * np.eye(3, dtype=np.uint8)[mask % 3], mask


def write_scenes(folder, count=4, classes=3, size=(12, 14), ignored=0.0):
    """Writes photos/ and masks/, and returns both as arrays."""
    photos, masks = map(np.array, zip(*(scene(i, classes, size) for i in range(count))))
    masks[np.random.default_rng(0).random(masks.shape) < ignored] = IGNORE
    for number, (photo, mask) in enumerate(zip(photos, masks)):
        save(Path(folder) / "photos" / f"{number}.png", photo)
        save(Path(folder) / "masks" / f"{number}.png", mask)
    return photos, masks


def _job(folder, sections, changes):
    for section, keys in changes.items():
        sections[section] = {**sections.get(section, {}), **keys}
    return jobs.write_job(Path(folder) / "job.conf", sections)


def mask_job(folder, classes=3, **changes):
    data = {"train": "photos", "train_targets": "masks", "test": "photos", "test_targets": "masks"}
    sections = {
        "data": data,
        "input": {"shape": "12x14x3"},
        "target": {"kind": "mask", "classes": classes},
        "pipeline": {"batch_size": 4, "shuffle": "no"},
        "layer out": {"type": "conv2d", "filters": classes, "kernel": 1},
        "train": {"max_steps": 60, "learning_rate": 0.2},
    }
    return _job(folder, sections, changes)


def write_table(folder, count=40):
    """table.csv, with the inputs x0 to x3 and the labels a, b and c. Returns both as arrays."""
    rng = np.random.default_rng(1)
    inputs = rng.integers(-1, 2, (count, 4))  # rows repeat, so scores tie
    labels = (inputs[:, :3] + rng.normal(size=(count, 3)) > 0.3).astype(int)
    table = np.hstack([inputs, labels])
    np.savetxt(
        Path(folder) / "table.csv", table, "%d", ",", header="x0,x1,x2,x3,a,b,c", comments=""
    )
    return inputs, labels


def labels_job(folder, **changes):
    sections = {
        "data": {"train": "table.csv", "test": "table.csv"},
        "input": {"shape": 4, "feature": "x0,x1,x2,x3"},
        "target": {"kind": "labels", "classes": 3, "feature": "a,b,c"},
        "pipeline": {"batch_size": 40, "shuffle": "no"},
        "layer out": {"type": "dense", "units": 3},
        "train": {"max_steps": 60, "learning_rate": 0.1},
    }
    return _job(folder, sections, changes)


def weights(run_dir):
    """The layer's matrix and biases."""
    found = checkpoints.variables(run_dir)
    matrix = found["out/weights"].astype(np.float64)
    return matrix.reshape(matrix.shape[-2:]), found["out/biases"].astype(np.float64)


def logits(run_dir, inputs):
    matrix, biases = weights(run_dir)
    return inputs @ matrix + biases
