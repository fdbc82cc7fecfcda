"""ONNX Runtime gives our outputs from an exported file, and onnx.checker accepts it."""

import configparser
import itertools
import json
import math
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

from support import checkpoints, jobs, programs, records, sources

TOLERANCE = 1e-4


def sizes_of(text):
    return [int(size) for size in str(text).split("x")]


def text_of(sizes):
    return "x".join(map(str, sizes))


class Exported:
    def __init__(self, run_dir, *options):
        self.report = programs.trainctl_json(
            "export", "--run", run_dir, "--out", "model.onnx", *options
        )
        model = onnx.load("model.onnx")
        onnx.checker.check_model(model, full_check=True)
        self.metadata = {each.key: json.loads(each.value) for each in model.metadata_props}
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession("model.onnx", settings)
        self.shapes = {
            port.name: port.shape for port in self.session.get_inputs() + self.session.get_outputs()
        }

    def __call__(self, inputs, output="output"):
        return self.session.run([output], {"input": inputs})[0]

    def ours(self, inputs):
        size = inputs.shape[1:3] if inputs.ndim > 2 else ()
        argv = [programs.BUILD / "tests/infer", self.report["checkpoint"], *map(str, size)]
        result = subprocess.run(argv, input=inputs.tobytes(), stdout=subprocess.PIPE, check=True)
        return np.frombuffer(result.stdout, np.float32).reshape(len(inputs), -1)

    def assert_agrees(self, *shape):
        """On a random batch of that shape; returns the output's shape."""
        inputs = np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)
        ours, theirs = self.ours(inputs), self(inputs)
        assert np.ptp(ours) > 100 * TOLERANCE, "outputs this flat would agree with anything"
        np.testing.assert_allclose(theirs.reshape(len(inputs), -1), ours, rtol=0, atol=TOLERANCE)
        if "probabilities" in self.shapes:
            softmax = np.exp(ours) / np.exp(ours).sum(1, keepdims=True)
            np.testing.assert_allclose(self(inputs, "probabilities"), softmax, atol=TOLERANCE)
        return theirs.shape


def write_noise(shape, target, count=8):
    """Records of floats. `target` is a number of classes, or a shape."""
    rng = np.random.default_rng(0)
    rows = (
        {"x": rng.random(shape), "y": i % target if isinstance(target, int) else rng.random(target)}
        for i in range(count)
    )
    return records.write_records("noise.tfrecords", rows)


def export_network(layers, shape, target, **train):
    """Trains for three steps, so that slots, statistics and averages all differ."""
    kind = {"classes": target} if isinstance(target, int) else {"shape": text_of(target)}
    sections = {
        "run": {"threads": 1},
        "data": {"train": write_noise(shape, target)},
        "input": {"feature": "x", "shape": text_of(shape)},
        "target": {"feature": "y", **kind},
        "pipeline": {"batch_size": 4, "shuffle": "no"},
        **{f"layer {name}": keys for name, keys in layers.items()},
        "train": {"max_steps": 3, "learning_rate": 0.01, "bias_init": 0.1, **train},
    }
    programs.train(jobs.write_job("job.conf", sections), "run", None, "--fresh")
    return Exported("run")


@pytest.mark.parametrize("job", sorted(programs.EXAMPLES.glob("*.conf")), ids=lambda job: job.stem)
def test_every_example_job(job, run_dir):
    keys = configparser.ConfigParser(inline_comment_prefixes=";#", interpolation=None)
    keys.read(job)
    shape = sizes_of(keys["input"]["shape"])
    target = keys["target"].getint("classes") or sizes_of(
        keys["target"].get("shape", text_of(shape))
    )
    settings = {f"data.{key}": "" for key in keys["data"]} | {
        "data.train": write_noise(shape, target),
        "input.feature": "x",
        "target.feature": "y",
        "pipeline.batch_size": 2,
        "pipeline.min_after_dequeue": 2,
        "train.max_steps": 3,
    }
    programs.train(job, run_dir, settings)
    model = Exported(run_dir)
    expected = [target] if isinstance(target, int) else target
    assert model.assert_agrees(5, *shape) == (5, *expected)
    assert ("probabilities" in model.shapes) == isinstance(target, int)
    assert model.report["free_size"] == (len(expected) == 3)
    if model.report["free_size"]:
        joins = any(section.get("type") == "add" for section in keys.values())
        height, width = (38, 54) if joins else (37, 53)  # the bare network must take the size
        model.assert_agrees(1, 1 if shape[0] == 1 else height, width, shape[2])


@pytest.mark.parametrize("size", [(37, 53), (36, 50), (1, 3)])
@pytest.mark.parametrize("factor", [1, 3])
def test_a_u_net_takes_any_size_as_predict_does(size, factor):
    layers = {
        "down": {"type": "conv2d", "filters": 4, "kernel": 4, "stride": 4, "activation": "tanh"},
        "up": {"type": "conv2d_transpose", "filters": 1, "kernel": 5, "stride": 4},
        "sum": {"type": "add", "from": "input up"},
        "large": {"type": "upsample", "factor": factor, "interpolation": "bilinear"},
    }
    model = export_network(layers, [8, 8, 1], [8 * factor, 8 * factor, 1])
    picture = np.random.default_rng(0).random(size, np.float32)
    Image.fromarray(picture).save("picture.tif")
    programs.trainctl("predict", "--run", "run", "picture.tif", "--out", "out")
    (result,) = Path("out").iterdir()
    theirs = model(picture[None, :, :, None])
    assert theirs.shape == (1, size[0] * factor, size[1] * factor, 1)
    np.testing.assert_allclose(theirs[0, :, :, 0], np.array(Image.open(result)), atol=TOLERANCE)


EVERY_TYPE = {
    "wide": {"type": "conv2d", "filters": 5, "kernel": "3x5", "activation": "leaky_relu"},
    "norm": {"type": "batch_norm", "decay": 0.5, "epsilon": 0.01, "activation": "tanh"},
    "sum": {"type": "add", "from": "wide norm wide"},
    "join": {"type": "concat", "from": "sum input", "activation": "relu"},
    "down": {"type": "conv2d", "filters": 7, "kernel": 4, "stride": 2, "bias": "no"},
    "up": {"type": "conv2d_transpose", "filters": 3, "kernel": 3, "stride": "2x3"},
    "most": {"type": "max_pool", "size": 3, "stride": 2},
    "mean": {"type": "avg_pool", "size": 2, "stride": 1, "padding": "valid"},
    "drop": {"type": "dropout", "keep_probability": 0.8, "activation": "sigmoid"},
    "peak": {"type": "global_max_pool"},
    "all": {"type": "global_avg_pool", "from": "drop"},
    "flat": {"type": "dense", "units": 6},
    "flat_norm": {"type": "batch_norm", "decay": 0.5},
    "flat_join": {"type": "concat", "from": "flat_norm all peak"},
    "logits": {"type": "dense", "units": 3},
}


@pytest.mark.parametrize("moving_average", [0, 0.9])
def test_every_layer_type_at_any_size(moving_average):
    model = export_network(EVERY_TYPE, [11, 13, 2], 3, moving_average=moving_average)
    assert model.shapes == {
        "input": ["batch", "height", "width", 2],
        "output": ["batch", 3],
        "probabilities": ["batch", 3],
    }
    for batch, height, width in [(1, 11, 13), (7, 8, 8), (2, 30, 17)]:
        model.assert_agrees(batch, height, width, 2)


MOBILE_BLOCKS = {
    "stem": {"type": "conv2d", "filters": 8, "kernel": 3, "stride": 2, "padding": "1x2"},
    "deep": {"type": "conv2d", "filters": 8, "kernel": 3, "groups": 8, "dilation": "2x1"},
    "norm": {"type": "batch_norm", "statistics": "stored", "activation": "silu"},
    "mean": {"type": "global_avg_pool"},
    "less": {"type": "conv2d", "filters": 3, "kernel": 1, "activation": "relu6"},
    "gate": {"type": "dense", "units": 8, "activation": "hard_sigmoid"},
    "gated": {"type": "multiply", "from": "gate norm"},
    "even": {"type": "layer_norm", "activation": "gelu"},
    "gamma": {"type": "scale", "activation": "hard_swish"},
    "both": {"type": "multiply", "from": "gamma stem"},
    "far": {"type": "conv2d", "filters": 12, "kernel": 3, "groups": 2, "dilation": 2, "stride": 2},
    "most": {"type": "max_pool", "size": 3, "stride": 2, "padding": 1},
    "spread": {"type": "pixel_shuffle"},
    "smooth": {"type": "upsample", "factor": "3x2", "interpolation": "bilinear"},
    "soft": {"type": "avg_pool", "size": 3, "stride": 3, "padding": 1},
    "blocks": {"type": "upsample", "factor": "4x3"},
    "up": {"type": "conv2d_transpose", "filters": 1, "kernel": 4, "stride": 2, "padding": 1},
}


def test_mobile_blocks_at_any_size():
    model = export_network(MOBILE_BLOCKS, [11, 13, 2], [32, 18, 1], loss="mse")
    assert model.shapes["input"] == ["batch", "height", "width", 2]
    for batch, height, width in [(1, 11, 13), (3, 8, 8), (2, 30, 17)]:
        model.assert_agrees(batch, height, width, 2)


def test_a_dense_layer_on_an_image_fixes_the_size():
    pooled = ("peak", "all", "flat_join")
    layers = {name: keys for name, keys in EVERY_TYPE.items() if name not in pooled}
    model = export_network(layers, [11, 13, 2], 3)
    assert model.shapes["input"] == ["batch", 11, 13, 2]
    model.assert_agrees(3, 11, 13, 2)


def output_length(kind, length, size, stride, padding):
    if kind == "conv2d_transpose":
        return length * stride + (max(size - stride, 0) if padding == "valid" else 0)
    return math.ceil((length if padding == "same" else length - size + 1) / stride)


WINDOWS = [
    ("1", "1"),
    ("3x2", "1"),
    ("3", "2"),
    ("4x5", "3x2"),
    ("1", "2x3"),
    ("2x3", "5x2"),
    ("7", "1"),
]


@pytest.mark.parametrize("free", [True, False], ids=["free", "fixed"])
@pytest.mark.parametrize("padding", ["same", "valid"])
@pytest.mark.parametrize("kind", ["conv2d", "conv2d_transpose", "max_pool", "avg_pool"])
def test_windows_are_padded_as_ours(kind, padding, free):
    """Also those smaller than their stride, where ONNX's own padding rule is another."""

    def output(shape, window, stride):
        pairs = [(sizes_of(text)[0], sizes_of(text)[-1]) for text in (window, stride)]
        return [*(output_length(kind, *axis, padding) for axis in zip(shape, *pairs)), 3]

    for window, stride in WINDOWS:
        keys = {"size": window} if "pool" in kind else {"kernel": window, "filters": 3}
        layers = {
            "first": {"type": "conv2d", "filters": 3, "kernel": 1},
            "tested": {"type": kind, "stride": stride, "padding": padding, **keys},
        }
        shape = [9, 10, 2]
        if not free:
            model = export_network(layers | {"out": {"type": "dense", "units": 4}}, shape, [4])
            model.assert_agrees(2, *shape)
            continue
        model = export_network(layers, shape, output(shape, window, stride))
        small = [(1, 2), (3, 1)] if padding == "same" else []
        for size in [*small, *zip(range(7, 12), itertools.count(10))]:
            assert model.assert_agrees(2, *size, 2) == (2, *output(size, window, stride))


DENSE, CONV = {"type": "dense", "units": 12}, {"type": "conv2d", "filters": 1, "kernel": 3}


@pytest.mark.parametrize(
    ("layers", "shape", "target"),
    [
        ({"a": CONV}, [5, 6], [5, 6]),
        ({"a": DENSE}, [5, 6], [12]),
        ({"a": DENSE}, [7], [2, 3, 2]),
        ({"a": DENSE, "b": CONV | {"filters": 4}}, [7], [4]),
        ({"a": CONV}, [3, 4, 2], [12]),
        ({"output": DENSE, "probabilities": {"type": "dense", "units": 3}}, [1, 1, 4], 3),
        ({"a": CONV | {"filters": 3}, "b": {"type": "global_avg_pool"}}, [3, 4, 2], 3),
        ({"a": CONV | {"filters": 3, "padding": "valid"}}, [3, 3, 2], 3),
        ({"unused": DENSE, "a": CONV | {"from": "input"}}, [3, 4, 1], [3, 4, 1]),
    ],
)
def test_ports_have_the_ranks_that_the_job_gives(layers, shape, target):
    expected = [target] if isinstance(target, int) else target
    assert export_network(layers, shape, target).assert_agrees(3, *shape) == (3, *expected)


def test_the_metadata_is_enough_to_classify_a_file(tmp_path, run_dir):
    folder = sources.class_folders(tmp_path / "photos", *jobs.quadrants(80))
    names = ['a, "b"', "café", "class2", "class3"]
    for label, name in enumerate(names):
        (folder / f"class{label}").rename(folder / name)
    scaling = {"range": "-1 3", "mean": "auto", "stddev": "auto", "full_scale": 250}
    job = jobs.classifier_job(
        tmp_path, data={"train": folder, "test": None}, input=scaling, pipeline={"shuffle": "no"}
    )
    programs.train(job, run_dir)
    model = Exported(run_dir)
    assert model.metadata == model.report["metadata"]
    assert (model.metadata["classes"], model.metadata["step"]) == (names, 100)

    files = sorted(folder.glob("*/*.png"))
    how = model.metadata["preprocessing"]
    pixels = np.array([Image.open(file) for file in files]).reshape(-1, *how["shape"])
    low, high = how["range"]
    inputs = (low + pixels / how["full_scale"] * (high - low) - how["mean"]) / how["stddev"]
    programs.trainctl(
        "batches", "-c", job, "--set", f"run.dir={run_dir}", "--steps", 4, "--out", "b"
    )
    np.testing.assert_allclose(inputs, np.load("b/inputs.npy"), atol=1e-5)
    found = model(inputs.astype(np.float32), "probabilities").argmax(1)
    assert [names[label] for label in found] == [file.parent.name for file in files]


@pytest.mark.parametrize("fit", ["exact", "resize", "pad", "center_crop"])
def test_the_manuals_script_classifies_a_picture(job, run_dir, capsys, monkeypatch, fit):
    programs.train(job, run_dir, {"input.fit": fit})
    assert Exported(run_dir, "--preprocess").metadata["preprocessing"]["fit"] == fit
    page = (programs.ROOT / "docs/finding-defects.md").read_text()
    script = page.rpartition("```python")[2].partition("```")[0].replace("parts.onnx", "model.onnx")
    monkeypatch.setattr("sys.argv", ["judge.py", "picture.png"])
    for image, label in zip(*jobs.quadrants(4)):
        size = (8, 8) if fit == "exact" else (30, 23)
        Image.fromarray(image[..., 0]).resize(size).save("picture.png")
        exec(script, names := {})
        assert capsys.readouterr().out.startswith(f"picture.png,{label},")
        ours = programs.trainctl("--run", run_dir, "predict", "picture.png").stdout.split(",")[-1]
        assert float(ours) == pytest.approx(names["probabilities"].max(), abs=0.001)


def test_the_metadata_says_how_to_undo_the_targets_scaling(run_dir):
    scaling = {"target.mean": 3, "target.stddev": 2, "train.max_steps": 0}
    programs.train(programs.EXAMPLES / "line.conf", run_dir, scaling)
    how = Exported(run_dir).metadata["postprocessing"]
    assert (how["feature"], how["mean"], how["stddev"], how["full_scale"]) == ("y", [3], [2], None)


def test_a_chosen_checkpoint_is_exported(job, run_dir):
    programs.train(job, run_dir, {"checkpoint.every": "50 steps"})
    newest = Exported(run_dir)
    assert Path(newest.report["checkpoint"]) == checkpoints.latest_checkpoint(run_dir)
    older = Exported(run_dir, "--checkpoint", run_dir / "checkpoints/model.ckpt-50")
    assert (older.metadata["step"], newest.metadata["step"]) == (50, 100)
    older.assert_agrees(2, 8, 8, 1)
