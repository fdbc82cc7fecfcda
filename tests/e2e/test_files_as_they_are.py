"""Pictures, sounds and folders that need a key, or some thought from `init`, to be read rightly."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from support import programs, user_files
from support.user_files import encoded, noise, write, write_wav
from support.written_jobs import JOB, init, unwrapped_job


def write_tiff(path, pixels, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, pixels, **{"photometric": "minisblack", **options})


def fill(*folders, count=10, shape=(8, 8), name="{}.png", kind="PNG"):
    """Pictures of noise, no two alike."""
    for folder in folders:
        for i in range(count):
            path = Path(folder, name.format(i))
            write(path, encoded(noise(*shape, seed=list(bytes(path))), kind))


def class_counts(report):
    splits = [report[name] for name in ("train", "validation", "test") if report[name]]
    return np.sum([split["class_counts"] for split in splits], axis=0).tolist()


def example_count(report):
    return sum(report[name]["examples"] for name in ("train", "validation", "test") if report[name])


@pytest.mark.parametrize(
    ("axes", "options"),
    [
        ("ZCYX", {"imagej": True}),
        ("ZCYX", {"imagej": True, "truncate": True}),
        ("ZCYX", {"ome": True}),
        ("CZYX", {"ome": True}),
        ("CZYX", {}),
    ],
)
def test_pages_as_channels(axes, options):
    stack = noise(4, 2, 5, 6, dtype=np.uint16)
    stored = stack if axes == "ZCYX" else stack.swapaxes(0, 1)
    write_tiff("data/a.tif", stored, metadata={"axes": axes}, **options)
    seen = user_files.seen("data", "5x6x2", data={"pages": "channels"})
    np.testing.assert_allclose(seen.inputs, stack.transpose(0, 2, 3, 1) / 65535, rtol=0, atol=1e-6)
    assert "pages = channels" not in seen.log
    seen = user_files.seen("data", "5x6x1")
    assert len(seen.inputs) == 8
    assert "a.tif: says that its pages are channels" in seen.log


def test_pages_that_nothing_describes_follow_the_shape():
    stack = noise(2, 5, 6)
    write_tiff("data/a.tif", stack, metadata=None)
    seen = user_files.seen("data", "5x6x2", data={"pages": "channels"})
    np.testing.assert_allclose(seen.inputs[0], stack.transpose(1, 2, 0) / 255, rtol=0, atol=1e-6)
    assert len(user_files.seen("data", "5x6x1", data={"pages": "channels"}).inputs) == 2


def test_channel_pages_from_init_to_predict():
    for i in range(12):
        path = f"data/{'ab'[i % 2]}/{i}.tif"
        write_tiff(path, noise(3, 8, 8, seed=i), imagej=True, metadata={"axes": "CYX"})
    keys, report = init("data")
    assert (keys["input.shape"], class_counts(report)) == ("8x8x3", [6, 6])
    programs.train(JOB, "run", {"train.max_steps": 2})
    assert programs.trainctl("predict", "--run", "run", "data/a/0.tif").stdout.count("0.tif") == 1


def test_a_result_keeps_its_channels_as_pages():
    write_tiff("data/a.tif", noise(4, 2, 5, 6), imagej=True, metadata={"axes": "ZCYX"})
    programs.trainerd("-c", user_files.job("data", "5x6x2", data={"pages": "channels"}))
    programs.trainctl("predict", "--run", "run", "data", "--out", "out")
    with tifffile.TiffFile("out/a.tif") as result:
        assert (result.series[0].axes, result.asarray().shape) == ("ZCYX", (4, 2, 5, 6))


@pytest.mark.parametrize(
    ("channels", "suffix", "varying", "only", "shape"),
    [
        (2, "tif", 12, False, "8x8x2"),
        (4, "tif", 12, False, "8x8x4"),
        (4, "png", 2, True, "8x8x4"),
        (2, "png", 12, True, "8x8x2"),
        (4, "png", 2, False, "8x8x3"),
        (4, "png", 0, False, "8x8x3"),
    ],
)
def test_init_keeps_a_last_channel_that_matters(channels, suffix, varying, only, shape):
    for i in range(12):
        pixels, path = noise(8, 8, channels, seed=i), f"data/{'ab'[i % 2]}/{i}.{suffix}"
        if i >= varying:
            pixels[..., -1] = 255
        elif only:
            pixels[..., :-1] = 0
        if suffix == "tif":
            write_tiff(path, pixels, planarconfig="contig")
        else:
            write(path, encoded(pixels))
    assert init("data")[0]["input.shape"] == shape
    assert ("Not used: the alpha" in JOB.read_text()) == (shape == "8x8x3" and varying > 0)


def write_marked(path, values, text):
    marked = values.copy()
    marked[:2, :2] = np.finfo(np.float32).min if "e+38" in text else float(text)
    write_tiff(path, marked, extratags=[(42113, "s", 0, text, True)])
    known = np.ones(values.shape, bool)
    known[:2, :2] = False
    return known


@pytest.mark.parametrize("text", ["-9999", "nan", "-3.40282e+38", "-0.1"])
def test_nodata_is_filled(text):
    values = noise(5, 6, dtype=np.float32)
    known = write_marked("data/a.tif", values, text)
    seen = user_files.seen("data", "5x6x1", data={"nodata": "fill"})
    right = np.where(known, values, values[known].mean())
    np.testing.assert_allclose(seen.inputs[0, ..., 0], right, rtol=0, atol=1e-6)


def test_init_leaves_nodata_out_of_its_figures():
    values = 100 + 200 * noise(10, 8, 8, dtype=np.float32)
    for i, picture in enumerate(values):
        known = write_marked(f"data/{i}.tif", picture, "-9999")
    keys, _ = init("data")
    assert (keys["data.nodata"], keys["input.range"]) == ("fill", "0 300")
    assert float(keys["input.mean"]) == pytest.approx(values[:, known].mean(), abs=0.01)
    assert float(keys["input.stddev"]) == pytest.approx(values[:, known].std(), abs=0.01)
    seen = user_files.seen("data", "8x8x1")
    assert seen.inputs.min() == -9999
    assert "says that -9999 marks missing data" in seen.log


@pytest.mark.parametrize(
    ("kind", "name", "shape"), [("WEBP", "{}.webp", (8, 8, 3)), ("PPM", "{}.pgm", (8, 8, 1))]
)
def test_init_takes_other_formats(kind, name, shape):
    fill("data/a", "data/b", shape=shape if shape[2] > 1 else shape[:2], name=name, kind=kind)
    keys, report = init("data")
    assert (report["input_shape"], class_counts(report)) == (list(shape), [10, 10])
    assert "data.on_error" not in keys


def tone(hertz, rate, seconds=0.1):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(rate * seconds)) / rate)


@pytest.mark.parametrize("rate", [4000, 44100])
def test_resampling(rate):
    too_high = tone(5000, rate) / 2 if rate > 10000 else 0
    write_wav("data/a.wav", np.rint(32768 * (tone(440, rate) + too_high)), rate)
    keys = {"sample_rate": 8000}
    assert "resample = yes" in user_files.refusal("data", "1x800x1", input=keys)
    seen = user_files.seen("data", "1x800x1", input={**keys, "resample": "yes"})
    np.testing.assert_allclose(seen.inputs.ravel()[200:600], tone(440, 8000)[200:600], atol=1e-3)


def test_init_resamples_to_the_commonest_rate():
    for i in range(16):
        rate = 8000 if i % 3 else 22050
        write_wav(f"data/{'ab'[i % 2]}/{i}.wav", 32768 * tone(300 + 50 * i, rate), rate)
    keys, report = init("data")
    assert (keys["input.shape"], keys["input.sample_rate"]) == ("1x800x1", "8000")
    assert (class_counts(report), report["warnings"]) == ([8, 8], 0)
    programs.train(JOB, "run", {"train.max_steps": 2})
    assert "0.wav" in programs.trainctl("predict", "--run", "run", "data/a/0.wav").stdout


@pytest.mark.parametrize(
    ("folders", "train"),
    [
        (["unpacked/{}"], "data/unpacked"),
        (["a/b/{}"], "data/a/b"),
        (["set/train/{}", "set/test/{}"], "data/set/train"),
        (["seg_train/seg_train/{}", "seg_test/seg_test/{}"], "data/seg_train/seg_train"),
    ],
)
def test_folders_that_wrap_the_classes(folders, train):
    fill(*(Path("data", folder.format(name)) for folder in folders for name in ("cat", "dog")))
    write("data/README.txt", b"notes")
    write("data/download.tar.gz", b"left over")
    keys, report = init("data")
    assert keys["data.train"] == str(Path(train).resolve())
    assert (report["classes"], class_counts(report)) == (["cat", "dog"], [10 * len(folders)] * 2)


@pytest.mark.parametrize(
    "names", [("test_tube", "toy_train"), ("freight train", "toy train"), ("test_tube", "train")]
)
def test_classes_that_are_named_like_splits(names):
    fill(*(Path("data", name) for name in names))
    _, report = init("data")
    assert (report["classes"], class_counts(report)) == (list(names), [10, 10])


def test_splits_that_share_their_other_words():
    fill("data/toy_train", "data/toy_test")
    assert init("data")[0]["data.test"].endswith("toy_test")


@pytest.mark.parametrize(
    ("small", "large", "pair"),
    [
        ("{:04}x2.png", "{:04}.png", "*x2 *"),
        ("img{}0@2x.png", "img{}0.png", "*@2x *"),
        ("{}x4d.png", "hr{}.png", "*x4d hr*"),
    ],
)
def test_pairs_with_an_ending(small, large, pair):
    fill("small", name=small)
    fill("large", name=large, shape=(16, 16))
    keys, report = init("small", "--targets", "large")
    assert (keys["data.pair"], keys["target.shape"], example_count(report)) == (pair, "16x16x1", 10)


@pytest.mark.parametrize("small", [(8, 8), (9, 8)])
def test_pairs_of_odd_sizes(small):
    fill("small", shape=small)
    fill("large", shape=(17, 17))
    keys, report = init("small", "--targets", "large")
    assert (keys["input.shape"], keys["target.shape"]) == ("8x8x1", "16x16x1")
    assert (example_count(report), report["warnings"]) == (10, 0)
    assert "lose their last row and column" in unwrapped_job()
    changes = {"data": {"train_targets": "large"}, "target": {"trim": "yes"}}
    changes["layer up"] = {"type": "upsample", "factor": 2}
    seen = user_files.seen("small", "8x8x1", target_shape="16x16x1", **changes)
    for values, folder, side in ((seen.inputs, "small", 8), (seen.targets, "large", 16)):
        right = np.array(Image.open(f"{folder}/0.png"))[:side, :side] / 255
        np.testing.assert_allclose(values[0, ..., 0], right, rtol=0, atol=1e-6)


def problems(**data):
    job = user_files.job("train", "8x8x1", classes=2, data=data)
    return [each["message"] for each in programs.trainctl_json("check", "-c", job)["problems"]]


def test_check_warns_of_copies_in_named_splits():
    fill("train/a", "train/b", "test/a", "test/b", "val/a")
    assert problems(test="test", validation="val") == []
    Image.open("train/a/3.png").save("test/b/other name.bmp")
    shutil.copy("test/a/1.png", "val/a/copy.png")
    assert [message.split(",")[0] for message in problems(test="test", validation="val")] == [
        "1 of 21 test pictures is also in the training data",
        "1 of 21 test pictures is also in the validation data",
    ]


def test_check_warns_of_copies_that_are_held_out():
    fill("train/a", "train/b")
    for path in list(Path("train").glob("*/*")):
        for copy in "xyz":
            shutil.copy(path, path.with_stem(path.stem + copy))
    [message] = problems(test_fraction=0.2)
    assert "also in the training data" in message
    assert "split_by = content" in message
    assert problems(test_fraction=0.2, split_by="content") == []


@pytest.mark.parametrize(("kind", "command"), [("zip", "unzip"), ("tar", "tar"), ("gztar", "tar")])
def test_archives_are_named(kind, command):
    fill("pictures", count=2)
    archive = shutil.make_archive("folder/data", kind, "pictures")
    for source in (archive, "folder", shutil.copy(archive, "download")):
        for message in (
            programs.trainctl("init", source, expect=65).stderr,
            user_files.refusal(source, "8x8x1"),
        ):
            assert f"archive; unpack it first, with `{command} " in message
