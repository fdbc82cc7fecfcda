"""Records that TensorFlow wrote."""

import numpy as np
import pytest
import tensorflow as tf

from support import jobs, programs


def bytes_feature(value):
    return tf.train.Feature(bytes_list=tf.train.BytesList(value=[value]))


def int64_feature(values):
    return tf.train.Feature(int64_list=tf.train.Int64List(value=np.ravel(values)))


def float_feature(values):
    return tf.train.Feature(float_list=tf.train.FloatList(value=np.ravel(values)))


def write(path, rows, compression=""):
    with tf.io.TFRecordWriter(path, compression) as writer:
        for row in rows:
            example = tf.train.Example(features=tf.train.Features(feature=row))
            writer.write(example.SerializeToString())


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_they_train(compression, job, run_dir):
    rows = (
        {"image_raw": bytes_feature(image.tobytes()), "label": int64_feature(label)}
        for image, label in zip(*jobs.quadrants(400))
    )
    write("train.tfrecords", rows, compression)
    programs.train(job, run_dir)
    assert programs.trainctl_json("status", "--run", run_dir)["test"]["accuracy"] > 0.9


def test_every_encoding_gives_what_tensorflow_decodes(job):
    images, labels = jobs.quadrants(20)
    jpegs = [tf.io.encode_jpeg(image).numpy() for image in images]
    write(
        "train.tfrecords",
        (
            {
                "image/png": bytes_feature(tf.io.encode_png(image).numpy()),
                "image/png16": bytes_feature(tf.io.encode_png(image * np.uint16(257)).numpy()),
                "image/jpeg": bytes_feature(jpeg),
                "image/floats": float_feature(image),
                "image/int64s": int64_feature(image),
                "image/class/label": int64_feature(label),
                "image/class/one_hot": float_feature(np.eye(jobs.CLASSES)[label]),
            }
            for image, jpeg, label in zip(images, jpegs, labels)
        ),
    )
    from_jpegs = [tf.io.decode_jpeg(jpeg, dct_method="INTEGER_ACCURATE") for jpeg in jpegs]
    for feature, label, expected in [
        ("png", "label", images / 255),
        ("png16", "one_hot", images / 255),
        ("jpeg", "label", np.array(from_jpegs) / 255),
        ("floats", "one_hot", images),
        ("int64s", "label", images),
    ]:
        settings = {
            "input.feature": f"image/{feature}",
            "target.feature": f"image/class/{label}",
            "pipeline.shuffle": "no",
        }
        options = programs.set_options(settings)
        programs.trainctl("batches", "-c", job, *options, "--steps", 1, "--out", "out")
        np.testing.assert_allclose(np.load("out/inputs.npy"), expected, atol=1e-6, err_msg=feature)
        np.testing.assert_array_equal(np.load("out/targets.npy"), labels)
