"""Layers, losses and optimizers against TensorFlow's, from the same weights and batches."""

import numpy as np
import pytest
import tensorflow as tf

from support import checkpoints, jobs, programs, records

v1 = tf.compat.v1

ACTIVATIONS = {
    "none": tf.identity,
    "relu": tf.nn.relu,
    "leaky_relu": tf.nn.leaky_relu,
    "sigmoid": tf.sigmoid,
    "tanh": tf.tanh,
}


def pair(text):
    sizes = [int(size) for size in str(text).split("x")]
    return [sizes[0], sizes[-1]]


def text(sizes):
    return "x".join(map(str, sizes))


class Twin:
    """A job's layers in TensorFlow. Variables are drawn when first used."""

    def __init__(self, layers, rng):
        self.layers, self.rng = layers, rng
        self.variables, self.trained = {}, {}

    def __call__(self, x, training):
        outputs = {"input": tf.constant(x)}
        y = outputs["input"]
        for name, keys in self.layers.items():
            inputs = [outputs[source] for source in keys["from"].split()] if "from" in keys else [y]
            y = getattr(self, keys["type"])(name, keys, *inputs, training=training)
            if "weights" in self.names_in(name) and keys.get("bias") != "no":
                y += self.variable(name, "biases", y.shape[-1:], 0.1)
            y = outputs[name] = ACTIVATIONS[keys.get("activation", "none")](y)
        return y

    def names_in(self, layer):
        return [name.split("/")[1] for name in self.variables if name.startswith(f"{layer}/")]

    def variable(self, layer, kind, shape, deviation, mean=0.0):
        name = f"{layer}/{kind}"
        if name not in self.variables:
            values = self.rng.normal(mean, deviation, tuple(shape)).astype(np.float32)
            self.variables[name] = tf.Variable(values)
            if self.layers[layer].get("trainable") != "no" and not kind.startswith("moving"):
                self.trained[name] = self.variables[name]
        return self.variables[name]

    def weights(self, layer, shape):
        return self.variable(layer, "weights", shape, np.prod(shape[:-1]) ** -0.5)

    @staticmethod
    def window(keys):
        return pair(keys.get("stride", keys.get("size", 1))), keys.get("padding", "same").upper()

    def dense(self, name, keys, x, training):
        x = tf.reshape(x, [len(x), -1])
        return x @ self.weights(name, [x.shape[1], keys["units"]])

    def conv2d(self, name, keys, x, training):
        weights = self.weights(name, [*pair(keys["kernel"]), x.shape[3], keys["filters"]])
        return tf.nn.conv2d(x, weights, *self.window(keys))

    def conv2d_transpose(self, name, keys, x, training):
        kernel, (stride, padding) = pair(keys["kernel"]), self.window(keys)
        weights = self.weights(name, [*kernel, keys["filters"], x.shape[3]])
        size = [
            n * s + (max(k - s, 0) if padding == "VALID" else 0)
            for n, k, s in zip(x.shape[1:3], kernel, stride)
        ]
        return tf.nn.conv2d_transpose(x, weights, [len(x), *size, keys["filters"]], stride, padding)

    def max_pool(self, name, keys, x, training):
        return tf.nn.max_pool2d(x, pair(keys["size"]), *self.window(keys))

    def avg_pool(self, name, keys, x, training):
        return tf.nn.avg_pool2d(x, pair(keys["size"]), *self.window(keys))

    def global_max_pool(self, name, keys, x, training):
        return tf.reduce_max(x, [1, 2])

    def global_avg_pool(self, name, keys, x, training):
        return tf.reduce_mean(x, [1, 2])

    def add(self, name, keys, *inputs, training):
        return tf.add_n(inputs)

    def concat(self, name, keys, *inputs, training):
        return tf.concat(inputs, -1)

    def batch_norm(self, name, keys, x, training):
        starts = {"gamma": 1, "beta": 0, "moving_mean": 0, "moving_variance": 1}
        used = [self.variable(name, kind, x.shape[-1:], 0.1, at) for kind, at in starts.items()]
        training = training and keys.get("trainable") != "no"
        y, mean, variance = v1.nn.fused_batch_norm(
            x if x.ndim == 4 else x[:, None, None],
            *used,
            epsilon=keys.get("epsilon", 0.001),
            is_training=training,
            exponential_avg_factor=1 - keys.get("decay", 0.99),
        )
        if training:
            used[2].assign(mean)
            used[3].assign(variance)
        return tf.reshape(y, x.shape)

    def gradients(self, x, targets, train):
        with tf.GradientTape() as tape:
            loss = data_loss(self(x, training=True), targets, train)
            for name, variable in self.variables.items():
                if name.endswith("/weights"):
                    loss += train.get("l2", 0) * tf.nn.l2_loss(variable)
        return tape.gradient(loss, self.trained)

    def save(self, prefix):
        names = list(self.variables)
        tensors = [variable.value() for variable in self.variables.values()]
        tf.raw_ops.SaveV2(
            prefix=prefix, tensor_names=names, shape_and_slices=[""] * len(names), tensors=tensors
        )


def data_loss(outputs, targets, train):
    if train["loss"] == "mse":
        return v1.losses.mean_squared_error(targets, outputs)
    if train["loss"] == "l1":
        return v1.losses.absolute_difference(targets, outputs)
    weights = np.array(train["class_weights"].split(), np.float32)[targets]
    return v1.losses.sparse_softmax_cross_entropy(targets, outputs, weights)


def write_data(path, inputs, targets):
    return records.write_records(path, ({"x": x, "y": y} for x, y in zip(inputs, targets)))


def write_twin_job(twin, inputs, targets, batch_size, train):
    """A job that starts from the twin's present variables."""
    twin.save("start")
    labelled = targets.dtype.kind == "i"
    target = {"classes": targets.max() + 1} if labelled else {"shape": text(targets.shape[1:])}
    sections = {
        "data": {"train": write_data("train.tfrecords", inputs, targets)},
        "input": {"feature": "x", "shape": text(inputs.shape[1:])},
        "target": {"feature": "y", **target},
        "pipeline": {"batch_size": batch_size, "min_after_dequeue": 10},
        **{f"layer {name}": keys for name, keys in twin.layers.items()},
        "train": {"init_from": "start", **train},
    }
    return jobs.write_job("job.conf", sections)


def assert_close(ours, theirs, name, tolerance):
    """To a fraction of the tensor's largest element, as rounding in a sum is."""
    theirs = np.asarray(theirs)
    assert ours.shape == theirs.shape, name
    bound = tolerance * np.abs(theirs).max() + 1e-7
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=bound, err_msg=name)


def random_layer(kind, rng):
    def extent(most):
        return text(rng.integers(1, most + 1, 2))

    keys = {"type": kind, "activation": rng.choice(list(ACTIVATIONS))}
    if kind == "dense":
        keys |= {"units": int(rng.choice([1, 10, 33, 70]))}
    if kind.startswith("conv2d"):
        keys |= {"filters": int(rng.choice([1, 3, 17, 32, 48]))}
        keys |= {
            "kernel": rng.choice([extent(7), "3", "5"]),
            "stride": rng.choice([extent(3), "1"]),
        }
    if kind in ("max_pool", "avg_pool"):
        keys |= {"size": extent(4), "stride": extent(3)}
    if "stride" in keys:
        keys |= {"padding": rng.choice(["same", "valid"])}
    if kind == "dense" or "filters" in keys:
        keys |= {"bias": rng.choice(["yes", "no"])}
    if kind in ("add", "concat"):
        keys |= {"from": "before beside before"}
    return keys


CASES = {"dense": 4, "conv2d": 16, "conv2d_transpose": 12, "max_pool": 6, "avg_pool": 6}
CASES |= {"global_max_pool": 2, "global_avg_pool": 2, "batch_norm": 4, "add": 2, "concat": 2}


@pytest.mark.parametrize(("kind", "seed"), [(k, i) for k, n in CASES.items() for i in range(n)])
def test_outputs_and_gradients(kind, seed, run_dir):
    """The layer before shows the input gradient, and momentum's slots show every gradient."""
    rng = np.random.default_rng([seed, *kind.encode()])
    before = {"type": "conv2d", "filters": int(rng.choice([1, 3, 16, 17, 40])), "kernel": 1}
    layers = {"before": before | {"activation": "tanh"}, "tested": random_layer(kind, rng)}
    if "from" in layers["tested"]:
        layers = {"beside": before, **layers, "before": layers["before"] | {"from": "input"}}
    twin = Twin(layers, rng)
    inputs = rng.normal(size=[rng.integers(1, 6), *rng.integers(7, 16, 2), 3]).astype(np.float32)
    targets = rng.normal(size=twin(inputs, training=False).shape).astype(np.float32)
    train = {"loss": "mse", "optimizer": "momentum", "learning_rate": 1e-12, "max_steps": 1}
    job = write_twin_job(twin, inputs, targets, len(inputs), train)
    gradients = twin.gradients(inputs, targets, train)
    outputs = twin(inputs, training=False).numpy()

    test = write_data("test.tfrecords", inputs, outputs)
    programs.train(job, run_dir, {"data.test": test, "pipeline.shuffle": "no"})

    distance = programs.trainctl_json("--run", run_dir, "status")["test"]["loss"] ** 0.5
    assert distance < 2e-6 * np.abs(outputs).max(), layers
    ours = checkpoints.variables(run_dir)
    for name, gradient in gradients.items():
        assert_close(ours[f"{name}/Momentum"], gradient, f"{name} of {layers}", 2e-5)


DENSE = {
    "hidden": {"type": "dense", "units": 37, "activation": "relu"},
    "norm": {"type": "batch_norm", "decay": 0.9},
    "out": {"type": "dense", "units": 3},
}
RESIDUAL = {
    "stem": {"type": "conv2d", "filters": 16, "kernel": 3, "activation": "relu"},
    "pool": {"type": "max_pool", "size": 2},
    "inner": {"type": "conv2d", "filters": 16, "kernel": 3, "bias": "no"},
    "norm": {"type": "batch_norm", "epsilon": 0.01},
    "sum": {"type": "add", "from": "pool norm", "activation": "leaky_relu"},
    "frozen": {"type": "batch_norm", "trainable": "no"},
    "mean": {"type": "global_avg_pool"},
    "out": {"type": "dense", "units": 3},
}
UNET = {
    "down": {"type": "conv2d", "filters": 7, "kernel": 5, "stride": 2, "activation": "tanh"},
    "up": {"type": "conv2d_transpose", "filters": 5, "kernel": 4, "stride": 2},
    "join": {"type": "concat", "from": "up input"},
    "out": {"type": "conv2d", "filters": 2, "kernel": 3, "activation": "sigmoid"},
}
CLASSIFY = {"loss": "softmax_cross_entropy", "class_weights": "0.5 1 2.5"}
TRAINING = {
    "sgd": {"learning_rate": 0.05, "schedule": "exponential", "decay_steps": 7, "decay_rate": 0.5},
    "momentum": {"learning_rate": 0.02, "momentum": 0.8, "schedule": "cosine", "warmup_steps": 4},
    "adam": {"learning_rate": 0.003},
}
STEPS, BATCH_SIZE = 20, 9


def learning_rate(train, step):
    rate = train["learning_rate"]
    if train.get("schedule") == "exponential":
        rate = v1.train.exponential_decay(rate, step, train["decay_steps"], train["decay_rate"])()
    if train.get("schedule") == "cosine":
        rate = v1.train.cosine_decay(rate, step, STEPS)()
    return float(rate) * min(1, (step + 1) / train.get("warmup_steps", 1))


def train_twin(twin, train, inputs, targets):
    """Returns what TensorFlow would checkpoint."""
    rate = tf.Variable(0.0)
    optimizer = {
        "sgd": v1.train.GradientDescentOptimizer(rate.value),
        "momentum": v1.train.MomentumOptimizer(rate.value, train.get("momentum")),
        "adam": v1.train.AdamOptimizer(rate.value),
    }[train["optimizer"]]
    step = tf.Variable(0, dtype=tf.int64)
    averages = tf.train.ExponentialMovingAverage(train["moving_average"], step)
    averages.apply(twin.trained.values())
    for x, y in zip(np.split(inputs, STEPS), np.split(targets, STEPS)):
        rate.assign(learning_rate(train, int(step)))
        gradients = twin.gradients(x, y, train)
        optimizer.apply_gradients([(gradients[n], v) for n, v in twin.trained.items()], step)
        averages.apply(twin.trained.values())

    saved = {"global_step": step, **twin.variables}
    slots = {"momentum": "Momentum", "m": "Adam", "v": "Adam_1"}
    for name, variable in twin.trained.items():
        saved[f"{name}/ExponentialMovingAverage"] = averages.average(variable)
        for slot in optimizer.get_slot_names():
            saved[f"{name}/{slots[slot]}"] = optimizer.get_slot(variable, slot)
    return saved | {v.name[:-2]: v for v in optimizer.variables() if v.name.startswith("beta")}


@pytest.mark.parametrize("optimizer", TRAINING)
@pytest.mark.parametrize(
    ("layers", "loss"),
    [(DENSE, CLASSIFY), (RESIDUAL, CLASSIFY), (UNET, {"loss": "mse"}), (UNET, {"loss": "l1"})],
    ids=["dense", "residual", "unet-mse", "unet-l1"],
)
def test_twenty_steps(layers, loss, optimizer, run_dir):
    rng = np.random.default_rng(5)
    twin = Twin(layers, rng)
    inputs = rng.normal(size=[50, 10, 8, 2]).astype(np.float32)
    shape = twin(inputs, training=False).shape
    targets = rng.integers(0, 3, len(inputs)) if loss is CLASSIFY else rng.random(shape, np.float32)
    train = {**loss, "optimizer": optimizer, **TRAINING[optimizer]}
    train |= {"l2": 0.01, "moving_average": 0.6, "max_steps": STEPS}
    job = write_twin_job(twin, inputs, targets, BATCH_SIZE, train)

    programs.trainctl("batches", "-c", job, "--out", "batches")
    programs.train(job, run_dir)

    theirs = train_twin(twin, train, np.load("batches/inputs.npy"), np.load("batches/targets.npy"))
    ours = checkpoints.variables(run_dir)
    assert ours.keys() == theirs.keys()
    for name, variable in theirs.items():
        assert_close(ours[name], variable, name, 1e-4)
