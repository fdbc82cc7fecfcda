"""A job's input and network in TensorFlow operations, for both graph and eager programs."""

import numpy as np
import tensorflow as tf

from bench import job_file
from bench.peers import common

OPTIMIZERS = {
    "sgd": tf.compat.v1.train.GradientDescentOptimizer,
    "adam": tf.compat.v1.train.AdamOptimizer,
}
ACTIVATIONS = {"none": lambda x: x, "relu": tf.nn.relu}


def decode(job, serialized):
    """(input, target) from one Example or from a batch of them."""
    lead = serialized.shape.as_list()
    source, target = job["input"]["feature"], job["target"]["feature"]
    labelled = job_file.is_classifier(job)
    kinds = {source: tf.string, target: tf.int64 if labelled else tf.string}
    parse = tf.io.parse_example if lead else tf.io.parse_single_example
    found = parse(serialized, {k: tf.io.FixedLenFeature([], kind) for k, kind in kinds.items()})
    low, high = map(float, job["input"].get("range", "0 1").split())

    def picture(raw):
        values = tf.cast(tf.io.decode_raw(raw, tf.uint8), tf.float32) * ((high - low) / 255)
        return tf.reshape(values + low if low else values, [*lead, *job_file.input_shape(job)])

    return picture(found[source]), found[target] if labelled else picture(found[target])


def ready_dataset(job, folder):
    """For a job whose examples are not simply its records: batches that are ready in memory."""
    arrays = tuple(np.load(folder / name) for name in ("inputs.npy", "targets.npy"))
    examples = tf.data.Dataset.from_tensor_slices(arrays)
    return examples.batch(job_file.batch_size(job), drop_remainder=True).cache().repeat()


def reads_records(job):
    return "feature" in job["input"]


def dataset(job):
    """Parses whole batches, which is much faster than one Example at a time."""
    records = tf.data.TFRecordDataset(job["data"]["train"], buffer_size=1 << 20).repeat()
    shuffled = records.shuffle(int(job["pipeline"]["capacity"]))
    batches = shuffled.batch(job_file.batch_size(job), drop_remainder=True)
    decoded = batches.map(lambda batch: decode(job, batch), num_parallel_calls=tf.data.AUTOTUNE)
    return decoded.prefetch(tf.data.AUTOTUNE)


class Model:
    def __init__(self, job, precision="float32"):
        self.precision = precision
        self.job = job
        self.layers = job_file.layers(job)
        self.variables = tf.nest.map_structure(tf.Variable, common.first_weights(self.layers))
        name, learning_rate = common.optimizer_of(job)
        self.optimizer = OPTIMIZERS[name](learning_rate)

    def _linear(self, layer, inputs, training):
        x = inputs[0]
        own = {k: tf.cast(v, x.dtype) for k, v in self.variables.get(layer.name, {}).items()}
        match layer.type:
            case "dense":
                x = tf.matmul(tf.reshape(x, [-1, layer.weight_shape[0]]), own["weights"])
            case "conv2d":
                x = tf.nn.conv2d(x, own["weights"], layer.stride, "SAME")
            case "conv2d_transpose":
                shape = [x.shape[0], *layer.shape]
                x = tf.nn.conv2d_transpose(x, own["weights"], shape, layer.stride, "SAME")
            case "max_pool":
                x = tf.nn.max_pool2d(x, layer.window, layer.stride, "SAME")
            case "dropout":
                x = tf.nn.dropout(x, 1 - layer.keep_probability) if training else x
            case "add":
                x = tf.add_n(inputs)
            case _:
                raise NotImplementedError(layer.type)
        return tf.nn.bias_add(x, own["biases"]) if "biases" in own else x

    def outputs(self, x, training=True, observe=None):
        """`observe(layer, pre_activations, activations)` sees each layer."""

        def apply(layer, *inputs):
            before = self._linear(layer, inputs, training)
            after = ACTIVATIONS[layer.activation](before)
            if observe:
                observe(layer, before, after)
            return after

        return tf.cast(
            job_file.run_layers(self.layers, apply, tf.cast(x, self.precision)), tf.float32
        )

    def loss(self, outputs, targets):
        if job_file.is_classifier(self.job):
            return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(targets, outputs))
        return tf.reduce_mean(tf.math.squared_difference(outputs, targets))
