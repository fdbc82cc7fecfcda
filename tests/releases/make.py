"""Adds this release's run directories, on made-up data: `python -m releases.make` in tests/.

They are made once, at the release, and never again. tests/e2e/test_releases.py opens them.
"""

import csv
import io
import json
import os
import shutil
from pathlib import Path

import numpy as np

from support import events, jobs, programs, records
from support.sources import class_folders

WORKPLACE = Path("/tmp/trainerd-release")  # checkpoints hold their job's paths
SMALL = {
    "run": {"dir": "run", "kernels": "portable"},
    "summary": {"scalars": "1 step", "variables": "never", "activations": "never"}
    | {"images": "never", "trace": "never"},
}


def classifier():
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
    table = programs.trainctl("predict", "--run", "run", "test").stdout
    classes = [row["class"] for row in csv.DictReader(io.StringIO(table))]
    return {"test_data": ["test"], "classes": classes, "resume_with": {}}


def denoiser():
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
    return {"test_data": ["test.tfrecords"], "resume_with": {"pipeline.num_epochs": 4}}


def keep(make, folder):
    shutil.rmtree(WORKPLACE, ignore_errors=True)
    WORKPLACE.mkdir()
    os.chdir(WORKPLACE)
    expected = make()
    status = programs.trainctl_json("status", "--run", "run")
    result = programs.trainctl_json("evaluate", "--run", "run")
    shutil.copytree(WORKPLACE, folder)
    programs.train("job.conf", "run", expected["resume_with"])
    expected |= {
        "state": status["state"],
        "step": status["step"],
        "test_loss": result["loss"],
        "losses": events.scalars("run/train")["loss"],
    }
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    release = Path(__file__).resolve().parent / programs.trainerd("--version").stdout.split()[-1]
    with programs.cleaning_up():
        keep(classifier, release / "mid_run")
        keep(denoiser, release / "finished")
