"""What the model in `run` answers, in a form that expected.json can hold."""

import wave

import numpy as np
import tifffile
from PIL import Image

from support import programs


def loss(*arguments, model=("--run", "run")):
    return programs.trainctl_json("evaluate", *model, *arguments)["loss"]


def _samples(path):
    if path.endswith(".wav"):
        with wave.open(path) as sound:
            return np.frombuffer(sound.readframes(sound.getnframes()), "<i2")
    if path.endswith(".tif"):
        return tifffile.imread(path)
    with Image.open(path) as picture:
        return np.asarray(picture)


def predictions(expected):
    """Those of `predict --json`, each with the samples of the file that it wrote, if any."""
    arguments = ["predict", "--run", "run", expected.get("inputs", expected["test_data"][0])]
    if expected.get("writes_files"):
        arguments += ["--out", "predicted"]
    found = programs.trainctl_json(*arguments)["predictions"]
    return [p | {"samples": _samples(p["output"]).tolist()} if "output" in p else p for p in found]
