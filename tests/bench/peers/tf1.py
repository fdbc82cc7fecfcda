"""Steps per second of TensorFlow 1's queue runners. A job without layers only draws batches."""

import tensorflow.compat.v1 as tf

from bench import job_file
from bench.peers import common, tf_model


def queued_batch(job):
    _, record = tf.TFRecordReader().read(tf.train.string_input_producer([job["data"]["train"]]))
    return tf.train.shuffle_batch(
        tf_model.decode(job, record),
        job_file.batch_size(job),
        capacity=int(job["pipeline"]["capacity"]),
        min_after_dequeue=int(job["pipeline"]["min_after_dequeue"]),
        num_threads=int(job["pipeline"].get("num_threads", 2)),
    )


def prepare(job, folder, precision):
    with tf.Graph().as_default():
        if tf_model.reads_records(job):
            inputs, targets = queued_batch(job)
        else:
            batches = tf.data.make_one_shot_iterator(tf_model.ready_dataset(job, folder))
            inputs, targets = batches.get_next()
        step = inputs.op
        if job_file.layers(job):
            model = tf_model.Model(job, precision)
            step = model.optimizer.minimize(model.loss(model.outputs(inputs), targets))
        return tf.train.SingularMonitoredSession().raw_session().make_callable(step)


if __name__ == "__main__":
    tf.disable_eager_execution()
    common.serve_job(prepare)
