"""More runs, as in runs.py: masks, labels, and pictures that are made into their own targets."""

import numpy as np
import tifffile

from releases.runs import finish
from support import targets
from support.user_files import encoded, noise, write


def masks():
    """With pixels that are not labelled, turned and recoloured pictures, and upsampling."""
    targets.write_scenes("train", count=7, size=(8, 8), ignored=0.1)
    targets.write_scenes("test", count=1, size=(8, 8))
    sections = {
        "data": {"train": "train/photos", "train_targets": "train/masks"}
        | {"test": "test/photos", "test_targets": "test/masks"},
        "input": {"shape": "8x8x3"},
        "target": {"kind": "mask", "classes": 3, "ignore": targets.IGNORE},
        "augment": {"rotate": 20, "zoom": 0.2, "blur": 0.5}
        | {"brightness": 0.2, "contrast": 0.2, "saturation": 0.2},
        "layer down": {"type": "conv2d", "filters": 6, "kernel": 3, "stride": 2, "padding": 1},
        "layer norm": {"type": "layer_norm", "activation": "hard_swish"},
        "layer wide": {"type": "conv2d", "filters": 3, "kernel": 3, "groups": 3, "dilation": 2},
        "layer up": {"type": "upsample", "factor": 2, "interpolation": "bilinear"},
        "train": {"loss": "cross_entropy_dice"},
        "evaluate": {"metric": "mean_iou"},
    }
    test_data = "test/photos", "--targets", "test/masks"
    return finish(sections, *test_data, writes_files=True)


def labels():
    """Several for each picture, from a table of file names. The pictures are padded."""
    rows = ["file,bent,rusty"]
    for number in range(12):
        write(f"photos/{number}.png", encoded(noise(3 + number, 9, seed=number)))
        rows.append(f"{number}.png,{number % 2},{number // 2 % 2}")
    write("labels.csv", "\n".join([*rows, ""]).encode())
    sections = {
        "data": {"train": "photos", "train_targets": "labels.csv"}
        | {"test_fraction": 0.3, "split_by": "content"},
        "input": {"shape": "4x4x1", "fit": "pad"},
        "target": {"kind": "labels", "classes": 2, "feature": "bent, rusty"},
        "layer logits": {"type": "dense", "units": 2},
        "evaluate": {"metric": "mean_average_precision"},
    }
    return finish(sections, "photos", "--targets", "labels.csv")


def table_of_words():
    """A table without a header, one of whose columns holds words."""
    values = noise(14, 2, dtype=np.float32)
    rows = (f"{a:.2f},{('oak', 'pine')[i % 2]},{b:.2f}\n" for i, (a, b) in enumerate(values))
    write("boards.csv", "".join(rows).encode())
    sections = {
        "data": {"train": "boards.csv", "header": "no", "test_fraction": 0.3},
        "input": {"feature": "1, 2", "categories": "2=oak, 2=pine", "shape": 3},
        "target": {"feature": "3", "shape": 1},
        "layer out": {"type": "dense", "units": 1},
    }
    return finish(sections, "boards.csv")


def own_targets(augment, layers=None, **input_keys):
    for seed, name in enumerate([*(f"train/{number}" for number in range(7)), "test/0"]):
        pixels = noise(10, 12, dtype=np.uint16, seed=seed) >> seed % 3
        tifffile.imwrite(write(f"{name}.tif", b""), pixels, photometric="minisblack")
    sections = {
        "data": {"train": "train", "test": "test"},
        "input": {"shape": "4x4x1", "fit": "crop"} | input_keys,
        "target": {"source": "input"},
        "augment": augment,
        **(layers or {"layer out": {"type": "conv2d", "filters": 1, "kernel": 3}}),
    }
    return finish(sections, "test", writes_files=True)


def shrink():
    layers = {
        "layer conv": {"type": "conv2d", "filters": 4, "kernel": 3},
        "layer up": {"type": "pixel_shuffle", "factor": 2},
    }
    return own_targets({"shrink": 2}, layers)


def blind_spot():
    return own_targets({"blind_spot": 0.2})


def pixel_pairs():
    return own_targets({"pixel_pairs": "yes"})


def percentile():
    return own_targets({"noise": 10}, normalize="percentile")


ALL = [masks, labels, table_of_words, shrink, blind_spot, pixel_pairs, percentile]
