"""The benchmark's data. Each file is made on first use, and kept for later runs."""

import functools
import gzip
import math
import shutil

import numpy as np
from PIL import Image

from bench import job_file
from support import jobs, programs, records

FOLDER = programs.BUILD / "bench-data"
NOISE_DEVIATION = 50
MADE_UP_EXAMPLES = 2000


def kept(make):
    """Turns `make(path, *arguments)` into a function that returns the path of the finished file."""

    @functools.wraps(make)
    def find(*arguments):
        path = FOLDER / "-".join([make.__name__, *map(str, arguments)])
        if not path.exists():
            unfinished = FOLDER / "unfinished" / path.name
            shutil.rmtree(unfinished.parent, ignore_errors=True)
            unfinished.parent.mkdir(parents=True)
            make(unfinished, *arguments)
            unfinished.rename(path)
        return path

    return find


def fashion_mnist(split):
    def idx(kind, header_size):
        packed = (programs.FASHION_MNIST / f"{split}-{kind}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header_size)

    return idx("images-idx3", 16).reshape(-1, 28, 28), idx("labels-idx1", 8)


@kept
def labelled(path, split):
    jobs.write_labelled(path, *fashion_mnist(split))


@kept
def pairs(path, split):
    rng = np.random.default_rng(1)

    def pair(clean):
        noisy = rng.normal(clean, NOISE_DEVIATION).clip(0, 255).astype(np.uint8)
        return {"image_raw": noisy.tobytes(), "label_raw": clean.tobytes()}

    records.write_records(path, map(pair, fashion_mnist(split)[0]))


@kept
def made_up(path, shape, target, count=MADE_UP_EXAMPLES):
    """Random pixels, with one of `target` classes or, given a shape, more random pixels."""
    rng = np.random.default_rng(1)

    def pixels(shape):
        return rng.bytes(math.prod(job_file.sizes(shape)))

    def example():
        wanted = (
            {"label_raw": pixels(target)} if "x" in target else {"label": rng.integers(int(target))}
        )
        return {"image_raw": pixels(shape), **wanted}

    records.write_records(path, (example() for _ in range(count)))


@kept
def class_folders(path, count):
    images, labels = fashion_mnist("train")
    for label in set(labels.tolist()):
        (path / str(label)).mkdir(parents=True)
    for index in range(count):
        Image.fromarray(images[index]).save(path / str(labels[index]) / f"{index}.png")


@kept
def photographs(path, count, height, width):
    """Grey pictures that are smooth, with a little noise."""
    rng = np.random.default_rng(1)
    path.mkdir()
    for index in range(count):
        coarse = Image.fromarray(rng.integers(0, 240, (height // 8, width // 8), np.uint8))
        pixels = np.asarray(coarse.resize((width, height), Image.Resampling.BILINEAR))
        pixels = pixels + rng.integers(0, 16, pixels.shape, np.uint8)
        Image.fromarray(pixels).save(path / f"{index}.png", compress_level=1)


@kept
def camera_folders(path, count, classes):
    """Class folders of colour JPEGs of 2 megapixels, with detail at every scale."""
    rng = np.random.default_rng(1)
    size = width, height = 1632, 1224
    layers = (rng.integers(0, 64, (height // n, width // n, 3), np.uint8) for n in (2, 8, 32, 128))
    scene = sum(np.asarray(Image.fromarray(layer).resize(size)) for layer in layers)
    for index in range(count):
        folder = path / str(index % classes)
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.roll(scene, 7 * index, 1)).save(folder / f"{index}.jpg", quality=85)


def repeated(source, times, path):
    """A record file `times` as long. It is large and quickly made, so it is not kept."""
    with path.open("wb") as file:
        file.writelines([source.read_bytes()] * times)
    return path
