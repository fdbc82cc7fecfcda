"""IDX files as a source."""

from pathlib import Path

import numpy as np
import pytest

from support import programs, sources, user_files
from support.user_files import noise, write_idx

IMAGES, LABELS = noise(30, 5, 6), noise(30) % 3


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("train-images-idx3-ubyte", "train-labels-idx1-ubyte"),
        ("train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz"),
        ("train-images-idx3-ubyte", "train-labels-idx1-ubyte.gz"),
        ("t10k-images.idx3-ubyte.gz", "t10k-labels.idx1-ubyte"),
        ("images/Images.idx", "images/Labels.idx"),
    ],
)
def test_labels_are_found_by_name(images, labels):
    write_idx(images, IMAGES)
    write_idx(labels, LABELS)
    seen = user_files.seen(images, "5x6x1", classes=3)
    np.testing.assert_allclose(seen.inputs[..., 0], IMAGES / 255, rtol=0, atol=1e-6)
    np.testing.assert_array_equal(seen.targets, LABELS)


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.float32, np.float64])
def test_other_types_with_named_targets(dtype):
    values, targets = noise(7, 5, 6, dtype=dtype), noise(7, 2, dtype=np.float32)
    write_idx("x", values)
    write_idx("y", targets)
    seen = user_files.seen("x", 30, target_shape=2, data={"train_targets": "y"})
    scale = np.iinfo(dtype).max if values.dtype.kind == "i" else 1
    np.testing.assert_allclose(seen.inputs, values.reshape(7, 30) / scale, rtol=0, atol=1e-6)
    np.testing.assert_array_equal(seen.targets, targets)


def test_mnist(shared):
    folder = shared / "data" / "mnist"
    images, labels = (sources.read_idx(path) for path in sorted(folder.glob("t10k-*")))
    seen = user_files.seen(folder / "*images*", "28x28x1", 10, pipeline={"batch_size": 100})
    np.testing.assert_array_equal(np.rint(seen.inputs.ravel() * 255), images.ravel())
    np.testing.assert_array_equal(seen.targets, labels)


def test_a_folder_stands_for_its_only_images():
    write_idx("idx/t10k-images-idx3-ubyte.gz", IMAGES)
    write_idx("idx/t10k-labels-idx1-ubyte.gz", LABELS)
    for source in ("idx", "idx/t10k-*"):
        np.testing.assert_array_equal(user_files.seen(source, "5x6", 3).targets, LABELS)
    Path("made.conf").write_text(programs.trainctl("init", "idx").stdout)
    programs.trainctl("check", "-c", "made.conf")
    write_idx("idx/train-images-idx3-ubyte.gz", IMAGES)
    write_idx("idx/train-labels-idx1-ubyte.gz", LABELS)
    assert "a source of IDX or CSV is one file" in user_files.refusal("idx", "5x6", 3)


def test_what_is_wrong_is_named():
    write_idx("images", IMAGES)
    assert "its labels are missing: there is no labels" in user_files.refusal("images", "5x6", 3)
    write_idx("labels", LABELS[:-1])
    assert "images: has 30 items, but" in user_files.refusal("images", "5x6", 3)
    write_idx("labels", np.arange(30, dtype=np.uint8) % 3 + 1)
    message = user_files.refusal("images", "5x6", 3)
    assert "labels: item 2: label 3 is out of range" in message
    assert "start at 1" in message
    assert len(user_files.seen("images", "5x6", 3, data={"on_error": "skip"}).targets) == 20
    assert "height and width are swapped" in user_files.refusal("images", "6x5", 4)
    Path("images").write_bytes(Path("images").read_bytes()[:-1])
    assert "images: cut short after 29 of 30 items" in user_files.refusal("images", "5x6", 4)
