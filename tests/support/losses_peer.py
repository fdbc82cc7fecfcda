"""Run by the Python that has PyTorch: for each case in a folder, a loss and its gradients."""

import sys
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional


def dice(logits, labels):
    known = labels != 255
    chances, truth = logits[known].softmax(1), functional.one_hot(labels[known], logits.shape[1])
    each = (2 * (chances * truth).sum(0) + 1) / (chances.sum(0) + truth.sum(0) + 1)
    return 1 - each[truth.sum(0) > 0].mean()


def loss_of(name, logits, targets, weights, smoothing):
    if name == "sigmoid_cross_entropy":
        smoothed = targets.double() * (1 - smoothing) + smoothing / 2
        return functional.binary_cross_entropy_with_logits(logits, smoothed, pos_weight=weights)
    logits, labels = logits.flatten(0, 2), targets.flatten().long()
    entropy = functional.cross_entropy(
        logits, labels, weights, ignore_index=255, label_smoothing=smoothing
    )
    return entropy * ("cross_entropy" in name) + dice(logits, labels) * ("dice" in name)


for path in Path(sys.argv[1]).glob("*/case.npz"):
    case = np.load(path)
    matrix, biases = (torch.tensor(case[key], requires_grad=True) for key in ("matrix", "biases"))
    logits = torch.tensor(case["inputs"]).double() @ matrix + biases
    name, targets = str(case["loss"]), torch.tensor(case["targets"])
    loss = loss_of(name, logits, targets, torch.tensor(case["weights"]), float(case["smoothing"]))
    loss.backward()
    plain = loss_of(name, logits, targets, None, 0.0).item()
    np.savez(
        path.with_name("torch"),
        loss=loss.item(),
        plain=plain,
        matrix=matrix.grad,
        biases=biases.grad,
    )
