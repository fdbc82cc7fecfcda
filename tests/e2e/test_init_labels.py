"""`trainctl init` on labels as people keep them, and where the data has several readings."""

from pathlib import Path

import numpy as np
import pytest

from support import jobs, scenes
from support.programs import trainctl
from support.records import write_records
from support.written_jobs import JOB, init, sign_folders


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def warning_of(*args):
    """It is on standard error and at the top of the job, or nowhere."""
    result = trainctl("init", *args)
    assert result.stdout.startswith("# Warning:") == ("warning: " in result.stderr)
    return result.stderr


def totals(report):
    splits = [report[split] for split in ("train", "validation", "test") if report[split]]
    return np.sum([split["class_counts"] for split in splits], axis=0).tolist()


def write_lines(path, lines):
    Path(path).write_text("\n".join(lines))


def loose_signs(rng, name, numbers=range(24)):
    for i in numbers:
        scenes.save(scenes.sign(rng, i % 2, 8, 8), name.format(i=i, kind=scenes.SIGNS[i % 2]))


def test_a_target_that_is_not_the_last_column():
    write_lines("a.csv", [",grade,w,h", *(f"{i},{'ab'[i % 2]},{i % 5},{i}.5" for i in range(40))])
    assert "it could be grade; say which with --label" in warning_of("a.csv")
    for label in "Grade", "2":
        keys, report = init("a.csv", "--label", label)
        assert (keys["input.feature"], totals(report)) == ("w, h", [20, 20])
    assert warning_of("a.csv", "--label", "grade") == ""
    assert "--task regress" in warning_of("a.csv", "--label", "w")
    assert init("a.csv", "--label", "w", "--task", "regress")[0]["target.shape"] == "1"


def test_several_columns_to_predict():
    write_lines("a.csv", ["a,b,c", *(f"{i % 2},{i % 5},{i}.5" for i in range(40))])
    keys, _ = init("a.csv", "--label", "a, 3")
    assert (keys["input.feature"], keys["target.feature"]) == ("b", "a, c")


@pytest.mark.parametrize(
    "args",
    [["data"], ["data", "--labels", "data/a.csv"], ["data/pictures", "--targets", "data/a.csv"]],
)
@pytest.mark.parametrize("labels", [["ok", "bad"], ["0", "1"], ["1", "2"], ["-1", "1"]])
def test_labels_in_a_table(rng, args, labels):
    loose_signs(rng, "data/pictures/{i:04}.png")
    write_lines("data/a.csv", ["id,kind", *(f"{i:04},{labels[i % 2]}" for i in range(24))])
    assert warning_of(*args) == ""
    _, report = init(*args)
    assert (report["classes"], totals(report)) == (sorted(labels), [12, 12])
    assert not report["errors"]


@pytest.mark.parametrize("labels", ["01", "ab"])
@pytest.mark.parametrize("stray", ["Total,12,", "-,name,-"])
def test_rows_and_columns_that_hold_no_labels(rng, labels, stray):
    loose_signs(rng, "data/p{i}.png")
    rows = [f"p{i},{labels[i % 2]},checked" for i in range(24)]
    write_lines("data/a.csv", ["id,kind,state", *rows, stray])
    keys, report = init("data")
    assert (keys["target.feature"], totals(report)) == ("kind", [12, 12])


def test_a_misspelled_label_is_pointed_out(rng):
    loose_signs(rng, "data/{i}.png")
    rows = [f"{i}.png,{['ok', 'dent'][i % 2]}" for i in range(23)]
    write_lines("data/a.csv", ["file,label", *rows, "23.png,dent."])
    assert 'the class "dent." has only one example' in warning_of("data")


def test_a_table_with_several_readings_is_pointed_out(rng):
    loose_signs(rng, "data/{i}.png")
    write_lines("data/a.csv", ["file,age,mass", *(f"{i}.png,{i}.5,{9 * i}" for i in range(24))])
    assert "--label" in warning_of("data") and "target.source" in init("data")[0]
    assert warning_of("data", "--task", "restore") == ""
    keys, _ = init("data", "--label", "age")
    assert (keys["target.feature"], keys["target.shape"]) == ("age", "1")
    Path("data/a.csv").rename("a.csv")
    assert "give it as --labels" in warning_of("data")


@pytest.mark.parametrize(
    ("folders", "tables", "tested"),
    [
        (("train", "test"), ("labels", "labels"), True),
        (("train", "test"), ("train", "test"), True),
        (("train", "test"), ("train/_classes", "test/_classes"), True),
        (("images", "images"), ("train", "test"), True),
        (("train", "test"), ("train", "sample_submission"), False),
    ],
)
def test_each_split_gets_its_table(rng, folders, tables, tested):
    rows = {table: ["file,label"] for table in tables}
    for folder, table, numbers in zip(folders, tables, (range(24), range(24, 30))):
        loose_signs(rng, f"data/{folder}/{{i}}.png", numbers)
        rows[table] += [f"{i}.png,{'ab'[i % 2]}" for i in numbers]
    for table, lines in rows.items():
        write_lines(f"data/{table}.csv", lines)
    keys, report = init("data")
    assert totals(report) == ([15, 15] if tested else [12, 12])
    assert ("data.test" in keys, "data.on_error" in keys) == (tested, False)


def test_unlabelled_tests_that_are_numbered_anew_get_no_labels(rng):
    loose_signs(rng, "data/train/{i}.png")
    loose_signs(rng, "data/test/{i}.png", range(6))
    write_lines("data/labels.csv", ["id,label", *(f"{i},{'ab'[i % 2]}" for i in range(24))])
    assert "data.test" not in init("data")[0]


@pytest.mark.parametrize("name", ["{kind}.{i}.png", "{i:03}_{kind}.png", "{kind} ({i}).png"])
def test_labels_in_names(rng, name):
    loose_signs(rng, f"data/{name}")
    warning = warning_of("data")
    assert "--task restore" in warning and "target.source" in init("data")[0]
    suggested = warning.split("--label-pattern '")[1].split("'")[0]
    for args in ["--label-pattern", suggested], ["--task", "classify"]:
        _, report = init("data", *args)
        assert (report["classes"], totals(report)) == (sorted(scenes.SIGNS[:2]), [12, 12])


@pytest.mark.parametrize("args", [[], ["--group", r"^(\d+)_"]])
def test_copies_and_groups_stay_on_one_side(rng, args):
    for i in range(80):
        seed = i if args else i // 4
        picture = scenes.sign(np.random.default_rng(seed), 0, 8, 8)
        scenes.save(picture, f"data/{i // 40}/{i // 4}_{i % 4}.png")
    _, report = init("data", *args)
    assert [count % 4 for count in report["test"]["class_counts"]] == [0, 0]
    assert f"holds out {report['test']['examples']} " in JOB.read_text()


def test_the_task_overrules_the_data(rng):
    for name in "clean", "noisy":
        loose_signs(rng, f"data/{name}/{{i}}.png")
    assert init("data", "--task", "classify")[1]["classes"] == ["clean", "noisy"]
    sign_folders("signs", rng, [6, 6])
    assert init("signs", "--task", "restore")[0]["target.source"] == "input"
    images, labels = jobs.quadrants(40)
    rows = [{"image": x.tobytes(), "label": y, "count": y % 2} for x, y in zip(images, labels)]
    write_records("a.tfrecords", rows)
    assert init("a.tfrecords", "--task", "restore")[0]["target.source"] == "input"
    assert init("a.tfrecords", "--task", "regress")[0]["target.shape"] == "1"
    assert init("a.tfrecords", "--label", "count")[0]["target.classes"] == "2"


@pytest.mark.parametrize(
    ("args", "status", "cause"),
    [
        ("data --task guess", 64, "--task takes"),
        ("data --task classify", 65, "give --labels or --label-pattern"),
        ("data --task regress", 65, "give one as --labels"),
        ("data --label-pattern (", 64, "missing closing parenthesis"),
        ("data --label-pattern (x)", 65, "matches no file's name"),
        (r"data --label-pattern (\d+)", 65, "too many different words"),
        ("data --group (x)", 65, "matches no file's name"),
        ("data --labels a.csv", 65, "no column names the files"),
        ("a.csv --header maybe", 64, "--header takes yes or no"),
        ("data --labels a.csv --label-pattern (x)", 64, "give only one of"),
        ("a.csv --group (x)", 64, "--group has no use"),
        ("a.csv --label z", 65, 'has no column "z" for --label, but x, kind'),
        ("a.csv --task regress", 65, "holds words"),
        ("a.csv --task restore", 65, "has no pictures or sounds"),
    ],
)
def test_options_that_cannot_be_met(rng, args, status, cause):
    loose_signs(rng, "data/{i}.png", range(6))
    write_lines("a.csv", ["x,kind", *(f"{i}.5,{'ab'[i % 2]}" for i in range(10))])
    assert cause in trainctl("init", *args.split(), expect=status).stderr


def test_a_pattern_is_written_as_it_was_given(rng):
    loose_signs(rng, "data/{kind}.{i}.png")
    for pattern, written in (r"^(\w+)\.", r"^(\w+)\. "), (r"^(\w+)\x2e", r'"^(\w+)\x5cx2e"'):
        assert totals(init("data", "--label-pattern", pattern)[1]) == [12, 12]
        assert f"label_pattern = {written}" in JOB.read_text()


def test_rows_left_out_of_a_table_that_was_found_are_pointed_out(rng):
    loose_signs(rng, "data/{i}.png")
    write_lines("data/a.csv", ["file,mass", *(f"{i}.png,{i}.5" for i in range(24)), "Total,288"])
    assert "line 26" in warning_of("data")


def test_a_column_for_each_class_is_not_taken_for_the_last_alone(rng):
    loose_signs(rng, "data/{i}.png")
    rows = [f"{i}.png,{['1,0,0', '0,1,0', '0,0,1'][i % 3]}" for i in range(24)]
    write_lines("data/a.csv", ["file,dent,rust,scratch", *rows])
    assert "--task multilabel" in warning_of("data")
    assert "--label" in warning_of("data", "--labels", "data/a.csv")
    assert init("data", "--task", "multilabel")[0]["target.feature"] == "dent, rust, scratch"


@pytest.mark.parametrize(
    ("name", "named"),
    [
        ("labels.json", "data/labels.json"),
        ("labels.csv", "data/labels.csv"),
        ("Annotations/{i}.xml", "data/Annotations"),
        ("pictures/{i}.txt", ".txt"),
        ("README.txt", None),
    ],
)
def test_labels_that_cannot_be_read_are_pointed_out(rng, name, named):
    loose_signs(rng, "data/pictures/{i}.png")
    for i in range(24):
        path = Path("data", name.format(i=i))
        path.parent.mkdir(exist_ok=True)
        path.write_text("dent\n")
    assert f"{named} is not used" in warning_of("data") if named else warning_of("data") == ""
    assert warning_of("data", "--task", "restore") == ""


def test_masks_named_as_such_are_no_examples_of_a_class(rng):
    loose_signs(rng, "data/{kind}/{i}.png")
    loose_signs(rng, "data/{kind}/{i}_mask.png")
    assert "may be classes; give --task" in warning_of("data")
    assert totals(init("data", "--task", "classify")[1]) == [12, 12]
    loose_signs(rng, "data/{kind}/{i}_mask_1.png", [3])
    assert "move such files" in trainctl("init", "data", "--task", "classify", expect=65).stderr


@pytest.mark.parametrize("source", ["a.tfrecords", "x.npy"])
def test_signs_that_are_taken_as_amounts_are_pointed_out(rng, source):
    inputs, signs = rng.random((24, 3), dtype=np.float32), np.arange(24) % 2 * 2 - 1
    write_records("a.tfrecords", [{"x": x, "label": y} for x, y in zip(inputs, signs)])
    np.save("x.npy", inputs)
    np.save("y.npy", signs)
    assert "save them as 0 and 1" in warning_of(source)
    assert warning_of(source, "--task", "regress") == ""


def test_row_numbers_without_a_name_are_no_input():
    write_lines("a.csv", ["w,kind", *(f"{i + 1},{i % 7}.5,{'ab'[i // 20]}" for i in range(40))])
    assert init("a.csv")[0]["input.feature"] == "2"


def test_a_table_with_spaces_between_its_cells_is_explained():
    write_lines("a.csv", [f"{i}.5 {i % 2}" for i in range(40)])
    assert "only one column; separate" in trainctl("init", "a.csv", expect=65).stderr
