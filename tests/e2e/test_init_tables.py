"""What `trainctl init` makes of tables, and of the names of classes."""

from pathlib import Path

import numpy as np
import pytest

from support import programs, user_files
from support.programs import trainctl
from support.written_jobs import JOB, init


def table(head, row, count=60):
    lines = [head] * bool(head) + [row(i) for i in range(count)]
    Path("table.csv").write_text("\n".join(lines) + "\n")
    return "table.csv"


def class_counts(report):
    splits = [report[name] for name in ("train", "validation", "test") if report[name]]
    counts = np.sum([split["class_counts"] for split in splits], axis=0)
    return dict(zip(report["classes"], counts.tolist(), strict=True))


@pytest.mark.parametrize("labels", [("narrow", "wide"), ("0", "1"), ("-1", "1")])
def test_a_table_without_a_header(labels):
    keys, report = init(table("", lambda i: f"{i % 2 * 9 + i / 100},{i % 7}.5,{labels[i % 2]}"))
    assert [keys[k] for k in ("data.header", "input.feature", "target.feature")] == [
        "no",
        "1, 2",
        "3",
    ]
    assert class_counts(report) == dict.fromkeys(labels, 30)
    programs.train(JOB, "run", {"train.max_steps": 200})
    Path("new.csv").write_text("0.3,2.5\n9.3,2.5\n")
    rows = trainctl("predict", "--run", "run", "new.csv").stdout.splitlines()[-2:]
    assert [label in row.split(",") for label, row in zip(labels, rows, strict=True)] == [True] * 2


@pytest.mark.parametrize("head", ["0,1,2", "410,415,kind"])
def test_a_header_of_numbers(head):
    path = table(head, lambda i: f"{i % 5}.5,{i % 7}.5,{'ab'[i % 2]}")
    assert "--header no" in trainctl("init", path).stderr
    assert sum(class_counts(init(path)[1]).values()) == 60


def test_the_option_settles_the_header():
    path = table("7,3,9", lambda i: f"{i % 5}.5,{i % 7}.5,{i % 2}")
    assert init(path, "--header", "yes")[0]["input.feature"] == "7, 3"


def test_words_are_inputs_and_the_run_keeps_them():
    woods = ["pine", "oak", "teak"]
    keys, _ = init(
        table("x,wood,target", lambda i: f"{i % 7},{woods[i % 3]},{i % 7 + i % 3 * 50}.5")
    )
    assert (keys["input.feature"], keys["input.shape"]) == ("x, wood", "4")
    programs.train(JOB, "run", {"train.max_steps": 300})
    Path("new.csv").write_text("wood,x\nTeak,3\npine,3\n")
    rows = trainctl("predict", "--run", "run", "new.csv").stdout.splitlines()[-2:]
    assert [float(row.split(",")[-1]) for row in rows] == pytest.approx([103.5, 3.5], abs=10)


@pytest.mark.parametrize("name", ["PartId", "partID", "IdNumber", "part_id", "sample"])
def test_a_column_of_ids_is_no_input(name):
    keys, _ = init(table(f"{name},valid,humid,label", lambda i: f"{i + 1},{i % 3},{i % 7},{i % 2}"))
    assert keys["input.feature"] == "valid, humid"
    assert f"Not used: the column {name}" in JOB.read_text()


@pytest.mark.parametrize(
    ("row", "options", "mark"),
    [
        ('"{},380.0";{}', [], "point"),
        ('"{},380";{}.5', [], "point"),
        ("{}.380;{},5", [], "comma"),
        ("{}.380;{}", ["--decimal-mark", "comma"], "comma"),
    ],
)
def test_thousands(row, options, mark):
    path = table("weight;height;label", lambda i: row.format(i % 9 + 1, i % 7) + f";{i % 2}")
    keys, report = init(path, *options)
    assert (keys["input.feature"], keys["data.decimal_mark"]) == ("weight, height", mark)
    assert class_counts(report) == {"0": 30, "1": 30}


def test_labels_that_differ_in_letter_case():
    labels = ["no", "yes", "no", "yes", "no", "Yes"]
    _, report = init(table("x,label", lambda i: f"{i}.5,{labels[i % 6]}"))
    assert class_counts(report) == {"no": 30, "yes": 30}
    assert '"Yes" is taken for "yes"' in JOB.read_text()


def test_folders_that_differ_in_letter_case_or_unicode_form():
    folders = ["train/rayé", "train/raye\u0301", "train/Uni", "val/RAYE\u0301", "val/uni"]
    for number, folder in enumerate(folders):
        for i in range(6 - number):
            user_files.write_flat(f"data/{folder}/{i}.png", 10 * number + i)
    assert class_counts(init("data")[1]) == {"Uni": 6, "rayé": 14}


@pytest.mark.parametrize("name", ["{}.png", "{}"])
def test_a_table_of_labels_without_a_header(name):
    for i in range(12):
        user_files.write_flat(f"data/{i:03}.png", i)
    path = table("", lambda i: f"{name.format(f'{i:03}')},{'ab'[i % 2]}", 12)
    assert class_counts(init("data", "--labels", path)[1]) == {"a": 6, "b": 6}


def test_a_row_that_is_left_out_is_named():
    path = table("x,label", lambda i: f"{i}.5,{i % 2}" if i else "kg,")
    assert 'line 2, column x: "kg" is not a number' in trainctl("init", path).stderr
