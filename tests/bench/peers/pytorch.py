"""Steps per second of PyTorch: channels last, a fused optimizer, and batches ready in memory."""

import functools

import torch
from torch import nn
from torch.nn import functional

from bench import job_file
from bench.peers import common

LOSSES = {
    "softmax_cross_entropy": functional.cross_entropy,
    "mse": functional.mse_loss,
    "l1": functional.l1_loss,
}
OPTIMIZERS = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}
ACTIVATIONS = {
    "none": lambda x: x,
    "relu": torch.relu_,
    "leaky_relu": functools.partial(functional.leaky_relu_, negative_slope=0.2),
}


def operation(layer):
    """Padding is even on both sides: the same sizes and arithmetic as `same`, without a copy."""
    channels = layer.input_shape[-1], layer.shape[-1]
    window, stride, bias = layer.window, layer.stride, layer.has_bias
    match layer.type:
        case "dense":
            return nn.Linear(*layer.weight_shape, bias)
        case "conv2d":
            padding = [(side - 1) // 2 for side in window]
            return nn.Conv2d(*channels, window, stride, padding, bias=bias)
        case "conv2d_transpose":
            padding = [(side - stride + 1) // 2 for side in window]
            extra = [(side - stride) % 2 for side in window]
            return nn.ConvTranspose2d(*channels, window, stride, padding, extra, bias=bias)
        case "max_pool":
            return nn.MaxPool2d(window, stride)
        case "global_avg_pool":
            return lambda x: functional.adaptive_avg_pool2d(x, 1).flatten(1)
        case "dropout":
            return nn.Dropout(1 - layer.keep_probability)
        case "batch_norm":
            return nn.BatchNorm2d(channels[0])
        case "add":
            return torch.add
        case "concat":
            return lambda *inputs: torch.cat(inputs, 1)
    raise NotImplementedError(layer.type)


class Network(nn.Module):
    def __init__(self, job):
        super().__init__()
        self.layers = job_file.layers(job)
        self.operations = {layer.name: operation(layer) for layer in self.layers}
        self.owned = nn.ModuleList(o for o in self.operations.values() if isinstance(o, nn.Module))
        self.to(memory_format=torch.channels_last)

    def apply_layer(self, layer, x, *others):
        if layer.type == "dense" and x.ndim == 4:
            x = x.permute(0, 2, 3, 1).flatten(1)  # a view, as the channels are last
        return ACTIVATIONS[layer.activation](self.operations[layer.name](x, *others))

    def forward(self, x):
        return job_file.run_layers(self.layers, self.apply_layer, x)


def as_tensor(array):
    tensor = torch.from_numpy(array)
    return tensor.permute(0, 3, 1, 2) if tensor.ndim == 4 else tensor


def stepper(network, loss, optimizer, batches, mode):
    """`mode` is a precision, and then perhaps "compiled"."""
    torch.set_flush_denormal(True)

    def forward(inputs, targets):
        with torch.autocast("cpu", torch.bfloat16, enabled="bfloat16" in mode):
            return loss(network(inputs), targets)

    if "compiled" in mode:
        forward = torch.compile(forward)

    def step():
        optimizer.zero_grad()
        forward(*next(batches)).backward()
        optimizer.step()

    return step


def training_step(job, network, batches, mode):
    name, learning_rate = common.optimizer_of(job)
    optimizer = OPTIMIZERS[name](network.parameters(), learning_rate, fused=True)
    return stepper(network, LOSSES[job["train"]["loss"]], optimizer, batches, mode)


def prepare(job, folder, mode):
    batches = common.ready_batches(folder, job_file.batch_size(job), as_tensor)
    return training_step(job, Network(job), batches, mode)


if __name__ == "__main__":
    common.serve_job(prepare)
