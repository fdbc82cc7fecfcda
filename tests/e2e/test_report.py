"""`trainctl report`: its findings. tests/interop looks at the page in a browser."""

import base64
import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support import jobs, models, programs, reports, targets
from support.programs import trainctl, trainctl_json


def report(run, *args):
    out = run.parent / "report.html"
    result = trainctl("report", "--json", "--run", run, "--out", out, *args)
    assert "Imported" not in result.stderr
    return json.loads(result.stdout), out.read_text()


def names(found):
    return [Path(each["file"]).name for each in found]


def pictures(page, caption):
    found = re.findall(f'alt="{caption}" src="data:image/png;base64,([^"]*)"', page)
    return [np.array(Image.open(io.BytesIO(base64.b64decode(each)))) for each in found]


def test_a_classifier(tmp_path):
    run = reports.classifier(tmp_path)
    before = models.snapshot(run)
    found, page = report(run)
    assert models.snapshot(run) == before
    assert found.items() >= trainctl_json("evaluate", "--run", run).items()
    assert found["trivial_baseline"] == pytest.approx(5 / 18)
    assert set(names(found["doubtful_labels"])) == reports.WRONG_LABELS
    for each in found["doubtful_labels"]:
        number = 1 if each["split"] == "test" else int(Path(each["file"]).stem)
        assert each["suggested"] == reports.CLASSES[number]
    assert names(found["worst_examples"]) == [reports.ODD_FILE]
    assert f"Release<td>{trainctl('--version').stdout.split()[1]}" in page
    [copy] = found["shared_copies"]
    assert copy["file"].endswith("test/plain/copy.png")
    assert copy["same_as"].endswith("train/plain/007.png")
    assert np.array_equal(pictures(page, "picture"), [reports.stripes(1, 100)])
    shown = [models.load(each["file"]) for each in found["doubtful_labels"]]
    assert np.array_equal(pictures(page, ""), shown)


def test_labels_are_judged_by_the_original_backbone_if_it_is_there(tmp_path):
    run = reports.classifier(tmp_path, pretrained=True)
    found, _ = report(run)
    assert found["label_features"] == "pretrained"
    assert set(names(found["doubtful_labels"][:4])) == reports.WRONG_LABELS

    programs.train(tmp_path / "job.conf", tmp_path / "other", {"train.learning_rate": 0.01})
    assert report(tmp_path / "other")[0]["doubtful_labels"] == found["doubtful_labels"]

    shutil.rmtree(tmp_path / "model")
    without, page = report(run)
    assert without["label_features"] == "fine_tuned"
    assert without["doubtful_labels"] != found["doubtful_labels"]
    assert "original weights could not be read" in page


def test_doubts_are_those_of_fitting_again_without_each_example(tmp_path):
    found, _ = report(models.classifier(tmp_path))
    files = sorted(tmp_path.glob("t*/*/*.png"))
    x = np.array([models.load(file).ravel() for file in files], float)
    x = (x - x.mean(0)) / x.std(0)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    inputs = np.hstack([x, np.ones((len(x), 1))])
    labels = np.array([models.CLASS_NAMES.index(file.parent.name) for file in files])
    assert found["doubtful_labels"] == []

    moved = files[0].rename(files[0].parent.with_name("plain") / "moved.png")
    labels[0] = models.CLASS_NAMES.index("plain")
    others, truth = inputs[1:], np.eye(4)[labels[1:]]
    linear = inputs[0] @ np.linalg.solve(others.T @ others + 0.3 * np.eye(65), others.T @ truth)
    cosines = x[1:] @ x[0]
    weights = np.exp(cosines / 0.1) * (cosines >= np.sort(cosines)[-10])
    votes = (linear + weights @ truth / weights.sum()) / 2
    [doubtful] = report(tmp_path / "run")[0]["doubtful_labels"]
    assert doubtful["file"] == str(moved)
    assert doubtful["doubt"] == pytest.approx(votes.max() - votes[labels[0]], abs=1e-4)


def test_a_class_that_is_doubted_as_a_whole_gets_a_caution(tmp_path):
    run = models.classifier(tmp_path)
    assert "cannot tell" not in report(run)[1]
    rare, *others = models.CLASS_NAMES
    for file in list(tmp_path.glob(f"t*/{rare}/*.png")):
        file.unlink()
    for other in others:
        min((tmp_path / "train" / other).iterdir()).rename(tmp_path / f"train/{rare}/{other}.png")
    found, page = report(run)
    assert [each["label"] for each in found["doubtful_labels"]] == [rare] * 3
    assert page.count("cannot tell") == 1 and "it doubts 3 of 3" in page


def test_the_heat_lies_on_what_decides(tmp_path):
    for number in range(24):
        pixels = models.noise((28, 28), number, top=20)
        pixels[4:8, 20:24] += 200 * (number % 2)
        models.save(tmp_path / "train" / str(number % 2) / f"{number}.png", pixels)
    models.save(tmp_path / "wrong/0/spot.png", pixels)
    layers = {
        "conv": {"type": "conv2d", "filters": 8, "kernel": 1},
        "pool": {"type": "global_max_pool"},
        "logits": {"type": "dense", "units": 2},
    }
    sections = {"data": {"train": "train"}, "input": {"shape": "28x28x1"}, "target": {"classes": 2}}
    run = models.train(tmp_path, layers, **sections)
    assert "no test or validation data" in report(run)[1]
    found, page = report(run, "--data", tmp_path / "wrong")
    assert found["label_features"] == "trained"
    assert "<b>no better</b>" in page
    [heated] = pictures(page, "where it looked")
    heat = heated[..., 0].astype(int) - heated[..., 2]
    assert heat[4:8, 20:24].min() > 50
    assert heat[16:].max() < 10


def test_a_segmenter_and_a_denoiser(tmp_path):
    found, page = report(reports.segmenter(tmp_path / "masks"))
    scores = [each["mean_iou"] for each in found["worst_examples"]]
    assert len(scores) == 6 and scores == sorted(scores)
    assert "one source for two splits" in page
    overlays = zip(pictures(page, "its mask"), pictures(page, "the model&#39;s"))
    for each, (labelled, answered) in zip(found["worst_examples"], overlays, strict=True):
        classes = targets.logits(tmp_path / "masks/run", models.load(each["file"]) / 255).argmax(2)
        mask = models.load(tmp_path / "masks/masks" / Path(each["file"]).name)
        assert np.array_equal((labelled == answered).all(axis=2), classes == mask)

    found, page = report(reports.denoiser(tmp_path / "noise"))
    assert found["trivial_baseline"] == found["baseline_psnr"]
    assert np.mean([e["psnr"] for e in found["worst_examples"]]) == pytest.approx(found["psnr"])
    clean = [models.load(each["file"]) for each in found["worst_examples"]]
    assert np.array_equal(pictures(page, "target"), clean)
    before, after = (np.std(np.array(pictures(page, x), int) - clean) for x in ("before", "after"))
    assert after < before


def test_large_pictures_of_any_size(tmp_path):
    photos, _ = targets.write_scenes(tmp_path, count=1, size=(25, 1601))
    job = targets.mask_job(tmp_path, input={"fit": "crop"}, pipeline={"batch_size": 1})
    programs.train(job, tmp_path / "run", {"train.max_steps": 1})
    [shown] = pictures(report(tmp_path / "run")[1], "picture")
    assert shown.shape == (4, 256, 3)
    assert shown.mean() == pytest.approx(photos.mean(), abs=2)


def test_an_enlarger_shows_the_same_middle_of_deep_pictures(tmp_path):
    ramp = np.tile(np.arange(512, dtype=np.uint16) * 4 + 100, (16, 1))
    models.save(tmp_path / "clean/ramp.png", ramp)
    run = models.train(
        tmp_path,
        {
            "conv": {"type": "conv2d", "filters": 1, "kernel": 1},
            "up": {"type": "upsample", "factor": 2},
        },
        data={"train": "clean", "test": "clean"},
        input={"shape": "4x4x1", "fit": "crop"},
        target={"source": "input"},
        augment={"shrink": 2},
        pipeline={"batch_size": 1},
        train={"loss": "mse", "max_steps": 1},
    )
    found, page = report(run)
    assert found["baseline"] == "bicubic" and "than bicubic enlargement" in page
    [before], [target] = pictures(page, "before"), pictures(page, "target")
    assert (before.shape, target.shape) == ((8, 128), (16, 256))
    assert target[0, [0, -1]].tolist() == [64, 191]
    assert np.abs(before.astype(int) - target[::2, ::2]).max() <= 1


def test_a_resumed_run_has_one_curve(tmp_path):
    job = jobs.classifier_job(tmp_path, summary={"scalars": "1 steps"})
    run = tmp_path / "run"
    programs.train(job, run, {"train.max_steps": 3})
    shutil.copytree(run / "checkpoints", tmp_path / "early")
    programs.train(job, run, {"train.max_steps": 8})
    shutil.rmtree(run / "checkpoints")
    (tmp_path / "early").rename(run / "checkpoints")
    programs.train(job, run, {"train.max_steps": 6})
    line = re.search("aria-label='Loss'.*?fill='none'.*?d='M([^']*)", report(run)[1])[1]
    places = [float(x) for x in line.split()[::2]]
    assert len(places) == 6 and places == sorted(set(places))


@pytest.mark.parametrize("make_job", [jobs.stateful_job, targets.labels_job])
def test_records_and_tables(tmp_path, make_job):
    targets.write_table(tmp_path)
    programs.train(make_job(tmp_path), tmp_path / "run", {"train.max_steps": 2})
    found, page = report(tmp_path / "run")
    assert re.search(r"\.(tfrecords|csv):\d+$", found["worst_examples"][0]["file"])
    assert "Recall against false alarms" in page


def test_training_data_that_is_gone_and_bad_usage(tmp_path):
    run = reports.classifier(tmp_path)
    shutil.rmtree(tmp_path / "train")
    assert "It could not be read" in report(run)[1]
    for out in ([], ["--out", tmp_path / "job.conf"]):
        assert "--out FILE.html" in trainctl("report", "--run", run, *out, expect=64).stderr
    shutil.rmtree(tmp_path / "test")
    before = models.snapshot(tmp_path / "run"), (tmp_path / "report.html").read_bytes()
    trainctl("report", "--run", run, "--out", tmp_path / "report.html", expect=65)
    assert before == (models.snapshot(run), (tmp_path / "report.html").read_bytes())
