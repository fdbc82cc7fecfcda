"""A file that declares more than it holds is a bad file, however little memory there is."""

import io
import os
import resource
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from support import programs, user_files
from support.jobs import classifier_job
from support.records import write_records
from support.user_files import write, write_flat

SIDE = 16000


def little_memory():
    """Options for a command. Sanitizers and emulators need the address space, so keep theirs."""
    program = (programs.BUILD / "bin" / "trainctl").read_bytes()
    if os.environ.get("TRAINERD_LAUNCHER") or b"san_init" in program:
        return {}
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (600 << 20,) * 2)}


def saved(side, kind, **options):
    pixels = np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, **options)
    return bytearray(file.getvalue())


def jpeg(side, **options):
    data = saved(side, "JPEG", quality=95, **options)
    frame = data.index(b"\xff\xc2\0\x11" if options else b"\xff\xc0\0\x11")
    struct.pack_into(">HH", data, frame + 5, SIDE, SIDE)
    return data


def png(side):
    data = saved(side, "PNG", compress_level=0)
    struct.pack_into(">II", data, 16, SIDE, SIDE)
    struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    return data


def bmp():
    data = saved(8, "BMP")
    struct.pack_into("<II", data, 18, SIDE, SIDE)
    return data


def tiff(tags, side=16, **options):
    file = io.BytesIO()
    pixels = np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)
    tifffile.imwrite(file, pixels, **options)
    file.seek(0)
    with tifffile.TiffFile(file) as opened:
        for tag in tags:
            opened.pages[0].tags[tag].overwrite(SIDE)
    return file.getvalue()


STRIP = ("ImageWidth", "ImageLength", "RowsPerStrip")
FILES = {
    "small.jpg": lambda: jpeg(8),
    "progressive.jpg": lambda: jpeg(1000, progressive=True),
    "plausible.jpg": lambda: jpeg(1000),
    "small.png": lambda: png(8),
    "plausible.png": lambda: png(600),
    "small.bmp": bmp,
    "plain.tif": lambda: tiff(STRIP),
    "deflated.tif": lambda: tiff(STRIP, compression="zlib"),
    "strips.tif": lambda: tiff(STRIP[:2], 600, compression="zlib"),
    "tiles.tif": lambda: tiff(("TileWidth", "TileLength"), tile=(16, 16), compression="zlib"),
}


@pytest.mark.parametrize("fit", ["resize", "crop"])
def test_import_names_each_and_goes_on(fit):
    write_flat("data/a/good.png", 1)
    write_flat("data/b/good.png", 2)
    for name, make in FILES.items():
        write(f"data/a/{name}", make())
    job = user_files.job("data", "4x4", classes=2)
    settings = programs.set_options({"data.on_error": "skip", "input.fit": fit, "run.threads": 1})
    result = programs.trainctl("import", "-c", job, *settings, "--out", "out", **little_memory())
    for name in FILES:
        assert f"data/a/{name}: " in result.stderr


def test_records_and_predict_name_each_and_go_on():
    job = classifier_job(".", input={"fit": "resize"}, data={"on_error": "skip"})
    files = {name: bytes(make()) for name, make in FILES.items()}
    rows = [{"image_raw": data, "label": 0} for data in [*files.values(), *[bytes(64)] * 990]]
    write_records("train.tfrecords", rows)
    settings = {"train.max_steps": 2, "run.threads": 1, "pipeline.num_threads": 1}
    programs.train(job, "run", {**settings, "pipeline.shuffle": "no"}, **little_memory())

    for name, data in files.items():
        write(f"new/{name}", data)
    write_flat("new/z.png", 1)
    result = programs.trainctl("--run", "run", "predict", "new", expect=65, **little_memory())
    assert "z.png" in result.stdout
    for name in files:
        assert f"new/{name}: " in result.stderr
