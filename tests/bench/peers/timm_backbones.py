"""timm's networks in PyTorch: channels last, fused AdamW, and one batch ready in memory.

timm_backbones.py save NETWORK FOLDER         random weights, as the hub stores them
timm_backbones.py train NETWORK BATCH SIDE    takes steps when asked to
"""

import functools
import itertools
import sys
from pathlib import Path

import timm
import torch
from torch.nn import functional

from bench.peers import common, pytorch

CLASSES = 10


def save(network, folder):
    torch.manual_seed(1)
    Path(folder).mkdir()
    timm.models.save_for_hf(timm.create_model(network), Path(folder), safe_serialization=True)


def prepare(network, batch, side, mode):
    layout = {"memory_format": torch.channels_last}
    model = timm.create_model(network, num_classes=CLASSES).to(**layout)
    pictures = torch.rand(int(batch), 3, int(side), int(side)).to(**layout)
    labels = torch.arange(int(batch)) % CLASSES
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    batches = itertools.repeat((pictures, labels))
    return pytorch.stepper(model, functional.cross_entropy, optimizer, batches, mode)


def train(*arguments):
    common.serve(functools.partial(prepare, *arguments))


if __name__ == "__main__":
    {"save": save, "train": train}[sys.argv[1]](*sys.argv[2:])
