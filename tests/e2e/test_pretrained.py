"""`type = pretrained`, with a made-up ResNet. tests/interop compares the families with timm."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from support import backbones, checkpoints, events, jobs, programs
from support.hub import Hub
from support.programs import train, trainctl, trainctl_json

FIRST, LAST = "backbone/conv1/0/weights", "backbone/layer2/0/conv2/weights"


@pytest.fixture(scope="module")
def tensors():
    return backbones.resnet10t()


@pytest.fixture(autouse=True)
def model(tensors, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "the cache"))
    return backbones.write_model("model", tensors)


def make_job(steps=3, **keys):
    return jobs.classifier_job(".", backbones.classifier_layers(**keys), train={"max_steps": steps})


def changed(run_dir):
    """The layers in which training has changed each kind of variable."""
    first = checkpoints.read_checkpoint(f"{run_dir}/checkpoints/model.ckpt-0")
    last = checkpoints.variables(run_dir)
    return {name for name in last if not np.array_equal(first[name], last[name])}


@pytest.mark.sanitize
def test_a_run_starts_from_the_weights_and_leaves_later_stages_out(tensors):
    train(make_job(), "run")
    first = checkpoints.read_checkpoint("run/checkpoints/model.ckpt-0")
    assert np.array_equal(first[LAST], tensors["layer2.0.conv2.weight"].transpose(2, 3, 1, 0))
    grey = tensors["conv1.0.weight"].sum(1, keepdims=True)
    np.testing.assert_allclose(first[FIRST], grey.transpose(2, 3, 1, 0), atol=1e-6)
    assert np.array_equal(first["backbone/bn1/moving_variance"], tensors["bn1.running_var"])
    assert not [name for name in first if "layer3" in name]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, [1, 1, 1, 1, 1]),
        ({"trainable": "no"}, [0, 0, 0, 0, 0]),
        ({"freeze_stride": 4}, [0, 0, 1, 1, 1]),
        ({"statistics": "stored"}, [1, 0, 1, 1, 0]),
        ({"learning_rate_scale": 0}, [0, 1, 0, 0, 1]),
    ],
    ids=str,
)
def test_what_training_changes(keys, expected):
    train(make_job(**keys), "run")
    early, late = "backbone/layer1/0/", "backbone/layer2/0/"
    names = [f"{early}conv2/weights", f"{early}bn2/moving_mean"]
    names += [f"{late}conv1/weights", f"{late}bn1/gamma", f"{late}bn1/moving_mean"]
    moved = changed("run")
    assert [name in moved for name in names] == expected
    assert "logits/weights" in moved


@pytest.mark.sanitize
def test_a_checkpoint_needs_no_model(model):
    job = make_job()
    train(job, "whole", {"train.max_steps": 6, "run.threads": 3})
    train(job, "run")
    shutil.rmtree(model)
    trainctl("check", "-c", job, "--set", "run.dir=run")
    train(job, "run", {"train.max_steps": 6, "run.threads": 1})
    checkpoints.assert_same_bits("run", "whole")
    assert trainctl_json("evaluate", "--run", "run")["examples"] == jobs.TEST_EXAMPLES
    trainctl("predict", "--run", "run", "test.tfrecords")
    trainctl("export", "--run", "run", "--out", "model.onnx")

    trained = checkpoints.variables("run")[LAST]
    train(job, "other", {"train.init_from": "run", "train.max_steps": 0})
    log = train(job, "run", {"layer.backbone.trainable": "no"}, "--warm").stderr
    assert len(re.findall("backbone", log)) == 1, log
    for run_dir in ("other", "run"):
        assert np.array_equal(checkpoints.variables(run_dir)[LAST], trained)

    deeper = {"layer.pool.from": "backbone.16"}
    assert "there is no folder" in train(job, "run", deeper, "--warm", expect=78).stderr
    assert "there is no folder" in train(job, "run", None, "--fresh", expect=78).stderr
    assert checkpoints.checkpoint_steps("run") == [0, 3]


def test_a_killed_run_ends_with_the_same_bits():
    job = make_job(steps=None)
    daemon = programs.Daemon(job, "killed", {"checkpoint.every": "2 steps"})
    programs.wait_until(
        lambda: max(checkpoints.checkpoint_steps("killed"), default=0) > 0, "a save"
    )
    daemon.kill()
    end = {"train.max_steps": checkpoints.checkpoint_steps("killed")[-1] + 3}
    train(job, "killed", end)
    train(job, "whole", end)
    checkpoints.assert_same_bits("killed", "whole")


def test_a_warm_start_takes_the_rest_from_the_model_and_never_mixes_two(tensors):
    job = make_job()
    train(job, "run")
    trained = checkpoints.variables("run")[LAST]
    train(job, "run", {"layer.pool.from": "backbone.16", "train.max_steps": 0}, "--warm")
    now = checkpoints.variables("run")
    assert np.array_equal(now[LAST], trained)
    assert np.array_equal(now["backbone/layer3/0/bn1/gamma"], tensors["layer3.0.bn1.weight"])

    other = backbones.resnet10t(seed=1)
    settings = {"layer.backbone.model": backbones.write_model("other", other), "train.max_steps": 0}
    train(job, "run", settings, "--warm")
    assert np.array_equal(checkpoints.variables("run")["backbone/bn1/beta"], other["bn1.bias"])


def test_init_from_a_layer_of_another_name_or_architecture(tensors):
    train(make_job(), "old")
    layers = backbones.classifier_layers(source="body.8", init_from="backbone")
    layers = {"body": layers.pop("backbone"), **layers}
    job = jobs.classifier_job(".", layers, train={"init_from": "old", "max_steps": 0})
    train(job, "renamed")
    renamed = checkpoints.variables("renamed")["body/conv1/0/weights"]
    assert np.array_equal(renamed, checkpoints.variables("old")[FIRST])

    train(job, "afresh", {"layer.body.init_from": "none"})
    assert np.array_equal(checkpoints.variables("afresh")["body/bn1/beta"], tensors["bn1.bias"])
    backbones.write_model("model", {}, architecture="resnet26t")
    assert "it is a resnet26t, but" in train(job, "run", expect=78).stderr


def test_a_missing_model_names_the_command_that_fetches_it(tensors, monkeypatch):
    hub = Hub("timm/made_up", {})
    hub.publish(backbones.model_files(tensors), "v2")
    monkeypatch.setenv("HF_ENDPOINT", hub.front.url)
    job = make_job(model=hub.name, revision="v2")
    command = re.search("with: (.*)", train(job, "run", expect=78).stderr)[1]
    assert command.endswith("trainctl pull timm/made_up --revision v2")
    assert command in trainctl("check", "-c", job, expect=78).stdout
    assert not hub.front.requests

    command = command.replace("trainctl", shlex.join(programs.command("trainctl")))
    elsewhere = {"HF_HUB_CACHE": "elsewhere", "HF_HUB_OFFLINE": "0", "no_proxy": "127.0.0.1"}
    programs.run(["sh", "-c", command], env=elsewhere)
    hub.close()
    train(job, "run")


def test_a_folder_is_found_beside_the_job_file_wherever_that_moves(model):
    job = jobs.classifier_job("here", backbones.classifier_layers("timm/mine"))
    shutil.move(model, "here/timm/mine")
    train(job, "run", {"train.max_steps": 1})
    Path("here").rename("there")
    assert "resuming from step 1" in train("there/job.conf", "run", {"train.max_steps": 2}).stderr


@pytest.mark.parametrize(
    ("edit", "config", "status", "words"),
    [
        ({}, {"architecture": "vit_small"}, 78, '"vit_small" is not supported; these are: ResNet'),
        ({}, {"architecture": None}, 78, "not one of timm's models"),
        ({}, {"model_args": {"act_layer": "silu"}}, 78, "`act_layer` in its model_args"),
        ({}, {"model_args": {"drop_path_rate": 0.1}}, 0, ""),
        ({}, {"architecture": "resnet18d"}, 65, "layer1.1.conv1.weight, which resnet18d needs"),
        ({"layer4.0.bn2.running_var": None}, {}, 65, "layer4.0.bn2.running_var, which"),
        ({"conv1.0.bias": np.ones(24)}, {}, 65, "resnet10t has no tensor conv1.0.bias"),
        ({"bn1.bias": np.ones(63)}, {}, 65, "shape [63], but resnet10t needs [64]"),
        ({"conv1.3.weight": np.ones((32, 3, 3, 3))}, {}, 65, "needs [32, 24, 3, 3]"),
        ({"conv1.0.weight": np.ones((24, 1, 3, 3))}, {}, 0, ""),
        ({"bn1.bias": np.full(64, np.nan)}, {}, 65, "bn1.bias: it holds NaN"),
    ],
)
def test_a_model_that_is_not_what_it_says(tensors, edit, config, status, words):
    edited = {k: np.asarray(v, np.float32) for k, v in (tensors | edit).items() if v is not None}
    backbones.write_model("model", edited, **config)
    job = make_job(steps=0)
    assert words in trainctl("check", "-c", job, expect=status).stdout
    assert words in train(job, "run", expect=status).stderr


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        (
            {"layer.pool.from": "backbone.3"},
            "no feature map of stride 3; it has backbone.2 backbone.4",
        ),
        ({"layer.logits.from": "pool.8"}, "names of earlier layers"),
        ({"layer.backbone.activation": "relu"}, "takes no `activation`"),
        ({"layer.backbone.model": "./gone"}, "there is no folder"),
        ({"layer.backbone.model": "model/config.json"}, "name the model's folder"),
        ({"layer.backbone.model": "."}, "has no config.json"),
    ],
)
def test_mistakes_in_the_job(setting, words):
    assert words in train(make_job(), "run", setting, expect=78).stderr


def test_check_and_summaries_show_one_layer_and_not_its_parts():
    job = make_job(source="backbone", freeze_stride=8)
    layers = trainctl_json("check", "-c", job)["layers"]
    assert [layer["name"] for layer in layers] == ["backbone", "pool", "logits"]
    assert layers[0]["shape"] == [1, 1, 512]
    assert layers[0]["parameters"] == 4922056
    assert re.search(r"backbone\.8 +frozen +1x1x128", trainctl("check", "-c", job).stdout)

    train(job, "run", {"train.max_steps": 1, "train.optimizer": "sgd"})
    tags = [tag for tag in events.summary_values("run/train") if tag.startswith("backbone")]
    assert sorted(tag for tag in tags if "activations" in tag) == sorted(
        f"backbone.{stride}/activations" for stride in (2, 4, 8, 16, 32)
    )
    assert {tag.split("/weights")[0] for tag in tags if "activations" not in tag} == {
        "backbone/layer3/0/conv1",
        "backbone/layer4/0/conv1",
    }
