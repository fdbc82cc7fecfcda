"""Classifiers from a few hundred photographs.

The data's folder has the ants and bees of PyTorch's tutorial in insects/{train,val}/CLASS, and the
magnetic tiles of Huang and others in tiles/{train,test}/KIND.
"""

import collections
import csv
import statistics
from pathlib import Path

from bench.quality_task import Task


def classifier_task(about, train, test, seed):
    def score(predict):
        hits = collections.defaultdict(list)
        for row in csv.DictReader(predict(test).splitlines()):
            kind = Path(row["file"]).parent.name
            hits[kind].append(row["class"] == kind)
        accuracy = sum(map(sum, hits.values())) / sum(map(len, hits.values()))
        balanced = statistics.mean(map(statistics.mean, hits.values()))
        return f"accuracy {accuracy:.3f}, balanced {balanced:.3f}"

    return Task(about, [train], score, seed)


def insects(data, _):
    return classifier_task("Ants and bees", data / "insects/train", data / "insects/val", 1)


def tiles(seed):
    def prepare(data, _):
        about = f"Magnetic tiles, seed {seed}"
        return classifier_task(about, data / "tiles/train", data / "tiles/test", seed)

    return prepare
