"""`trainctl check`: what it reports, each warning, and that it fails just where the daemon does."""

from pathlib import Path

import numpy as np
import pytest

from support import jobs, programs, sources
from support.programs import set_options, train, trainctl, trainctl_json, trainctl_on_terminal
from support.records import write_records


def check(job, settings=None, expect=0):
    return trainctl_json("check", "-c", job, *set_options(settings), expect=expect)


def messages(report, severity):
    return "\n".join(p["message"] for p in report["problems"] if p["severity"] == severity)


def relabel(labels):
    jobs.write_labelled("train.tfrecords", jobs.quadrants(len(labels))[0], labels)


@pytest.fixture
def folder_job(tmp_path):
    sources.class_folders("pictures", *jobs.quadrants(80))
    return jobs.classifier_job(
        tmp_path, data={"train": "pictures", "test": None, "test_fraction": 0.2}
    )


def test_a_sound_job(job):
    report = check(job)
    assert [(x["name"], x["shape"], x["parameters"]) for x in report["layers"]] == [
        ("hidden", [16], 64 * 16 + 16),
        ("logits", [4], 16 * 4 + 4),
    ]
    assert report["parameters"] == 1108 and report["memory_bytes"] > 4 * 1108
    assert report["train"] == {"examples": 400, "class_counts": [100] * 4}
    assert report["test"] == {"examples": 100, "class_counts": [25] * 4}
    assert report["validation"] is None and report["problems"] == []
    text = " ".join(trainctl("check", "-c", job).stdout.split())
    for words in "hidden dense 16 1040", "1108 parameters", "100 25 in class 3", "No problems":
        assert words in text


def test_it_leaves_nothing_behind(folder_job, tmp_path):
    Path("temporary").mkdir()
    before = set(tmp_path.rglob("*"))
    trainctl("check", "-c", folder_job, env={"TMPDIR": str(tmp_path / "temporary")})
    assert set(tmp_path.rglob("*")) == before


def test_a_terminal_gets_a_progress_bar(folder_job):
    assert b"\r" in trainctl_on_terminal("check", "-c", folder_job, env={"TERM": "xterm"})


@pytest.mark.parametrize(
    ("labels", "settings", "words"),
    [
        (np.arange(2000) // 500, {}, "sorted by class"),
        (np.arange(300) % 3 + 1, {}, "start at 1"),
        ([0, 1, 3] * 100, {}, "class 2 is empty"),
        ([0, 1, 3] * 100 + [2], {}, "class 2 is tiny"),
        (([1] * 37 + [0, 2, 3]) * 10, {}, "class 1 is dominant"),
        (np.arange(400) % 4, {"train.momentum": 0.5}, "ignored"),
    ],
)
def test_label_problems_are_warnings(job, labels, settings, words):
    relabel(labels)
    assert words in messages(check(job, settings), "warning")


def test_swapped_sides(job):
    rows = [{"image_raw": bytes(64), "height": 4, "width": 16, "label": i % 4} for i in range(40)]
    write_records("train.tfrecords", rows)
    assert "shape = 4x16x1" in messages(check(job, {"input.shape": "16x4x1"}), "warning")


def test_a_file_that_is_not_what_its_name_says(folder_job):
    picture = next(Path("pictures/class1").iterdir())
    picture.rename(picture.with_suffix(".jpg"))
    assert f"{picture.stem}.jpg" in messages(check(folder_job), "warning")


def write_floats():
    write_records("train.tfrecords", [{"image_raw": bytes(256), "label": 0}] * 40)


def cut_short():
    Path("test.tfrecords").write_bytes(Path("test.tfrecords").read_bytes()[:-9])


@pytest.mark.parametrize(
    ("spoil", "settings", "status", "words"),
    [
        (lambda: relabel(np.arange(400) % 4 + 1), {}, 65, "classes = 5 reads them"),
        (write_floats, {}, 65, "raw_type = float32"),
        (None, {"input.shape": "4x4x1"}, 65, "shape = "),
        (None, {"input.feature": "image"}, 65, "features present: "),
        (lambda: Path("train.tfrecords").write_text("a,b\n" * 9), {}, 65, "text"),
        (lambda: Path("train.tfrecords").write_bytes(b""), {}, 65, "no records"),
        (lambda: Path("test.tfrecords").write_bytes(b""), {}, 65, "test.tfrecords"),
        (cut_short, {}, 65, "record 99"),
        (None, {"pipeline.batch_size": 401}, 65, "fewer than one batch"),
        (None, {"data.test": "absent"}, 65, "absent"),
        (None, {"train.init_from": "absent"}, 65, "absent"),
        (None, {"layer.logits.units": 5}, 78, "logits"),
        (None, {"layer.hidden.units": 10**8}, 78, "memory"),
        (None, {"train.lerning_rate": 1}, 78, "learning_rate"),
    ],
)
def test_it_fails_as_the_daemon_does(job, run_dir, spoil, settings, status, words):
    if spoil:
        spoil()
    assert words in check(job, settings, expect=status)["error"]
    train(job, run_dir, settings, expect=status)


def test_it_lists_every_mistake_in_the_job_file(job):
    settings = {"train.lerning_rate": 1, "pipeline.batch_size": "many", "layer.hidden.type": "lstm"}
    report = check(job, settings, expect=78)
    errors = messages(report, "error").splitlines()
    assert [error.split()[1].split("=")[0].rstrip(":") for error in errors] == list(settings)
    assert report["error"] == errors[0]
    printed = trainctl("check", "-c", job, *set_options(settings), expect=78).stdout
    assert printed.splitlines() == [f"error: {error}" for error in errors]


def test_every_problem_is_listed(folder_job):
    spoiled = [next(Path(f"pictures/class{i}").iterdir()) for i in range(3)]
    for path in spoiled:
        path.write_bytes(path.read_bytes()[:60])
    settings = {"data.validation": "absent", "layer.logits.units": 5}
    text = trainctl("check", "-c", folder_job, *set_options(settings), expect=65).stdout
    for words in *(path.name for path in spoiled), "absent", "units = 4", "5 errors":
        assert words in text
    skipping = check(folder_job, {"data.on_error": "skip"})
    assert (skipping["errors"], skipping["warnings"]) == (0, 3)


def test_records_that_are_divided_are_named_where_they_lie(job):
    relabel([0, 1, 2, 3] * 50 + [9])
    report = check(job, {"data.test": "", "data.test_fraction": 0.5}, expect=65)
    assert report["errors"] == 1
    assert f"{job.parent}/train.tfrecords: record 200" in report["error"]


def test_one_mistake_does_not_flood_the_screen(job):
    relabel(np.full(5000, 9))
    assert check(job, expect=65)["errors"] >= 5000
    text = trainctl("check", "-c", job, expect=65).stdout
    assert len(text.splitlines()) < 50 and "4980 more" in text


def test_a_job_that_its_run_cannot_resume(job, run_dir):
    programs.train(job, run_dir)
    assert check(job, {"run.dir": run_dir})["problems"] == []
    changed = check(job, {"run.dir": run_dir, "layer.hidden.units": 8})
    assert "--fresh" in messages(changed, "warning")
