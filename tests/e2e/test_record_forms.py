"""Records as other programs write them: serialized tensors, columns and numbered shards."""

from pathlib import Path

import numpy as np
import pytest

from support import user_files, wire
from support.programs import trainctl
from support.records import write_records
from support.written_jobs import init

TYPES = {"float32": 1, "float64": 2, "uint8": 4, "int64": 9, "uint16": 17, "float16": 19}


def serialized(array):
    """As tf.io.serialize_tensor."""
    sizes = b"".join(wire.field(2, b"\x08" + wire.varint(size)) for size in array.shape)
    code = bytes([8, TYPES[array.dtype.name]])
    return code + wire.field(2, sizes) + wire.field(4, array.tobytes())


@pytest.mark.parametrize(
    ("stored", "dtype", "shape", "scale"),
    [
        ((4, 4, 3), np.float32, "4x4x3", 1),
        ((1, 4, 5, 3), np.uint8, "4x5x3", 255),
        ((4, 5), np.uint16, "4x5x1", 65535),
        ((7,), np.float64, "7", 1),
        ((7,), np.float16, "7", 1),
    ],
)
def test_serialized_tensors(stored, dtype, shape, scale):
    values = user_files.noise(30, *stored, dtype=dtype)
    rows = [
        {"image_raw": serialized(each), "label": serialized(np.array(i % 2, np.int64))}
        for i, each in enumerate(values)
    ]
    seen = user_files.seen(write_records("data.tfrecords", rows), shape, 2)
    assert seen.inputs.ravel() == pytest.approx(values.ravel().astype(float) / scale, abs=1e-6)
    assert seen.targets.tolist() == [0, 1] * 15
    keys, _ = init("data.tfrecords")
    assert (keys["input.shape"], keys["target.classes"]) == (shape, "2")


def test_a_serialized_tensor_of_another_shape_is_named():
    rows = [{"image_raw": serialized(np.zeros(5, np.float32)), "label": 0}]
    message = user_files.refusal(write_records("data.tfrecords", rows), 4, 2)
    assert "expected 4, found a serialized tensor of 5" in message


def test_a_feature_for_each_column():
    rows = [{"width": i / 4, "id": i, "b": -i, "label": i % 2, "a": 0.5} for i in range(40)]
    path = write_records("data.tfrecords", rows)
    seen = user_files.seen(path, 2, 2, input={"feature": "b, width"})
    assert seen.inputs.tolist() == [[-i, i / 4] for i in range(40)]
    assert "c is missing" in user_files.refusal(path, 2, 2, input={"feature": "b, c"})
    keys, _ = init(path)
    assert (keys["input.feature"], keys["input.shape"]) == ("a, b, width", "3")


@pytest.mark.parametrize(
    ("numbers", "source", "missing"),
    [
        ([0, 2], "train-*", "train-00001-of-00003.tfrecords is missing"),
        ([0], "train-*", "train-00001-of-00003.tfrecords and 1 more are missing"),
        ([1, 2, 3], "train-*", None),
        ([0, 1, 2], "train-0000[01]*", None),
    ],
)
def test_missing_shards(numbers, source, missing):
    for number in numbers:
        rows = [{"image_raw": [float(i)], "label": i % 2} for i in range(20)]
        write_records(f"train-{number:05}-of-00003.tfrecords", rows)
    report = trainctl("check", "-c", user_files.job(source, 1, 2)).stdout
    assert missing in report if missing else "missing" not in report


def test_bytes_after_compressed_records():
    path = write_records("data.tfrecords", [{"image_raw": [0.5], "label": 0}], "gzip")
    Path(path).write_bytes(path.read_bytes() + b"more rows")
    assert "other bytes follow the compressed data" in user_files.refusal(path, 1, 2)
