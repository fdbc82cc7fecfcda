"""evaluate and predict on a model that TensorFlow trained and saved."""

import numpy as np
import pytest
import tensorflow as tf

from support import jobs, programs, sources

v1 = tf.compat.v1


def test_a_tensorflow_checkpoint_gives_tensorflows_results(job, tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        v1.set_random_seed(1)
        pixels = v1.placeholder(tf.float32, [None, jobs.SIDE, jobs.SIDE, 1])
        labels = v1.placeholder(tf.int64, [None])

        def dense(name, inputs, units):
            with v1.variable_scope(name):
                kernel = v1.get_variable("kernel", [inputs.shape[1], units])
                return inputs @ kernel + v1.get_variable("bias", [units])

        hidden = tf.nn.relu(dense("hidden", tf.reshape(pixels / 255, [-1, jobs.SIDE**2]), 16))
        logits = dense("logits", hidden, jobs.CLASSES)
        loss = v1.losses.sparse_softmax_cross_entropy(labels, logits)
        step = v1.train.AdamOptimizer(0.01).minimize(loss, v1.train.get_or_create_global_step())
        session.run(v1.global_variables_initializer())
        for seed in range(8):
            session.run(step, dict(zip((pixels, labels), jobs.quadrants(50, seed + 10))))
        prefix = v1.train.Saver().save(session, str(tmp_path / "tf" / "model.ckpt"))
        images, truth = jobs.quadrants(jobs.TEST_EXAMPLES, seed=2)
        their_loss, chances = session.run(
            [loss, tf.nn.softmax(logits)], {pixels: images, labels: truth}
        )

    model = ["-c", job, "--checkpoint", prefix]
    found = programs.trainctl_json("evaluate", *model)
    assert found["accuracy"] == np.mean(chances.argmax(1) == truth)
    assert 0.3 < found["accuracy"] < 1
    assert found["loss"] == pytest.approx(their_loss, rel=1e-5)
    assert found["step"] == 8

    rows = programs.trainctl_json("predict", "test.tfrecords", *model)["predictions"]
    assert [int(row["class"]) for row in rows] == chances.argmax(1).tolist()
    assert [row["probability"] for row in rows] == pytest.approx(chances.max(1), abs=1e-5)

    sources.class_folders("folders", images, truth)
    named = programs.trainctl_json("evaluate", *model, "--set", "data.train=folders")
    assert named["classes"] == [f"class{number}" for number in range(jobs.CLASSES)]

    assert "-c JOB" in programs.trainctl("evaluate", "--checkpoint", prefix, expect=64).stderr
