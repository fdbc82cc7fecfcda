"""The fits that keep the aspect ratio, and the augmentations that compute new values."""

import io

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from support import checkpoints, jobs, programs, records, user_files
from support.user_files import encoded, noise, write

DRAWS = 60
BY_PILLOW = {"pad": ImageOps.pad, "center_crop": ImageOps.fit}
SIZES = [(40, 90), (91, 37), (24, 32), (48, 64), (7, 5), (33, 32), (24, 77), (25, 32)]
EVERYTHING = {"rotate": 30, "zoom": 0.2, "brightness": 0.3, "contrast": 0.3, "blur": 1.5}


def fitted(pixels, fit, height, width):
    picture = BY_PILLOW[fit](Image.fromarray(pixels), (width, height), Image.Resampling.BILINEAR)
    return np.atleast_3d(picture)


@pytest.mark.parametrize("source", ["data", "data.tfrecords"])
@pytest.mark.parametrize("fit", BY_PILLOW)
def test_a_fit_is_pillows(fit, source):
    pictures = [noise(*size, 3, seed=i) for i, size in enumerate(SIZES)]
    for i, picture in enumerate(pictures):
        write(f"data/{i}.png", encoded(picture))
    records.write_records("data.tfrecords", [{"image_raw": encoded(p)} for p in pictures])
    seen = user_files.seen(source, "24x32x3", input={"fit": fit})
    for picture, found in zip(pictures, seen.inputs, strict=True):
        np.testing.assert_allclose(found * 255, fitted(picture, fit, 24, 32), atol=1.01)


def test_a_sliver_keeps_one_row():
    write("data/a.png", encoded(np.full((1, 500), 255, np.uint8)))
    found = user_files.seen("data", "9x9x1", input={"fit": "pad"}).inputs[0, ..., 0]
    assert found.sum(1).tolist() == [0, 0, 0, 0, 9, 0, 0, 0, 0]


def test_an_enlarged_target_has_the_inputs_bars():
    for i, (height, width) in enumerate(SIZES):
        write(f"small/{i}.png", encoded(np.full((height, width), 255, np.uint8)))
        write(f"large/{i}.png", encoded(np.full((3 * height, 3 * width), 255, np.uint8)))
    options = {"data": {"train_targets": "large"}, "input": {"fit": "pad"}}
    options["layer out"] = {"type": "conv2d_transpose", "stride": 3, "kernel": 3}
    seen = user_files.seen("small", "15x16x1", target_shape="45x48x1", **options)
    assert seen.inputs.min() == 0
    np.testing.assert_array_equal(seen.targets, seen.inputs.repeat(3, 1).repeat(3, 2))


@pytest.mark.parametrize("fit", BY_PILLOW)
def test_predict_and_evaluate_fit_as_training_does(fit):
    job = jobs.classifier_job(".", input={"fit": fit}, train={"max_steps": 20})
    programs.train(job, "run")
    rows = {"raw": [], "ready": []}
    for i, size in enumerate(SIZES):
        picture = np.asarray(Image.fromarray(noise(3, 3, seed=i)).resize(size))
        for name, pixels in ("raw", picture), ("ready", fitted(picture, fit, 8, 8)[..., 0]):
            write(f"{name}/{i}.png", encoded(pixels))
            rows[name].append({"image_raw": encoded(pixels), "label": i % 4})
    answers, losses = [], []
    for name, examples in rows.items():
        lines = programs.trainctl("--run", "run", "predict", name).stdout.splitlines()[1:]
        answers.append([float(line.split(",")[2]) for line in lines])
        data = records.write_records(f"{name}.tfrecords", examples)
        losses.append(programs.trainctl_json("--run", "run", "evaluate", "--data", data)["loss"])
    np.testing.assert_allclose(*answers, atol=0.01)
    np.testing.assert_allclose(*losses, atol=0.01)


def write_tiff(path, pixels):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, photometric="minisblack", planarconfig="contig")
    write(path, file.getvalue())


def drawn(pixels, augment, target=None, **options):
    """DRAWS examples made from one picture."""
    write_tiff("data/a.tif", pixels)
    if target is not None:
        write_tiff("targets/a.tif", target)
        options["data"] = {"train_targets": "targets"}
        options["target_shape"] = "x".join(map(str, target.shape))
    shape = "x".join(map(str, pixels.shape))
    pipeline = {"num_epochs": DRAWS}
    return user_files.seen("data", shape, augment=augment, pipeline=pipeline, **options)


def places(height, width):
    """Each pixel holds its place from the centre, and a 1 that tells it from the border."""
    y, x = np.mgrid[:height, :width]
    centred = [y - (height - 1) / 2, x - (width - 1) / 2, np.ones_like(y)]
    return np.dstack(centred).astype(np.float32)


def movement(found, original):
    """The affine map that explains every pixel inside the border, as a matrix of 3 by 2."""
    inside = found[..., 2] > 0.99999
    matrix = np.linalg.lstsq(original[inside].astype(float), found[inside][:, :2], rcond=None)[0]
    np.testing.assert_allclose(original[inside] @ matrix, found[inside][:, :2], atol=2e-3)
    return matrix


def test_rotate_and_zoom_are_about_the_centre_and_use_their_range():
    picture = places(30, 71)
    angles, zooms = [], []
    for found in drawn(picture, {"rotate": 170, "zoom": 0.4}).inputs:
        matrix = movement(found, picture)
        (a, b), (c, d), offset = matrix
        np.testing.assert_allclose([a - d, b + c, *offset], 0, atol=1e-3)
        outside = (np.abs(picture @ matrix) > [15.51, 36.01]).any(-1)
        assert not found[outside].any()
        angles.append(np.degrees(np.arctan2(b, a)))
        zooms.append(1 / np.hypot(a, b))
    assert -170.01 < min(angles) < -140 and 140 < max(angles) < 170.01
    assert 0.599 < min(zooms) < 0.66 and 1.34 < max(zooms) < 1.401


@pytest.mark.parametrize("scale", [(1, 1), (2, 2), (1, 2)])
def test_a_target_moves_with_its_input(scale):
    picture, target = places(24, 24), places(24 * scale[0], 24 * scale[1]) / [*scale, 1]
    augment = {"rotate": 40, "zoom": 0.3, "shift": 3, "flip": "both"}
    augment["rotate90"] = "yes" if scale[0] == scale[1] else "no"
    layer = {"type": "conv2d_transpose", "stride": f"{scale[0]}x{scale[1]}", "kernel": 2}
    seen = drawn(picture, augment, target.astype(np.float32), **{"layer out": layer})
    for found, wanted in zip(seen.inputs, seen.targets, strict=True):
        np.testing.assert_allclose(movement(found, picture), movement(wanted, target), atol=1e-3)


@pytest.mark.parametrize("channels", [2, 3, 5])
def test_resampling_keeps_the_flips_turns_and_shifts_of_a_seed(channels):
    picture = noise(9, 9, channels)
    whole = {"flip": "both", "rotate90": "yes", "shift": 2}
    expected = drawn(picture, whole).inputs
    np.testing.assert_allclose(drawn(picture, {**whole, "zoom": 1e-6}).inputs, expected, atol=1e-4)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("key", ["brightness", "contrast", "saturation"])
def test_colours_are_stretched_about_their_pivot(key, dtype):
    stored = noise(12, 23, 3, dtype=dtype)
    picture = stored / (1 if dtype == np.float32 else np.iinfo(dtype).max)
    pivot = {
        "brightness": 0,
        "contrast": picture.mean((0, 1)),
        "saturation": picture @ [[0.299], [0.587], [0.114]],
    }[key]
    factors = []
    for found in drawn(stored, {key: 0.5}).inputs:
        free = (found > 0.01) & (found < 0.99)
        offsets = (picture - pivot)[free]
        factors.append((found - pivot)[free] @ offsets / (offsets @ offsets))
        expected = pivot + factors[-1] * (picture - pivot)
        expected = expected if dtype == np.float32 else expected.clip(0, 1)
        np.testing.assert_allclose(found, expected, atol=1e-5)
    assert 0.499 < min(factors) < 0.6 and 1.4 < max(factors) < 1.501


def test_blur_is_gaussian_keeps_flat_ground_and_spares_the_target():
    picture = np.ones((21, 25, 2), np.float32)
    picture[10, 12, 0] = 2
    seen = drawn(picture, {"blur": 2})
    assert (seen.targets == picture).all()
    np.testing.assert_allclose(seen.inputs[..., 1], 1, atol=1e-6)
    squares = (places(21, 25)[..., :2] ** 2).sum(-1)
    deviations = []
    for found in seen.inputs[..., 0] - 1:
        if found[10, 13] > 1e-3:
            deviations.append(np.sqrt(0.5 / np.log(found[10, 12] / found[10, 13])))
            bell = np.exp(-squares / (2 * deviations[-1] ** 2))
            np.testing.assert_allclose(found, bell / bell.sum(), atol=5e-4)
    assert min(deviations) < 0.5 and 1.8 < max(deviations) < 2.001


def test_colours_change_in_a_target_that_is_like_the_input():
    picture = noise(6, 6, 3)
    colours = {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4}
    for target in (None, picture):
        seen = drawn(picture, colours, target)
        assert seen.inputs.std(0).min() > 0
        np.testing.assert_array_equal(seen.inputs, seen.targets)
    for target, more in (picture[..., :2], {}), (picture, {"recolor_target": "no"}):
        seen = drawn(picture, {**colours, **more}, target)
        np.testing.assert_allclose(seen.targets * 255, [target] * DRAWS, atol=1e-3)


def test_threads_and_restarts_change_no_bit():
    job = jobs.classifier_job(".", augment=EVERYTHING, train={"max_steps": 30})
    programs.train(job, "straight", {"run.threads": 1})
    programs.train(job, "broken", {"run.threads": 3, "train.max_steps": 13})
    programs.train(job, "broken", {"run.threads": 2})
    checkpoints.assert_same_bits("straight", "broken")
