"""Keeping what frozen layers make of each example changes no bit."""

import io

import pytest
from PIL import Image

from support import checkpoints, events, jobs, programs, records
from support.mpi import start

KEEPING = "Keeping the features"
NONE_KEPT = {"pipeline.kept_features_mb": 0}


def conv(filters, **keys):
    return {"type": "conv2d", "filters": filters, "kernel": 3, "activation": "relu", **keys}


FROZEN = {"trainable": "no"}
NETWORKS = {
    "chain": {
        "a": conv(16, **FROZEN),
        "norm": {"type": "batch_norm", **FROZEN},
        "b": conv(16, **FROZEN),
        "pool": {"type": "max_pool", "size": 2},
        "dropout": {"type": "dropout", "keep_probability": 0.8},
        "logits": {"type": "dense", "units": jobs.CLASSES},
    },
    "branches": {
        "a": conv(32, **FROZEN),
        "b": conv(8, **FROZEN),
        "learning": conv(3),
        "c": conv(4, **FROZEN, **{"from": "a"}),
        "joined": {"type": "concat", "from": "learning c"},
        "logits": {"type": "dense", "units": jobs.CLASSES},
    },
}
NETWORKS["skip"] = NETWORKS["branches"] | {"joined": {"type": "concat", "from": "learning c input"}}


def png(image):
    file = io.BytesIO()
    Image.fromarray(image[..., 0]).save(file, "PNG")
    return file.getvalue()


def frozen_job(folder, network="chain", examples=90):
    job = jobs.classifier_job(
        folder,
        NETWORKS[network],
        pipeline={"batch_size": 7, "min_after_dequeue": 20, "capacity": 40},
        train={"max_steps": 120, "moving_average": 0.9},
        summary={"scalars": "1 step", "activations": "50 steps", "images": "30 steps"},
        evaluate={"every": "40 steps"},
    )
    rows = ({"image_raw": png(x), "label": int(y)} for x, y in zip(*jobs.quadrants(examples)))
    records.write_records(folder / "train.tfrecords", rows)
    return job


def assert_same_run(kept, plain):
    checkpoints.assert_same_bits(kept, plain)
    for folder in ("train", "test"):
        assert (
            events.scalars(f"{kept}/{folder}")["loss"]
            == events.scalars(f"{plain}/{folder}")["loss"]
        )


@pytest.mark.sanitize
@pytest.mark.parametrize("network", NETWORKS)
def test_the_same_bits_across_threads_and_a_restart(network, tmp_path):
    job = frozen_job(tmp_path, network)
    assert KEEPING not in programs.train(job, "plain", NONE_KEPT).stderr
    assert KEEPING in programs.train(job, "kept", {"train.max_steps": 80, "run.threads": 1}).stderr
    programs.train(job, "kept", {"run.threads": 3})
    assert_same_run("kept", "plain")


def test_the_same_bits_when_only_some_fit(tmp_path):
    job = frozen_job(tmp_path, "branches", examples=400)
    programs.train(job, "plain", NONE_KEPT)
    assert KEEPING in programs.train(job, "kept", {"pipeline.kept_features_mb": 1}).stderr
    assert_same_run("kept", "plain")


def test_the_same_bits_with_pictures_as_targets(tmp_path):
    layers = {"a": conv(32, **FROZEN), "b": conv(8, **FROZEN), "out": conv(1)}
    target = {"feature": None, "classes": None, "source": "input"}
    job = jobs.classifier_job(tmp_path, layers, target=target, train={"loss": "mse"})
    programs.train(job, "plain", NONE_KEPT | {"summary.scalars": "1 step"})
    assert KEEPING in programs.train(job, "kept", {"summary.scalars": "1 step"}).stderr
    assert_same_run("kept", "plain")


@pytest.mark.parametrize("setting", [{"augment.flip": "both"}, {"augment.noise": 5}])
def test_examples_that_vary_are_not_kept(setting, tmp_path):
    job = frozen_job(tmp_path)
    programs.train(job, "plain", NONE_KEPT | setting)
    assert KEEPING not in programs.train(job, "kept", setting).stderr
    assert_same_run("kept", "plain")


@pytest.mark.mpi
def test_the_same_bits_over_ranks(tmp_path):
    job = frozen_job(tmp_path)
    start(2, job, "plain", NONE_KEPT).wait()
    assert KEEPING in start(2, job, "kept").wait().stderr
    assert_same_run("kept", "plain")
