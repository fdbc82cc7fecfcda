"""Folders of pictures and sounds: what belongs to them, classes, pairs and held-out files."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from support import programs, records, user_files
from support.user_files import flat_values, noise, write, write_flat, write_wav


def imported(job, out="out"):
    """The report of `trainctl import`, and for each split its (flat value, label) in order."""
    report = programs.trainctl_json("import", "-c", job, "--out", out)
    splits = {}
    for shard in sorted(Path(out).glob("*.tfrecords")):
        examples = [(e["image_raw"][0][0], e["label"][0]) for e in records.read_examples(shard)]
        splits.setdefault(shard.name.split("-")[0], []).extend(examples)
    return report, splits


def test_junk_is_neither_a_class_nor_an_example():
    write_flat("data/cat/1.png", 1)
    write_flat("data/dog/nested/2.BMP", 2)
    for folder in ("data", "data/cat"):
        for name in (".DS_Store", "Thumbs.db", "._1.png", "desktop.ini", "README", "README.md"):
            write(f"{folder}/{name}", b"\0\5\26\7 junk")
        write_flat(f"{folder}/__MACOSX/cat/1.png", 9)
        write_flat(f"{folder}/.ipynb_checkpoints/1-checkpoint.png", 9)
    write("data/docs/notes.txt", b"notes")
    write("data/labels.csv", b"file,label\n")
    os.symlink("..", "data/dog/loop")
    for source in ("data", "data/", "data/*", "data/*/*"):
        seen = user_files.seen(source, "4x4", classes=2)
        assert (flat_values(seen.inputs), seen.targets.tolist()) == ([1, 2], [0, 1])
        assert "left out" not in seen.log


def test_files_that_are_left_out_are_pointed_out():
    write_flat("data/cat/1.png", 1)
    write_flat("data/dog/2.png", 2)
    write_flat("data/loose.png", 3)
    write_flat("data/cat/3.sgi", 4)
    write("data/dog/2.NEF", Path(write_flat("preview.tif", 5)).read_bytes())
    seen = user_files.seen("data", "4x4", classes=2)
    assert flat_values(seen.inputs) == [1, 2]
    assert "data/loose.png: left out, as it is in no class's folder" in seen.log
    assert "3.sgi: left out, as it is no PNG, JPEG, TIFF, BMP, GIF, WebP or PNM pic" in seen.log
    assert "picture (and 1 more" in seen.log


def test_classes_are_numbered_in_byte_order_and_keep_their_names():
    names = ["10", "9", "Zebra", "apple, [ripe]", "crème brûlée"]
    for i, name in enumerate(names):
        write_flat(f"my data [1]/{name}/a b, é.png", i)
    report, splits = imported(user_files.job("my data [1]", "4x4", classes=5))
    assert report["classes"] == names
    assert splits["train"] == [(i, i) for i in range(5)]


def test_classes_keep_their_numbers_where_one_is_missing():
    for i, name in enumerate("abc"):
        write_flat(f"train/{name}/1.png", i)
    write_flat("test/c/1.png", 12)
    write_flat("validation/b/1.png", 21)
    job = user_files.job("train", "4x4", 3, data={"test": "test", "validation": "validation"})
    _, splits = imported(job)
    assert (splits["test"], splits["validation"]) == ([(12, 2)], [(21, 1)])

    write_flat("test/d/1.png", 13)
    result = programs.trainctl("import", "-c", job, "--out", "out", expect=65)
    assert 'test: the training data has no class "d"' in result.stderr


def test_names_match_however_their_accents_are_stored():
    joined, apart = "caf\u00e9", "cafe\u0301"
    write_flat("train/bar/1.png", 0)
    write_flat(f"train/{joined}/1.png", 1)
    write_flat(f"test/{apart}/1.png", 2)
    assert imported(user_files.job("train", "4x4", 2, data={"test": "test"}))[1]["test"] == [(2, 1)]
    write_flat(f"noisy/{joined}.png", 3)
    write_flat(f"clean/{apart}.png", 4)
    assert pairs("noisy", train_targets="clean")[0] == [(3, 4)]


def test_folders_that_cannot_serve_a_classifier():
    for name in "abc":
        write_flat(f"data/{name}/1.png", 1)
    write("notes/a.txt", b"notes")
    Path("empty").mkdir()
    assert "has 3 classes (a, b, c), but [target] classes = 2" in user_files.refusal(
        "data", "4x4", 2
    )
    assert "a subfolder for each class" in user_files.refusal("data/a", "4x4", 2)
    assert "only files like a.txt" in user_files.refusal("notes", "4x4", 2)
    assert "holds no files" in user_files.refusal("empty", "4x4", 2)
    assert "No such file" in user_files.refusal("absent", "4x4", 2)
    assert "no file matches" in user_files.refusal("data/*/*.jpg", "4x4", 2)


def test_skipping_names_and_counts_each_bad_file():
    write_flat("data/a/1.png", 1)
    write_flat("data/b/2.png", 2)
    write("data/a/cut.png", Path("data/a/1.png").read_bytes()[:40])
    os.symlink("nowhere", "data/b/link.png")
    seen = user_files.seen("data", "4x4", 2, data={"on_error": "skip"})
    assert flat_values(seen.inputs) == [1, 2]
    assert (seen.log.count("cut.png"), seen.log.count("link.png")) == (1, 1)
    assert json.loads(seen.process.stdout)["skipped_records"] == 2
    assert "cut.png: damaged PNG" in user_files.refusal("data", "4x4", 2)

    write("bad/a/1.png", b"")
    message = user_files.refusal("bad", "4x4", 2, data={"on_error": "skip"})
    assert "nothing in it can be read" in message


def test_new_files_never_move_old_ones_across_test_fraction():
    def divide(count):
        for i in range(count):
            write_flat(f"data/{i % 2}/{i}.png", i)
        _, splits = imported(user_files.job("data", "4x4", 2, data={"test_fraction": 0.25}))
        assert sorted(splits["train"] + splits["test"]) == [(i, i % 2) for i in range(count)]
        return set(splits["train"]), set(splits["test"])

    (train, test), (more_train, more_test) = divide(100), divide(240)
    assert train < more_train
    assert test < more_test
    assert 40 <= len(more_test) <= 80


def test_import_mixes_classes_unless_told_not_to():
    ordered = [(i, i // 100) for i in range(200)]
    for value, label in ordered:
        write_flat(f"data/{label}/{value:03}.png", value)
    assert imported(user_files.job("data", "4x4", 2))[1]["train"] == ordered
    mixed = imported(user_files.job("data", "4x4", 2, pipeline={"shuffle": "yes"}))[1]["train"]
    assert sorted(mixed) == ordered
    assert 15 <= sum(label for _, label in mixed[:50]) <= 35


def test_file_order_holds_across_shards():
    for i in range(40):
        write_flat(f"data/{i:02}.png", i, side=8)
    seen = user_files.seen("data", "4x4", input={"fit": "resize"}, pipeline={"num_threads": 3})
    assert flat_values(seen.inputs) == list(range(40))


def pairs(train, **data):
    seen = user_files.seen(train, "4x4", target_shape="4x4", data=data)
    return list(zip(flat_values(seen.inputs), flat_values(seen.targets))), seen.log


def test_pairs_match_by_name_whatever_the_extension():
    # a.c.png sorts after a.bmp and before a.tif, so positions differ on the two sides.
    for i, (noisy, clean) in enumerate([("a.bmp", "a.tif"), ("a.c.png", "a.c.png")]):
        write_flat(f"noisy/{noisy}", i)
        write_flat(f"clean/{clean}", 100 + i)
    write_flat("noisy/sub/a.png", 2)
    write_flat("clean/sub/a.PNG", 102)
    assert pairs("noisy", train_targets="clean")[0] == [(0, 100), (1, 101), (2, 102)]


@pytest.mark.parametrize("targets", ["data", None, "clean"])
def test_pairs_whose_names_differ(targets):
    for i in range(3):
        write_flat(f"data/{i}_noisy.png", i)
        write_flat(f"{targets or 'data'}/{i}_clean.tif", 100 + i)
    found, _ = pairs("data", train_targets=targets, pair="*_noisy *_clean")
    assert found == [(0, 100), (1, 101), (2, 102)]


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ("noisy/0.png", "noisy/0.png: has no partner: no target named 0"),
        ("clean/0.png", "clean/0.png: has no partner: no input named 0"),
        ("clean/2.bmp", "clean/2.bmp: cannot be paired, as 2.png has the same name"),
    ],
)
def test_a_file_without_one_partner_is_named(extra, cause):
    for i in (1, 2):
        write_flat(f"noisy/{i}.png", i)
        write_flat(f"clean/{i}.png", 100 + i)
    write_flat(extra, 50)
    assert cause in user_files.refusal("noisy", "4x4", None, "4x4", data={"train_targets": "clean"})
    found, log = pairs("noisy", train_targets="clean", on_error="skip")
    assert found == ([(1, 101)] if "2" in extra else [(1, 101), (2, 102)])
    assert cause in log


def test_pairs_to_crop_must_be_of_one_size():
    write_flat("noisy/a.png", 1, side=8)
    write_flat("clean/a.png", 1, side=9)
    options = {"data": {"train_targets": "clean"}, "input": {"fit": "crop"}}
    message = user_files.refusal("noisy", "4x4", None, "4x4", **options)
    assert "noisy/a.png: with " in message
    assert "clean/a.png: cannot crop an input of 8x8x1 and a target of 9x9x1 alike" in message


def test_a_smaller_target_is_the_middle_of_the_window():
    """As for a network with `valid` padding."""
    for side in ("noisy", "clean"):
        write(f"{side}/a.png", user_files.encoded(noise(9, 11)))
    options = {"data": {"train_targets": "clean"}, "input": {"fit": "crop", "crops": 5}}
    seen = user_files.seen("noisy", "6x6x1", None, "4x4x1", **options)
    assert len(seen.targets) == 5
    assert np.array_equal(seen.targets, seen.inputs[:, 1:-1, 1:-1])


def test_splits_that_would_be_classes_are_pointed_out():
    for name in ("Train/cat", "Train/dog", "val/cat"):
        write_flat(f"data/{name}/1.png", 1)
    assert 'data: its folders "Train" and "val" become' in user_files.seen("data", "4x4", 2).log
    for name in ("bus", "train"):
        write_flat(f"vehicles/{name}/1.png", 1)
    assert "become" not in user_files.seen("vehicles", "4x4", 2).log


def test_sounds_by_class():
    mono, stereo = noise(100, dtype=np.int16), noise(100, 2, dtype=np.int16, seed=1)
    write_wav("data/no/a.WAV", mono)
    write_wav("data/yes/b.wav", stereo)
    write_flat("data/yes/cover.jpg", 0)
    seen = user_files.seen("data", "1x100x1", 2, input={"sample_rate": 8000})
    expected = np.array([mono, stereo.mean(axis=1)]) / 32768
    np.testing.assert_allclose(seen.inputs.reshape(2, 100), expected, rtol=0, atol=1e-6)
    assert seen.targets.tolist() == [0, 1]


def test_sounds_of_another_length_or_rate():
    sound = noise(150, dtype=np.int16)
    write_wav("data/long.wav", sound)
    write_wav("data/short.wav", sound[:60])
    message = user_files.refusal("data", "1x100x1", input={"sample_rate": 8000})
    assert "long.wav: expected 100 samples, found 150" in message
    message = user_files.refusal("data", "1x150x1", input={"sample_rate": 16000})
    assert "long.wav: recorded at 8000 Hz, but sample_rate is 16000" in message
    seen = user_files.seen("data", "1x100x1", input={"sample_rate": 8000, "fit": "resize"})
    expected = np.array([sound[:100], np.pad(sound[:60], (0, 40))]) / 32768
    np.testing.assert_array_equal(seen.inputs.reshape(2, 100), expected)
