"""The runs that a release keeps, on made-up data.

Each function leaves job.conf, its data and `run` in the current folder. It returns the arguments of
`evaluate --data`, and the settings with which the run goes on. A feature that changes what a run
stores, or how its data is read, gets a run here.
"""

from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from support import jobs, programs, records, user_files
from support.sources import class_folders
from support.user_files import encoded, noise, write

SMALL = {
    "run": {"dir": "run", "kernels": "portable"},
    "summary": {"scalars": "1 step", "variables": "never", "activations": "never"}
    | {"images": "never", "trace": "never"},
}


def finish(sections, *test_data, **more):
    """Ends in the middle of a pass, so that a run which began a new one would see other batches."""
    common = SMALL | {
        "pipeline": {"batch_size": 2, "min_after_dequeue": 3},
        "train": {"learning_rate": 0.02, "max_steps": 3},
        "checkpoint": {"keep": 1},
    }
    merged = {name: common.get(name, {}) | sections.get(name, {}) for name in common | sections}
    jobs.write_job("job.conf", merged)
    programs.trainerd("-c", "job.conf")
    return {"test_data": test_data, "resume_with": {"train.max_steps": 16}, **more}


def mid_run():
    """Imported folders; stopped on its way, after changes by `trainctl set`."""
    class_folders("train", *jobs.quadrants(20, seed=1))
    class_folders("test", *jobs.quadrants(8, seed=2))
    sections = SMALL | {
        "data": {"train": "train", "test": "test"},
        "input": {"shape": "8x8x1", "mean": "auto", "stddev": "auto"},
        "target": {"classes": jobs.CLASSES},
        "augment": {"noise": 10, "shift": 1},
        "pipeline": {"batch_size": 4, "min_after_dequeue": 15},
        "layer conv": {"type": "conv2d", "filters": 3, "kernel": 3, "bias": "no"},
        "layer norm": {"type": "batch_norm", "activation": "tanh", "decay": 0.5},
        "layer pool": {"type": "avg_pool", "size": 2},
        "layer dropout": {"type": "dropout", "keep_probability": 0.8},
        "layer logits": {"type": "dense", "units": jobs.CLASSES},
        "train": {"loss": "softmax_cross_entropy", "learning_rate": 0.02, "moving_average": 0.9}
        | {"class_weights": "balanced"},
        "checkpoint": {"every": "1 step", "keep": 1},  # which also slows it enough to stop it early
    }
    jobs.write_job("job.conf", sections)
    daemon = programs.Daemon("job.conf", "run")
    daemon.wait_for_step(7)
    daemon.ctl("pause")
    daemon.ctl("set", "train.learning_rate=0.01")
    daemon.ctl("set", f"train.max_steps={daemon.status()['step'] + 20}")
    daemon.stop()
    return {"test_data": ["test"], "resume_with": {}}


def finished():
    """Compressed shards of records; finished, with its queue drained."""
    images, _ = jobs.quadrants(18, seed=3)
    for name, part in zip(("train-0", "train-1", "test"), np.split(images, 3)):
        records.write_records(f"{name}.tfrecords", ({"x": x.tobytes()} for x in part), "gzip")
    sections = SMALL | {
        "data": {"train": "train-*.tfrecords", "test": "test.tfrecords"},
        "input": {"feature": "x", "shape": "8x8x1", "range": "-0.5 0.5"},
        "target": {"source": "input"},
        "augment": {"noise": 25, "flip": "both", "rotate90": "yes"},
        "pipeline": {"batch_size": 3, "min_after_dequeue": 5, "num_epochs": 2},
        "layer down": {"type": "conv2d", "filters": 4, "kernel": 3, "stride": 2},
        "layer up": {"type": "conv2d_transpose", "filters": 1, "kernel": 2, "stride": 2},
        "layer sum": {"type": "add", "from": "input up"},
        "train": {"loss": "mse", "optimizer": "momentum", "learning_rate": 0.05},
    }
    jobs.write_job("job.conf", sections)
    programs.trainerd("-c", "job.conf")
    more = {"pipeline.num_epochs": 4}
    return {"test_data": ["test.tfrecords"], "resume_with": more, "writes_files": True}


def resized_photos():
    """Class folders of pictures in several formats and sizes, with test data held out by name."""
    turned = Image.Exif()
    turned[0x0112] = 6
    formats = [
        ("jpg", "JPEG", 3, {}),
        ("JPG", "JPEG", 3, {"subsampling": 0, "progressive": True}),
        ("jpeg", "JPEG", 3, {"exif": turned}),
        ("jpg", "JPEG", 1, {}),
        ("png", "PNG", 4, {}),
        ("bmp", "BMP", 3, {}),
    ]
    for number in range(15):
        extension, kind, channels, options = formats[number % len(formats)]
        pixels = noise(5 + number, 19 - number, channels, seed=number).squeeze()
        name = ("Zebra", "apple/green", "bent nail")[number // 5]
        write(f"photos/{name}/{number}.{extension}", encoded(pixels, kind, **options))
    sections = {
        "data": {"train": "photos", "test_fraction": 0.3},
        "input": {"shape": "8x8x3", "fit": "resize", "mean": "auto", "stddev": "auto"},
        "target": {"classes": 3},
        "augment": {"flip": "horizontal"},
        "layer conv": {"type": "conv2d", "filters": 3, "kernel": 3, "activation": "relu"},
        "layer both": {"type": "concat", "from": "input conv"},
        "layer pool": {"type": "max_pool", "size": 2},
        "layer mean": {"type": "global_avg_pool"},
        "layer logits": {"type": "dense", "units": 3},
        "train": {"schedule": "cosine", "decay_steps": 20, "warmup_steps": 5}
        | {"class_weights": "1 2 0.5", "l2": 0.01},
    }
    return finish(sections, "photos")


def cropped_pairs():
    """Windows of 12-bit TIFF stacks, paired across folders, with validation data."""
    for seed, name in enumerate(("train/a", "train/b", "train/deep/c", "held/d")):
        clean = noise(1 + seed % 2, 9 + seed, 12, dtype=np.uint16, seed=seed) >> 5
        noisy = clean + (noise(*clean.shape, dtype=np.uint16) >> 7)
        for side, stack in (("noisy", noisy), ("clean", clean)):
            path = write(f"{side}/{name}.tif", b"")
            tifffile.imwrite(path, stack, photometric="minisblack", compression="zlib")
    sections = {
        "data": {"train": "noisy/train", "train_targets": "clean/train"}
        | {"validation": "noisy/held", "validation_targets": "clean/held"},
        "input": {"shape": "6x6x1", "fit": "crop", "crops": 2, "full_scale": 4095},
        "target": {"shape": "6x6x1"},
        "augment": {"flip": "vertical", "rotate90": "yes"},
        "layer conv": {"type": "conv2d", "filters": 2, "kernel": 3, "activation": "leaky_relu"},
        "layer out": {"type": "conv2d", "filters": 1, "kernel": 1, "activation": "sigmoid"},
        "train": {"loss": "l1", "schedule": "exponential", "decay_steps": 5, "decay_rate": 0.5},
        "evaluate": {"every": "2 steps", "metric": "psnr"},
    }
    return finish(sections, "noisy/held", "--targets", "clean/held", writes_files=True)


def named_pairs():
    """Partners in one folder, with test data held out, and a bad file that is passed over."""
    for number in range(12):
        write(f"scans/{number}_in.png", encoded(noise(4, 4, seed=number)))
        write(f"scans/{number}_out.png", encoded(noise(8, 8, seed=number)))
    write("new/0_in.png", Path("scans/0_in.png").read_bytes())
    write("new/0_out.png", Path("scans/0_out.png").read_bytes())
    write("scans/cut_in.png", Path("scans/0_in.png").read_bytes()[:50])
    write("scans/cut_out.png", Path("scans/0_out.png").read_bytes())
    sections = {
        "data": {"train": "scans", "pair": "*_in *_out", "test_fraction": 0.3, "on_error": "skip"},
        "input": {"shape": "4x4x1"},
        "target": {"shape": "8x8x1"},
        "layer up": {"type": "conv2d_transpose", "filters": 1, "kernel": 3, "stride": 2},
    }
    return finish(sections, "new", writes_files=True, inputs="new/0_in.png", warns_of="cut_in.png")


def cropped_jpeg():
    """Windows of a JPEG so large that it is stored recoded, and of small ones that are not."""
    large = Image.fromarray(noise(6, 6, 3)).resize((640, 560), Image.Resampling.BICUBIC)
    write("photos/large.jpg", encoded(large, "JPEG", quality=30, optimize=True))
    for seed, name in enumerate(("photos/a", "photos/b", "photos/c", "test/d")):
        write(f"{name}.jpg", encoded(noise(9, 10, 3, seed=seed), "JPEG"))
    sections = {
        "data": {"train": "photos", "test": "test"},
        "input": {"shape": "8x8x3", "fit": "crop", "crops": 3},
        "target": {"source": "input"},
        "augment": {"noise": 15},
        "layer out": {"type": "conv2d", "filters": 3, "kernel": 1},
    }
    return finish(sections, "test", writes_files=True)


def sound_classes():
    """Class folders of mono and stereo sounds, which are cut or padded."""
    for number in range(10):
        samples = noise(20 + 3 * number, 1 + number % 2, dtype=np.int16, seed=number)
        user_files.write_wav(f"sounds/{('hum', 'knock')[number // 5]}/{number}.wav", samples)
    sections = {
        "data": {"train": "sounds", "test_fraction": 0.3},
        "input": {"shape": "1x32x1", "sample_rate": 8000, "fit": "resize"},
        "target": {"classes": 2},
        "layer conv": {"type": "conv2d", "filters": 2, "kernel": "1x5", "padding": "valid"},
        "layer pool": {"type": "max_pool", "size": "1x4", "activation": "relu"},
        "layer logits": {"type": "dense", "units": 2},
    }
    return finish(sections, "sounds")


def cropped_sounds():
    """Windows of sounds, which are their own targets."""
    for seed, name in enumerate([*(f"train/{number}" for number in range(7)), "test/0"]):
        user_files.write_wav(f"{name}.wav", noise(12 + 5 * seed, dtype=np.int16, seed=seed) // 4)
    sections = {
        "data": {"train": "train", "test": "test"},
        "input": {"shape": "1x16x1", "sample_rate": 8000, "fit": "crop"},
        "target": {"source": "input"},
        "augment": {"noise": 5},
        "layer out": {"type": "conv2d", "filters": 1, "kernel": "1x3"},
    }
    return finish(sections, "test", writes_files=True)


def table_classes():
    """A CSV file with named classes of unequal sizes, and test data held out by its values."""
    rows = (
        f"{number},{length:.2f},{span * 50:.1f},{('wasp', 'Bee', 'wasp', 'fly')[number % 4]}\n"
        for number, (length, span) in enumerate(noise(20, 2, dtype=np.float32))
    )
    write("insects.csv", "".join(["id,Length,wing span,species\n", *rows]).encode())
    sections = {
        "data": {"train": "insects.csv", "test_fraction": 0.3},
        "input": {"feature": "length, wing span", "shape": 2, "mean": "auto", "stddev": "auto"},
        "target": {"feature": "species", "classes": 3},
        "layer hidden": {"type": "dense", "units": 4, "activation": "relu"},
        "layer logits": {"type": "dense", "units": 3},
        "train": {"class_weights": "balanced", "schedule": "cosine", "decay_steps": 16},
    }
    return finish(sections, "insects.csv")


def table_values():
    """CSV files as a German spreadsheet saves them, read in order, with scaled targets."""
    for name, count in (("train", 11), ("test", 3)):
        values = noise(count, 3, dtype=np.float32, seed=count) * 90
        rows = (";".join(f"{value:.1f}" for value in row).replace(".", ",") for row in values)
        write(f"{name}.csv", "\r\n".join(["Größe;Preis;Miete", *rows, ""]).encode("cp1252"))
    sections = {
        "data": {"train": "train.csv", "test": "test.csv"},
        "input": {"feature": "Größe", "shape": 1, "mean": 45, "stddev": 25},
        "target": {"feature": "Preis, Miete", "shape": 2, "mean": "auto", "stddev": "auto"},
        "pipeline": {"shuffle": "no", "min_after_dequeue": None},
        "layer out": {"type": "dense", "units": 2},
        "train": {"optimizer": "sgd", "weight_init": "truncated_normal", "bias_init": 0.1},
    }
    return finish(sections, "test.csv")


def linear_classifier(data, **sections):
    return sections | {
        "data": data,
        "input": {"shape": "8x8x1"},
        "target": {"classes": jobs.CLASSES},
        "layer pool": {"type": "avg_pool", "size": 4},
        "layer logits": {"type": "dense", "units": jobs.CLASSES},
    }


def idx():
    """IDX files, with test data held out by their values."""
    images, labels = jobs.quadrants(16, seed=4)
    user_files.write_idx("images-idx3-ubyte.gz", images[..., 0])
    user_files.write_idx("labels-idx1-ubyte.gz", labels.astype(np.uint8))
    data = {"train": "images-idx3-ubyte.gz", "test_fraction": 0.3}
    return finish(linear_classifier(data), data["train"])


def held_out_records():
    """Records, which are imported only to hold out test data."""
    jobs.write_labelled("all.tfrecords", *jobs.quadrants(16, seed=5))
    data = {"train": "all.tfrecords", "test_fraction": 0.3}
    return finish(linear_classifier(data), data["train"])


def retrained():
    """With `start = auto`, which has started afresh once, for new pictures."""
    sections = linear_classifier({"train": "train", "test": "test"}, run={"start": "auto"})
    class_folders("train", *jobs.quadrants(8, seed=6))
    class_folders("test", *jobs.quadrants(4, seed=7))
    finish(sections)
    class_folders("train", *jobs.quadrants(3, seed=8), first=8)
    expected = finish(sections, "test")
    assert Path("run/previous/1").exists()
    expected["resume_with"]["run.start"] = "resume"
    return expected


ALL = [
    mid_run,
    finished,
    resized_photos,
    cropped_pairs,
    named_pairs,
    cropped_jpeg,
    sound_classes,
    cropped_sounds,
    table_classes,
    table_values,
    idx,
    held_out_records,
    retrained,
]
