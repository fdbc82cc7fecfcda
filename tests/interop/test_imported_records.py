"""TensorFlow reads what `trainctl import` writes, in the way that trainerd-run(5) describes."""

import numpy as np
import tensorflow as tf

from support import programs, user_files
from support.user_files import encoded, noise, write

BYTES, LABEL = tf.io.FixedLenFeature([], tf.string), tf.io.FixedLenFeature([], tf.int64)


def parsed(job, features):
    programs.trainctl("import", "-c", job, "--out", "out")
    shards = sorted(tf.io.gfile.glob("out/train-*.tfrecords"))
    return tf.io.parse_example(list(tf.data.TFRecordDataset(shards)), features)


def test_labelled_pictures():
    images, labels = noise(50, 5, 6), noise(50) % 3
    user_files.write_idx("images", images)
    user_files.write_idx("labels", labels)
    found = parsed(user_files.job("images", "5x6", 3), {"image_raw": BYTES, "label": LABEL})
    np.testing.assert_array_equal(
        tf.io.decode_raw(found["image_raw"], tf.uint8), images.reshape(50, -1)
    )
    np.testing.assert_array_equal(found["label"], labels)


def test_rows_of_a_table():
    write("data.csv", b"a,b,y\n1.5,-2,3\n4,5,6.25\n")
    job = user_files.job("data.csv", 2, None, 1, input={"feature": "a,b"}, target={"feature": "y"})
    sizes = {"a,b": 2, "y": 1}
    found = parsed(job, {key: tf.io.FixedLenFeature([n], tf.float32) for key, n in sizes.items()})
    assert found["a,b"].numpy().tolist() == [[1.5, -2], [4, 5]]
    assert found["y"].numpy().tolist() == [[3], [6.25]]


def test_whole_pictures_state_their_type_and_shape():
    pixels = noise(9, 7, dtype=np.uint16)
    write("data/a.png", encoded(pixels))
    job = user_files.job("data", "4x4", input={"feature": "image", "fit": "crop"})
    shape = tf.io.FixedLenFeature([3], tf.int64)
    found = parsed(job, {"image": BYTES, "image/type": BYTES, "image/shape": shape})
    values = tf.io.decode_raw(found["image"][0], found["image/type"][0].numpy().decode())
    np.testing.assert_array_equal(tf.reshape(values, found["image/shape"][0]), pixels[..., None])


def test_a_large_jpeg_stays_one_without_loss():
    jpeg = encoded(noise(600, 600, 3), "JPEG", progressive=True)
    write("data/a.jpg", jpeg)
    found = parsed(user_files.job("data", "4x4x3", input={"fit": "crop"}), {"image_raw": BYTES})
    np.testing.assert_array_equal(tf.io.decode_jpeg(found["image_raw"][0]), tf.io.decode_jpeg(jpeg))
