"""More runs, as in runs.py: pretrained networks, and ways to train and to choose a model."""

import json
import tempfile
from pathlib import Path

import numpy as np

from releases.runs import finish, linear_classifier
from support import backbones, jobs, programs
from support.sources import class_folders
from support.user_files import encoded, noise, write


def random_model(architecture, folder):
    """timm builds it, so this needs the peers' Python."""
    case = {"architecture": architecture, "dtype": "bfloat16", "shape": (32, 32, 3)}
    case |= {"folder": f"{folder}/model", "out": f"{folder}/unused.npz"}
    write(f"{folder}/cases.json", json.dumps([case]).encode())
    script = programs.ROOT / "tests/support/timm_peer.py"
    programs.run([programs.PEER_PYTHON, "-P", script, f"{folder}/cases.json"], timeout=600)
    return case["folder"]


def pretrained(architecture, stride, side, train, **keys):
    """Only the first stages are used, and so stored. The model's own files are not kept."""
    for number in range(14):
        pixels = noise(4, 4, 3, seed=number).repeat(side // 4, 0).repeat(side // 4, 1)
        write(f"{'train' if number < 10 else 'test'}/{number % 2}/{number}.png", encoded(pixels))
    with tempfile.TemporaryDirectory(prefix="trainerd-") as folder:
        model = random_model(architecture, folder)
        layers = backbones.classifier_layers(model, f"backbone.{stride}", **keys)
        layers["logits"]["units"] = 2
        sections = {
            "data": {"train": "train", "test": "test"},
            "input": {"shape": f"{side}x{side}x3", "mean": 0.5, "stddev": 0.25},
            "target": {"classes": 2},
            **{f"layer {name}": layer for name, layer in layers.items()},
            "train": train,
        }
        return finish(sections, "test")


def frozen_resnet():
    return pretrained("resnet10t", 4, 8, {}, trainable="no")


def tuned_mobilenet():
    train = {"optimizer": "adamw", "weight_decay": 0.1, "clip_norm": 1, "label_smoothing": 0.1}
    return pretrained("mobilenetv3_small_050", 8, 32, train, learning_rate_scale=0.01)


def partly_frozen_efficientnet():
    train = {"optimizer": "momentum", "learning_rate": 0.001}
    return pretrained("tf_efficientnet_b0", 4, 16, train, freeze_stride=2, statistics="stored")


def tuned_convnext():
    return pretrained("convnext_atto", 4, 16, {"optimizer": "sgd", "learning_rate": 0.001})


def convolutional_classifier(filters, **sections):
    class_folders("train", *jobs.quadrants(12, seed=9))
    class_folders("test", *jobs.quadrants(4, seed=10))
    return sections | {
        "data": {"train": "train", "test": "test"},
        "input": {"shape": "8x8x1"},
        "target": {"classes": jobs.CLASSES},
        "layer first": {"type": "conv2d", "filters": filters, "kernel": 1, "activation": "gelu"},
        "layer second": {"type": "conv2d", "filters": filters, "kernel": 1, "activation": "silu"},
        "layer pool": {"type": "avg_pool", "size": 4},
        "layer logits": {"type": "dense", "units": jobs.CLASSES},
    }


def muon():
    train = {"optimizer": "muon", "learning_rate": 0.005, "weight_decay": 0.1}
    return finish(convolutional_classifier(4, train=train), "test")


def bfloat16():
    """It goes on with the portable kernels, as on a CPU that has no bfloat16."""
    train = {"precision": "bfloat16", "optimizer": "sgd"}
    expected = finish(convolutional_classifier(64, run={"kernels": "auto"}, train=train), "test")
    precision = programs.trainctl_json("status", "--run", "run")["precision"]
    assert precision == "bfloat16", "make this run on a CPU with AVX-512 BF16 or AMX"
    expected["resume_with"]["run.kernels"] = "portable"
    return expected | {"warns_of": "Training in float32", "changes": ["kernels", "precision"]}


def best_in_use():
    """Classes in the files' names, with groups and balance. Validation data picks the model."""
    images, labels = jobs.quadrants(40, seed=11)
    for number, (image, label) in enumerate(zip(images, np.minimum(labels, 2))):
        write(f"parts/{'abc'[label]}_{number // 2}_{number}.png", encoded(image[..., 0]))
    data = {"train": "parts", "label_pattern": "([abc])_[^/]*$", "group": "_([0-9]+)_"}
    sections = linear_classifier(
        data | {"validation_fraction": 0.25, "test_fraction": 0.25},
        pipeline={"balance": 0.5},
        evaluate={"every": "2 steps", "use": "best"},
    )
    sections["target"]["classes"] = sections["layer logits"]["units"] = 3
    return finish(sections, "parts")


def retrain_for_promotion(first_rate, second_rate):
    class_folders("train", *jobs.quadrants(12, seed=12))
    class_folders("test", *jobs.quadrants(4, seed=13))
    run = {"start": "auto", "promote": "better"}
    for rate in first_rate, second_rate:
        data = {"train": "train", "test": "test"}
        sections = linear_classifier(data, run=run, train={"learning_rate": rate})
        sections["pipeline"] = {"batch_size": 8}
        expected = finish(sections, "test")
    expected["resume_with"]["run.start"] = "resume"
    return expected


def promoted():
    expected = retrain_for_promotion(0.001, 0.1)
    assert Path("run/previous/1").exists() and not Path("run/in-use").exists()
    return expected


def rejected():
    """The model in use is the previous run's."""
    expected = retrain_for_promotion(0.1, 0.001)
    assert Path("run/in-use").exists()
    return expected | {"warns_of": "the new model is worse"}


ALL = [
    frozen_resnet,
    tuned_mobilenet,
    partly_frozen_efficientnet,
    tuned_convnext,
    muon,
    bfloat16,
    best_in_use,
    promoted,
    rejected,
]
