"""Labels in tables and in files' names, and how a source is divided into splits."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from support import programs, records, user_files
from support.user_files import flat_values, noise, write, write_flat

TABLE = {"train_targets": "labels.csv"}
KINDS = ["dog", "cat", "cat", "émeu"]


def write_pictures():
    for i in range(4):
        write_flat(f"pictures/day{i // 2}/{i:03}.png", i)


def write_table(header, row, labels=KINDS):
    rows = [row.format(i=i, day=i // 2, rank=3 - i, label=x) for i, x in enumerate(labels)]
    write("labels.csv", "\n".join([header, *rows[::-1]]).encode())


def labelled(classes=3, **data):
    seen = user_files.seen("pictures", "4x4", classes, data={**TABLE, **data})
    return dict(zip(flat_values(seen.inputs), seen.targets.tolist())), seen.log


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("file,label", "day{day}/{i:03}.png,{label}"),
        ("Label;Datei", "{label};day{day}\\{i:03}.PNG"),
        ("path,label", "./day{day}/{i:03},{label}"),
        ("path,label", "C:\\my data\\pictures\\day{day}\\{i:03}.png,{label}"),
        ("path,label", "pictures/day{day}/{i:03}.png,{label}"),
        ("name,label", "{i:03}.png,{label}"),
        ("id,label", "{i:03},{label}"),
        ("id,label", "{i},{label}"),  # as a spreadsheet saves the row above
        (",id,label", "{rank},{i},{label}"),  # as pandas does
        (",label", "{i:03}.png,{label}"),
        ("row,id,file,label", "{rank},{i:03},{i:03}.png,{label}"),
        ("Checked in May\n\nfile,note,label", '{i:03}.png,"a, b",{label}'),
    ],
)
def test_a_table_names_files_in_any_way(header, row):
    write_pictures()
    write_table(header, row)
    found, log = labelled()
    assert found == {0: 1, 1: 0, 2: 0, 3: 2}
    assert "warning" not in log


@pytest.mark.parametrize(
    ("labels", "classes", "numbers"),
    [("2 0 1 0", 3, [2, 0, 1, 0]), ("3 1 2 1", 3, [2, 0, 1, 0]), ("1 -1 1 1", 2, [1, 0, 1, 1])],
)
def test_numbers_are_classes_or_their_names(labels, classes, numbers):
    write_pictures()
    write_table("id,label", "{i},{label}", labels.split())
    assert labelled(classes)[0] == dict(enumerate(numbers))


def test_a_table_of_numbers():
    write_pictures()
    write_table("age;file;weight", "{i},5;{i:03}.png;{rank}")
    seen = user_files.seen(
        "pictures", "4x4", None, 2, data=TABLE, target={"feature": "weight, age"}
    )
    assert seen.targets.tolist() == [[3 - i, i + 0.5] for i in range(4)]


def test_only_the_listed_files_are_used():
    write_pictures()
    write("labels.csv", b"file,label\n001.png,a\n003.png,b\n001.png,a\n")
    found, log = labelled(2)
    assert found == {1: 0, 3: 1}
    assert "000.png: left out, as the table gives it no target (and 1 more file)" in log


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("009.png,cat", 'line 6, column file: "009.png" is not among the files of'),
        ("elsewhere/001.png,dog", '"elsewhere/001.png" is not among the files of'),
        ("000.png,cat", "line 6, column label: an earlier row gives day0/000.png another target"),
        ("twin.png,cat", '"twin.png" could be day'),
        ("day0/twin.png,", "line 6, column label: the cell is empty"),
    ],
)
def test_a_bad_row_is_named_and_can_be_skipped(row, cause):
    write_pictures()
    for day in 0, 1:
        write_flat(f"pictures/day{day}/twin.png", 9)
    write_table("file,label", "{i:03}.png,{label}")
    write("labels.csv", Path("labels.csv").read_bytes() + b"\n" + row.encode())
    assert cause in user_files.refusal("pictures", "4x4", 3, data=TABLE)
    assert labelled(on_error="skip")[0] == {0: 1, 1: 0, 2: 0, 3: 2}


@pytest.mark.parametrize(
    ("header", "row", "cause"),
    [
        ("file,label", "x{i}.png,{label}", "no column names the files of"),
        ("row,id,label", "{rank},{i},{label}", "the columns row and id both name files"),
        ("file,kind", "{i},{label}", 'no header has the column "label"'),
    ],
)
def test_a_table_that_cannot_be_matched(header, row, cause):
    write_pictures()
    write_table(header, row)
    assert cause in user_files.refusal("pictures", "4x4", 3, data=TABLE)


def test_one_table_serves_several_splits_and_evaluate():
    write_pictures()
    write_table("file,label", "{i:03}.png,{label}", ["dog", "cat", "cat", "dog"])
    data = {**TABLE, "test": "pictures/day1", "test_targets": "labels.csv"}
    programs.train(user_files.job("pictures/day0", "4x4", 2, data=data), "run")
    own = programs.trainctl_json("evaluate", "--run", "run")
    given = ["evaluate", "--run", "run", "--data", "pictures/day1", "--targets"]
    assert programs.trainctl_json(*given, "labels.csv")["loss"] == own["loss"]
    shutil.copytree("pictures/day1", "sorted/cat", ignore=shutil.ignore_patterns("003*"))
    shutil.copytree("pictures/day1", "sorted/dog", ignore=shutil.ignore_patterns("002*"))
    by_folders = programs.trainctl_json("evaluate", "--run", "run", "--data", "sorted")
    assert by_folders["loss"] == pytest.approx(own["loss"])
    assert "has no use" in programs.trainctl(*given, "pictures/day0", expect=64).stderr


def test_labels_in_names():
    for i, name in enumerate(["dog.1", "more/cat.2", "e\u0301meu.3", "émeu.4"]):
        write_flat(f"pictures/{name}.png", i)
    data = {"label_pattern": r"^(\w+)\.\d+"}
    seen = user_files.seen("pictures", "4x4", 3, data=data)
    assert dict(zip(flat_values(seen.inputs), seen.targets.tolist())) == {0: 1, 1: 0, 2: 2, 3: 2}
    write_flat("pictures/5.png", 5)
    message = user_files.refusal("pictures", "4x4", 3, data=data)
    assert "5.png: the name does not match label_pattern" in message


@pytest.mark.parametrize("key", ["label_pattern", "group"])
@pytest.mark.parametrize(("text", "cause"), [("(a", "missing closing"), ("a+", "put parentheses")])
def test_a_bad_pattern(key, text, cause):
    write_pictures()
    assert cause in user_files.refusal("pictures", "4x4", 2, data={key: text}, expect=78)


def divided(source="data", **data):
    """The first value of each example, by split."""
    job = user_files.job(source, "4x4", 2, data=data)
    programs.trainctl("import", "-c", job, "--out", "out")
    splits = {}
    for shard in sorted(Path("out").glob("*.tfrecords")):
        values = [example["image_raw"][0][0] for example in records.read_examples(shard)]
        splits.setdefault(shard.name.split("-")[0], []).extend(values)
    return {split: sorted(values) for split, values in splits.items()}


def test_validation_fraction_never_moves_test_examples():
    for i in range(200):
        write_flat(f"data/{i % 2}/{i}.png", i)
    two = divided(test_fraction=0.2)
    three = divided(test_fraction=0.2, validation_fraction=0.25)
    assert three["test"] == two["test"]
    assert sorted(three["train"] + three["validation"]) == two["train"]
    assert 30 <= len(three["validation"]) <= 70
    report = programs.trainctl_json("check", "-c", "job.conf")
    assert {split: report[split]["examples"] for split in three} == {
        split: len(values) for split, values in three.items()
    }
    assert divided(validation_fraction=0.2) == {"train": two["train"], "validation": two["test"]}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"validation": "data", "validation_fraction": 0.1}, "not both"),
        ({"test_fraction": 0.5, "validation_fraction": 0.5}, "leaves nothing to train on"),
        ({"group": "(.)"}, "group needs a file for each example"),
    ],
)
def test_divisions_that_cannot_be(data, cause):
    records.write_records("data", [{"image_raw": bytes(16), "label": 0}])
    assert cause in user_files.refusal("data", "4x4", 2, data=data, expect=78)


def test_by_content_copies_stay_together_and_relabelling_moves_nothing():
    for i in range(120):
        write_flat(f"data/{i % 2}/{i}.png", i // 3)
    keys = {"test_fraction": 0.3, "validation_fraction": 0.2, "split_by": "content"}
    before = divided(**keys)
    assert all(values.count(x) == 3 for values in before.values() for x in values)
    for path in list(Path("data/0").iterdir())[:30]:
        path.rename(f"data/1/moved {path.name}")
    assert divided(**keys) == before


def test_by_content_a_records_label_does_not_count():
    def split_with(labels):
        images = (bytes([i]) + noise(15, seed=i).tobytes() for i in range(60))
        records.write_records("a", [{"image_raw": x, "label": y} for x, y in zip(images, labels)])
        return divided("a", test_fraction=0.5, split_by="content")

    assert split_with(np.arange(60) % 2) == split_with(np.arange(60) // 30)


@pytest.mark.parametrize(
    ("name", "group"),
    [("{label}/part{part}_{i}", r"^part(\d+)_"), ("{label}/p{part}/{i}", r"/(p\d+)/")],
)
def test_a_group_stays_in_one_split(name, group):
    for i in range(120):
        write_flat("data/" + name.format(label=i % 2, part=i // 4, i=i) + ".png", i)
    splits = divided(test_fraction=0.3, validation_fraction=0.3, split_by="content", group=group)
    parts = [{value // 4 for value in values} for values in splits.values()]
    assert len(parts) == 3 and sum(map(len, parts)) == 30
    write_flat("data/0/odd.png", 200)
    log = programs.trainctl("import", "-c", "job.conf", "--out", "out").stderr
    assert log.count("odd.png: in no group") == 1
