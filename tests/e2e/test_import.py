"""`trainctl import`, and the imports that a run keeps."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from support import jobs, programs, records, user_files
from support.user_files import noise, write_flat, write_idx


def shards(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.tfrecords")}


def run_import(job, out="out", settings=None, **options):
    arguments = ["-c", job, "--out", out, *programs.set_options(settings)]
    return programs.trainctl("import", *arguments, **options)


@pytest.fixture
def folder_job():
    for i in range(24):
        write_flat(f"data/{i % 2}/{i}.png", i, side=8)
    changes = {"input": {"fit": "resize"}, "pipeline": {"shuffle": "yes"}}
    return user_files.job("data", "4x4", 2, data={"test_fraction": 0.3}, **changes)


def test_same_bytes_on_any_threads_and_wherever_the_folder_lies(folder_job):
    run_import(folder_job, "one", {"run.threads": 1})
    shutil.copytree("data", "far/away")
    run_import(folder_job, "five", {"run.threads": 5, "data.train": "far/away", "run.seed": 7})
    assert len(shards("one")) > 3
    assert shards("one") == shards("five")


def test_the_same_job_reads_its_shards(folder_job):
    report = programs.trainctl_json("import", "-c", folder_job, "--out", "out")
    assert report["train"]["examples"] + report["test"]["examples"] == 24
    assert (report["classes"], report["skipped_files"]) == (["0", "1"], 0)
    direct = user_files.Seen(folder_job)
    again = user_files.seen("out", "4x4", 2, input={"fit": "resize"}, pipeline={"shuffle": "yes"})
    np.testing.assert_array_equal(again.inputs, direct.inputs)
    np.testing.assert_array_equal(again.targets, direct.targets)


def test_records_are_divided_and_mixed():
    images = noise(200, 4, 4)
    jobs.write_labelled("sorted.tfrecords", images, np.arange(200) // 100)
    features = {"input": {"feature": "image_raw"}, "target": {"feature": "label"}}
    job = user_files.job("sorted.tfrecords", "4x4", 2, **features)
    run_import(job, "ordered")
    assert list(shards("ordered").values()) == [Path("sorted.tfrecords").read_bytes()]

    run_import(job, "mixed", {"pipeline.shuffle": "yes", "data.test_fraction": 0.2})
    test, train = (records.read_records(path) for path in sorted(Path("mixed").glob("*.tfrec*")))
    assert sorted(test + train) == sorted(records.read_records("sorted.tfrecords"))
    assert 20 <= len(test) <= 60
    assert 15 <= sum(records.parse_example(record)["label"][0] for record in train[:50]) <= 35


def test_a_second_import_replaces_the_first_and_nothing_else(folder_job):
    run_import(folder_job)
    user_files.write("out/notes.txt", b"mine")
    run_import(folder_job, settings={"data.test_fraction": ""})
    run_import(folder_job, "fresh", {"data.test_fraction": ""})
    assert shards("out") == shards("fresh")
    assert Path("out/notes.txt").read_bytes() == b"mine"


def test_never_writes_over_a_users_files(folder_job):
    theirs = user_files.write("theirs/train-00000-of-00001.tfrecords", b"precious")
    assert "trainctl did not write" in run_import(folder_job, "theirs", expect=64).stderr
    assert theirs.read_bytes() == b"precious"
    assert "the job's own data" in run_import(folder_job, "data/out", expect=64).stderr
    assert not Path("data/out").exists()

    run_import(folder_job)
    before = shards("out")
    for source in ("out", "out/train-*"):
        result = run_import(folder_job, settings={"data.train": source}, expect=64)
        assert "the job's own data" in result.stderr
    assert shards("out") == before


def test_a_failed_import_leaves_nothing(folder_job):
    user_files.write("data/1/bad.png", b"")
    assert "bad.png: the file is empty" in run_import(folder_job, expect=65).stderr
    assert not Path("out").exists()


def test_half_moved_shards_do_not_pass_as_complete(folder_job):
    run_import(folder_job)
    Path("out/.incomplete").touch()
    for source in ("out", "out/train-*"):
        assert "was interrupted" in user_files.refusal(source, "4x4", 2, path="other.conf")


def test_a_run_imports_once_and_drops_what_is_stale():
    write_idx("images", noise(8, 4, 4))
    write_idx("labels", noise(8) % 2)
    job = user_files.job("images", "4x4", 2)
    assert "Imported 8 train examples" in programs.train(job, "run").stderr
    assert "Imported" not in programs.train(job, "run", {"run.seed": 5}, "--fresh").stderr
    write_idx("labels", 1 - noise(8) % 2)
    assert "Imported 8 train examples" in programs.train(job, "run", {}, "--fresh").stderr
    assert len(list(Path("run/records").glob("train-*"))) == 1


def test_data_that_is_only_read_differently_has_not_changed(folder_job):
    """Other fingerprints in the manifests stand for another release's decoders."""
    settings = {"run.start": "auto", "train.max_steps": 3}
    programs.train(folder_job, "run", settings)
    for path in Path("run/records").glob("*/manifest.json"):
        manifest = json.loads(path.read_text())
        manifest["shards"][0]["fingerprint"] = "1"
        path.write_text(json.dumps(manifest))
    log = programs.train(folder_job, "run", settings).stderr
    assert "train data are the same, but are now read differently" in log
    assert "already finished" in log
    log = programs.train(folder_job, "run", {"train.max_steps": 6}).stderr
    assert "is read differently: starting a new pass" in log and "data has changed" not in log

    write_flat("data/0/0.png", 200, side=8)
    log = programs.train(folder_job, "run", {**settings, "train.max_steps": 6}).stderr
    assert "The data has changed" in log and "read differently" not in log


def backdate_import(shard=None, **changes):
    """Makes the run's import one of an earlier release, which may have read otherwise."""
    (path,) = Path("run/records").glob("train-*/manifest.json")
    manifest = {**json.loads(path.read_text()), "format_version": 1, **changes}
    manifest["shards"][0].update(shard or {})
    path.write_text(json.dumps(manifest))


def test_an_earlier_import_is_made_again_and_a_difference_is_told(folder_job):
    settings = {"pipeline.num_epochs": 9, "train.max_steps": 1}
    programs.train(folder_job, "run", settings)
    backdate_import()
    log = programs.train(folder_job, "run", {**settings, "train.max_steps": 2}).stderr
    assert "Imported" in log and "differently" not in log and "has changed" not in log
    backdate_import({"fingerprint": "0123456789abcdef"})
    log = programs.train(folder_job, "run", {**settings, "train.max_steps": 3}).stderr
    assert "data: the files are unchanged, but are now read differently" in log
    log = programs.train(folder_job, "run", {**settings, "train.max_steps": 4}).stderr
    assert "Imported" not in log


def test_a_run_resumes_although_a_file_that_it_has_read_is_now_refused(folder_job):
    user_files.write("data/0/bad.png", b"damaged")
    settings = {"pipeline.num_epochs": 9, "train.max_steps": 1}
    programs.train(folder_job, "run", {**settings, "data.on_error": "skip"})
    backdate_import(skipped=0, problems=[])
    log = programs.train(folder_job, "run", {**settings, "train.max_steps": 2}).stderr
    assert "bad.png: not a PNG" in log and "what an earlier release imported" in log
    assert programs.trainctl_json("--run", "run", "status")["step"] == 2


def test_megabytes_of_records_of_many_sizes_are_all_kept():
    rows = [{"image_raw": noise(1 + i * 997 % 9000, seed=i).tobytes()} for i in range(700)]
    records.write_records("a.tfrecords", rows)
    run_import(user_files.job("a.tfrecords", "4x4", pipeline={"shuffle": "yes"}))
    (shard,) = Path("out").glob("*.tfrecords")
    assert sorted(records.read_records(shard)) == sorted(records.read_records("a.tfrecords"))
