"""timm_peer.py CASES.json: timm's answers, for the Python that has PyTorch.

A case names a model's `folder`, and gets its arrays in `out`. With `architecture`, the folder is
first filled with random weights.
"""

import json
import sys
from pathlib import Path

import numpy as np
import timm
import torch
from safetensors.torch import save_file


def noise(count, height, width, channels):
    """Smooth patches under fine grain, so that the pictures differ at every stride."""
    patches = torch.randn(count, channels, 4, 4)
    smooth = torch.nn.functional.interpolate(patches, (height, width), mode="bilinear")
    return smooth + 0.5 * torch.randn_like(smooth)


def channels_last(maps):
    return maps.permute(0, 2, 3, 1).numpy()


@torch.no_grad()
def save_random(architecture, folder, dtype, shape):
    """No tensor keeps its first value, so that none can be left out unnoticed."""
    model = timm.create_model(architecture, num_classes=2)
    for name, value in model.named_parameters():
        if value.ndim == 1:
            closes_branch = value.abs().max() < 1e-5 or name.endswith("bn3.weight")
            middle = 0 if name.endswith("bias") else 0.3 if closes_branch else 1
            value.uniform_(middle - 0.2, middle + 0.2)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
    model.train().forward_features(noise(4, *shape))
    for name, value in model.named_buffers():
        if name.endswith("running_var"):
            # Or a channel that hardly varied would magnify rounding errors.
            value.add_(value.mean())
    folder.mkdir()
    tensors = model.state_dict().items()
    save_file(
        {k: v.to(dtype) if v.is_floating_point() else v for k, v in tensors},
        folder / "model.safetensors",
    )
    config = {
        "architecture": architecture,
        "num_classes": 2,
        "pretrained_cfg": model.pretrained_cfg,
    }
    (folder / "config.json").write_text(json.dumps(config))


@torch.no_grad()
def features(model, shape):
    inputs = noise(1, *shape)
    maps = model.eval().forward_intermediates(inputs, intermediates_only=True)
    strides = [info["reduction"] for info in model.feature_info]
    return {
        "inputs": channels_last(inputs),
        "backbone": channels_last(model.forward_features(inputs)),
        **{f"backbone.{n}": channels_last(each) for n, each in zip(strides, maps, strict=True)},
    }


def train(model, shape, steps, batch_size, learning_rate, stored_statistics):
    """With momentum. The pooled features are the logits, so there is no head to share."""
    inputs = noise(steps * batch_size, *shape)
    labels = torch.randint(model.num_features, (len(inputs),))
    model.double().train(not stored_statistics)
    before = {name: value.clone() for name, value in model.state_dict().items()}
    optimizer = torch.optim.SGD(model.parameters(), learning_rate, momentum=0.9)
    losses = []
    for x, y in zip(inputs.double().split(batch_size), labels.split(batch_size)):
        loss = torch.nn.functional.cross_entropy(model.forward_features(x).mean((2, 3)), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    changes = {
        f"change:{name}": (value - before[name]).float().numpy()
        for name, value in model.state_dict().items()
        if value.is_floating_point() and not torch.equal(value, before[name])
    }
    arrays = {"inputs": channels_last(inputs), "labels": labels.numpy(), "losses": losses}
    return {**arrays, "classes": model.num_features, **changes}


def main():
    torch.set_num_threads(1)
    for case in json.loads(Path(sys.argv[1]).read_text()):
        torch.manual_seed(0)
        folder, shape = Path(case["folder"]), case["shape"]
        if case.get("architecture") and not folder.exists():
            save_random(case["architecture"], folder, getattr(torch, case["dtype"]), shape)
        model = timm.create_model(f"local-dir:{folder}", pretrained=True, in_chans=shape[2])
        arrays = train(model, shape, **case["train"]) if "train" in case else features(model, shape)
        np.savez(case["out"], **arrays)


main()
