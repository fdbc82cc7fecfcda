"""`trainctl init` for enlarging, noisy pictures, masks and several labels."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from support import backbones, scenes
from support.programs import train, trainctl, trainctl_json, trainctl_on_terminal
from support.user_files import noise
from support.written_jobs import BRIEF, JOB, init, sign_folders, unwrapped_job


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def trained(steps):
    settings = {"train.max_steps": steps, "train.warmup_steps": steps // 10}
    train(JOB, "run", {**settings, "evaluate.every": f"{steps} steps"})
    return trainctl_json("status", "--run", "run")["test"]


def test_scale_learns_to_beat_bicubic_in_colour(rng):
    for i in range(12):
        scenes.save(scenes.sign(rng, i % 4, 30 + i, 32), f"sharp/{i}.png")
    keys, report = init("sharp", "--scale", 3, *BRIEF)
    assert (keys["input.shape"], keys["augment.shrink"]) == ("10x10x3", "3")
    assert keys["train.loss"] == "l1" and not report["problems"]
    found = trained(400)
    assert found["baseline"] == "bicubic" and found["psnr"] > found["baseline_psnr"] + 0.5
    trainctl("predict", "--run", "run", "sharp/1.png", "--out", "out")
    assert np.asarray(Image.open("out/1.png")).shape == (93, 96, 3)


@pytest.mark.parametrize(("side", "method"), [(33, "pixel_pairs"), (14, "blind_spot")])
def test_noisy_pictures_alone_teach_denoising(rng, side, method):
    for i in range(12):
        clean = 255 * scenes.cells(rng, 33)[:side, :side]
        scenes.save(scenes.as_picture(clean), f"clean/{i}.png")
        scenes.save(scenes.as_picture(clean + rng.normal(0, 25, clean.shape)), f"noisy/{i}.png")
    keys, _ = init("noisy", "--noisy", *BRIEF)
    assert "augment.noise" not in keys and keys["target.clip"] == "no"
    assert f"augment.{method}" in keys
    trained(150)
    found = trainctl_json("evaluate", "--run", "run", "--data", "noisy", "--targets", "clean")
    assert found["psnr"] > found["baseline_psnr"] + 3


@pytest.mark.parametrize("most_gain", [1, 20])
def test_pictures_of_very_different_brightness_are_stretched(rng, most_gain):
    Path("data").mkdir()
    for i, gain in enumerate(np.geomspace(100, 100 * most_gain, 10)):
        tifffile.imwrite(f"data/{i}.tif", rng.poisson(gain * rng.random((20, 20))).astype("u2"))
    keys, report = init("data", "--noisy", *BRIEF)
    assert ("input.normalize" in keys) == (most_gain > 1) and not report["problems"]


def test_a_test_that_would_outlast_the_minutes_is_left_out():
    for i in range(5):
        scenes.save(np.full((3000, 3000), 40 * i, np.uint8), f"data/{i}.png")
    keys, _ = init("data", "--minutes", 0.001)
    assert not {"data.test_fraction", "evaluate.every"} & keys.keys()
    assert "so the job does not" in unwrapped_job()
    assert "data.test_fraction" in init("data", "--minutes", 5)[0]


def test_the_network_grows_with_the_minutes(rng):
    scenes.save(scenes.as_picture(255 * scenes.cells(rng, 16)), "data/a.png")
    sizes = [init("data", "--minutes", minutes)[1]["parameters"] for minutes in (0.02, 20)]
    assert sizes[1] > 3 * sizes[0]


@pytest.mark.parametrize(
    ("low", "high", "peak"),
    [(-0.3, 1.4, 1), (-40, 300, 255), (0, 3, 3), (-5, 5, 10), (0, 0.2, 0.2)],
)
def test_floats_get_a_peak_no_wider_than_their_values(low, high, peak):
    Path("data").mkdir()
    for i in range(10):
        tifffile.imwrite(f"data/{i}.tif", low + (high - low) * noise(16, 16, dtype="f4", seed=i))
    init("data", *BRIEF)
    found = trained(1)
    assert found["peak"] == pytest.approx(peak)
    assert found["baseline_psnr"] == pytest.approx(20 * np.log10(255 / 25), abs=1)


def write_masks(rng, code, names=("images/{}.png", "masks/{}.png"), side=32):
    """Stripes of three shades, with `code` of their numbers as the masks."""
    for i in range(12):
        classes = np.roll(np.arange(side) * 3 // side, rng.integers(side))[None].repeat(side, 0)
        picture = scenes.as_picture(50 + 70 * classes + rng.normal(0, 8, classes.shape))
        scenes.save(picture, names[0].format(i))
        scenes.save(code(classes), names[1].format(i))


def coded(*values, dtype=np.uint8):
    return lambda classes: np.array(values, dtype)[classes]


def with_palette(classes):
    mask = Image.fromarray(classes.astype(np.uint8))
    mask.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    return mask


def optimised(*colours):
    """Each file has its own palette, in the order in which the colours appear."""

    def code(classes):
        order = list(dict.fromkeys(classes[0]))
        mask = Image.fromarray(np.argsort(order).astype(np.uint8)[classes])
        mask.putpalette(b"".join(np.full(3, colours[c], np.uint8).tobytes() for c in order))
        return mask

    return code


def with_outlines(classes):
    inside = classes == 2
    return np.where(inside != np.roll(inside, 1, 1), 128, 255 * inside).astype(np.uint8)


def single_pixels(classes):
    return np.where(np.arange(len(classes)) % 4 == 0, classes, 9).astype(np.uint8)


def with_grey_edges(classes):
    mask = np.where(classes == 2, 255, 0)
    return ((3 * mask + np.roll(mask, 1, 1)) // 4).astype(np.uint8)


@pytest.mark.parametrize(
    ("code", "options", "expected"),
    [
        (coded(0, 1, 2), [], ("3", None, None)),
        (with_palette, [], ("3", None, None)),
        (coded(0, 0, 255), [], ("2", None, None)),
        (with_grey_edges, [], ("2", None, None)),
        (with_outlines, [], ("3", "0 128 255", None)),
        (optimised(0, 90, 200), [], ("3", "0 90 200", None)),
        (optimised(0, 128, 255), ["--ignore", 128], ("2", None, "128")),
        (optimised((0, 0, 0), (0, 9, 0), (7, 0, 0)), [], ("3", "0,0,0 0,9,0 7,0,0", None)),
        (single_pixels, ["--ignore", 9], ("3", None, "9")),
        (coded(0, 128, 255), [], ("3", "0 128 255", None)),
        (coded(7, 300, 9, dtype=np.uint16), [], ("3", "7 9 300", None)),
        (coded((0, 0, 0), (255, 0, 0), (0, 9, 0)), [], ("3", "0,0,0 0,9,0 255,0,0", None)),
        (coded(0, 1, 255), [], ("2", None, "255")),
        (coded(0, 1, 2), ["--ignore", 2], ("2", None, "2")),
        (coded(0, 1, 2), ["--ignore", 0], ("2", "1 2", "0")),
    ],
)
def test_masks_are_found_with_their_coding(rng, code, options, expected):
    write_masks(rng, code)
    keys, report = init("images", "--targets", "masks", *options, *BRIEF)
    assert keys["target.kind"] == "mask" and not report["problems"]
    assert tuple(keys.get(f"target.{k}") for k in ("classes", "mask_values", "ignore")) == expected
    assert ("--ignore 255" in unwrapped_job()) == (expected[2] == "255")


def test_strokes_on_a_transparent_layer_get_a_hint(rng):
    write_masks(rng, coded((0, 0, 0, 0), (255, 0, 0, 255), (0, 0, 255, 255)))
    assert "give --ignore 0,0,0" in trainctl("init", "images", "--targets", "masks", *BRIEF).stderr
    keys, _ = init("images", "--targets", "masks", "--ignore", "0,0,0", *BRIEF)
    assert keys["target.classes"] == "2" and "Warning" not in JOB.read_text()


def test_pictures_without_a_mask_are_not_left_out_silently(rng):
    write_masks(rng, coded(0, 1, 2))
    for i in range(3):
        Path(f"masks/{i}.png").unlink()
    result = trainctl("init", "images", "--targets", "masks", *BRIEF)
    assert "warning: the job leaves examples out: 3 cannot be used" in result.stderr


def test_a_terminal_is_told_what_a_redirected_job_is_for(rng):
    sign_folders("data", rng, [3, 2], lambda: (12, 12))
    assert trainctl("init", "data", *BRIEF).stderr == ""
    shown = trainctl_on_terminal("init", "data", *BRIEF)
    assert b"A classifier for 5 pictures" in shown and b"2 in class" in shown


def init_for_masks(masks):
    """With grey pictures that show them."""
    for i, mask in enumerate(masks):
        scenes.save(mask.astype(np.uint8), f"masks/{i}.png")
        scenes.save((mask * 9 + i).astype(np.uint8), f"images/{i}.png")
    return init("images", "--targets", "masks", "--model", "none", *BRIEF)[0]


def test_a_class_may_be_on_any_page_of_a_stack():
    masks = np.zeros((6, 32, 32), np.uint8)
    masks[:, :9], masks[-1, 20:] = 1, 2
    for folder, pages in ("images", noise(6, 32, 32)), ("masks", masks):
        Path(folder).mkdir()
        tifffile.imwrite(f"{folder}/all.tif", pages, photometric="minisblack")
    keys, report = init("images", "--targets", "masks", *BRIEF)
    assert keys["target.classes"] == "3" and not report["problems"]


@pytest.mark.parametrize(("width", "fit", "weights"), [(40, "resize", "1 2"), (1, "crop", "1 10")])
def test_large_pictures_are_scaled_unless_their_things_are_narrow(width, fit, weights):
    mask = np.zeros((200, 200))
    mask[50 : 50 + width] = 1
    keys = init_for_masks([mask, mask.T])
    assert (keys["input.fit"], keys["train.class_weights"]) == (fit, weights)


@pytest.mark.parametrize(("turned", "flip"), [(False, None), (True, "horizontal")])
def test_no_flip_swaps_the_sides_that_classes_keep_to(turned, flip):
    mask = np.zeros((32, 32))
    mask[:, 2:10], mask[:, 22:30] = 1, 2
    assert init_for_masks([mask.T if turned else mask] * 12).get("augment.flip") == flip


@pytest.mark.parametrize(("marked", "batch_size"), [(24, "8"), (6, "16")])
def test_batches_are_larger_where_most_masks_are_blank(marked, batch_size):
    masks = np.zeros((24, 32, 32))
    masks[:marked, :9] = 1
    assert init_for_masks(masks)["pipeline.batch_size"] == batch_size


def test_a_stray_value_and_a_jpeg_are_named():
    masks = np.zeros((4, 32, 32))
    masks[:, :9], masks[2, 20, 5] = 1, 77
    init_for_masks(masks)
    assert "masks/2.png: the value 77" in unwrapped_job()
    Path("masks/1.png").unlink()
    scenes.save(masks[1].astype(np.uint8), "masks/1.jpg")
    refusal = trainctl("init", "images", "--targets", "masks", "--task", "segment", expect=65)
    assert "masks/1.jpg: a mask saved as JPEG" in refusal.stderr


def test_numbered_objects_are_not_taken_for_classes_in_silence():
    cells = np.kron(np.arange(16).reshape(4, 4), np.ones((8, 8)))
    init_for_masks([cells * (cells < count) for count in (5, 9, 11, 16)])
    assert "seem to number objects" in unwrapped_job()


@pytest.mark.parametrize("model", ["none", "model"])
def test_a_segmenter_learns(rng, model):
    write_masks(rng, coded(0, 1, 2), side=64)
    if model != "none":
        backbones.write_model(model, backbones.resnet10t())
    keys, _ = init("images", "--targets", "masks", "--task", "segment", "--model", model, *BRIEF)
    assert (keys["layer side1.from"] == "backbone.4") == (model != "none")
    assert trained(60)["mean_iou"] > 0.75


def test_masks_are_never_regressed_in_silence(rng):
    write_masks(rng, coded(0, 1, 2), ("a/{}.png", "b/{}.png"))
    assert "taken as masks; give --task" in trainctl("init", "a", "--targets", "b", *BRIEF).stderr
    assert init("a", "--targets", "b", "--task", "restore", *BRIEF)[0]["train.loss"] == "mse"
    write_masks(rng, lambda classes: noise(*classes.shape))
    pictures = ["init", "images", "--targets", "masks", *BRIEF]
    assert "named like masks" in trainctl(*pictures).stderr
    assert "are no masks" in trainctl(*pictures, "--task", "segment", expect=65).stderr


def test_masks_beside_their_pictures_in_class_folders(rng):
    for name in "across", "down":
        write_masks(rng, coded(0, 0, 255), (f"data/{name}/{{}}.jpg", f"data/{name}/{{}}.png"))
    for options, kind in (
        ([], None),
        (["--task", "classify"], None),
        (["--task", "segment"], "mask"),
    ):
        keys, report = init("data", *options, *BRIEF)
        assert keys.get("target.kind") == kind and not report["problems"]
        assert report["train"]["examples"] + report["test"]["examples"] == 24
        assert ("--task segment" in unwrapped_job()) == (not options)


@pytest.mark.parametrize("lists", [False, True])
def test_several_labels(rng, lists):
    rows = ["file,tags" if lists else "file,blue,red"]
    for i in range(60):
        blue, red = i % 2, i // 2 % 2
        colour = np.array([40 + 150 * red, 90, 40 + 150 * blue])
        scenes.save(scenes.as_picture(colour + rng.normal(0, 20, (8, 8, 3))), f"photos/{i}.png")
        tags = "; ".join(["blue"] * blue + ["red"] * red)
        rows.append(f"{i}.png,{tags}" if lists else f"{i}.png,{blue},{red}")
    Path("labels.csv").write_text("\n".join(rows))
    unasked = trainctl("init", "photos", "--labels", "labels.csv", *BRIEF)
    assert "--task multilabel" in unasked.stderr
    keys, report = init("photos", "--labels", "labels.csv", "--task", "multilabel", *BRIEF)
    assert "Warning" not in JOB.read_text()
    assert (keys["target.kind"], report["classes"]) == ("labels", ["blue", "red"])
    assert trained(40)["mean_average_precision"] > 0.95


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (["--scale", 1], 64, "from 2 to 8"),
        (["--scale", 2, "--noisy"], 64, "only one of"),
        (["--noisy", "--task", "classify"], 64, "goes with --task restore"),
        (["--ignore", "1,2"], 64, "or a colour"),
        (["--scale", 8], 65, "at least 16x16"),
        (["--task", "segment"], 65, "has no masks"),
        (["--task", "multilabel"], 65, "--labels"),
    ],
)
def test_options_that_do_not_suit(rng, options, status, words):
    sign_folders("data", rng, [2, 2], lambda: (12, 12))
    assert words in trainctl("init", "data", *options, expect=status).stderr
