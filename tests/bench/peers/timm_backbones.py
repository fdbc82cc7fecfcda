"""timm's networks in PyTorch: channels last, fused AdamW, and one batch ready in memory.

timm_backbones.py save NETWORK FOLDER                 random weights, as the hub stores them
timm_backbones.py train NETWORK BATCH SIDE SECONDS    prints steps per second
"""

import sys
from pathlib import Path

import timm
import torch
from torch.nn import functional

from bench.peers import common

CLASSES = 10


def save(network, folder):
    torch.manual_seed(1)
    Path(folder).mkdir()
    timm.models.save_for_hf(timm.create_model(network), Path(folder), safe_serialization=True)


def train(network, batch, side, seconds):
    torch.set_flush_denormal(True)
    layout = {"memory_format": torch.channels_last}
    model = timm.create_model(network, num_classes=CLASSES).to(**layout)
    pictures = torch.rand(int(batch), 3, int(side), int(side)).to(**layout)
    labels = torch.arange(int(batch)) % CLASSES
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

    def step():
        optimizer.zero_grad()
        functional.cross_entropy(model(pictures), labels).backward()
        optimizer.step()

    print(common.calls_per_second(step, float(seconds)))


if __name__ == "__main__":
    {"save": save, "train": train}[sys.argv[1]](*sys.argv[2:])
