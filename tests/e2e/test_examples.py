"""The example jobs reach what TensorFlow reaches with the same settings."""

import numpy as np
import pytest
from PIL import Image

from support import checkpoints, events, programs
from support.sources import read_idx

EXAMPLES = programs.EXAMPLES
LONG = {"timeout": 900}


def result_of(run_dir):
    return programs.trainctl_json("status", "--run", run_dir)["test"]


def test_reader_ends_when_the_queues_run_dry(fashion_mnist, run_dir):
    log = programs.train(EXAMPLES / "reader.conf", run_dir).stderr
    assert log.splitlines()[-1] == "Done training for 2 epochs, 1200 steps."
    assert result_of(run_dir)["accuracy"] > 0.72


def test_reader_follows_tensorflows_loss_on_mnist(shared, tmp_path):
    tensorflow = [2.32, 2.10, 1.76, 1.40, 1.08, 0.83, 0.73, 0.60, 0.61, 0.51, 0.55]
    settings = {
        "data.train": shared / "data/mnist/t10k-images-idx3-ubyte.gz",
        "data.test": "",
        "pipeline.num_epochs": 11,
        "summary.scalars": "1 step",
    }
    curves = []
    for seed in range(10):
        run_dir = tmp_path / str(seed)
        log = programs.train(
            EXAMPLES / "reader.conf", run_dir, settings | {"run.seed": seed}
        ).stderr
        assert log.splitlines()[-1] == "Done training for 11 epochs, 1100 steps."
        curves.append([loss for _, loss in events.scalars(run_dir / "train")["loss"]])
    mean = np.mean(curves, axis=0)
    np.testing.assert_allclose(mean[::100], tensorflow, atol=0.10)
    assert 0.44 <= mean[-100:].mean() <= 0.50


def test_line_finds_its_weight_and_bias(run_dir):
    programs.train(EXAMPLES / "line.conf", run_dir)
    found = checkpoints.variables(run_dir)
    assert found["z/weights"].item() == pytest.approx(4.824, abs=0.0005)
    assert found["z/biases"].item() == pytest.approx(10.690, abs=0.0005)
    assert len(events.summary_values(run_dir / "train")["fit/image/0"]) == 21


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "accuracy"), [("summaries", 0.85), ("averaged", 0.878), ("convnet", 0.91)]
)
def test_classifiers_reach_their_accuracy(name, accuracy, fashion_mnist, run_dir):
    programs.train(EXAMPLES / f"{name}.conf", run_dir, **LONG)
    assert result_of(run_dir)["examples"] == 10000
    assert result_of(run_dir)["accuracy"] >= accuracy


@pytest.mark.slow
def test_restore_halves_the_noise(fashion_mnist, tmp_path, run_dir):
    rng = np.random.default_rng(0)
    for split, name in (("train", "train"), ("t10k", "test")):
        clean = read_idx(fashion_mnist / f"{split}-images-idx3-ubyte.gz")
        noisy = np.clip(clean + rng.normal(0, 50, clean.shape), 0, 255).astype(np.uint8)
        for kind, images in (("images", noisy), ("labels", clean)):
            folder = tmp_path / "data" / f"{name}_{kind}"
            folder.mkdir(parents=True)
            for number, image in enumerate(images):
                Image.fromarray(image).save(folder / f"{number}.png", compress_level=0)
    job = tmp_path / "restore.conf"
    job.write_text((EXAMPLES / "restore.conf").read_text())
    programs.train(job, run_dir, **LONG)
    assert result_of(run_dir)["examples"] == 10000
    assert result_of(run_dir)["loss"] <= 0.013
