"""Job files as dicts of sections, and the network that one describes. The peers use this too."""

import configparser
import dataclasses
import math


def read_job(path):
    parser = configparser.ConfigParser(inline_comment_prefixes=";#", interpolation=None)
    parser.read(path)
    return {name: dict(parser[name]) for name in parser.sections()}


def changed(job, **changes):
    """A copy with keys added to its sections. A value of None removes a key."""
    merged = {name: job.get(name, {}) | changes.get(name, {}) for name in job | changes}
    return {name: {k: v for k, v in keys.items() if v is not None} for name, keys in merged.items()}


def in_precision(job, precision):
    return changed(job, train={"precision": None if precision == "float32" else precision})


def precision_of(job):
    return job["train"].get("precision", "float32")


def sizes(text):
    return tuple(int(size) for size in text.split("x"))


def input_shape(job):
    return sizes(job["input"]["shape"])


def batch_size(job):
    return int(job["pipeline"]["batch_size"])


def is_classifier(job):
    return "classes" in job["target"]


@dataclasses.dataclass
class Layer:
    name: str
    type: str
    sources: list[str]
    activation: str
    has_bias: bool
    keep_probability: float
    window: tuple[int, int]  # of a kernel or a pool
    stride: int
    input_shape: tuple[int, ...]  # of the first source
    shape: tuple[int, ...]

    @property
    def weight_shape(self):
        """In TensorFlow's layout, or None."""
        return {
            "dense": (math.prod(self.input_shape), self.shape[-1]),
            "conv2d": (*self.window, self.input_shape[-1], self.shape[-1]),
            "conv2d_transpose": (*self.window, self.shape[-1], self.input_shape[-1]),
        }.get(self.type)


def _output_shape(keys, inputs, stride):
    *area, channels = inputs[0]
    channels = int(keys.get("filters", channels))
    match keys["type"]:
        case "dense":
            return (int(keys["units"]),)
        case "conv2d" | "max_pool" | "avg_pool":
            return (*(math.ceil(side / stride) for side in area), channels)
        case "conv2d_transpose":
            return (*(side * stride for side in area), channels)
        case "global_avg_pool":
            return (channels,)
        case "concat":
            return (*area, sum(shape[-1] for shape in inputs))
    return inputs[0]


def layers(job):
    shapes, found = {"input": input_shape(job)}, []
    for section, keys in job.items():
        if not section.startswith("layer "):
            continue
        assert keys.get("padding", "same") == "same", "the peers know only `same` padding"
        sources = keys.get("from", list(shapes)[-1]).replace(",", " ").split()
        inputs = [shapes[source] for source in sources]
        window = sizes(keys.get("kernel", keys.get("size", "1")))
        stride = int(keys.get("stride", keys.get("size", 1)))
        layer = Layer(
            name=section.removeprefix("layer "),
            type=keys["type"],
            sources=sources,
            activation=keys.get("activation", "none"),
            has_bias=keys.get("bias", "yes") == "yes",
            keep_probability=float(keys.get("keep_probability", 1)),
            window=(window[0], window[-1]),
            stride=stride,
            input_shape=inputs[0],
            shape=_output_shape(keys, inputs, stride),
        )
        shapes[layer.name] = layer.shape
        found.append(layer)
    return found


def run_layers(network, apply, x):
    """The last layer's output, where `apply(layer, *inputs)` computes one layer."""
    outputs = {"input": x}
    for layer in network:
        x = outputs[layer.name] = apply(layer, *(outputs[name] for name in layer.sources))
    return x
