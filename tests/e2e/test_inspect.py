"""`trainctl inspect`, and what `trainctl export` does to files."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support import checkpoints, jobs, programs, records, sources

pytestmark = pytest.mark.sanitize


def encoded(height, width, form):
    file = io.BytesIO()
    Image.new("RGB", (width, height)).save(file, form)
    return file.getvalue()


@pytest.fixture
def shards():
    common = {"image/format": "café", "box": [0.25, np.nan, -1.5], "raw": b"BM" + bytes(46)}
    first = common | {"image/encoded": encoded(4, 6, "PNG"), "label": 1, "rare": [7, -8]}
    second = common | {"image/encoded": encoded(9, 5, "JPEG"), "label": 10}
    return [
        records.write_records("shards/train-00000-of-00002", [first]),
        records.write_records("shards/train-00001-of-00002", [second, second], "gzip"),
    ]


def test_features_are_described_over_all_records(shards):
    report = programs.trainctl_json("inspect", "shards")
    assert (report["kind"], report["files"], report["records"]) == ("records", 2, 3)
    assert report["compression"] == ["plain", "gzip"]
    found = {feature.pop("name"): feature for feature in report["features"]}
    assert list(found) == ["box", "image/encoded", "image/format", "label", "rare", "raw"]
    assert found["box"] == {"type": "float", "records": 3, "count": [3, 3], "values": [-1.5, 0.25]}
    assert found["rare"] == {"type": "int64", "records": 1, "count": [2, 2], "values": [-8, 7]}
    assert found["raw"] == {"type": "bytes", "records": 3, "count": [1, 1], "size_bytes": [48, 48]}
    image = found["image/encoded"]
    assert (image["formats"], image["height"], image["width"]) == (["PNG", "JPEG"], [4, 9], [5, 6])
    assert found["image/format"]["text"] == "café"
    assert programs.trainctl_json("inspect", "shards/train-*") == programs.trainctl_json(
        "inspect", *shards
    )

    lines = programs.trainctl("inspect", "shards").stdout.splitlines()
    assert lines[0] == "3 records in 2 plain or gzip files"
    assert lines[2].endswith("bytes: PNG or JPEG, 4x5x3 to 9x6x3")
    assert lines[4:] == [
        "  label          int64  1 value: 1 to 10",
        "  rare           int64  2 values: -8 to 7 (only in 1 record)",
        "  raw            bytes  1 string of 48 bytes",
    ]


def test_names_stay_text():
    records.write_records("odd.tfrecords", [{"a\x1b[2J\n": "\x07", "none": np.array([], int)}])
    assert programs.trainctl("inspect", "odd.tfrecords").stdout.splitlines()[1:] == [
        "  a\\x1b[2J\\x0a  bytes  1 string of 1 byte",
        "  none          int64  0 values",
    ]


def test_damaged_records_are_named_after_what_could_be_read(shards):
    shards[0].write_bytes((shards[0].read_bytes() * 3)[:-5])
    report = programs.trainctl_json("inspect", shards[0], expect=65)
    assert report["records"] == 2
    assert f"{shards[0]}: record 2, offset" in report["error"]


def test_what_is_neither_records_nor_a_checkpoint(tmp_path):
    sources.class_folders("photos", *jobs.quadrants(4))
    records.write_records("text.tfrecords", [b"\xff\xff\xff"])
    records.write_records("many.tfrecords", [{f"f{i}": i for i in range(10001)}])
    for path, words in [
        ("photos", "found pictures"),
        ("absent", "absent: No such file"),
        ("text.tfrecords", "not a tf.train.Example"),
        ("many.tfrecords", "more than 10000 different features"),
    ]:
        assert words in programs.trainctl("inspect", path, expect=65).stderr


def test_a_checkpoint_by_any_of_its_paths(job, run_dir):
    programs.train(job, run_dir, {"train.max_steps": 3})
    prefix = checkpoints.latest_checkpoint(run_dir)
    report = programs.trainctl_json("inspect", run_dir)
    assert (report["kind"], report["checkpoint"], report["step"]) == ("checkpoint", str(prefix), 3)
    assert report["parameters"] == 64 * 16 + 16 + 16 * 4 + 4
    shapes = {name: list(v.shape) for name, v in checkpoints.read_checkpoint(prefix).items()}
    assert {each["name"]: each["shape"] for each in report["variables"]} == shapes
    for paths in (
        [prefix],
        [f"{prefix}.index"],
        [prefix.parent],
        prefix.parent.glob(f"{prefix.name}.*"),
    ):
        assert programs.trainctl_json("inspect", *paths) == report
    assert (
        "hidden/weights           float32  64x16\n" in programs.trainctl("inspect", prefix).stdout
    )

    Path("again.conf").write_text(report["job"])
    programs.train("again.conf", "again")
    checkpoints.assert_same_bits(run_dir, "again")


def test_a_damaged_checkpoint_is_listed_and_named(job, run_dir):
    programs.train(job, run_dir, {"train.max_steps": 3})
    data = Path(f"{checkpoints.latest_checkpoint(run_dir)}.data-00000-of-00001")
    data.write_bytes(b"\xff" + data.read_bytes()[1:])
    result = programs.trainctl("inspect", run_dir, "--json", expect=65)
    assert "beta1_power: checksum mismatch" in result.stderr
    assert len(json.loads(result.stdout)["variables"]) > 10


def test_export_replaces_only_an_onnx_file(job, run_dir):
    export = ["export", "--run", run_dir, "--out"]
    run_dir.mkdir()
    assert "no checkpoint" in programs.trainctl(*export, "m.onnx", expect=65).stderr
    assert not Path("m.onnx").exists()
    programs.train(job, run_dir, {"train.max_steps": 3})
    before = job.read_bytes()
    for path in (job, run_dir, "new/"):
        programs.trainctl(*export, path, expect=64)
    assert job.read_bytes() == before
    programs.trainctl(*export[:-1], expect=64)

    programs.trainctl(*export, "new/m.onnx")
    first = Path("new/m.onnx").read_bytes()
    assert programs.trainctl_json(*export, "new/m.onnx")["size_bytes"] == len(first)
    assert Path("new/m.onnx").read_bytes() == first
