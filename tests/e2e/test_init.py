"""`trainctl init`: each kind of source gives a job that check accepts, and that learns."""

import gzip
import os
import struct
import wave
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support import jobs, scenes
from support.programs import train, trainctl, trainctl_json
from support.records import write_records
from support.written_jobs import BRIEF, JOB, init, sign_folders


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def trained(steps):
    """The test scores after a run that is shorter than the job's own."""
    train(JOB, "run", {"train.max_steps": steps, "train.warmup_steps": steps // 10})
    return trainctl_json("status", "--run", "run")["test"]


def noisy_pairs(rng, count, noisy_name, clean_name, side=64):
    for i in range(count):
        noisy, clean = scenes.twelve_bit_pair(rng, side)
        scenes.save(noisy, noisy_name.format(i))
        scenes.save(clean, clean_name.format(i))


def test_photographs_of_many_sizes(rng):
    sign_folders("signs", rng, [40] * 4, lambda: rng.integers(56, 72, 2).tolist())
    Path("signs/README.txt").write_text("notes")
    keys, report = init("signs")
    assert (keys["input.shape"], keys["input.fit"]) == ("64x64x3", "resize")
    assert keys["augment.flip"] == "horizontal"
    assert "train.class_weights" not in keys
    assert report["classes"] == sorted(scenes.SIGNS) and not report["problems"]
    assert f"holds out {report['test']['examples']} " in JOB.read_text()
    assert trained(100)["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("folders", "roles"),
    [
        (["train", "test"], {"test": "test"}),
        (["Training", "val"], {"test": "val"}),
        (["train", "valid", "test_set"], {"validation": "valid", "test": "test_set"}),
    ],
)
def test_splits_are_found_by_name(rng, folders, roles):
    for folder in folders:
        sign_folders(f"data/{folder}", rng, [6, 6])
    keys, report = init("data")
    for split, folder in {"train": folders[0], **roles}.items():
        assert keys[f"data.{split}"] == str(Path("data", folder).resolve())
        assert report[split]["class_counts"] == [6, 6]


def test_a_class_may_be_named_train(rng):
    for name in "bus", "train":
        for i in range(8):
            scenes.save(scenes.sign(rng, 0, 16, 16), f"data/{name}/{i}.png")
    assert init("data")[1]["classes"] == ["bus", "train"]


def test_unlabelled_tests_are_left_out(rng):
    sign_folders("data/train", rng, [10, 10])
    scenes.save(scenes.sign(rng, 0, 24, 24), "data/test/1.png")
    keys, _ = init("data")
    assert "data.test_fraction" in keys and "Not used for testing" in JOB.read_text()


@pytest.mark.parametrize("rare", [5, 6, 7, 8])
def test_a_rare_class_is_weighted_and_on_both_sides(rng, rare):
    sign_folders("data", rng, [60, rare], lambda: (8, 8))
    keys, report = init("data")
    assert (keys["train.class_weights"], keys["evaluate.metric"]) == (
        "balanced",
        "balanced_accuracy",
    )
    assert report["train"]["class_counts"][1] > report["test"]["class_counts"][1] > 0


@pytest.mark.parametrize("difference", ["slant", "side"])
def test_no_flips_where_they_would_change_the_class(rng, difference):
    y, x = np.mgrid[:32, :32]
    for label in 0, 1:
        for i in range(20):
            stripes = np.sin(x + (y if label else -y) + rng.uniform(0, 7))
            pattern = stripes if difference == "slant" else (x < 16) == label
            values = 120 + 30 * pattern + rng.normal(0, 20, x.shape)
            scenes.save(scenes.as_picture(values), f"data/{label}/{i}.png")
    assert "augment.flip" not in init("data")[0]


def test_odd_names_stay_safe(rng):
    folder = os.fsdecode(b' a "b" ;c #d [e]* \\x41 \xc3\xa9 \xff\n[run]\nseed = x')
    for name in "x\n[train]\nl2 = 9", "é; #":
        for i in range(6):
            scenes.save(scenes.sign(rng, 0, 8, 8), Path(folder, name, f"{i}.png"))
    keys, report = init(folder)
    assert report["train"]["examples"] + report["test"]["examples"] == 12
    assert "run.seed" not in keys and "train.l2" not in keys
    assert trainctl_json("init", folder)["job"] == JOB.read_text()


@pytest.mark.parametrize("damage", [lambda data: data[:-200], lambda data: b"not a picture"])
def test_a_damaged_file_is_skipped_and_named(rng, damage):
    sign_folders("data", rng, [60, 60])
    victim = Path("data/square/9.png")  # the last, which is not in the sample
    victim.write_bytes(damage(victim.read_bytes()))
    keys, report = init("data")
    assert keys["data.on_error"] == "skip" and "9.png" in JOB.read_text()
    assert report["warnings"] == 1


def test_pairs_of_twelve_bits(rng):
    noisy_pairs(rng, 12, "noisy/{}.tif", "clean/{}.png", side=99)
    keys, _ = init("noisy", "--targets", "clean", *BRIEF)
    assert (keys["input.full_scale"], keys["input.fit"]) == ("4095", "crop")
    assert "data.pair" not in keys
    assert trained(100)["psnr"] > scenes.psnr(*scenes.twelve_bit_pair(rng, 99), 4095) + 4


@pytest.mark.parametrize(
    ("noisy", "clean", "args"),
    [
        ("a/scan_{}_iso6400.tif", "b/scan_{}_iso100.tif", ["a", "--targets", "b"]),
        ("a/short{}.tif", "b/long{}.tif", ["a", "--targets", "b"]),
        ("a/{} noisy.tif", "b/{} clean.tif", ["a", "--targets", "b"]),
        ("a/{}_noisy.tif", "a/{}_clean.tif", ["a"]),
        ("a/{}_noisy.tif", "a/{}.tif", ["a", "--targets", "a"]),
        ("a/noisy/{}.tif", "a/clean/{}.tif", ["a"]),
        ("a/train/input/{}.tif", "a/train/ground_truth/{}.tif", ["a"]),
        ("a/train_noisy/{}.tif", "a/train_clean/{}.tif", ["a"]),
    ],
)
def test_pairs_however_they_are_named(rng, noisy, clean, args):
    noisy_pairs(rng, 12, noisy, clean, side=16)
    _, report = init(*args, *BRIEF)
    assert report["train"]["examples"] + report["test"]["examples"] == 12
    assert not report["problems"]
    trainctl("batches", "-c", JOB, "--steps", 1, "--out", "seen")
    inputs, targets = (np.load(f"seen/{name}.npy") for name in ("inputs", "targets"))
    assert np.abs(np.diff(inputs, axis=1)).mean() > np.abs(np.diff(targets, axis=1)).mean()


@pytest.mark.parametrize("count", [1, 2, 3])
def test_very_few_pairs(rng, count):
    noisy_pairs(rng, count, "noisy/{}.tif", "clean/{}.tif")
    assert init("noisy", "--targets", "clean", *BRIEF)[1]["train"]["examples"] > 0


def test_targets_of_twice_the_size_and_another_depth(rng):
    for i in range(6):
        _, clean = scenes.twelve_bit_pair(rng, 128)
        scenes.save(clean[::2, ::2].copy(), f"small/{i}.png")
        scenes.save((clean >> 4).astype(np.uint8), f"large/{i}.png")
    keys, _ = init("small", "--targets", "large", *BRIEF)
    assert (keys["target.shape"], keys["target.full_scale"]) == ("48x48x1", "255")


def test_very_large_pictures_of_parts_keep_more_pixels():
    for name in "good", "dent", "scratch":
        scenes.save(Image.new("L", (3000, 2000)), f"parts/{name}/1.jpg")
    keys, _ = init("parts")
    assert (keys["input.shape"], keys["layer strongest.type"]) == ("304x304x1", "global_max_pool")


def test_a_plain_folder_gives_a_denoiser(rng):
    for i in range(10):
        scenes.save(scenes.as_picture(255 * scenes.cells(rng, 70 + i)), f"photos/{i}.png")
    keys, _ = init("photos", *BRIEF)
    assert (keys["target.source"], keys["augment.noise"]) == ("input", "25")
    assert trained(100)["psnr"] > 20 * np.log10(255 / 25) + 4


def test_a_stray_thumbnail_does_not_shrink_the_windows():
    for i, side in enumerate([2] + [200] * 9):
        scenes.save(Image.new("L", (side, side)), f"photos/{i}.png")
    keys, report = init("photos", *BRIEF)
    assert keys["input.shape"] == "48x48x1" and report["warnings"] == 1


def write_tone(path, rng, pitch, frames):
    values = np.sin(np.arange(frames) * pitch * rng.uniform(0.95, 1.05)) + rng.normal(
        0, 0.3, frames
    )
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with wave.open(path, "wb") as out:
        out.setparams((1, 2, 8000, 0, "NONE", ""))
        out.writeframes((values * 5000).astype("<i2").tobytes())


def test_sounds(rng):
    for name, pitch in ("low", 0.2), ("high", 0.5):
        for i in range(20):
            write_tone(f"sounds/{name}/{name}{i}.wav", rng, pitch, rng.integers(1500, 2500))
    keys, _ = init("sounds")
    assert (keys["input.sample_rate"], keys["input.fit"]) == ("8000", "resize")
    assert trained(60)["accuracy"] == 1
    assert init("sounds/low")[0]["target.source"] == "input"


@pytest.mark.parametrize("source", ["idx", "idx/train-images-idx3-ubyte.gz"])
def test_idx(source):
    Path("idx").mkdir()
    for name, count in ("train", 300), ("t10k", 80):
        images, labels = jobs.quadrants(count, seed=count)
        for kind, array in ("images-idx3", images[..., 0]), ("labels-idx1", labels):
            header = struct.pack(f">{array.ndim + 1}I", 0x800 + array.ndim, *array.shape)
            data = gzip.compress(header + array.astype(np.uint8).tobytes())
            Path(f"idx/{name}-{kind}-ubyte.gz").write_bytes(data)
    keys, report = init(source)
    assert report["test"]["examples"] == 80 and "augment.flip" not in keys
    assert trained(100)["accuracy"] > 0.95


def test_a_table_of_classes(rng):
    rows = ['Id,"length, cm",weight (g),note,species']
    for i in range(150):
        length, weight = rng.normal(i // 50 * 5), rng.normal(9000, 500)
        rows.append(f"{i},{length:.2f},{weight:.0f},seen,{'abc'[i // 50]}")
    Path("animals.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    keys, report = init("animals.csv")
    assert (keys["input.shape"], report["classes"]) == ("2", ["a", "b", "c"])
    assert trained(300)["accuracy"] > 0.9


def test_a_table_of_numbers(rng):
    area = rng.uniform(30, 200, 200)
    rows = [f"{3000 * a + 50000:.0f};{a:.1f}".replace(".", ",") for a in area]
    Path("flats.csv").write_text("\n".join(["Flats sold", "target;area", *rows]))
    keys, _ = init("flats.csv")
    assert (keys["input.feature"], keys["target.shape"]) == ("area", "1")
    assert trained(300)["loss"] < 0.01


@pytest.mark.parametrize(
    ("head", "row", "inputs"),
    [
        ('"length, mm",b,y', "{a},{b},{y}.5", r'"\x22length, mm\x22, b"'),
        ('"a";b;y', "{a},5;{b},5;{y},5", "a, b"),
        ('"Survey, 2024",,\na,b,y', "{a},{b},{y}.5", "a, b"),
        ("Survey, 2024\na;y", "{a},5;{y}", "a"),
        ("a,b,note,y", '{a},{b},"one; two",{y}.5', "a, b"),
        ("a,b,tags,y", "{a},{b},red;blue|green,{y}.5", "a, b"),
    ],
)
def test_a_tables_separator_is_found_among_quotes_and_other_marks(head, row, inputs):
    rows = (row.format(a=i % 7, b=i * i % 13, y=i) for i in range(100))
    Path("table.csv").write_text("\n".join([head, *rows]))
    keys, report = init("table.csv")
    assert (keys["input.feature"], keys["target.feature"]) == (inputs, "y")
    assert sum(report[split]["examples"] for split in ("train", "validation", "test")) == 100


def write_targets(name, values):
    rows = (f"{i % 7},{i},{values[i % len(values)]}" for i in range(200))
    Path("table.csv").write_text("\n".join([f"a,b,{name}", *rows]))


@pytest.mark.parametrize("labels", [["0", "1", "2", "3+"], ["1", "10", "2", "other"]])
def test_a_common_word_among_numbered_classes_is_a_class(labels):
    write_targets("label", labels)
    assert init("table.csv")[1]["classes"] == labels


def test_a_mark_for_a_missing_label_is_no_class():
    write_targets("label", ["0", "1", "2", "NA"])
    assert init("table.csv")[0]["target.classes"] == "3"


@pytest.mark.parametrize("form", ["{}%", "€{}", '"$1,{:03}"', "{} kg"])
def test_targets_with_a_unit_are_not_taken_for_classes(form):
    write_targets("y", [form.format(i) for i in range(50)])
    assert "a unit or a thousands separator" in trainctl("init", "table.csv", expect=65).stderr


def test_sorted_shards_of_jpegs_with_labels_from_one(rng):
    def row(label):
        return {
            "image/encoded": scenes.encode(scenes.sign(rng, label - 1, 16, 20)),
            "image/format": "jpeg",
            "image/height": 16,
            "image/class/label": label,
            "image/class/text": scenes.SIGNS[label - 1],
        }

    write_records("old/signs_train_00000-of-00002", [row(1 + i // 400) for i in range(800)])
    write_records("old/signs_train_00001-of-00002", [row(3 + i // 400) for i in range(800)])
    write_records("old/signs_validation_00000-of-00001", [row(1 + i % 4) for i in range(80)])
    Path("old/labels.txt").write_text("\n".join(scenes.SIGNS))
    keys, report = init("old")
    assert (keys["input.feature"], keys["target.feature"]) == ("image/encoded", "image/class/label")
    counts = np.add(report["train"]["class_counts"], report["validation"]["class_counts"])
    assert counts.tolist() == [0, 400, 400, 400, 400]
    assert not any("sorted" in problem["message"] for problem in report["problems"])
    assert init("old/signs_train_*")[0]["target.classes"] == "5"
    assert trained(150)["accuracy"] > 0.85


@pytest.mark.parametrize(
    ("shape", "store", "raw_type", "stated"),
    [
        ((28, 28, 1), lambda a: a.tobytes(), None, False),
        ((32, 32, 3), lambda a: a.tobytes(), None, False),
        ((48, 64, 3), lambda a: a.tobytes(), None, False),  # as many as 96x96x1
        ((24, 40, 1), lambda a: a.tobytes(), None, True),
        ((28, 28, 1), lambda a: (a / np.float32(255)).tobytes(), "float32", False),
        ((28, 28, 1), lambda a: (a / 255).tobytes(), "float64", False),
        ((20, 30, 3), lambda a: a.astype("f4").tobytes(), "float32", True),
        ((32, 32, 1), lambda a: (a.astype("u2") * 15).tobytes(), "uint16", False),
        ((28, 28, 1), lambda a: a / 255, None, False),
        ((16, 16, 3), lambda a: a.astype(int), None, False),
    ],
)
def test_raw_pictures_are_recognised(rng, shape, store, raw_type, stated):
    def row(label):
        picture = scenes.sign(rng, label, *shape[:2]).convert("RGB" if shape[2] == 3 else "L")
        sizes = dict(zip(("height", "width", "depth"), shape)) if stated else {}
        return {"data": store(np.asarray(picture)), "id": 5, "y": label, **sizes}

    write_records("data.tfrecords", [row(i % 3) for i in range(30)], "gzip")
    keys, report = init("data.tfrecords")
    assert report["input_shape"] == list(shape)
    assert (keys.get("input.raw_type"), keys["target.classes"]) == (raw_type, "3")


@pytest.mark.parametrize(
    "label", [float, lambda y: np.eye(4)[y], lambda y: np.eye(4, dtype=int)[y], np.int32.tobytes]
)
def test_labels_in_any_form(label):
    images, labels = jobs.quadrants(60)
    pairs = zip(images, labels.astype(np.int32))
    write_records("a.tfrecords", [{"image": x.tobytes(), "label": label(y)} for x, y in pairs])
    _, report = init("a.tfrecords")
    assert np.add(*(report[s]["class_counts"] for s in ("train", "test"))).tolist() == [15] * 4


def test_measurements_that_are_named_like_a_size(rng):
    rows = [{"length, width": rng.random(2), "species": i % 3} for i in range(60)]
    write_records("iris.tfrecords", rows)
    assert "feature = length, width" in trainctl("init", "iris.tfrecords").stdout


def test_a_class_that_is_lost_to_bad_records_is_explained():
    rows = [{"x": np.zeros(4 + i % 2), "label": i % 2} for i in range(60)]
    write_records("a.tfrecords", rows)
    log = trainctl("init", "a.tfrecords", expect=65).stderr
    assert "only one of its classes can be used" in log
    assert "record 1, " in log


def test_records_of_numbers(rng):
    rows = [{"x": x, "y": np.array([x[0] * 40 + 7.5, x[1]])} for x in rng.normal(size=(200, 5))]
    write_records("a.tfrecords", rows)
    keys, _ = init("a.tfrecords")
    assert (keys["input.shape"], keys["target.shape"]) == ("5", "2")
    assert trained(300)["loss"] < 0.05


@pytest.mark.parametrize(
    "store", [np.ndarray.tobytes, lambda a: scenes.encode(Image.fromarray(a), "PNG")]
)
def test_records_of_pairs(rng, store):
    pairs = (scenes.twelve_bit_pair(rng, 32) for _ in range(20))
    write_records("a.tfrecords", [{"clean": store(c), "noisy": store(n)} for n, c in pairs])
    keys, _ = init("a.tfrecords")
    assert (keys["input.feature"], keys["target.shape"]) == ("noisy", "32x32x1")
    assert keys["input.full_scale"] == "4095"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: None, "No such file"),
        (lambda: Path("data").mkdir(), "holds no files"),
        (lambda: Path("data").write_text('a,y\n"1,200",0\n950,1\n'), "give --decimal-mark"),
        (lambda: Path("data").write_text("name,kind\nx,a\ny,b\n"), "no column of numbers"),
        (lambda: write_records("data", [{"image": bytes(64), "label": 1}] * 9), "of one class"),
        (lambda: write_records("data", [{"image": bytes(64), "label": "cat"}]), "labels are text"),
    ],
)
def test_refusals_name_the_cause(make, cause):
    make()
    result = trainctl("init", "data", expect=65)
    assert cause in result.stderr and result.stdout == ""
