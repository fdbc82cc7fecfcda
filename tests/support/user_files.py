"""Users' files (pictures, sounds, IDX), and what a job's model gets to see of them."""

import gzip
import io
import math
import struct
import wave
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

from support import jobs, programs

IDX_CODES = {"u1": 8, "i1": 9, "i2": 11, "i4": 12, "f4": 13, "f8": 14}


def noise(*shape, dtype=np.uint8, seed=0):
    """Random values over an integer type's whole range, or floats in [0, 1)."""
    rng = np.random.default_rng(seed)
    if np.issubdtype(dtype, np.floating):
        return rng.random(shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def write(path, data):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def encoded(pixels, kind="PNG", **options):
    """An array or a Pillow image as the bytes of a file."""
    file = io.BytesIO()
    image = Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels
    image.save(file, kind, **options)
    return file.getvalue()


def write_flat(path, value, side=4):
    """A grey picture of one value, by which a test knows it again, in its extension's format."""
    kind = Image.registered_extensions()[Path(path).suffix.lower()]
    return write(path, encoded(np.full((side, side), value, np.uint8), kind))


def flat_values(pictures):
    return np.rint(pictures.reshape(len(pictures), -1)[:, 0] * 255).astype(int).tolist()


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def raw_png(height, width, depth, colour_type, rows):
    """A PNG that Pillow cannot write. `rows` are the bytes of each."""
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    data = zlib.compress(b"".join(b"\0" + row for row in rows))
    chunks = [(b"IHDR", header), (b"IDAT", data), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(*chunk) for chunk in chunks)


def write_wav(path, samples, rate=8000):
    """int16 samples, [frames] or [frames, channels]."""
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((samples.size // len(samples), 2, rate, 0, "NONE", ""))
        sound.writeframes(samples.astype("<i2").tobytes())
    return write(path, file.getvalue())


def write_idx(path, array):
    header = bytes([0, 0, IDX_CODES[array.dtype.str[1:]], array.ndim])
    data = header + np.array(array.shape, ">u4").tobytes()
    data += array.astype(array.dtype.newbyteorder(">")).tobytes()
    return write(path, gzip.compress(data) if str(path).endswith(".gz") else data)


def job(train, /, shape, classes=None, target_shape=None, path="job.conf", **changes):
    """A job that reads `train` once, in order. With neither kind of target, it is the input."""
    sizes = [int(size) for size in str(target_shape or shape).split("x")]
    layer = {"type": "dense", "units": classes or math.prod(sizes)}
    if not classes and len(sizes) > 1:
        layer = {"type": "conv2d", "kernel": 1, "filters": [*sizes, 1][2]}
    target = {"classes": classes, "shape": target_shape}
    sections = {
        "run": {"dir": "run"},
        "data": {"train": train},
        "input": {"shape": shape},
        "target": target if classes or target_shape else {"source": "input"},
        "pipeline": {"batch_size": 1, "num_epochs": 1, "shuffle": "no"},
        "layer out": layer,
        "train": {"loss": "softmax_cross_entropy" if classes else "mse"},
    }
    for section, keys in changes.items():
        sections[section] = {**sections.get(section, {}), **keys}
    return jobs.write_job(path, sections)


class Seen:
    """What `trainctl batches` draws from a job."""

    def __init__(self, path):
        out = Path(path).parent / "seen"
        self.process = programs.trainctl("batches", "-c", path, "--out", out, "--json")
        self.log = self.process.stderr
        self.inputs, self.targets = (np.load(out / f"{n}.npy") for n in ("inputs", "targets"))


def seen(*arguments, **options):
    return Seen(job(*arguments, **options))


def refusal(*arguments, expect=65, **options):
    """The one line with which a job is refused."""
    result = programs.trainctl("batches", "-c", job(*arguments, **options), expect=expect)
    return result.stderr.splitlines()[-1]
