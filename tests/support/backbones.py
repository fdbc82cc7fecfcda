"""Models for `type = pretrained`, and jobs that start from them."""

import json
import os
import struct
from pathlib import Path

import numpy as np
import pytest

from support import jobs, programs, records

# As they were before the tests shut the hub out.
REAL_HUB = {name: os.environ.get(name, "") for name in ("HF_HUB_OFFLINE", "HF_HUB_CACHE")}


def pull(name):
    """The folder of a real model. Skips the test if the hub does not give it."""
    result = programs.trainctl("pull", name, env=REAL_HUB, expect=(0, 65, 74, 78), timeout=600)
    if result.returncode != 0:
        pytest.skip(f"needs the Hugging Face hub: {result.stderr.strip()}")
    return Path(result.stdout.strip())


def resnet10t(seed=0):
    """Random tensors for the smallest ResNet, by timm's names."""
    rng, tensors = np.random.default_rng(seed), {"fc.weight": np.zeros((10, 512), np.float32)}

    def add(conv, norm, inputs, outputs, kernel):
        uniform = rng.random((outputs, inputs, kernel, kernel), np.float32) - 0.5
        tensors[f"{conv}.weight"] = uniform * (4 / kernel / inputs**0.5)
        for name, low in (
            ("weight", 0.8),
            ("bias", -0.2),
            ("running_mean", -0.2),
            ("running_var", 0.8),
        ):
            tensors[f"{norm}.{name}"] = low + 0.4 * rng.random(outputs, np.float32)

    add("conv1.0", "conv1.1", 3, 24, 3)
    add("conv1.3", "conv1.4", 24, 32, 3)
    add("conv1.6", "bn1", 32, 64, 3)
    for stage, (inputs, outputs) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        block = f"layer{stage}.0"
        add(f"{block}.conv1", f"{block}.bn1", inputs, outputs, 3)
        add(f"{block}.conv2", f"{block}.bn2", outputs, outputs, 3)
        if stage > 1:
            add(f"{block}.downsample.1", f"{block}.downsample.2", inputs, outputs, 1)
    return tensors


def model_files(tensors, **config):
    """The bytes of config.json and model.safetensors, by name."""
    header, end = {}, 0
    for name, value in tensors.items():
        offsets = [end, end := end + value.nbytes]
        header[name] = {"dtype": "F32", "shape": value.shape, "data_offsets": offsets}
    text = json.dumps(header).encode()
    return {
        "config.json": json.dumps({"architecture": "resnet10t", **config}).encode(),
        "model.safetensors": b"".join([struct.pack("<Q", len(text)), text, *tensors.values()]),
    }


def write_model(folder, tensors, **config):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, data in model_files(tensors, **config).items():
        (Path(folder) / name).write_bytes(data)
    return Path(folder)


def classifier_layers(model="model", source="backbone.8", **keys):
    """For jobs.classifier_job. By default it takes only the early stages, which are small."""
    return {
        "backbone": {"type": "pretrained", "model": model, **keys},
        "pool": {"type": "global_avg_pool", "from": source},
        "logits": {"type": "dense", "units": jobs.CLASSES},
    }


def float_job(folder, layers, inputs, targets, target, **sections):
    """A job that sees the arrays as they are and in order. `target` is its [target] section."""
    rows = ({"x": x, "y": y} for x, y in zip(inputs, targets))
    return jobs.write_job(
        Path(folder) / "job.conf",
        {
            "run": {"threads": 1},
            "data": {
                "train": records.write_records(Path(folder, "train.tfrecords").resolve(), rows)
            },
            "input": {"feature": "x", "shape": "x".join(map(str, inputs.shape[1:]))},
            "target": {"feature": "y", **target},
            **{f"layer {name}": keys for name, keys in layers.items()},
            **sections,
        },
    )
