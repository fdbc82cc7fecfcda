"""Seconds that tf.data takes to list and decode a job's PNGs. It writes nothing."""

import time
from pathlib import Path

import tensorflow as tf

from bench.peers import common


def measure(job, _folder, _seconds):
    start = time.perf_counter()
    names = [str(path) for path in Path(job["data"]["train"]).glob("*/*.png")]
    pictures = tf.data.Dataset.from_tensor_slices(names).map(
        lambda name: tf.io.decode_png(tf.io.read_file(name)),
        num_parallel_calls=tf.data.AUTOTUNE,
        deterministic=False,
    )
    count = sum(len(batch) for batch in pictures.batch(1000).prefetch(tf.data.AUTOTUNE))
    assert count == len(names)
    return time.perf_counter() - start


if __name__ == "__main__":
    common.main(measure)
