"""Tiny runs with something for `trainctl report` to find."""

import shutil

import numpy as np

from support import backbones, jobs, models, programs, targets

CLASSES = ["<script>alert(1)<", "a \"b\" & 'c'", "café", "plain"]
ODD_FILE = "<img src=x onerror=alert(2)>.png"
WRONG_LABELS = {"000.png", "001.png", "002.png", ODD_FILE}


def stripes(kind, seed):
    """Noise, with stripes of one of four kinds."""
    y, x = np.indices((32, 32))
    pattern = [y // 2, x // 2, y // 8, x // 8][kind] % 2
    return (models.noise((32, 32), seed, top=60) + 150 * pattern).astype(np.uint8)


def classifier(folder, pretrained=False):
    """Three wrong labels in `train`, one in `test`, and test/plain/copy.png is from `train`."""
    for number in range(80):
        label = (number + (number < 3)) % 4
        split = "train" if number < 64 else "test"
        path = folder / split / CLASSES[label] / f"{number:03}.png"
        models.save(path, stripes(number % 4, number))
    models.save(folder / "test" / CLASSES[0] / ODD_FILE, stripes(1, 100))
    shutil.copy(folder / "train/plain/007.png", folder / "test/plain/copy.png")
    layers = {"logits": {"type": "dense", "units": jobs.CLASSES}}
    if pretrained:
        backbones.write_model(folder / "model", backbones.resnet10t())
        layers = backbones.classifier_layers(source="backbone.4")
    return models.train(
        folder,
        layers,
        data={"train": "train", "test": "test"},
        input={"shape": "32x32x1", "mean": 0.4, "stddev": 0.3},
        target={"classes": jobs.CLASSES},
        train={"max_steps": 4 if pretrained else 40, "learning_rate": 0.0003},
        summary={"scalars": "2 steps"},
    )


def segmenter(folder):
    targets.write_scenes(folder, count=8, size=(20, 24), ignored=0.02)
    job = targets.mask_job(
        folder,
        input={"shape": "20x24x3"},
        target={"ignore": targets.IGNORE},
        train={"max_steps": 2},
        summary={"scalars": "1 steps"},
    )
    programs.train(job, folder / "run")
    return folder / "run"


def denoiser(folder):
    y, x = np.indices((48, 48))
    for number in range(12):
        waves = 128 + 90 * np.sin(x / (4 + number)) * np.cos(y / 6)
        split = "train" if number < 8 else "test"
        models.save(folder / split / f"{number}.png", waves.astype(np.uint8))
    return models.train(
        folder,
        {"blur": {"type": "conv2d", "filters": 1, "kernel": 3}},
        data={"train": "train", "test": "test"},
        input={"shape": "48x48x1"},
        target={"source": "input"},
        augment={"noise": 30},
        train={"loss": "mse", "max_steps": 150, "learning_rate": 0.05},
        summary={"scalars": "5 steps"},
    )
