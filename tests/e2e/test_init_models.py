"""`trainctl init`: the pretrained model, what to freeze, and the steps for --minutes."""

import os
import shutil
import socket
from pathlib import Path

import numpy as np
import pytest

from support import backbones, scenes
from support.hub import Hub
from support.programs import train, trainctl, trainctl_json
from support.written_jobs import JOB, init, sign_folders

QUICK = "timm/convnext_atto.d2_in1k"
SCALING = {"input_size": [3, 64, 64], "mean": [0.4, 0.5, 0.6], "std": [0.1, 0.2, 0.3]}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    return backbones.write_model(folder, backbones.resnet10t(), pretrained_cfg=SCALING)


@pytest.fixture
def hub(model, monkeypatch):
    """Has a small network under the quick model's name, and no other."""
    hub = Hub(QUICK, {path.name: path.read_bytes() for path in model.iterdir()})
    monkeypatch.setenv("HF_ENDPOINT", hub.front.url)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv("HF_HUB_OFFLINE")
    yield hub
    hub.close()


def pictures(counts, levels, channels=3, side=52):
    """Noise around a level for each class: equal levels leave nothing to tell them apart by."""
    rng = np.random.default_rng(3)
    for label, (count, level) in enumerate(zip(counts, levels)):
        for i in range(count):
            values = rng.normal(level, 20, (side, side, channels)).squeeze()
            scenes.save(scenes.as_picture(values), f"data/{label}/{i}.png")


def test_the_model_is_fetched_once_and_frozen_if_it_suffices(hub):
    pictures([12, 12], [60, 190])
    assert f"Fetching {QUICK}" in trainctl("init", "data").stderr
    assert f"Fetching {QUICK}" not in trainctl("init", "data").stderr
    keys, report = init("data")
    assert (keys["layer backbone.model"], keys["layer backbone.trainable"]) == (QUICK, "no")
    assert (keys["input.mean"], keys["input.stddev"]) == ("0.4 0.5 0.6", "0.1 0.2 0.3")
    assert keys["input.shape"] == "128x128x3" and not report["errors"]
    assert not [key for key in keys if key.startswith("augment.")]
    train(JOB, "run")
    assert trainctl_json("status", "--run", "run")["test"]["accuracy"] == 1


def test_a_few_pictures_of_each_class_do_not_train_the_model(model):
    pictures([3] * 5, [128] * 5)
    keys, _ = init("data", "--model", model, "--minutes", "1000")
    assert keys["layer backbone.trainable"] == "no" and "too few" in JOB.read_text()


def test_a_frozen_model_keeps_its_steps_when_time_is_short(model):
    pictures([12, 12], [60, 190])
    short, long = (init("data", "--model", model, "--minutes", m)[0] for m in ("0.0001", "1000"))
    assert short["layer backbone.trainable"] == long["layer backbone.trainable"] == "no"
    assert short["train.max_steps"] == long["train.max_steps"]


@pytest.mark.sanitize
def test_a_model_that_cannot_tell_the_classes_apart_is_trained(model):
    pictures([14, 4], [128, 128], channels=1)
    Path("mine").symlink_to(model)
    keys, report = init("data", "--model", "mine", "--minutes", "1000")
    assert Path(keys["layer backbone.model"]).samefile(model) and not report["errors"]
    assert "layer backbone.trainable" not in keys and keys["train.optimizer"] == "adamw"
    assert (keys["input.mean"], keys["input.stddev"]) == ("0.5", "0.2")
    assert (keys["pipeline.balance"], keys["train.class_weights"]) == ("0.5", "balanced")
    assert keys["augment.flip"] == "both"
    train(JOB, "run", {"train.max_steps": 2})


def test_a_trained_model_is_not_shown_mirror_images_of_another_class(model):
    rng, x = np.random.default_rng(4), np.mgrid[:52, :52][1]
    for label in range(6):  # of which the mirror exchanges two
        for i in range(12):
            values = rng.normal(128, 20, x.shape) + 30 * (label < 2) * ((x < 26) == label)
            scenes.save(scenes.as_picture(values), f"data/{label}/{i}.png")
    keys, _ = init("data", "--model", model, "--minutes", "1000")
    assert "augment.brightness" in keys and "augment.flip" not in keys


def test_a_few_objects_photographed_often_do_not_forbid_mirrors(model):
    rng = np.random.default_rng(10)
    for label in range(6):
        for part in range(8):
            surface = 128 + 20 * np.kron(rng.normal(size=(4, 4)), np.ones((13, 13)))
            for shot in range(6):
                picture = scenes.as_picture(surface + rng.normal(0, 5, surface.shape))
                scenes.save(picture, f"data/{label}/{part}_{shot}.png")
    assert "augment.flip" in init("data", "--model", model, "--minutes", "1000")[0]


def test_without_a_hub_the_job_is_from_scratch(monkeypatch):
    pictures([6, 6], [60, 190])
    monkeypatch.delenv("HF_HUB_OFFLINE")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}")
        result = trainctl("init", "data")
        assert "from scratch" in result.stderr and "--model" in result.stderr
        assert result.stdout.startswith("# Warning") and "= pretrained" not in result.stdout
        assert QUICK in trainctl("init", "data", "--model", QUICK, expect=74).stderr


@pytest.mark.parametrize(("side", "options"), [(48, []), (52, ["--model", "None"])])
def test_some_jobs_need_no_model(hub, side, options):
    pictures([6, 6], [60, 190], side=side)
    asked = []
    hub.fault = lambda _, name: asked.append(name)
    result = trainctl("init", "data", *options)
    assert "= pretrained" not in result.stdout and not result.stderr and not asked


@pytest.mark.parametrize("options", [[], ["--targets", "masks"]])
def test_damaged_weights_give_no_job(model, options):
    pictures([6] if options else [6, 6], [60, 190], side=64)
    for i in range(6):
        scenes.save(scenes.as_picture(255 * (np.mgrid[:64, :64][0] > 20)), f"masks/0/{i}.png")
    shutil.copytree(model, "cut")
    os.truncate("cut/model.safetensors", 100_000)
    result = trainctl("init", "data", "--model", "cut", *options, expect=65)
    assert "model.safetensors: cut short" in result.stderr and not result.stdout
    assert "the new job" not in result.stderr


@pytest.mark.parametrize(
    ("labelled_rows", "shape", "batch_size"), [(288, "256x256x1", "4"), (6, "160x160x1", "8")]
)
def test_sparse_labels_get_more_and_smaller_windows(model, labelled_rows, shape, batch_size):
    pictures([12], [128], channels=1, side=288)
    mask = np.full((288, 288), 9, np.uint8)
    mask[:labelled_rows] = np.arange(288) > 140
    for i in range(12):
        scenes.save(mask, f"masks/0/{i}.png")
    keys, _ = init("data", "--targets", "masks", "--ignore", 9, "--model", model, "--minutes", 1000)
    assert (keys["input.shape"], keys["pipeline.batch_size"]) == (shape, batch_size)


def test_a_table_takes_no_model(model):
    Path("data.csv").write_text("x,label\n" + "".join(f"{i / 7},{i % 2}\n" for i in range(20)))
    assert "--model has no use" in trainctl("init", "data.csv", "--model", model, expect=64).stderr


def test_the_steps_follow_the_minutes():
    sign_folders("data", np.random.default_rng(5), [10, 10])
    steps = [
        int(init("data", "--minutes", minutes)[0]["train.max_steps"])
        for minutes in ("0.0001", "400", "4000")
    ]
    assert 1 <= steps[0] < 30 < steps[1] < steps[2]
    assert "--minutes" in trainctl("init", "data", "--minutes", "0.0001").stderr
    for wrong in "0", "-1", "nan", "4 min", "1,5":
        assert "--minutes" in trainctl("init", "data", "--minutes", wrong, expect=64).stderr


@pytest.mark.parametrize(("count", "use"), [(150, None), (8000, "best")])
def test_validation_data_picks_the_checkpoint_if_there_is_enough(count, use):
    rng = np.random.default_rng(6)
    rows = "".join(f"{x},{int(x > 0.5)}\n" for x in rng.random(count))
    Path("data.csv").write_text("x,label\n" + rows)
    keys, report = init("data.csv")
    for split in "validation", "test":
        assert f"holds out {report[split]['examples']} " in JOB.read_text()
    assert keys.get("evaluate.use") == use


@pytest.mark.slow
def test_photographs_give_a_good_model(shared):
    folder = backbones.pull(QUICK)
    insects = shared / "data/insects"
    keys, _ = init(insects / "train", "--model", folder)
    assert keys["layer backbone.trainable"] == "no"
    train(JOB, "run")
    assert trainctl_json("evaluate", "--run", "run", "--data", insects / "val")["accuracy"] > 0.9
