"""Steps per second of TensorFlow 1's queue runners. A job without layers only draws batches."""

import tensorflow.compat.v1 as tf

from bench import job_file
from bench.peers import common, tf_model


def measure(job, _folder, seconds):
    tf.disable_eager_execution()
    _, record = tf.TFRecordReader().read(tf.train.string_input_producer([job["data"]["train"]]))
    inputs, targets = tf.train.shuffle_batch(
        tf_model.decode(job, record),
        job_file.batch_size(job),
        capacity=int(job["pipeline"]["capacity"]),
        min_after_dequeue=int(job["pipeline"]["min_after_dequeue"]),
        num_threads=int(job["pipeline"].get("num_threads", 2)),
    )
    step = inputs.op
    if job_file.layers(job):
        model = tf_model.Model(job)
        step = model.optimizer.minimize(model.loss(model.outputs(inputs), targets))
    with tf.train.SingularMonitoredSession() as session:
        return common.calls_per_second(session.raw_session().make_callable(step), seconds)


if __name__ == "__main__":
    common.main(measure)
