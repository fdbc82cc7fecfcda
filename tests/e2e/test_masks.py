"""Masks: as people save them, through the pipeline, in training and out of predict."""

import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from support import checkpoints, events, programs, records, targets, wire
from support.models import load, save

COLOURS = np.array([[0, 0, 0], [255, 0, 0], [10, 128, 64]], np.uint8)
BY_COLOUR = {"target.mask_values": "0,0,0 255,0,0 10,128,64"}


def in_palette(indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(np.array(colours, np.uint8).tobytes())
    return image


def plain(pixels, dtype=np.uint8):
    return Image.fromarray(np.array(pixels, dtype))


# name: classes, the picture of a mask, its file's extension, and the keys that it needs
CODINGS = {
    "numbers": (3, plain, "png", {}),
    "numbers in 16 bits": (3, lambda m: plain(m, np.uint16), "png", {}),
    "numbers as RGB": (3, lambda m: plain(np.dstack([m] * 3)), "bmp", {}),
    "numbers as floats": (3, lambda m: plain(m, np.float32), "tif", {}),
    "0 and 1": (2, plain, "png", {}),
    "0 and 255": (2, lambda m: plain(m * 255), "png", {}),
    "0 and 65535": (2, lambda m: plain(m.astype(int) * 65535, np.uint16), "png", {}),
    "one bit": (2, lambda m: Image.fromarray(m > 0), "png", {}),
    "grey edges": (2, lambda m: plain(m * 128 + np.arange(14) * 9), "png", {}),
    "JPEG": (2, lambda m: plain(m * 255), "jpg", {}),
    "inverted": (2, lambda m: plain(255 - m * 255), "png", {"target.mask_values": "255 0"}),
    "listed": (3, lambda m: plain(m * 100), "png", {"target.mask_values": "0, 100, 200"}),
    "colours": (3, lambda m: plain(COLOURS[m]), "png", BY_COLOUR),
    "colours with alpha": (3, lambda m: plain(COLOURS[m]).convert("RGBA"), "png", BY_COLOUR),
    "palette": (3, lambda m: in_palette(m, COLOURS), "png", {}),
    "palette in a TIFF": (3, lambda m: in_palette(m, COLOURS), "tif", {}),
    "palette in a BMP": (3, lambda m: in_palette(m, COLOURS), "bmp", {}),
    "palette in a GIF": (3, lambda m: in_palette(m, COLOURS), "gif", {}),
    "greys in a GIF": (3, lambda m: plain(m + 7), "gif", {"target.mask_values": "7 8 9"}),
    "greys in a BMP": (3, lambda m: plain(m * 100), "bmp", {"target.mask_values": "0 100 200"}),
    "palette of blacks": (3, lambda m: in_palette(m, [0] * 9), "png", {}),
    "palette of visible greys": (3, lambda m: in_palette(m, [0] * 3 + [99] * 6), "png", {}),
    "palette by colours": (3, lambda m: in_palette(2 - m, COLOURS[::-1]), "png", BY_COLOUR),
    "optimised numbers": (3, lambda m: in_palette(2 - m, np.repeat([2, 1, 0], 3)), "png", {}),
}
KEPT = ["numbers", "numbers in 16 bits", "0 and 1", "0 and 255", "0 and 65535", "inverted"]
KEPT += ["listed", "colours", "palette", "palette by colours"]


def coded_job(folder, name):
    classes, picture, extension, settings = CODINGS[name]
    _, masks = targets.write_scenes(folder, classes=classes)
    for number, mask in enumerate(masks):
        (folder / f"masks/{number}.png").unlink()
        picture(mask).save(folder / f"masks/{number}.{extension}")
    return targets.mask_job(folder, classes), settings, masks


def draw(job, settings=None):
    settings = {"train.max_steps": "", **(settings or {})}
    programs.trainctl("batches", "-c", job, *programs.set_options(settings), "--out", "drawn")
    return np.load("drawn/inputs.npy"), np.load("drawn/targets.npy")[..., 0]


@pytest.mark.sanitize
@pytest.mark.parametrize("name", CODINGS)
def test_every_coding_gives_the_same_classes(tmp_path, name):
    job, settings, masks = coded_job(tmp_path, name)
    np.testing.assert_array_equal(draw(job, settings)[1], masks)


@pytest.mark.parametrize("name", KEPT)
def test_predict_codes_masks_as_the_training_data_did(tmp_path, run_dir, name):
    job, settings, _ = coded_job(tmp_path, name)
    programs.train(job, run_dir, settings)
    programs.trainctl("predict", "--run", run_dir, "photos", "--out", "found")
    with Image.open("found/1.png") as found, Image.open("masks/1.png") as true:
        assert (found.mode, found.getpalette()) == (true.mode, true.getpalette())
        np.testing.assert_array_equal(found, true)


def test_stacks_keep_their_palette(tmp_path, run_dir):
    photos, masks = targets.write_scenes(tmp_path)
    for path in [*tmp_path.glob("photos/*"), *tmp_path.glob("masks/*")]:
        path.unlink()
    colours = np.zeros((3, 256), np.uint16)
    colours[:, :3] = 257 * COLOURS.T.astype(np.uint16)
    tifffile.imwrite("photos/all.tif", np.array(photos), photometric="rgb")
    tifffile.imwrite("masks/all.tif", np.array(masks), photometric="palette", colormap=colours)
    programs.train(targets.mask_job(tmp_path), run_dir)
    programs.trainctl("predict", "--run", run_dir, "photos", "--out", "found")
    with tifffile.TiffFile("found/all.tif") as found:
        np.testing.assert_array_equal([page.asarray() for page in found.pages], masks)
        np.testing.assert_array_equal(found.pages[-1].colormap, colours)


def test_masks_in_records(tmp_path):
    photos, masks = targets.write_scenes(tmp_path)
    forms = [masks[0].tobytes(), masks[1].ravel().tolist()]
    forms += [(tmp_path / f"masks/{i}.png").read_bytes() for i in (2, 3)]
    rows = [{"image_raw": x.tobytes(), "label": y} for x, y in zip(photos, forms)]
    records.write_records(tmp_path / "all.tfrecords", rows)
    data = dict.fromkeys(["train_targets", "test", "test_targets"]) | {"train": "all.tfrecords"}
    np.testing.assert_array_equal(draw(targets.mask_job(tmp_path, data=data))[1], masks)


def with_pixel(value, others=0):
    pixels = np.zeros((12, 14, *np.shape(value)), np.uint8)
    pixels[3, 5], pixels[0, 0] = value, others
    return pixels


@pytest.mark.sanitize
@pytest.mark.parametrize("fit", ["crop", "resize"])
@pytest.mark.parametrize(
    ("classes", "name", "pixels", "words"),
    [
        (
            3,
            "2.png",
            with_pixel(7),
            "row 3, column 5: the mask's value 7 is not a class from 0 to 2",
        ),
        (2, "2.png", with_pixel(2), "value 2"),
        (3, "2.png", with_pixel([9, 0, 1]), "colour 9,0,1"),
        (2, "2.png", with_pixel(255, others=1), "give it as `ignore`"),
        (3, "2.png", np.zeros((24, 28), np.uint8), "24x28, but its picture is 12x14"),
        (3, "2.jpg", with_pixel(2), "JPEG"),
        (2, "2.jpg", np.ones((12, 14), np.uint8), "JPEG"),
    ],
)
def test_a_bad_mask_is_named(tmp_path, run_dir, fit, classes, name, pixels, words):
    targets.write_scenes(tmp_path, classes=classes)
    (tmp_path / "masks/2.png").unlink()
    save(tmp_path / "masks" / name, pixels)
    job = targets.mask_job(tmp_path, classes, input={"shape": "6x7x3", "fit": fit})
    log = programs.train(job, run_dir, expect=65).stderr
    assert f"masks/{name}" in log
    assert words in log


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"target.classes": 256}, "at most 255"),
        ({"target.mask_values": "0 1"}, "for each class"),
        ({"target.mask_values": "0 1 1"}, "same value"),
        ({"target.ignore": 2}, "is also a class"),
        ({"target.ignore": "4 5"}, "one whole number"),
        ({"target.shape": "12x14x3"}, "one channel"),
        ({"train.loss": "mse"}, "`dice`"),
        ({"train.loss": "dice", "train.class_weights": "balanced"}, "alike"),
        ({"layer.out.filters": 4}, "filters = 3"),
    ],
)
def test_a_job_that_makes_no_sense_is_refused(tmp_path, run_dir, settings, words):
    targets.write_scenes(tmp_path)
    assert words in programs.train(targets.mask_job(tmp_path), run_dir, settings, expect=78).stderr


@pytest.mark.parametrize("fit", ["resize", "pad", "center_crop"])
def test_fits_and_augmentation_move_a_mask_with_its_picture_and_never_blend(tmp_path, fit):
    for number in range(4):
        mask = np.kron(targets.scene(number, 2, (4, 6))[1], np.full((16, 16), 2, np.uint8))
        save(tmp_path / f"masks/{number}.png", mask)
        save(tmp_path / f"photos/{number}.png", 100 + 50 * mask)
    augment = {"flip": "both", "shift": 3, "rotate": 30, "zoom": 0.2}
    job = targets.mask_job(tmp_path, input={"shape": "40x40x1", "fit": fit}, augment=augment)
    inputs, masks = draw(job, {"pipeline.num_epochs": 5})
    assert set(np.unique(masks)) == {-1, 0, 2}, "class 1 would be a blend"
    expected = np.where(masks < 0, 0, 100 + 50 * masks)
    assert np.mean(abs(255 * inputs[..., 0] - expected) < 50) > 0.97


def test_crops_seek_rare_and_labelled_pixels(tmp_path):
    mask = np.zeros((200, 300), np.uint8)
    mask[150, 40], mask[:40, 200:] = 1, 2
    rows, columns = np.indices(mask.shape)
    save(tmp_path / "photos/0.png", np.dstack([mask, rows, columns % 256]).astype(np.uint8))
    crops = {"shape": "8x8x3", "fit": "crop", "crops": 20}
    job = targets.mask_job(tmp_path, input=crops, target={"ignore": 9})

    save(tmp_path / "masks/0.png", mask)
    inputs, masks = draw(job, {"pipeline.num_epochs": 30})
    np.testing.assert_array_equal(np.rint(255 * inputs[..., 0]), masks)
    places = np.argwhere(masks == 1)
    assert len(places) == pytest.approx(600 / 6, rel=0.3)
    assert len(set(map(tuple, places[:, 1:]))) > 30, "it lies anywhere in the window"

    save(tmp_path / "masks/0.png", np.where((rows == 70) & (columns < 9), 0, 9).astype(np.uint8))
    assert (draw(job)[1] == 0).any(axis=(1, 2)).all()


def test_crops_show_the_edges_of_a_picture(tmp_path):
    save(tmp_path / "photos/0.png", np.pad(np.zeros((38, 38), np.uint8), 1, constant_values=255))
    save(tmp_path / "masks/0.png", np.zeros((40, 40), np.uint8))
    job = targets.mask_job(tmp_path, input={"shape": "20x20x1", "fit": "crop", "crops": 20})
    inputs, _ = draw(job, {"pipeline.num_epochs": 20})
    assert inputs[:, 0].all(axis=(1, 2)).mean() > 0.2, "placed evenly, 1 in 21 would"


@pytest.mark.sanitize
@pytest.mark.parametrize("loss", ["softmax_cross_entropy", "dice", "cross_entropy_dice"])
def test_learning_from_few_pixels_repeats_whatever_the_threads_and_stops(tmp_path, run_dir, loss):
    targets.write_scenes(tmp_path, size=(50, 60), ignored=0.98)
    job = targets.mask_job(
        tmp_path,
        input={"shape": "24x24x3", "fit": "crop", "crops": 3},
        target={"ignore": targets.IGNORE},
        pipeline={"shuffle": "yes", "min_after_dequeue": 8},
        train={"loss": loss},
        evaluate={"metric": "mean_iou"},
    )
    assert "mean IoU = 1.0000" in programs.train(job, run_dir, {"run.threads": 1}).stderr
    for steps in (17, 60):
        programs.train(job, tmp_path / "other", {"run.threads": 3, "train.max_steps": steps})
    checkpoints.assert_same_bits(run_dir, tmp_path / "other")


def test_nothing_labelled_and_a_class_without_pixels_give_no_nan(tmp_path, run_dir):
    targets.write_scenes(tmp_path)
    save(tmp_path / "masks/1.png", np.full((12, 14), targets.IGNORE, np.uint8))
    job = targets.mask_job(
        tmp_path,
        4,
        target={"ignore": targets.IGNORE},
        pipeline={"batch_size": 1},
        train={"loss": "cross_entropy_dice", "class_weights": "balanced"},
        summary={"scalars": "1 step"},
    )
    assert "class 3 is empty: it has no pixels" in programs.train(job, run_dir).stderr
    scalars = events.scalars(run_dir / "train")
    assert dict(scalars["loss"])[1] == 0
    assert np.isfinite(scalars["loss"] + scalars["mean_iou"]).all()
    found = programs.trainctl_json("evaluate", "--run", run_dir)
    assert (found["iou"], found["mean_iou"], found["mean_dice"]) == ([1, 1, 1, None], 1, 1)
    assert "pixels  precision  recall" in programs.trainctl("evaluate", "--run", run_dir).stdout

    for number in (0, 2, 3):
        (tmp_path / f"photos/{number}.png").unlink()
        (tmp_path / f"masks/{number}.png").unlink()
    refusal = programs.trainctl("evaluate", "--run", run_dir, expect=65)
    assert "every pixel is ignored" in refusal.stderr


@pytest.mark.sanitize
def test_a_large_picture_is_predicted_in_tiles(tmp_path, run_dir):
    targets.write_scenes(tmp_path)
    programs.train(targets.mask_job(tmp_path), run_dir)
    photo, mask = targets.scene(9, size=(301, 523))
    programs.trainctl("predict", "--run", run_dir, save("large.tif", photo), "--out", "found")
    np.testing.assert_array_equal(load("found/large.tif"), mask)


@pytest.mark.parametrize(("fit", "shape"), [("resize", "12x14x3"), ("pad", "20x14x3")])
def test_the_mask_of_a_resized_picture_has_the_pictures_size(tmp_path, run_dir, fit, shape):
    targets.write_scenes(tmp_path)
    programs.train(targets.mask_job(tmp_path, input={"fit": fit, "shape": shape}), run_dir)
    photo, mask = (array.repeat(5, 0).repeat(5, 1) for array in targets.scene(9))
    programs.trainctl("predict", "--run", run_dir, save("large.png", photo), "--out", "found")
    np.testing.assert_array_equal(load("found/large.png"), mask)


def test_tensorboard_gets_overlays(tmp_path, run_dir):
    photos, masks = targets.write_scenes(tmp_path, ignored=0.2)
    programs.train(targets.mask_job(tmp_path, target={"ignore": targets.IGNORE}), run_dir)
    values = events.summary_values(run_dir / "train")
    target, output = (
        load(io.BytesIO(wire.fields(values[f"{name}/image/0"][-1][1][4][0])[4][0])).astype(int)
        for name in ("target", "output")
    )
    mask, photo = masks[0], photos[0]
    labelled = mask != targets.IGNORE
    np.testing.assert_array_equal(target[labelled], output[labelled])
    assert abs(target - photo)[mask == 0].max() <= 1
    assert abs(target - photo)[labelled & (mask > 0)].max(axis=1).min() > 20
    assert target[~labelled].max() < 70


def test_global_pooling_inside_sees_the_tile(tmp_path, run_dir):
    targets.write_scenes(tmp_path)
    layers = {
        "layer squeeze": {"type": "global_avg_pool"},
        "layer excite": {"type": "dense", "units": 3, "activation": "sigmoid"},
        "layer gated": {"type": "multiply", "from": "out excite"},
    }
    job = targets.mask_job(tmp_path, input={"shape": "8x8x3", "fit": "crop"}, **layers)
    programs.train(job, run_dir, {"train.max_steps": 200, "train.learning_rate": 0.05})
    photo, mask = targets.scene(9, size=(301, 523))
    programs.trainctl("predict", "--run", run_dir, save("large.png", photo), "--out", "found")
    assert np.mean(load("found/large.png") == mask) > 0.99
    confusion = programs.trainctl_json("evaluate", "--run", run_dir)["confusion_matrix"]
    assert np.sum(confusion) == 4 * 12 * 14
