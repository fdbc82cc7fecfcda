"""trainctl predict, against the same arithmetic in NumPy."""

import csv
import io
import json
import os
import pty
import signal
import wave
from pathlib import Path

import numpy as np
import pytest
import tifffile

from support import jobs, models, programs, records
from support.models import load, noise, save, write_idx


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return models.classifier(tmp_path_factory.mktemp("classifier"), range="-1 1", stddev=0.5)


@pytest.fixture(scope="module")
def restorer(tmp_path_factory):
    return models.restorer(tmp_path_factory.mktemp("restorer"))


@pytest.fixture(scope="module")
def regression(tmp_path_factory):
    folder = tmp_path_factory.mktemp("regression")
    rows = [f"{a},{b},{a + b},{100 * a}" for a in range(6) for b in range(6)]
    (folder / "train.csv").write_text("\n".join(["a,b,sum,price", *rows]))
    return models.train(
        folder,
        {"out": {"type": "dense", "units": 2}},
        data={"train": "train.csv"},
        input={"feature": "a, b", "shape": 2, "mean": 2, "stddev": 3},
        target={"feature": "sum, price", "shape": 2, "mean": "5 250", "stddev": "2 100"},
        train={"loss": "mse"},
    )


def predict(run_dir, *args, **options):
    return programs.trainctl("predict", "--run", run_dir, *args, **options)


def predict_json(run_dir, *args, **options):
    return programs.trainctl_json("predict", "--run", run_dir, *args, **options)


def rows_of(result):
    return list(csv.DictReader(io.StringIO(result.stdout, newline="")))


def files_in(folder):
    return sorted(str(p.relative_to(folder)) for p in Path(folder).rglob("*") if p.is_file())


def assert_classified(run_dir, rows, images):
    chances = models.softmax(models.dense(run_dir, "logits", (images / 255 * 2 - 1) / 0.5))
    assert [row["class"] for row in rows] == [models.CLASS_NAMES[i] for i in chances.argmax(1)]
    assert [float(row["probability"]) for row in rows] == pytest.approx(chances.max(1), abs=1e-5)


def assert_rounded(found, exact, top):
    assert found.shape == exact.shape
    assert np.abs(found - np.clip(exact, 0, top)).max() < 0.5 + top * 1e-5


def write_wav(path, samples, rate=8000):
    Path(path).parent.mkdir(exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(samples.astype("<i2").tobytes())


@pytest.mark.sanitize
def test_a_classifier_prints_class_names_in_order_and_ignores_junk(classifier):
    images, _ = jobs.quadrants(500, seed=3)
    names = [f'new/{i // 100}/é, "{i:03}".png' for i in range(len(images))]
    for name, image in zip(names, images):
        save(name, image[..., 0])
    for junk in (".DS_Store", "Thumbs.db", "._a.png", "README.txt"):
        Path("new", junk).write_text("junk")
    result = predict(classifier, "new")
    assert result.stdout.startswith("file,class,probability\n")
    assert result.stderr == ""
    assert [row["file"] for row in rows_of(result)] == names
    assert {row["class"] for row in rows_of(result)} == set(models.CLASS_NAMES)
    assert_classified(classifier, rows_of(result), images)

    report = predict_json(classifier, "new/Thumbs.db", *names[:3])
    assert (report["step"], report["errors"]) == (8, [])
    assert_classified(classifier, report["predictions"], images[:3])


def test_a_file_of_another_kind_in_a_folder_is_mentioned(classifier):
    save("in/a.png", noise((8, 8)))
    Path("in/film.mov").write_bytes(bytes(range(100)))
    result = predict(classifier, "in")
    assert len(rows_of(result)) == 1
    assert "film.mov: left out" in result.stderr


def test_a_file_name_is_never_a_spreadsheet_formula(classifier):
    save("=1+1.png", noise((8, 8)))
    assert rows_of(predict(classifier, "=1+1.png"))[0]["file"] == "./=1+1.png"


@pytest.mark.parametrize("fit", ["resize", "crop"])
def test_pictures_are_fitted_as_the_pipeline_fits_them(tmp_path, fit):
    run_dir = models.classifier(tmp_path, fit=fit, mean="auto", stddev="auto")
    picture = save("new/plain/a.jpg", noise((37, 50, 3)))
    (row,) = predict_json(run_dir, picture)["predictions"]
    Path("new/plain").rename(Path("new", row["class"]))
    loss = programs.trainctl_json("evaluate", "--run", run_dir, "--data", "new")["loss"]
    assert row["probability"] == pytest.approx(np.exp(-loss), rel=1e-6)


@pytest.mark.sanitize
def test_records_idx_items_and_pages_get_a_row_each(classifier):
    images, _ = jobs.quadrants(3, seed=4)
    png = save("one.png", images[2, ..., 0]).read_bytes()
    examples = [{"image_raw": data} for data in (images[0].tobytes(), images[1].tobytes(), png)]
    records.write_records("a.tfrecords", examples, "gzip")
    write_idx("images-idx3-ubyte", images[..., 0])
    tifffile.imwrite("stack.tif", images[..., 0], photometric="minisblack")
    rows = rows_of(predict(classifier, "a.tfrecords", "images-idx3-ubyte", "stack.tif"))
    assert [row["file"] for row in rows[::3]] == [
        "a.tfrecords:0",
        "images-idx3-ubyte:0",
        "stack.tif:1",
    ]
    assert_classified(classifier, rows, np.concatenate([images] * 3))


@pytest.mark.sanitize
def test_bad_files_are_named_and_the_rest_are_done(classifier):
    images, _ = jobs.quadrants(3, seed=5)
    good = save("in/a.png", images[0, ..., 0])
    Path("in/cut.png").write_bytes(good.read_bytes()[:60])
    Path("in/empty.png").touch()
    save("in/large.png", noise((9, 8)))
    Path("in/link.png").symlink_to("nowhere")
    Path("notes.txt").write_text("some notes\n")
    Path("hollow").mkdir()
    frames = [records.frame(records.example({"image_raw": image.tobytes()})) for image in images]
    damaged = frames[0][:-1] + bytes([frames[0][-1] ^ 1])
    other = records.frame(records.example({"pixels": b"x"}))
    Path("a.tfrecords").write_bytes(damaged + frames[1] + other + frames[2] + frames[0][:20])
    operands = ["missing.png", "in", "notes.txt", "hollow", "a.tfrecords"]
    result = predict(classifier, *operands, expect=65)
    assert_classified(classifier, rows_of(result), images)
    causes = [
        "missing.png: No such file",
        "in/cut.png: ",
        "in/empty.png: ",
        "in/large.png: expected 8x8x1, found 9x8x1; resize it, or train",
        "in/link.png: No such file",
        "notes.txt: holds text",
        "hollow: ",
        "a.tfrecords: record 0, offset 0: ",
        "features present: pixels",
        "a.tfrecords: record 4, ",
    ]
    report = predict_json(classifier, *operands, expect=65)
    assert len(report["predictions"]) == 3
    assert len(report["errors"]) == len(causes)
    for cause, error in zip(causes, report["errors"]):
        assert cause in error
        assert error in result.stderr


def test_a_file_that_is_bad_throughout_does_not_flood_the_log(classifier):
    records.write_records("a.tfrecords", [{"pixels": b"x"}] * 200)
    assert len(predict(classifier, "a.tfrecords", expect=65).stderr.splitlines()) < 25


@pytest.mark.sanitize
def test_a_table_gets_a_row_of_unscaled_outputs_per_row(regression):
    Path("tables").mkdir()
    Path("tables/new.csv").write_bytes(
        b"\xef\xbb\xbfTitle\r\nB;note;A\r\n1;x;2,5\r\n\r\nn/a;y;1\r\n-4;z;7\r\n"
    )
    expected = models.dense(regression, "out", (np.array([[2.5, 1], [7, -4]]) - 2) / 3)
    expected = expected * [2, 100] + [5, 250]
    result = predict(regression, "tables", expect=65)
    assert "new.csv: line 5" in result.stderr
    rows = rows_of(result)
    assert [row["file"] for row in rows] == ["tables/new.csv:1", "tables/new.csv:3"]
    found = [[float(row["sum"]), float(row["price"])] for row in rows]
    assert found == pytest.approx(expected, rel=1e-5)
    last = predict_json(regression, "tables/new.csv", expect=65)["predictions"][-1]
    assert (last["index"], last["outputs"]) == (3, pytest.approx(expected[1], rel=1e-5))


def test_a_table_without_an_input_column_is_refused(regression):
    Path("new.csv").write_text("a,c\n1,2\n")
    result = predict(regression, "new.csv", expect=65)
    assert result.stdout == ""
    assert "new.csv" in result.stderr


@pytest.mark.sanitize
def test_pictures_keep_their_stem_depth_and_folders(restorer):
    small, large = noise((16, 16)), noise((301, 530), 1)
    deep, real = noise((20, 33), 2, np.uint16, 65535), noise((5, 7), 3).astype(np.float32) / 200
    save("in/small.v2.BMP", small)
    save("in/day 1/large.png", large)
    save("in/day 1/x/deep.png", deep)
    save("in/png.tif", small, format="PNG")
    tifffile.imwrite("in/real.TIFF", real)
    report = predict_json(restorer, "in", "--out", "out")
    names = ["day 1/large.png", "day 1/x/deep.png", "png.png", "real.TIFF", "small.v2.png"]
    assert files_in("out") == names
    assert [row["output"] for row in report["predictions"]] == [f"out/{name}" for name in names]
    assert_rounded(load("out/small.v2.png"), models.blur(restorer, small / 255) * 255, 255)
    assert_rounded(load("out/day 1/large.png"), models.blur(restorer, large / 255) * 255, 255)
    exact = models.blur(restorer, deep / 65535) * 65535
    assert_rounded(load("out/day 1/x/deep.png"), exact, 65535)
    assert tifffile.imread("out/real.TIFF") == pytest.approx(models.blur(restorer, real), abs=1e-5)


def test_a_unet_takes_stacks_of_odd_sizes_and_twelve_bits_stay_twelve(tmp_path):
    run_dir = models.restorer(tmp_path, models.UNET, top=4095, full_scale=4095, range="-1 1")
    pages = [noise(shape, 1, np.uint16, 4095) for shape in ((515, 301), (16, 16), (1, 3))]
    pages[0][100:120] = 30000
    for page in pages:
        tifffile.imwrite("stack.tif", page, append=True, compression="zlib")
    predict(run_dir, "stack.tif", "--out", "out")
    with tifffile.TiffFile("out/stack.tif") as tiff:
        found = [page.asarray() for page in tiff.pages]
    assert [page.dtype for page in found] == [np.uint16] * 3
    assert found[0].max() == 4095
    for result, page in zip(found, pages):
        assert_rounded(result, (models.unet(run_dir, page / 4095 * 2 - 1) + 1) / 2 * 4095, 4095)


def test_colour_scaling_is_undone_channel_by_channel(tmp_path):
    for number in range(4):
        save(f"clean/{number}.png", noise((12, 12, 3), number))
    run_dir = models.train(
        tmp_path,
        {"mix": {"type": "conv2d", "filters": 3, "kernel": 3}},
        data={"train": "clean"},
        input={"shape": "8x8x3", "fit": "crop", "mean": "0.2 0.5 0.6", "stddev": "0.5 1 2"},
        target={"source": "input"},
        train={"loss": "l1"},
    )
    picture = noise((7, 700, 4))
    predict(run_dir, save("a.png", picture), "--out", "out")
    mean, stddev = np.array([0.2, 0.5, 0.6]), np.array([0.5, 1, 2])
    output = models.convolve(run_dir, "mix", (picture[..., :3] / 255 - mean) / stddev)
    assert_rounded(load("out/a.png"), (output * stddev + mean) * 255, 255)


@pytest.mark.sanitize
def test_a_stack_with_a_bad_page_leaves_no_file(restorer):
    pages = np.zeros((3, 16, 16), np.float32)
    Path("in").mkdir()
    tifffile.imwrite("in/b.tif", pages, photometric="minisblack")
    pages[1, 2, 3] = np.nan
    tifffile.imwrite("in/a.tif", pages, photometric="minisblack")
    assert "in/a.tif: page 2: " in predict(restorer, "in", "--out", "out", expect=65).stderr
    assert files_in("out") == ["b.tif"]
    assert tifffile.imread("out/b.tif").shape == pages.shape


def test_the_items_of_a_collection_become_a_folder_of_pictures(restorer):
    images = noise((2, 16, 16))
    write_idx("digits", images)
    predict(restorer, "digits", "--out", "out")
    assert files_in("out") == ["digits/000000.png", "digits/000001.png"]
    assert_rounded(load("out/digits/000001.png"), models.blur(restorer, images[1] / 255) * 255, 255)
    report = predict_json(restorer, "digits", "--out", "out", "--skip-existing")
    assert (report["predictions"], report["skipped_existing"]) == ([], 2)


def test_a_sound_model_writes_sound_of_any_length(tmp_path):
    for number in range(4):
        write_wav(f"clean/{number}.wav", noise(400, number, np.int16, 20000) - 10000)
    run_dir = models.train(
        tmp_path,
        {"filter": {"type": "conv2d", "filters": 1, "kernel": "1x5"}},
        data={"train": "clean"},
        input={"shape": "1x400x1", "sample_rate": 8000},
        target={"source": "input"},
        train={"loss": "mse"},
    )
    sounds = {size: noise(size, 9, np.int16, 20000) - 10000 for size in (30, 400, 150_001)}
    for size, sound in sounds.items():
        write_wav(f"in/{size}.wav", sound)
    write_wav("in/fast.wav", sounds[400], 44100)
    assert "fast.wav: recorded at 44100" in predict(run_dir, "in", "--out", "out", expect=65).stderr
    for size, sound in sounds.items():
        with wave.open(f"out/{size}.wav") as file:
            assert file.getparams()[:4] == (1, 2, 8000, size)
            found = np.frombuffer(file.readframes(size), "<i2")
        exact = models.convolve(run_dir, "filter", sound[None, :, None] / 32768) * 32768
        assert np.abs(found - exact.ravel()).max() < 2


def test_collisions_are_refused_before_anything_is_written(restorer):
    for name in ("in/0.png", "in/a.png", "in/a.jpg", "other/0.png"):
        save(name, noise((16, 16)))
    message = predict(restorer, "in", "--out", "out", expect=65).stderr
    assert "in/a.jpg and in/a.png would both be written to out/a.png" in message
    predict(restorer, "in/0.png", "other", "--out", "out", expect=65)
    assert not Path("out").exists()
    assert len(predict_json(restorer, "other", "other/0.png", "--out", "out")["predictions"]) == 1


@pytest.mark.parametrize("out", ["in", "./in/../in/", "link", "hard", "in/sub"])
def test_an_input_is_never_overwritten(restorer, out):
    save("in/a.png", noise((16, 16)))
    save("in/sub/a.png", noise((16, 16), 1))
    Path("link").symlink_to("in")
    Path("hard").mkdir()
    os.link("in/a.png", "hard/a.png")
    before = models.snapshot(".")
    assert "would overwrite the input" in predict(restorer, "in", "--out", out, expect=64).stderr
    assert models.snapshot(".") == before


def test_the_jobs_own_data_is_never_overwritten(restorer):
    save("0.png", noise((16, 16)))
    message = predict(restorer, "0.png", "--out", restorer.parent / "clean", expect=64).stderr
    assert "of the job's train data" in message


@pytest.mark.parametrize("out", ["out", "in/out"])
def test_skip_existing_does_only_what_is_missing(restorer, out):
    save("in/a.png", noise((16, 16)))
    predict(restorer, "in", "--out", out)
    Path(out, "a.png").write_text("mine")
    save("in/b.png", noise((16, 16)))
    assert "kept 1" in predict(restorer, "in", "--out", out, "--skip-existing").stderr
    assert files_in(out) == ["a.png", "b.png"]
    assert Path(out, "a.png").read_text() == "mine"


def test_usage_and_write_failures(restorer, classifier):
    picture = save("a.png", noise((8, 8)))
    assert "give --out DIR" in predict(restorer, picture, expect=64).stderr
    assert "not a folder" in predict(restorer, picture, "--out", picture, expect=64).stderr
    assert "--out has no use" in predict(classifier, picture, "--out", "out").stderr
    assert "no checkpoint" in predict(".", picture, expect=65).stderr
    Path("out/a.png").mkdir(parents=True)
    assert "out/a.png" in predict(restorer, picture, "--out", "out", expect=74).stderr
    assert files_in("out") == []


def test_a_terminal_shows_a_bar_and_an_interrupt_leaves_only_whole_files(restorer):
    first = save("in/0000.png", noise((300, 300)))
    for number in range(1, 3000):
        os.link(first, f"in/{number:04}.png")
    screen, terminal = pty.openpty()
    argv = programs.command("trainctl", "predict", "--run", restorer, "in", "--out", "out")
    process = programs.Process(argv, stderr=terminal)
    os.close(terminal)
    shown = b""
    while b"% predicting" not in shown:
        shown += os.read(screen, 1000)
    programs.wait_until(Path("out/0000.png").exists, "the first picture")
    process.send(signal.SIGINT)
    process.wait(-signal.SIGINT)
    os.close(screen)
    assert len({Path("out", name).read_bytes() for name in files_in("out")}) == 1
    assert all(name.endswith(".png") for name in files_in("out"))


@pytest.mark.parametrize("words", ["predict a.png --run", "predict a.png --checkpoint", "inspect"])
def test_a_checkpoint_that_is_pruned_while_it_is_opened_is_not_damage(job, run_dir, words):
    """A pipe in place of the newest index holds the reader while the next save is played out."""
    programs.train(job, run_dir, {"train.max_steps": 20})
    programs.train(job, "later", {"train.max_steps": 30})
    folder, later = run_dir / "checkpoints", Path("later/checkpoints")
    pruned = folder / "model.ckpt-20.index"
    pruned.unlink()
    os.mkfifo(pruned)
    save("a.png", noise((8, 8)))
    reader = programs.Process(programs.command("trainctl", *words.split(), run_dir, "--json"))
    with open(pruned, "wb"):
        for path in [*later.glob("model.ckpt-30.*"), later / "checkpoint"]:
            path.rename(folder / path.name)
        pruned.unlink()
    assert json.loads(reader.wait().stdout)["step"] == 30
    assert not reader.stderr


def test_it_works_while_the_job_saves_and_prunes(job, run_dir):
    settings = {"train.max_steps": "", "checkpoint.every": "1 step", "checkpoint.keep": 1}
    daemon = programs.Daemon(job, run_dir, settings)
    daemon.wait_for(lambda status: status["last_checkpoint"], "a checkpoint")
    picture = save("a.png", noise((8, 8)))
    steps = [predict_json(run_dir, picture)["step"] for _ in range(40)]
    daemon.stop()
    assert steps == sorted(steps)
    assert steps[0] < steps[-1]
