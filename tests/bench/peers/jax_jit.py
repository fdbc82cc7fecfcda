"""Steps per second of JAX: one compiled update on donated buffers, and batches ready in memory."""

import functools

import jax
from jax import lax
from jax import numpy as jnp

from bench import job_file
from bench.peers import common

LAYOUT = {"padding": "SAME", "dimension_numbers": ("NHWC", "HWIO", "NHWC")}
ACTIVATIONS = {"none": lambda x: x, "relu": jax.nn.relu}
BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


def apply_layer(variables, step, layer, x, *others):
    own, strides = variables.get(layer.name, {}), (layer.stride, layer.stride)
    match layer.type:
        case "dense":
            x = x.reshape(len(x), -1) @ own["weights"]
        case "conv2d":
            x = lax.conv_general_dilated(x, own["weights"], strides, **LAYOUT)
        case "conv2d_transpose":
            x = lax.conv_transpose(x, own["weights"], strides, transpose_kernel=True, **LAYOUT)
        case "max_pool":  # on a CPU, the gradient of a reshape is faster than reduce_window's
            height, width, channels = layer.shape
            x = x.reshape(len(x), height, layer.stride, width, layer.stride, channels).max((2, 4))
        case "dropout":
            kept = jax.random.bernoulli(jax.random.key(step), layer.keep_probability, x.shape)
            x = jnp.where(kept, x / layer.keep_probability, 0)
        case "add":
            x = sum(others, x)
        case _:
            raise NotImplementedError(layer.type)
    return ACTIVATIONS[layer.activation](x + own["biases"] if "biases" in own else x)


def loss(variables, job, precision, step, inputs, targets):
    variables, inputs = jax.tree.map(lambda x: x.astype(precision), (variables, inputs))
    apply = functools.partial(apply_layer, variables, step)
    outputs = job_file.run_layers(job_file.layers(job), apply, inputs).astype("float32")
    if job_file.is_classifier(job):
        return -jnp.take_along_axis(jax.nn.log_softmax(outputs), targets[:, None], 1).mean()
    return jnp.square(outputs - targets).mean()


def sgd(variables, slots, gradients, rate, _step):
    return jax.tree.map(lambda w, g: w - rate * g, variables, gradients), slots


def adam(variables, slots, gradients, rate, step):
    first = jax.tree.map(lambda m, g: m + (1 - BETA1) * (g - m), slots[0], gradients)
    second = jax.tree.map(lambda v, g: v + (1 - BETA2) * (g * g - v), slots[1], gradients)
    rate *= jnp.sqrt(1 - BETA2**step) / (1 - BETA1**step)

    def moved(w, m, v):
        return w - rate * m / (jnp.sqrt(v) + EPSILON)

    return jax.tree.map(moved, variables, first, second), [first, second]


def prepare(job, folder, precision):
    name, rate = common.optimizer_of(job)
    optimizer, slot_count = {"sgd": (sgd, 0), "adam": (adam, 2)}[name]

    @functools.partial(jax.jit, donate_argnums=0)
    def update(state, inputs, targets):
        step, variables, slots = state
        gradients = jax.grad(loss)(variables, job, precision, step, inputs, targets)
        return step + 1, *optimizer(variables, slots, gradients, rate, step)

    variables = jax.tree.map(jnp.array, common.first_weights(job_file.layers(job)))
    slots = [jax.tree.map(jnp.zeros_like, variables) for _ in range(slot_count)]
    state = jnp.int32(1), variables, slots
    batches = common.ready_batches(folder, job_file.batch_size(job), jnp.array)

    def step():
        nonlocal state
        state = update(state, *next(batches))
        state[0].block_until_ready()

    return step


if __name__ == "__main__":
    common.serve_job(prepare)
