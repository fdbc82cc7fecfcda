"""Restoration without pairs, scaling by percentiles, and what predict keeps of a lab's files."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from support import checkpoints, programs, restorers, scenes, user_files
from support.user_files import encoded, noise, write

ENLARGER = {"layer out": {"type": "conv2d_transpose", "kernel": 3, "stride": 3}}
# Its weights are next to nothing, so it gives its input back.
IDENTITY = {
    "layer same": {"type": "add", "from": "input out"},
    "train": {"weight_init": "truncated_normal", "weight_stddev": 1e-9, "learning_rate": 1e-12},
}


def ctl(*words, **options):
    return programs.trainctl("--run", "run", *words, **options)


def evaluated(*words):
    return programs.trainctl_json("--run", "run", "evaluate", *words)


def train(*arguments, **options):
    return programs.trainerd("-c", user_files.job(*arguments, **options))


def save_tiff(path, pixels, **options):
    tifffile.imwrite(write(path, b""), pixels, **options)


def bicubic(pixels, height, width):
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC))


@pytest.mark.parametrize("fit", ["exact", "crop", "resize"])
def test_shrink_is_pillows_bicubic_of_the_target(fit):
    for i in range(4):
        write(
            f"data/{i}.png", encoded(noise(*((24, 30) if fit == "exact" else (41, 50)), 3, seed=i))
        )
    seen = user_files.seen("data", "8x10x3", input={"fit": fit}, augment={"shrink": 3}, **ENLARGER)
    assert seen.targets.shape == (4, 24, 30, 3)
    for small, large in zip(seen.inputs, seen.targets, strict=True):
        expected = bicubic(np.rint(large * 255).astype(np.uint8), 8, 10)
        np.testing.assert_allclose(small * 255, expected, atol=1.01)
        assert np.mean(np.rint(small * 255) != expected) < 0.02


def test_evaluate_shrinks_and_predict_does_not():
    sharp = (255 * scenes.cells(np.random.default_rng(0), 50)).astype(np.uint8)[:, :46]
    write("data/a.png", encoded(sharp))
    train("data", "8x8x1", input={"fit": "crop"}, augment={"shrink": 3}, **ENLARGER)
    sharp = sharp[:48, :45]
    small = bicubic(sharp, 16, 15)
    save_tiff("small/a.tif", small, resolution=(2, 4))
    write("large/a.png", encoded(sharp))
    ctl("predict", "small", "--out", "out")
    with tifffile.TiffFile("out/a.tif") as file:
        assert file.pages[0].resolution == (6, 12)
        result = file.asarray()
    for found in evaluated("--data", "data"), evaluated("--data", "small", "--targets", "large"):
        assert (found["baseline"], found["peak"]) == ("bicubic", 255)
        plain = scenes.psnr(bicubic(small.astype("f4"), 48, 45), sharp, 255)
        assert found["baseline_psnr"] == pytest.approx(plain, abs=0.01)
        assert found["psnr"] == pytest.approx(scenes.psnr(result, sharp, 255), abs=0.05)
    assert f"(bicubic {found['baseline_psnr']:.2f} dB, peak 255)" in (
        ctl("evaluate", "--data", "small", "--targets", "large").stdout
    )
    write("tiny/a.png", encoded(sharp[:2]))
    assert "too small to shrink" in ctl("evaluate", "--data", "tiny", expect=65).stderr


def test_a_hidden_pixel_shows_a_neighbour_and_its_own_value_shows_nowhere():
    save_tiff("data/a.tif", np.arange(400, dtype="f4").reshape(20, 20))
    options = {"augment": {"blind_spot": 0.1}, "pipeline": {"num_epochs": 10}}
    inputs = user_files.seen("data", "20x20x1", **options).inputs.reshape(10, 400).astype(int)
    for values in inputs:
        hidden = np.flatnonzero(values != np.arange(400))
        assert len(hidden) == 40
        assert not np.isin(hidden, values).any()
        assert np.abs(np.subtract(divmod(hidden, 20), divmod(values[hidden], 20))).max() == 2
    assert len(np.unique(inputs, axis=0)) == 10
    again = user_files.seen("data", "20x20x1", run={"threads": 1}, **options).inputs
    np.testing.assert_array_equal(again.reshape(10, 400), inputs)


@pytest.mark.parametrize("loss", ["mse", "l1"])
def test_a_blind_spot_learns_to_denoise_and_not_to_copy(loss):
    rng = np.random.default_rng(0)
    clean = scenes.cells(rng, 96)
    save_tiff("clean/a.tif", clean)
    save_tiff("noisy/a.tif", clean + 0.1 * rng.standard_normal(clean.shape, np.float32))
    options = {
        "input": {"fit": "crop", "crops": 8, "mean": "auto"},
        "augment": {"blind_spot": 0.05},
        "pipeline": {"batch_size": 8, "num_epochs": 200},
        "layer out": {"kernel": 5},
        "train": {"loss": loss, "learning_rate": 0.03, "schedule": "cosine"},
    }
    train("noisy", "24x24x1", **options)
    found = evaluated("--data", "noisy", "--targets", "clean")
    assert found["baseline"] == "input"
    assert found["psnr"] > found["baseline_psnr"] + 5
    # On the hidden pixels alone, no model can do better than the noise.
    floor = {"mse": 0.01, "l1": 0.08}[loss]
    assert 0.8 * floor < evaluated("--data", "noisy")["loss"] < 1.6 * floor


def test_pixel_pairs_share_no_pixel_and_agree_on_stripes():
    rng = np.random.default_rng(0)
    grain = rng.random((12, 16, 2), np.float32)
    save_tiff("data/a.tif", grain, planarconfig="contig", photometric="minisblack")
    stripes = grain[:1] + grain[:, :1]
    save_tiff("data/b.tif", stripes, planarconfig="contig", photometric="minisblack")
    options = {"augment": {"pixel_pairs": "yes"}, "target": {"stddev": 2}}
    seen = user_files.seen("data", "6x8x2", **options)
    np.testing.assert_array_equal(seen.inputs, [grain[::2, ::2], stripes[::2, ::2]])
    padded = np.pad(grain, [(1, 0), (1, 0), (0, 0)], "reflect")
    around = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (0, 1))[::2, ::2]
    weights = np.array([[-1, 2, -1], [2, 0, 2], [-1, 2, -1]]) / 4
    np.testing.assert_allclose(2 * seen.targets[0], (around * weights).sum((3, 4)), atol=1e-5)
    np.testing.assert_allclose(2 * seen.targets[1], seen.inputs[1], atol=1e-5)


@pytest.mark.parametrize("kind", restorers.AUGMENT)
def test_neither_threads_nor_a_kill_change_the_bits(kind, run_dir, tmp_path):
    job = restorers.job(tmp_path, kind)
    settings = {"run.threads": 3, "train.max_steps": "", "checkpoint.every": "7 steps"}
    daemon = programs.Daemon(job, run_dir, settings)
    daemon.wait_for_step(20)
    daemon.kill()
    end = {"train.max_steps": checkpoints.checkpoint_steps(run_dir)[-1] + 20}
    programs.train(job, run_dir, end | {"run.threads": 2})
    programs.train(job, tmp_path / "undisturbed", end | {"run.threads": 1})
    checkpoints.assert_same_bits(run_dir, tmp_path / "undisturbed")


@pytest.mark.parametrize(
    ("augment", "target_shape", "words"),
    [
        ({"shrink": 2}, "8x8x1", "needs `source = input`"),
        ({"blind_spot": 0.1}, "8x8x1", "needs `source = input`"),
        ({"blind_spot": 0.1, "shrink": 2}, None, "not both"),
        ({"blind_spot": 0.1, "zoom": 0.1}, None, "would spread"),
        ({"pixel_pairs": "yes"}, "8x8x1", "needs `source = input`"),
        ({"pixel_pairs": "yes", "shrink": 2}, None, "not both"),
        ({"pixel_pairs": "yes", "blur": 1}, None, "would spread"),
        ({"blind_spot": 0.6}, None, "from 0 to 0.5"),
    ],
)
def test_settings_that_would_learn_nothing_are_refused(augment, target_shape, words):
    job = user_files.job("data", "8x8x1", target_shape=target_shape, augment=augment)
    assert words in programs.trainctl("check", "-c", job, expect=78).stderr


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f4"])
def test_percentiles_are_numpys_and_the_target_follows_its_input(dtype):
    picture = noise(40, 50, dtype=np.dtype(dtype)) - (0.3 if dtype == "f4" else 0)
    target = picture[::-1]
    save_tiff("data/a.tif", picture)
    save_tiff("clean/a.tif", target)
    save_tiff("data/flat.tif", np.full_like(picture, 7))
    save_tiff("clean/flat.tif", np.full_like(picture, 7))
    options = {"input": {"normalize": "percentile", "range": "-1 1", "stddev": 2}}
    options["data"] = {"train_targets": "clean"}
    seen = user_files.seen("data", "40x50x1", target_shape="40x50x1", **options)
    low, high = np.percentile(picture.astype("f8"), [1, 99.8], method="nearest")
    for found, pixels in (seen.inputs, picture), (seen.targets, target):
        np.testing.assert_allclose(found[0, ..., 0], (pixels - low) / (high - low) - 0.5, atol=1e-5)
        np.testing.assert_allclose(found[1], -0.5, atol=1e-5)


def test_percentiles_are_of_the_whole_picture_and_are_undone():
    dim = noise(70, 90, dtype=np.uint16) // 100 + 300
    save_tiff("data/dim.tif", dim)
    save_tiff("data/window.tif", dim[:8, :8] * 10)
    save_tiff("noisy/dim.tif", dim + np.uint16(10))
    save_tiff("clean/dim.tif", dim)
    options = {"input": {"normalize": "percentile", "fit": "crop"}, **IDENTITY}
    low, high = np.percentile(dim, [1, 99.8], method="nearest").astype(float)
    window = user_files.seen("data", "8x8x1", **options).inputs[0] * (high - low) + low
    np.testing.assert_allclose(window, np.rint(window), atol=0.01)
    options["data"] = {"train_targets": "clean"}
    train("noisy", "8x8x1", target_shape="8x8x1", **options)
    ctl("predict", "data", "--out", "out")
    for name in "dim.tif", "window.tif":
        np.testing.assert_array_equal(*(tifffile.imread(f"{f}/{name}") for f in ("out", "data")))
    found = evaluated("--data", "noisy", "--targets", "clean")
    assert found["peak"] == 65535
    assert found["psnr"] == pytest.approx(20 * np.log10(65535 / 10), abs=0.01)
    metadata = programs.trainctl_json("--run", "run", "export", "--out", "m.onnx")["metadata"]
    for side in metadata["preprocessing"], metadata["postprocessing"]:
        assert (side["percentiles"], side["raw_type"]) == ([1, 99.8], "uint16")


@pytest.mark.parametrize("truncate", [False, True])
def test_predict_keeps_an_imagej_stacks_axes_and_pixel_size(truncate):
    stack = noise(2, 3, 2, 12, 16, dtype=np.uint16)
    metadata = {"axes": "TZCYX", "unit": "um", "spacing": 1.5}
    options = {"imagej": True, "resolution": (4, 4), "metadata": metadata, "truncate": truncate}
    save_tiff("data/stack.tif", stack, **options)
    train("data", "12x16x1", **IDENTITY)
    ctl("predict", "data", "--out", "out")
    with tifffile.TiffFile("out/stack.tif") as file:
        assert (file.series[0].axes, file.pages[0].resolution) == ("TZCYX", (4, 4))
        assert (file.imagej_metadata["unit"], file.imagej_metadata["spacing"]) == ("um", 1.5)
        np.testing.assert_array_equal(file.asarray(), stack)


@pytest.mark.parametrize(
    ("axes", "shape", "options"),
    [
        ("CYX", (3, 12, 16), {"planarconfig": "separate"}),
        ("YXC", (12, 16, 3), {"planarconfig": "contig"}),
        ("ZCYX", (2, 2, 12, 16), {"ome": True}),
    ],
)
def test_predict_keeps_channels_as_they_were_stored(axes, shape, options):
    pixels = noise(*shape, dtype=np.uint16)
    save_tiff("data/a.tif", pixels, photometric="minisblack", metadata={"axes": axes}, **options)
    train("data", f"12x16x{3 if len(axes) == 3 else 1}", **IDENTITY)
    ctl("predict", "data", "--out", "out")
    with tifffile.TiffFile("out/a.tif") as file:
        assert (file.series[0].axes, file.pages[0].photometric) == (axes, 1)
        np.testing.assert_array_equal(file.asarray(), pixels)


def test_float_targets_give_floats():
    write("data/a.png", encoded(noise(8, 8)))
    save_tiff("depth/a.tif", noise(8, 8, dtype=np.float32))
    train("data", "8x8x1", target_shape="8x8x1", data={"train_targets": "depth"}, **IDENTITY)
    ctl("predict", "data", "--out", "out")
    np.testing.assert_allclose(tifffile.imread("out/a.tif"), noise(8, 8) / 255, atol=1e-6)


@pytest.mark.parametrize("clip", ["yes", "no"])
def test_values_above_full_scale_are_named_and_clipped_only_on_request(clip):
    save_tiff("data/a.tif", noise(8, 8, dtype=np.uint16) // 20)
    save_tiff("bright.tif", np.full((2, 8, 8), 14400, np.uint16))
    train("data", "8x8x1", input={"full_scale": 4095}, target={"clip": clip}, **IDENTITY)
    assert "full_scale" not in ctl("predict", "data", "--out", "out").stderr
    log = ctl("predict", "bright.tif", "--out", "out").stderr
    assert log.count("bright.tif reaches 14400, above the model's full_scale of 4095") == 1
    assert ("clipped to full_scale, 4095, in 64 places" in log) == (clip == "yes")
    assert tifffile.imread("out/bright.tif").max() == (4095 if clip == "yes" else 14400)
    assert (evaluated("--data", "bright.tif")["psnr"] > 90) == (clip == "no")


def test_a_padded_pictures_result_has_no_bars():
    write("data/a.png", encoded(np.full((20, 40), 200, np.uint8)))
    train("data", "16x16x1", input={"fit": "pad"}, **IDENTITY)
    ctl("predict", "data", "--out", "out")
    np.testing.assert_array_equal(Image.open("out/a.png"), np.full((8, 16), 200))
