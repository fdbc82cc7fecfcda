"""The job of test_adamw.py in PyTorch: from start.npz, inputs.npy and targets.npy to end.npz."""

import numpy as np
import torch
from torch.nn import functional

SCALES = {"conv": 0.25, "norm": 1, "hidden": 0, "logits": 2}

variables = {
    name: torch.tensor(values, requires_grad=True)
    for name, values in np.load("start.npz").items()
    if name.count("/") == 1
}


def forward(x):
    weights = variables["conv/weights"].permute(3, 2, 0, 1)
    x = functional.conv2d(x.permute(0, 3, 1, 2), weights, variables["conv/biases"], padding=1)
    gamma, beta = variables["norm/gamma"], variables["norm/beta"]
    x = functional.layer_norm(x.permute(0, 2, 3, 1), gamma.shape, gamma, beta, 1e-3).tanh()
    x = (x.flatten(1) @ variables["hidden/weights"] + variables["hidden/biases"]).tanh()
    return x @ variables["logits/weights"] + variables["logits/biases"]


groups = [
    {
        "params": [variable],
        "lr": 0.01 * SCALES[name.split("/")[0]],
        "weight_decay": 0.5 if name.endswith("/weights") else 0,
    }
    for name, variable in variables.items()
]
optimizer = torch.optim.AdamW(groups, eps=1e-3)
warmup = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(1, (step + 1) / 4))
inputs, targets = (torch.tensor(np.load(f"{name}.npy")) for name in ("inputs", "targets"))
end = {"loss": [], "gradient_norm": []}
for x, y in zip(inputs.chunk(20), targets.long().chunk(20)):
    optimizer.zero_grad()
    loss = functional.cross_entropy(forward(x), y, label_smoothing=0.1)
    loss.backward()
    end["loss"].append(loss.item())
    end["gradient_norm"].append(torch.nn.utils.clip_grad_norm_(variables.values(), 2).item())
    optimizer.step()
    warmup.step()

for name, variable in variables.items():
    end[name] = variable.detach().numpy()
    end[f"{name}/Adam"] = optimizer.state[variable]["exp_avg"].numpy()
    end[f"{name}/Adam_1"] = optimizer.state[variable]["exp_avg_sq"].numpy()
np.savez("end.npz", **end)
