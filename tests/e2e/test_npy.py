"""NumPy files as a source."""

import io
import struct
from pathlib import Path

import numpy as np
import pytest

from support import programs, user_files
from support.user_files import noise
from support.written_jobs import JOB, init

IMAGES, LABELS = noise(30, 5, 6), np.arange(30) % 3


def save(path, array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return user_files.write(path, file.getvalue())


@pytest.mark.parametrize(
    ("inputs", "labels", "version"),
    [
        ("x.npy", "y.npy", (1, 0)),
        ("X_train.npy", "y_train.npy", (2, 0)),
        ("data/test_images.npy", "data/test_labels.npy", (3, 0)),
    ],
)
def test_labels_are_found_by_name(inputs, labels, version):
    save(inputs, IMAGES, version)
    save(labels, LABELS, version)
    seen = user_files.seen(inputs, "5x6x1", classes=3)
    np.testing.assert_allclose(seen.inputs[..., 0], IMAGES / 255, rtol=0, atol=1e-6)
    np.testing.assert_array_equal(seen.targets, LABELS)


@pytest.mark.parametrize("dtype", ["?", "i1", ">u2", "<i4", ">i8", "<u8", "<f2", ">f4", "<f8"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_types_and_orders(dtype, order):
    values = np.array(noise(4, 5, 6, 3) % (2 if dtype == "?" else 100), dtype, order=order)
    save("x.npy", values)
    seen = user_files.seen("x.npy", "5x6x3", input={"full_scale": 100})
    np.testing.assert_allclose(seen.inputs, values.astype(float) / 100, rtol=0, atol=1e-6)


@pytest.mark.parametrize("order", ["C", "F"])
def test_channels_first_and_rows_of_targets(order):
    planes, targets = noise(7, 3, 5, 6), noise(7, 2, dtype=np.float32)
    save("x.npy", np.array(planes, order=order))
    save("y.npy", np.array(targets, order=order))
    seen = user_files.seen("x.npy", "5x6x3", target_shape=2)
    np.testing.assert_allclose(seen.inputs, planes.transpose(0, 2, 3, 1) / 255, rtol=0, atol=1e-6)
    np.testing.assert_array_equal(seen.targets, targets)


def with_header(text):
    return b"\x93NUMPY\x02\x00" + struct.pack("<I", len(text)) + text.encode()


def test_what_is_wrong_is_named():
    def refusal(data):
        user_files.write("x.npy", data)
        return user_files.refusal("x.npy", "5x6")

    whole = save("x.npy", IMAGES).read_bytes()
    assert "cut short after 29 of 30 items" in refusal(whole[:-1])
    assert "more than the 30 items" in refusal(whole + whole)
    assert "cut short within its NumPy header" in refusal(whole[:40])
    assert "limit of 10000 bytes" in refusal(with_header(" " * 10001))
    assert "header is damaged" in refusal(with_header("{'descr': '|u1'}"))
    claim = "{'shape': %s, 'fortran_order': %s, 'descr': '|u1'}"
    assert "limit of 256 MiB" in refusal(with_header(claim % ((1, 2**40, 2**40), False)))
    assert "limit of 1 GiB" in refusal(with_header(claim % ((2**30, 5, 6), True)))
    for array, cause in [
        (np.array(["cat", "dog"]), "numpy.unique"),
        (np.array([{}, {}]), "Python's objects"),
        (np.zeros(3, complex), "no plain numbers"),
        (np.zeros((2,) * 5), "1 to 4 dimensions"),
        (np.full((1, 5, 6), 2**63, np.uint64), "too large for int64"),
    ]:
        assert cause in refusal(save("x.npy", array).read_bytes())
    save("each/1.npy", IMAGES[0])
    save("each/2.npy", IMAGES[1])
    assert "numpy.stack" in user_files.refusal("each", "5x6")


def test_init_finds_splits_and_labels():
    for split, part in (("train", slice(24)), ("test", slice(24, 30))):
        save(f"data/x_{split}.npy", IMAGES[part])
        save(f"data/y_{split}.npy", LABELS[part])
    keys, report = init("data")
    assert keys["input.shape"] == "5x6x1"
    assert (report["train"]["class_counts"], report["test"]["class_counts"]) == ([8] * 3, [2] * 3)
    programs.train(JOB, "run", {"train.max_steps": 2})
    answers = programs.trainctl("predict", "--run", "run", "data/x_test.npy").stdout
    assert answers.count("x_test.npy") == 6


@pytest.mark.parametrize("labels", [LABELS.astype(float), np.eye(3)[LABELS]])
def test_labels_as_floats(labels):
    save("data/images.npy", IMAGES)
    save("data/labels.npy", labels)
    _, report = init("data")
    counts = np.add(report["train"]["class_counts"], report["test"]["class_counts"])
    assert counts.tolist() == [10] * 3


def test_rows_of_integers_are_amounts():
    rows = noise(30, 3).astype(np.int64)
    save("data/x.npy", rows)
    save("data/y.npy", rows.sum(axis=1))
    assert init("data")[0]["target.shape"] == "1"
    assert "taken as amounts; give --task" in Path(JOB).read_text()
    seen = user_files.seen("data", 3, target_shape=1)
    np.testing.assert_array_equal(seen.inputs, rows)
    np.testing.assert_array_equal(seen.targets.ravel(), rows.sum(axis=1))


def test_several_labels():
    save("data/x.npy", IMAGES)
    save("data/y.npy", noise(30, 4) > 127)
    keys, _ = init("data", "--task", "multilabel")
    assert (keys["target.kind"], keys["target.classes"]) == ("labels", "4")
