"""Steps per second of tf.data and tf.function. A job without layers only draws batches."""

import time

import tensorflow as tf

from bench import job_file
from bench.peers import common, tf_model

MAX_STEPS_PER_CALL = 20
CALL_SECONDS = 0.1


def prepare(job, folder, precision):
    reads = tf_model.reads_records(job)
    batches = iter(tf_model.dataset(job) if reads else tf_model.ready_dataset(job, folder))
    model = tf_model.Model(job, precision) if job_file.layers(job) else None

    def step():
        inputs, targets = next(batches)
        if not model:
            return inputs[0, 0, 0, 0]
        variables = tf.nest.flatten(model.variables)
        with tf.GradientTape() as tape:
            loss = model.loss(model.outputs(inputs), targets)
        model.optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        return loss

    # Several steps in one call spread the cost of calling from Python.
    single = tf.function(step, autograph=False)
    for _ in range(3):
        start = time.perf_counter()
        single()
    count = min(MAX_STEPS_PER_CALL, 1 + int(CALL_SECONDS / (time.perf_counter() - start)))
    several = tf.function(lambda: tf.add_n([step() for _ in range(count)]), autograph=False)

    def steps():
        several()
        return count

    return steps


if __name__ == "__main__":
    common.serve_job(prepare)
