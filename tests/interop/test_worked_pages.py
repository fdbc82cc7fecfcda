"""The guides, by their own commands, on made-up data. e2e/test_systemd.py follows the service's."""

import csv
import json
import re
import socket
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support import pages, programs, scenes
from support.tensorboard import TensorBoard

pytestmark = pytest.mark.slow


def test_finding_defects(monkeypatch):
    rng = np.random.default_rng(1)
    for i in range(480):
        name = "defect" if i % 20 == 0 else "ok"
        scenes.save(scenes.machined_part(rng, name == "defect"), f"parts/{name}/IMG_{i:04}.jpg")
    truth = {f"new/{i}.jpg": "defect" if i < 30 else "ok" for i in range(60)}
    for path, name in truth.items():
        scenes.save(scenes.machined_part(rng, name == "defect"), path)

    with socket.create_server(("127.0.0.1", 0)) as unused:
        monkeypatch.setenv("PORT", str(unused.getsockname()[1]))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    assert "ok is dominant" in pages.follow("finding-defects.md", settings={"train.max_steps": 400})

    _, *ours = csv.reader(Path("verdicts.csv").read_text().splitlines())
    theirs = list(csv.reader(Path("onnx-verdicts.csv").read_text().splitlines()))
    for rows in ours, theirs:
        assert {row[0] for row in rows} == set(truth)
        flagged = [truth[path] for path, name, _ in rows if name == "defect"]
        print(f"found {flagged.count('defect')} of 30, with {flagged.count('ok')} false alarms")
        # Rounding differs between sets of kernels, and that moves a defect or two.
        assert flagged.count("defect") >= 25 and flagged.count("ok") <= 1
    chances = [
        [float(p) if name == "defect" else 1 - float(p) for _, name, p in sorted(rows)]
        for rows in (ours, theirs)
    ]
    np.testing.assert_allclose(*chances, atol=0.005)

    _, *strict = csv.reader(Path("strict-verdicts.csv").read_text().splitlines())
    assert [name == "defect" for _, name, _ in sorted(strict)] == [p >= 0.3 for p in chances[0]]
    answer = next(row[1:] for row in strict if row[0] == "new/1.jpg")
    assert Path("line.csv").read_text().splitlines()[1:] == [",".join(["camera/1.jpg", *answer])]
    assert json.loads(Path("answer.json").read_text())["predictions"][0]["class"] == answer[0]
    assert "parts/defect/IMG_" in Path("answers.csv").read_text()
    assert Path("parts.html").stat().st_size > 0
    assert not Path("runs/parts/previous").exists(), "nothing had changed, so nothing is retrained"


def test_restoring_pictures():
    rng = np.random.default_rng(2)
    for i in range(5):
        for folder, picture in zip(("noisy", "clean"), scenes.twelve_bit_pair(rng, 512)):
            scenes.save(picture, f"{folder}/scan{i}.tif")
    others = {f"{name}.tif": scenes.twelve_bit_pair(rng, 512) for name in "ab"}
    for name, (noisy, _) in others.items():
        scenes.save(noisy, f"others/{name}")

    printed = pages.follow("restoring-pictures.md", minutes=0.1, settings={"train.max_steps": 300})

    assert "No problems found" in printed
    for job, key in ("added-noise", "noise"), ("own-noise", "pixel_pairs"), ("enlarge", "shrink"):
        assert f"\n{key} = " in Path(f"{job}.conf").read_text()
        programs.trainctl("check", "-c", f"{job}.conf")
    for name, (noisy, clean) in others.items():
        cleaned = np.asarray(Image.open(f"cleaned/{name}"))
        assert (cleaned.dtype, cleaned.shape) == (np.uint16, (512, 512))
        before, after = scenes.psnr(noisy, clean, 4095), scenes.psnr(cleaned, clean, 4095)
        print(f"{name}: from {before:.1f} to {after:.1f} dB")
        assert after > before + 12


def write_shard(tf, path, rng, labels):
    """Returns the pictures as the old project saw them."""
    jpegs = [scenes.encode(scenes.sign(rng, label - 1, 32, 32)) for label in labels]
    with tf.io.TFRecordWriter(path) as writer:
        for jpeg, label in zip(jpegs, labels):
            example = tf.train.Example()
            feature = example.features.feature
            feature["image/encoded"].bytes_list.value.append(jpeg)
            feature["image/format"].bytes_list.value.append(b"jpeg")
            feature["image/height"].int64_list.value.append(32)
            feature["image/width"].int64_list.value.append(32)
            feature["image/class/label"].int64_list.value.append(label)
            feature["image/class/text"].bytes_list.value.append(scenes.SIGNS[label - 1].encode())
            writer.write(example.SerializeToString())
    decoded = [tf.io.decode_jpeg(jpeg, dct_method="INTEGER_ACCURATE") for jpeg in jpegs]
    return np.stack(decoded) / 255 - 0.5


def old_network(tf, x):
    def variables(scope, *shape):
        weights = tf.get_variable(f"{scope}/weights", shape, None, tf.glorot_uniform_initializer(1))
        return weights, tf.get_variable(f"{scope}/biases", shape[-1], None, tf.zeros_initializer())

    for scope, shape, pool in ("conv1", (5, 5, 3, 16), 2), ("conv2", (3, 3, 16, 32), 4):
        weights, biases = variables(scope, *shape)
        x = tf.nn.relu(tf.nn.conv2d(x, weights, 1, "SAME") + biases)
        x = tf.nn.max_pool2d(x, pool, pool, "SAME")
    weights, biases = variables("softmax_linear", 512, 5)
    return tf.reshape(x, (-1, 512)) @ weights + biases


def make_old_project():
    """Returns its model's accuracy."""
    import tensorflow.compat.v1 as tf

    rng = np.random.default_rng(3)
    Path("old/data").mkdir(parents=True)
    labels, test_labels = np.arange(1200) // 300 + 1, np.arange(200) % 4 + 1
    shards = enumerate(np.split(labels, 4))
    images = np.concatenate(
        [write_shard(tf, f"old/data/train-{i:05}-of-00004", rng, part) for i, part in shards]
    )
    test_images = write_shard(tf, "old/data/validation-00000-of-00001", rng, test_labels)
    with tf.Graph().as_default(), tf.Session() as session:
        x, y = tf.placeholder(tf.float32, (None, 32, 32, 3)), tf.placeholder(tf.int32, (None,))
        logits = old_network(tf, x)
        step = tf.train.AdamOptimizer().minimize(tf.losses.sparse_softmax_cross_entropy(y, logits))
        session.run(tf.global_variables_initializer())
        for batch in rng.integers(0, len(labels), (200, 16)):
            session.run(step, {x: images[batch], y: labels[batch]})
        tf.train.Saver().save(session, "old/model/model.ckpt", 200)
        return np.mean(session.run(logits, {x: test_images}).argmax(1) == test_labels)


def test_from_tensorflow():
    old_accuracy = make_old_project()

    printed = pages.follow("from-tensorflow.md")

    assert "start at 1" in printed and "sorted" not in printed
    evaluated = float(re.search(r"^accuracy +([\d.]+)", printed, re.MULTILINE)[1])
    assert old_accuracy > 0.6 and evaluated == pytest.approx(old_accuracy, abs=0.006)

    board = TensorBoard(re.search(r"tensorboard --logdir (\S+)", printed)[1])
    steps = int(re.search(r"^max_steps = (\d+)", Path("signs.conf").read_text(), re.MULTILINE)[1])
    accuracies = []
    for rate in "0.0001", "0.001", "0.01":
        board.wait_for_step(f"rate-{rate}/test", "accuracy", steps)
        accuracies.append(board.curve(f"rate-{rate}/test", "accuracy")[-1][1])
        board.wait_for_step(f"rate-{rate}/train", "learning_rate", steps - 1)
        peak = max(value for _, value in board.curve(f"rate-{rate}/train", "learning_rate"))
        assert peak == pytest.approx(float(rate), rel=0.5)
    board.wait_for_step("tuned/test", "accuracy", 300)
    (_, first), *_, (_, last) = board.curve("tuned/test", "accuracy")
    print(f"the runs reach {accuracies}; the old model goes from {first} to {last}")
    assert max(accuracies) > 0.97 and accuracies[0] < max(accuracies)
    assert first == pytest.approx(old_accuracy, abs=0.006) and last > first
