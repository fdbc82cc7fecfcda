"""Any number of classes for an example, from tables and records."""

import csv

import numpy as np
import pytest

from support import programs, records, targets
from support.models import noise, save

LABELS = [[1, 0, 1], [0, 0, 0], [0, 1, 0], [1, 1, 1]]


def picture_job(folder, feature, rows):
    for number in range(len(rows) - 1):
        save(folder / f"photos/{number}.png", noise((2, 2), number))
    names = ["file", *(f"{number}.png" for number in range(len(rows) - 1))]
    with open(folder / "labels.csv", "w", newline="") as file:
        csv.writer(file).writerows([name, *row] for name, row in zip(names, rows))
    data = {"train": "photos", "train_targets": "labels.csv"}
    return targets.labels_job(
        folder,
        data=data | {"test": "photos", "test_targets": "labels.csv"},
        input={"shape": "2x2x1", "feature": None},
        target={"feature": feature},
        pipeline={"batch_size": 4},
    )


def drawn(job):
    programs.trainctl("batches", "-c", job, "--set", "train.max_steps=", "--out", "drawn")
    return np.load("drawn/targets.npy").tolist()


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["ant;cat", "", "bee", "cat; bee ;ant;"], "ant,bee,cat"),
        (["an ant|cat", "", "big bee", "cat,big bee,an ant"], "an ant,big bee,cat"),
        (["ant cat", " ", "bee", "cat bee ant"], "ant,bee,cat"),
        (["['ant', 'cat']", "[]", "['bee']", '["cat", "bee", "ant"]'], "ant,bee,cat"),
        (["2 0", "", "1", "0 1 2"], "0,1,2"),
    ],
)
def test_a_column_of_lists(tmp_path, run_dir, cells, names):
    job = picture_job(tmp_path, "tags", [["tags"], *([cell] for cell in cells)])
    assert drawn(job) == LABELS
    programs.train(job, run_dir)
    assert programs.trainctl("predict", "--run", run_dir, "photos").stdout.startswith(
        f"file,{names}\n"
    )
    assert programs.trainctl_json("status", "--run", run_dir)["test"]["classes"] == names.split(",")


def test_names_with_spaces_stay_whole(tmp_path):
    rows = [["tags"], ["bent nail"], ["good"], ["rusty nail"], [""]]
    assert drawn(picture_job(tmp_path, "tags", rows)) == [*np.eye(3).tolist(), [0, 0, 0]]


def test_a_column_for_each_class(tmp_path):
    rows = [["c", "b", "a"], ["TRUE", "no", "1.0"], [0, 0, "false"], [0, "Yes", 0], [1, 1, 1]]
    assert drawn(picture_job(tmp_path, "a,b,c", rows)) == LABELS


@pytest.mark.parametrize(
    ("feature", "rows", "words"),
    [
        ("a,b,c", [["a", "b", "c"], *LABELS[:3], [1, 2, 0]], "line 5, column b: expected 1 or 0"),
        ("a,b,c", [["a", "b", "c"], *LABELS[:3], [1, "", 0]], "line 5, column b"),
        ("tags", [["tags"], ["a;b"], ["c"], ["d"], ["a"]], "has 4 classes (a, b, c, d)"),
    ],
)
def test_a_bad_cell_is_named(tmp_path, run_dir, feature, rows, words):
    assert words in programs.train(picture_job(tmp_path, feature, rows), run_dir, expect=65).stderr


def test_records(tmp_path, run_dir):
    data = {"train": "all.tfrecords", "test": None}
    job = targets.labels_job(
        tmp_path,
        data=data,
        input={"feature": "x"},
        target={"feature": "y"},
        pipeline={"batch_size": 4},
    )
    forms = [LABELS[0], bytes(LABELS[1]), [0.0, 1.0, 0.0], LABELS[3]]
    records.write_records("all.tfrecords", [{"x": [0.5] * 4, "y": form} for form in forms])
    assert drawn(job) == LABELS
    records.write_records("all.tfrecords", [{"x": [0.5] * 4, "y": [0, 1, 2]}] * 4)
    assert "found 2 for class 2" in programs.train(job, run_dir, expect=65).stderr


@pytest.mark.sanitize
def test_predict_gives_each_probability(tmp_path, run_dir):
    inputs, _ = targets.write_table(tmp_path)
    job = targets.labels_job(tmp_path, evaluate={"metric": "mean_average_precision"})
    assert "mean AP = 0." in programs.train(job, run_dir).stderr
    expected = 1 / (1 + np.exp(-targets.logits(run_dir, inputs)))
    printed = programs.trainctl("predict", "--run", run_dir, "table.csv").stdout
    header, *rows = csv.reader(printed.splitlines())
    assert header == ["file", "a", "b", "c"]
    np.testing.assert_allclose(np.array(rows)[:, 1:].astype(float), expected, rtol=1e-5)
    first = programs.trainctl_json("predict", "--run", run_dir, "table.csv")["predictions"][0]
    assert first["probabilities"] == pytest.approx(dict(zip("abc", expected[0])), rel=1e-5)
