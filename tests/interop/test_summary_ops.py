"""Our histograms, images and audio against TensorFlow's own ops."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from support import checkpoints, jobs, programs, records


def logged(folder):
    """(tag, step) to Summary.Value, as TensorFlow reads the files."""
    return {
        (value.tag, event.step): value
        for file in sorted(Path(folder).glob("*tfevents*"))
        for event in tf.compat.v1.train.summary_iterator(str(file))
        for value in event.summary.value
    }


def values_of(summary):
    return tf.compat.v1.Summary.FromString(summary.numpy()).value


def assert_same_histogram(ours, tensor):
    theirs = values_of(tf.raw_ops.HistogramSummary(tag="", values=tensor))[0].histo
    assert list(ours.bucket_limit) == list(theirs.bucket_limit)
    assert list(ours.bucket) == list(theirs.bucket)
    assert (ours.min, ours.max, ours.num) == (theirs.min, theirs.max, theirs.num)
    assert ours.sum == pytest.approx(theirs.sum, rel=1e-9, abs=1e-9)
    assert ours.sum_squares == pytest.approx(theirs.sum_squares, rel=1e-9)


def test_variables_have_tensorflows_histograms_and_statistics(tmp_path, run_dir):
    layers = {
        "hidden": {"type": "dense", "units": 333, "activation": "relu"},
        "logits": {"type": "dense", "units": jobs.CLASSES},
    }
    job = jobs.classifier_job(tmp_path, layers, summary={"variables": "10 steps"})
    programs.train(job, run_dir, {"train.max_steps": 10})
    ours, variables = logged(run_dir / "train"), checkpoints.variables(run_dir)
    for name in ("hidden/weights", "hidden/biases", "logits/weights", "logits/biases"):
        tensor = variables[name]
        assert_same_histogram(ours[f"{name}/histogram", 10].histo, tensor)
        for tag, function in {
            "mean": np.mean,
            "stddev": np.std,
            "min": np.min,
            "max": np.max,
        }.items():
            expected = function(tensor.astype(float))
            assert ours[f"{name}/{tag}", 10].simple_value == pytest.approx(expected, rel=1e-6)
    assert_same_histogram(ours["hidden/biases/histogram", 0].histo, np.zeros(333, np.float32))


@tf.function(autograph=False)  # the op does not run eagerly
def image_summary(images):
    return tf.raw_ops.ImageSummary(tag="input", tensor=images, max_images=images.shape[0])


def log_one_batch(tmp_path, run_dir, images):
    """Trains a step on `images`, whose first layer passes them on unchanged."""
    layers = {
        "same": {"type": "max_pool", "size": 1},
        "logits": {"type": "dense", "units": jobs.CLASSES},
    }
    job = jobs.classifier_job(
        tmp_path,
        layers,
        data={"test": None},
        input={"shape": "x".join(map(str, images.shape[1:]))},
        pipeline={"batch_size": len(images), "shuffle": "no"},
        summary={"images": "1 step", "activations": "1 step", "max_images": len(images)},
        train={"max_steps": 1},
    )
    features = [x.tobytes() if x.dtype == np.uint8 else x for x in images]
    rows = [{"image_raw": feature, "label": 0} for feature in features]
    records.write_records(tmp_path / "train.tfrecords", rows)
    programs.train(job, run_dir)
    return logged(run_dir / "train")


def test_activations_of_every_magnitude_have_tensorflows_histogram(tmp_path, run_dir):
    rng = np.random.default_rng(1)
    shape = (4, 37, 41, 1)
    images = (rng.choice([-1, 0, 1], shape) * 10 ** rng.uniform(-14, 12, shape)).astype(np.float32)
    ours = log_one_batch(tmp_path, run_dir, images)
    assert_same_histogram(ours["same/activations", 0].histo, images)


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_images_are_tensorflows(tmp_path, run_dir, dtype, channels):
    images = np.random.default_rng(2).uniform(0, 256, (4, 9, 7, channels)).astype(dtype)
    if dtype == np.float32:
        images[1] -= 200
        images[2] *= 1e-9
    ours = log_one_batch(tmp_path, run_dir, images)
    theirs = values_of(image_summary(images))
    assert len(theirs) == 4
    for value in theirs:
        pair = ours[value.tag, 0].image, value.image
        assert len({(image.height, image.width, image.colorspace) for image in pair}) == 1
        np.testing.assert_array_equal(*(tf.io.decode_png(i.encoded_image_string) for i in pair))


def test_audio_is_the_sound_that_was_read(tmp_path, run_dir):
    wave = 0.8 * np.sin(np.arange(400, dtype=np.float32) / 7)[:, None]
    clip = tf.audio.encode_wav(wave, 8000).numpy()
    (tmp_path / "sounds").mkdir()
    (tmp_path / "sounds" / "one.wav").write_bytes(clip)
    sections = {
        "data": {"train": "sounds"},
        "input": {"shape": "1x400x1", "sample_rate": 8000},
        "target": {"source": "input"},
        "pipeline": {"batch_size": 1},
        "layer out": {"type": "conv2d", "filters": 1, "kernel": "1x3"},
        "train": {"loss": "mse", "max_steps": 1},
    }
    programs.train(jobs.write_job(tmp_path / "job.conf", sections), run_dir)
    ours = logged(run_dir / "train")
    for tag in ("input/audio/0", "target/audio/0"):
        heard = tf.audio.decode_wav(ours[tag, 0].audio.encoded_audio_string)
        assert heard.sample_rate == 8000
        np.testing.assert_allclose(heard.audio, wave, atol=2**-13)
