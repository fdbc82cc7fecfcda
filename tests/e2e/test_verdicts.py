"""Thresholds, lists and comparisons of models, against NumPy."""

import csv
import io
import os
import shutil

import numpy as np
import pytest

from support import jobs, models, programs, targets
from support.programs import trainctl, trainctl_json

pytestmark = pytest.mark.sanitize

NAMES = ["-1", "=1+1"]
ROWS = 60
RNG = np.random.default_rng(3)
INPUTS = RNG.integers(-1, 2, (ROWS, 2))  # rows repeat, so scores tie
LABELS = (INPUTS.sum(1) + RNG.normal(size=ROWS) > 0).astype(int)


def table_run(folder, metric, **train):
    lines = [f"{a},{b},{NAMES[label]}\n" for (a, b), label in zip(INPUTS, LABELS)]
    (folder / "table.csv").write_text("a,b,kind\n" + "".join(lines))
    return models.train(
        folder,
        {"out": {"type": "dense", "units": 2}},
        data={"train": "table.csv", "test": "table.csv"},
        input={"shape": 2, "feature": "a,b"},
        target={"classes": 2, "feature": "kind"},
        train=train,
        evaluate={"metric": metric},
    )


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    return table_run(tmp_path_factory.mktemp("good"), "auroc", learning_rate=0.1)


@pytest.fixture(scope="module")
def poor(tmp_path_factory):
    return table_run(tmp_path_factory.mktemp("poor"), "accuracy", max_steps=1, learning_rate=1e-6)


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    return models.classifier(tmp_path_factory.mktemp("pictures"))


def chances(run):
    return models.softmax(models.dense(run, "out", INPUTS))


def auroc(scores, labels):
    gaps = scores[labels == 1][:, None] - scores[labels == 0]
    return np.mean((gaps > 0) + (gaps == 0) / 2)


def rows_of(text):
    return list(csv.reader(io.StringIO(text)))


def listed(run, path, *args):
    trainctl("evaluate", "--run", run, "--list", path, *args)
    header, *rows = rows_of(path.read_text())
    assert header == ["name", "target", "answer", "loss"]
    return rows


def test_auroc_counts_a_tie_as_half_and_needs_two_classes(good, pictures, tmp_path):
    found = trainctl_json("evaluate", "--run", good)["auroc"]
    assert found == pytest.approx(auroc(chances(good)[:, 1], LABELS))
    assert trainctl_json("status", "--run", good)["test"]["auroc"] == found
    assert "auroc" not in trainctl_json("evaluate", "--run", pictures)
    job = jobs.classifier_job(tmp_path, evaluate={"metric": "auroc"})
    assert "two classes" in programs.train(job, tmp_path / "run", expect=78).stderr


@pytest.mark.parametrize(("number", "recall"), [(1, 0.5), (1, 1), (0, 0.9)])
def test_the_threshold_is_the_highest_that_reaches_the_recall(good, number, recall):
    name, scores, wanted = NAMES[number], chances(good)[:, number], number == LABELS
    best = max(level for level in scores if (scores[wanted] >= level).mean() >= recall)
    found = trainctl_json("evaluate", "--run", good, "--recall", f"{name}={recall}")
    assert found["threshold"] == pytest.approx(best, rel=1e-5)
    assert found["recall_at_threshold"] == pytest.approx((scores[wanted] >= best).mean())
    assert found["precision_at_threshold"] == pytest.approx(wanted[scores >= best].mean())

    shown = trainctl("evaluate", "--run", good, "--recall", f"{name}={recall}").stdout
    threshold = shown.splitlines()[-1].split()[1]
    table = good.parent / "table.csv"
    answers = trainctl_json("predict", "--run", good, table, "--threshold", threshold)
    assert [each["class"] == name for each in answers["predictions"]] == list(scores >= best)


def test_all_gives_every_probability_and_formulas_are_guarded(good, tmp_path):
    table = good.parent / "table.csv"
    header, *rows = rows_of(trainctl("predict", "--run", good, table, "--all").stdout)
    guarded = ["-1", "'=1+1"]
    assert header == ["file", "class", "probability", *guarded]
    assert [row[1] for row in rows] == [guarded[i] for i in chances(good).argmax(1)]
    assert np.array([row[3:] for row in rows], float) == pytest.approx(chances(good), rel=1e-5)
    first = trainctl_json("predict", "--run", good, table, "--all")["predictions"][0]
    assert first["probabilities"] == pytest.approx(dict(zip(NAMES, chances(good)[0])), rel=1e-5)
    expected = [[f"{table}:{i + 1}", guarded[LABELS[i]], rows[i][1]] for i in range(ROWS)]
    assert [row[:3] for row in listed(good, tmp_path / "list.csv")] == expected


def test_the_list_names_mixed_pictures_and_leaves_out_a_bad_one(pictures, tmp_path):
    data = shutil.copytree(pictures.parent / "test", tmp_path / "test")
    (data / "plain" / "0.png").write_bytes(b"no picture")
    job = ["-c", pictures.parent / "job.conf", "--set", "data.on_error=skip"]
    rows = listed(pictures, tmp_path / "list.csv", "--data", data, *job)
    files = sorted(str(path) for path in data.glob("*/???.png"))
    assert [row[0] for row in rows] == files
    for name, target, answer, loss in rows:
        each = models.softmax(models.dense(pictures, "logits", models.load(name)[None] / 255))[0]
        assert target == name.split("/")[-2]
        assert answer == models.CLASS_NAMES[each.argmax()]
        assert float(loss) == pytest.approx(-np.log(each[models.CLASS_NAMES.index(target)]), 1e-4)


def test_the_list_of_labels_numbers_and_masks(tmp_path):
    inputs, labels = targets.write_table(tmp_path)
    programs.train(targets.labels_job(tmp_path), tmp_path / "labels")
    rows = listed(tmp_path / "labels", tmp_path / "list.csv")
    given = targets.logits(tmp_path / "labels", inputs) > 0
    names = np.array(["a", "b", "c"])
    expected = [[";".join(names[x == 1]), ";".join(names[y])] for x, y in zip(labels, given)]
    assert [row[1:3] for row in rows] == expected

    run = models.train(
        tmp_path,
        {"out": {"type": "dense", "units": 1}},
        data={"train": "table.csv", "test": "table.csv"},
        input={"shape": 2, "feature": "x0,x1"},
        target={"shape": 1, "feature": "x2", "mean": 5, "stddev": 3},
        train={"loss": "mse"},
    )
    numbers = np.array([row[1:3] for row in listed(run, tmp_path / "list.csv")], float)
    assert numbers[:, 0] == pytest.approx(inputs[:, 2], abs=1e-5)
    answers = trainctl_json("predict", "--run", run, tmp_path / "table.csv")["predictions"]
    assert numbers[:, 1] == pytest.approx([each["outputs"][0] for each in answers], abs=1e-5)

    targets.write_scenes(tmp_path)
    programs.train(targets.mask_job(tmp_path, train={"max_steps": 2}), tmp_path / "masked")
    rows = listed(tmp_path / "masked", tmp_path / "list.csv")
    assert [row[:3] for row in rows] == [[f"{tmp_path}/photos/{i}.png", "", ""] for i in range(4)]
    assert len({row[3] for row in rows}) == 4
    assert trainctl_json("compare", *[tmp_path / "masked"] * 2)["changed"] is None


def test_records_are_listed_by_their_numbers(tmp_path):
    programs.train(jobs.classifier_job(tmp_path, train={"max_steps": 1}), tmp_path / "run")
    labels = jobs.quadrants(jobs.TEST_EXAMPLES, seed=2)[1]
    expected = [[f"{tmp_path}/test.tfrecords:{i}", str(label)] for i, label in enumerate(labels)]
    assert [row[:2] for row in listed(tmp_path / "run", tmp_path / "list.csv")] == expected


def test_mistaken_options_are_refused(good, tmp_path):
    table, photo = good.parent / "table.csv", tmp_path / "photo.jpg"
    photo.write_bytes(b"precious")
    for words, cause in [
        (["evaluate", "--recall", "crack=0.9"], "no such class; it has -1, =1+1"),
        (["evaluate", "--recall", "-1=95"], "from 0 to 1"),
        (["evaluate", "--recall", "-1=0"], "above 0"),
        (["evaluate", "--list", table], "would replace the data"),
        (["evaluate", "--list", photo], "would replace the data"),
        (["evaluate", "--list", good], "not an ordinary file"),
        (["predict", table, "--threshold", "0.5"], "a class and a number"),
    ]:
        assert cause in trainctl(*words, "--run", good, expect=64).stderr


def test_odd_file_names_stay_apart_in_json(pictures, tmp_path):
    for name in (b"\xff.png", rb"\xff.png"):
        models.save(tmp_path / os.fsdecode(name), models.noise((8, 8)))
    answers = trainctl_json("predict", "--run", pictures, tmp_path)["predictions"]
    assert {each["file"].split("/")[-1] for each in answers} == {r"\xff.png", r"\x5cxff.png"}


def test_compare_gives_the_jackknife_interval_and_the_changed_verdicts(good, poor):
    def lead(kept):
        return auroc(ours[kept, 1], LABELS[kept]) - auroc(theirs[kept, 1], LABELS[kept])

    ours, theirs, rows = chances(good), chances(poor), np.arange(ROWS)
    error = np.sqrt((ROWS - 1) * np.var([lead(rows != i) for i in rows]))
    reach = 2.001 * error  # Student's t for 59 degrees of freedom
    found = trainctl_json("compare", good, poor)
    assert found["metric"] == "auroc"
    assert found["interval"] == pytest.approx([lead(rows) - reach, lead(rows) + reach], abs=1e-4)
    assert found["beyond_chance"] == (lead(rows) > reach)
    changed = np.flatnonzero(ours.argmax(1) != theirs.argmax(1))
    assert len(changed) > 0
    expected = [(i + 1, NAMES[LABELS[i]], NAMES[ours[i].argmax()]) for i in changed]
    assert [(x["index"], x["target"], x["first"]) for x in found["changed"]] == expected


def test_compare_exits_by_the_first_runs_metric_and_a_tie_passes(good, poor):
    right = [chances(run).argmax(1) == LABELS for run in (poor, good)]
    found = trainctl_json("compare", poor, good, expect=1)
    assert (found["metric"], found["no_worse"]) == ("accuracy", False)
    assert found["difference"] == pytest.approx(right[0].mean() - right[1].mean())
    leads = np.append(right[0].astype(int) - right[1], [1, -1, 0, 0])
    weights = np.append(np.ones(ROWS), [0.5] * 4)
    mean = np.average(leads, weights=weights)
    reach = 1.96 * np.sqrt(np.average((leads - mean) ** 2, weights=weights) / (ROWS + 2))
    assert found["interval"] == pytest.approx([mean - reach, mean + reach], abs=1e-4)
    assert "The first is worse" in trainctl("compare", poor, good, expect=1).stdout
    assert "level" in trainctl("compare", good, good, "--data", poor.parent / "table.csv").stdout
