"""Seconds that TensorFlow takes for a classifier's job, with every summary at every step.

It evaluates, traces and saves at the job's intervals. Importing TensorFlow is not counted.
"""

import time

import tensorflow.compat.v1 as tf

from bench.peers import common, tf_model


def log_variable(name, variable):
    mean, variance = tf.nn.moments(tf.reshape(variable, [-1]), [0])
    tf.summary.scalar(f"{name}/mean", mean)
    tf.summary.scalar(f"{name}/stddev", tf.sqrt(variance))
    tf.summary.scalar(f"{name}/max", tf.reduce_max(variable))
    tf.summary.scalar(f"{name}/min", tf.reduce_min(variable))
    tf.summary.histogram(f"{name}/histogram", variable)


def log_layer(layer, before, after):
    if layer.type == "dropout":
        tf.summary.scalar(f"{layer.name}/keep_probability", layer.keep_probability)
    else:
        tf.summary.histogram(f"{layer.name}/pre_activations", before)
        tf.summary.histogram(f"{layer.name}/activations", after)


def log_results(model, outputs, labels):
    """Returns the loss and the summaries."""
    loss = model.loss(outputs, labels)
    accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(outputs, 1), labels), tf.float32))
    return loss, [tf.summary.scalar("loss", loss), tf.summary.scalar("accuracy", accuracy)]


def training_ops(job, model):
    inputs, labels = tf.data.make_one_shot_iterator(tf_model.dataset(job)).get_next()
    loss, _ = log_results(model, model.outputs(inputs, observe=log_layer), labels)
    tf.summary.image("input", inputs, int(job["summary"]["max_images"]))
    tf.summary.scalar("learning_rate", common.optimizer_of(job)[1])
    for layer, variables in model.variables.items():
        for name, variable in variables.items():
            log_variable(f"{layer}/{name}", variable)
    return tf.summary.merge_all(), model.optimizer.minimize(loss)


def evaluation_op(job, model):
    """The test set is decoded once, and stays in memory."""
    records = tf.constant(list(tf.io.tf_record_iterator(job["data"]["test"])))
    inputs, labels = (
        tf.Variable(part, trainable=False, collections=[tf.GraphKeys.LOCAL_VARIABLES])
        for part in tf_model.decode(job, records)
    )
    return tf.summary.merge(log_results(model, model.outputs(inputs, training=False), labels)[1])


def measure(job, folder, _seconds):
    tf.disable_eager_execution()
    evaluate_every, trace_every, save_every = (
        int(job[section][key].split()[0])
        for section, key in (("evaluate", "every"), ("summary", "trace"), ("checkpoint", "every"))
    )
    start = time.perf_counter()
    model = tf_model.Model(job)
    train, evaluate, saver = training_ops(job, model), evaluation_op(job, model), tf.train.Saver()
    with (
        tf.Session() as session,
        tf.summary.FileWriter(str(folder / "tf/train"), session.graph) as train_log,
        tf.summary.FileWriter(str(folder / "tf/test")) as test_log,
    ):
        session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        for step in range(int(job["train"]["max_steps"])):
            if step % evaluate_every == 0:
                test_log.add_summary(session.run(evaluate), step)
            if step % trace_every == 0:
                trace, options = tf.RunMetadata(), tf.RunOptions(trace_level="FULL_TRACE")
                summary, _ = session.run(train, options=options, run_metadata=trace)
                train_log.add_run_metadata(trace, f"step{step}")
            else:
                summary, _ = session.run(train)
            train_log.add_summary(summary, step)
            if (step + 1) % save_every == 0:
                saver.save(session, str(folder / "tf/model.ckpt"), step + 1, write_meta_graph=False)
    return time.perf_counter() - start


if __name__ == "__main__":
    common.main(measure)
