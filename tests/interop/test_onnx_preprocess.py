"""With export --preprocess, ONNX Runtime on decoded pixels gives what predict gives."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import tifffile

from support import models, programs
from support.models import load, noise, save

SIZES = [(12, 10), (24, 20), (37, 91), (101, 14), (13, 11), (15, 50)]
SMALL_SIZES = [(5, 7), (1, 1), (1, 90), (9, 10)]


def export(run_dir):
    programs.trainctl("export", "--run", run_dir, "--out", "model.onnx", "--preprocess")
    onnx.checker.check_model("model.onnx", full_check=True)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession("model.onnx", settings)
    return lambda pixels: session.run(None, {"input": np.atleast_3d(pixels)[None]})


def measurer(shape, dtype=np.uint8, top=255, **input_keys):
    """One dense layer, whose outputs predict prints in full, and which feels every pixel."""
    Path("train").mkdir()
    rows = ["file,a,b,c"]
    for i in range(4):
        tifffile.imwrite(
            f"train/{i}.tif", noise(shape, i, dtype, top).squeeze(), **tiff_style(shape[2])
        )
        rows.append(f"{i}.tif,{i},1,0")
    Path("train.csv").write_text("\n".join(rows))
    return models.train(
        Path.cwd(),
        {"out": {"type": "dense", "units": 3}},
        data={"train": "train", "train_targets": "train.csv"},
        input={"shape": "x".join(map(str, shape)), **input_keys},
        target={"feature": "a, b, c", "shape": 3, "range": "0 1", "mean": 0, "stddev": 1},
        train={"loss": "mse", "max_steps": 1},
    )


def tiff_style(channels):
    extra = {"extrasamples": ["unassalpha"]} if channels in (2, 4) else {}
    return {"photometric": "rgb" if channels > 2 else "minisblack", **extra}


def assert_agrees(run_dir, pictures):
    Path("new").mkdir()
    for i, pixels in enumerate(pictures):
        channels = pixels.shape[2]
        stored = pixels[..., 0] if channels == 1 else pixels
        tifffile.imwrite(f"new/{i:03}.tif", stored, **tiff_style(channels))
    report = programs.trainctl_json("predict", "--run", run_dir, "new")
    ours = np.array([each["outputs"] for each in report["predictions"]])
    model = export(run_dir)
    errors = np.abs([model(pixels)[0][0] for pixels in pictures] - ours).max(axis=1)
    assert np.ptp(ours, axis=0).min() > 0.3
    # A value halfway between two levels may round either way, and then shows in its picture.
    assert np.median(errors) < 1e-5 and errors.max() < 1e-2, errors
    return model


@pytest.mark.parametrize("normalize", ["none", "percentile"])
@pytest.mark.parametrize("fit", ["exact", "resize", "crop", "pad", "center_crop"])
def test_every_fit(fit, normalize):
    scaling = {"range": "-1 1", "mean": "0.1 0.2 0.3", "stddev": "0.5 1 2"}
    run_dir = measurer((12, 10, 3), fit=fit, normalize=normalize, **scaling)
    sizes = {"exact": SIZES[:1] * 3, "crop": SIZES}.get(fit, SIZES + SMALL_SIZES)
    pictures = [noise((*size, c), i, top=200) for i, size in enumerate(sizes) for c in (1, 3)]
    model = assert_agrees(run_dir, [*pictures, np.full((12, 10, 3), 77, np.uint8)])
    if fit in ("exact", "crop"):
        with pytest.raises(Exception, match=r"(?i)reshape|invalid dimensions"):
            model(noise((11, 30, 3)))


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize(("dtype", "top"), [(np.uint8, 255), (np.uint16, 65535)])
def test_any_channels_become_the_models(channels, dtype, top):
    run_dir = measurer((12, 10, channels), dtype, top, fit="resize")
    pictures = [noise((*size, c), c, dtype, top) for size in SIZES[:3] for c in (1, 2, 3, 4)]
    assert_agrees(run_dir, pictures)


def test_a_restorer_takes_the_whole_picture_and_gives_its_levels():
    run_dir = models.restorer(Path.cwd(), models.UNET, normalize="percentile")
    pixels = noise((37, 51), top=100) + 60
    programs.trainctl("predict", "--run", run_dir, save("a.png", pixels), "--out", "out")
    output, (dark, bright) = export(run_dir)(pixels)
    restored = np.clip(dark + output[0, ..., 0] * (bright - dark), 0, 255)
    assert np.abs(restored - load("out/a.png")).max() < 0.51


def test_a_model_of_numbers_is_refused():
    Path("train.csv").write_text("a,b\n1,2\n2,3\n3,4\n4,5\n")
    run_dir = models.train(
        Path.cwd(),
        {"out": {"type": "dense", "units": 1}},
        data={"train": "train.csv"},
        input={"feature": "a", "shape": 1},
        target={"feature": "b", "shape": 1},
        train={"loss": "mse", "max_steps": 1},
    )
    argv = "export", "--run", run_dir, "--out", "model.onnx", "--preprocess"
    assert "takes a list of numbers" in programs.trainctl(*argv, expect=64).stderr
    assert not Path("model.onnx").exists()
