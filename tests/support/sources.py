"""Data that has to be imported."""

import gzip
from pathlib import Path

import numpy as np
from PIL import Image


def class_folders(folder, images, labels, first=0):
    """One PNG per grey image, in a subfolder per label."""
    for number, (image, label) in enumerate(zip(images, labels), first):
        path = Path(folder) / f"class{label}" / f"{number:05}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[..., 0]).save(path)
    return Path(folder)


def read_idx(path):
    data = gzip.decompress(Path(path).read_bytes())
    shape = np.frombuffer(data, ">u4", data[3], offset=4)
    return np.frombuffer(data, np.uint8, offset=4 + shape.nbytes).reshape(shape)
