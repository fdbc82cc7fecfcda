"""Small jobs that make their own pairs, one for each way of doing so."""

import numpy as np

from support import jobs, scenes

AUGMENT = {
    "shrink": {"shrink": 2},
    "blind_spot": {"blind_spot": 0.1},
    "pixel_pairs": {"pixel_pairs": "yes"},
}


def job(folder, kind):
    """With percentiles and Muon, on pictures of several sizes and levels."""
    rng = np.random.default_rng(0)
    for i in range(12):
        pixels = (60 + 15 * i) * scenes.cells(rng, 25 + i) + rng.normal(0, 8, (25 + i, 25 + i))
        scenes.save(scenes.as_picture(pixels), folder / f"pictures/{i}.png")
    factor = 2 if kind == "shrink" else 1
    sections = {
        "data": {"train": folder / "pictures", "test": folder / "pictures"},
        "input": {"shape": "10x10x1", "fit": "crop", "crops": 3, "normalize": "percentile"},
        "target": {"source": "input"},
        "augment": {"flip": "both", "rotate90": "yes", **AUGMENT[kind]},
        "pipeline": {"batch_size": 5, "min_after_dequeue": 20},
        "layer in": {"type": "conv2d", "filters": 8, "kernel": 3, "activation": "tanh"},
        "layer cells": {"type": "conv2d", "filters": factor**2, "kernel": 3},
        "layer out": {"type": "pixel_shuffle", "factor": factor},
        "train": {"loss": "mse", "optimizer": "muon", "max_steps": 30},
        "summary": {"scalars": "1 step"},
    }
    return jobs.write_job(folder / "job.conf", sections)
