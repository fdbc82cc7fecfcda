"""TensorFlow reads our checkpoints, and we start from and evaluate TensorFlow's."""

import ctypes
import functools
import shutil
import struct
from pathlib import Path

import keras
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf

from support import checkpoints, jobs, programs, wire

v1 = tf.compat.v1
SHAPES = {
    "hidden/weights": (64, 16),
    "hidden/biases": (16,),
    "logits/weights": (16, 4),
    "logits/biases": (4,),
}


def examples(count, seed):
    images, labels = jobs.quadrants(count, seed)
    return images.astype(np.float32) / 255, labels


TRAIN, TEST = examples(jobs.TRAIN_EXAMPLES, seed=1), examples(jobs.TEST_EXAMPLES, seed=2)


def classifier(variable):
    """The default test job's network, as a TF1 graph. Returns images, labels, logits and loss."""
    images, labels = v1.placeholder(tf.float32, [None, 8, 8, 1]), v1.placeholder(tf.int64, [None])
    w1, b1, w2, b2 = (variable(name, shape) for name, shape in SHAPES.items())
    logits = tf.nn.relu(tf.reshape(images, [-1, 64]) @ w1 + b1) @ w2 + b2
    return images, labels, logits, v1.losses.sparse_softmax_cross_entropy(labels, logits)


def assert_same_result(ours, logits):
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits(TEST[1], logits)
    assert ours["examples"] == len(logits)
    assert ours["accuracy"] == pytest.approx(np.mean(np.argmax(logits, 1) == TEST[1]), abs=1e-9)
    assert ours["loss"] == pytest.approx(np.mean(loss), abs=1e-5)


def save(prefix, tensors):
    Path(prefix).parent.mkdir(parents=True, exist_ok=True)
    tf.raw_ops.SaveV2(
        prefix=prefix,
        tensor_names=list(tensors),
        shape_and_slices=[""] * len(tensors),
        tensors=[tf.constant(value) for value in tensors.values()],
    )
    return prefix


def drawn(seed=0):
    rng = np.random.default_rng(seed)
    return {name: rng.normal(0, 0.3, shape).astype(np.float32) for name, shape in SHAPES.items()}


def renamed(tensors, *names):
    return dict(zip(names, tensors.values(), strict=True))


def start_from(job, prefix, settings=None, **options):
    """Runs no steps, so that the checkpoint holds what was loaded. Returns the log."""
    settings = {"train.init_from": prefix, "train.max_steps": 0, **(settings or {})}
    return programs.train(job, "run", settings, **options).stderr


def assert_loaded(expected):
    found = checkpoints.variables("run")
    for name, value in expected.items():
        np.testing.assert_array_equal(found[name], np.asarray(value), err_msg=name)


def test_tensorflow_lists_and_reads_ours(job, run_dir):
    settings = {"checkpoint.every": "25 steps", "checkpoint.keep": 3, "data.test": ""}
    programs.train(job, run_dir, settings)
    folder = str(shutil.move(run_dir, "moved") + "/checkpoints")
    assert tf.train.latest_checkpoint(folder) == f"{folder}/model.ckpt-100"
    listed = tf.train.get_checkpoint_state(folder).all_model_checkpoint_paths
    assert list(listed) == [f"{folder}/model.ckpt-{step}" for step in (50, 75, 100)]

    reader = tf.train.load_checkpoint(folder)
    ours = checkpoints.read_checkpoint(f"{folder}/model.ckpt-100")
    assert reader.get_variable_to_shape_map().keys() == ours.keys()
    for name, value in ours.items():
        np.testing.assert_array_equal(reader.get_tensor(name), value, err_msg=name, strict=True)
    assert reader.get_tensor("trainerd/format_version") == 2
    assert b"[layer hidden]" in reader.get_tensor("trainerd/job").tobytes()


def test_tensorflow_reads_a_step_that_was_saved_twice(job, run_dir):
    daemon = programs.Daemon(job, run_dir, {"train.max_steps": ""})
    daemon.wait_for_step(1)
    daemon.ctl("pause")
    daemon.ctl("checkpoint")
    daemon.ctl("set", "train.learning_rate=0.125")
    daemon.stop()
    reader = tf.train.load_checkpoint(str(run_dir / "checkpoints"))
    assert b"0.125" in reader.get_tensor("trainerd/state").tobytes()
    for name, value in checkpoints.variables(run_dir).items():
        np.testing.assert_array_equal(reader.get_tensor(name), value, err_msg=name)


@pytest.mark.parametrize(
    ("settings", "optimizer"),
    [
        ({}, v1.train.AdamOptimizer),
        ({"train.optimizer": "momentum"}, functools.partial(v1.train.MomentumOptimizer, 0.1, 0.9)),
        ({"train.moving_average": 0.9}, v1.train.AdamOptimizer),
    ],
    ids=["adam", "momentum", "averages"],
)
def test_a_saver_restores_all_of_ours(settings, optimizer, job, run_dir):
    programs.train(job, run_dir, settings | {"train.max_steps": 7})
    with tf.Graph().as_default(), v1.Session() as session:
        images, _, logits, loss = classifier(v1.get_variable)
        optimizer().minimize(loss, v1.train.get_or_create_global_step())
        averages = tf.train.ExponentialMovingAverage(0.9)
        if "train.moving_average" in settings:
            averages.apply(v1.trainable_variables())
        prefix = tf.train.latest_checkpoint(run_dir / "checkpoints")
        v1.train.Saver().restore(session, prefix)
        restored = session.run({each.op.name: each for each in v1.global_variables()})
        assert restored.keys() == checkpoints.variables(run_dir).keys()
        assert restored["global_step"] == 7
        if "train.moving_average" in settings:
            v1.train.Saver(averages.variables_to_restore()).restore(session, prefix)
        expected = session.run(logits, {images: TEST[0]})
    assert_same_result(programs.trainctl_json("status", "--run", run_dir)["test"], expected)


@pytest.mark.parametrize("averaged", [False, True])
def test_evaluate_and_export_give_what_tensorflow_trained(averaged, job):
    start = drawn()
    with tf.Graph().as_default(), v1.Session() as session:

        def variable(name, _):
            return tf.Variable(start[name], name=name.split("/")[0] + "/Variable")

        images, labels, logits, loss = classifier(variable)
        with tf.name_scope("train"):
            step = v1.train.AdamOptimizer(0.01).minimize(loss, v1.train.get_or_create_global_step())
        averages = tf.train.ExponentialMovingAverage(0.5)
        with tf.control_dependencies([step]):
            step = averages.apply(v1.trainable_variables())
        session.run(v1.global_variables_initializer())
        for _ in range(8):
            session.run(step, {images: TRAIN[0], labels: TRAIN[1]})
        prefix = v1.train.Saver().save(session, "old/model.ckpt", 8)
        if averaged:
            v1.train.Saver(averages.variables_to_restore()).restore(session, prefix)
        expected = session.run(logits, {images: TEST[0]})

    options = ["-c", job, "--set", f"train.moving_average={averaged / 2}", "--checkpoint", prefix]
    result = programs.trainctl_json("evaluate", *options)
    assert 0.3 < result["accuracy"] < 1
    assert_same_result(result, expected)
    assert programs.trainctl_json("export", *options, "--out", "m.onnx")["step"] == 8
    outputs = onnxruntime.InferenceSession("m.onnx").run(["output"], {"input": TEST[0]})
    np.testing.assert_allclose(outputs[0], expected, atol=1e-4)
    refusal = programs.trainctl("export", "--checkpoint", prefix, "--out", "m.onnx", expect=64)
    assert "-c JOB" in refusal.stderr


@pytest.mark.parametrize(
    "names",
    [
        list(SHAPES),
        ["hidden/kernel", "hidden/bias", "logits/kernel", "logits/bias"],
        ["net/hidden/W", "net/hidden/b", "net/logits/W", "net/logits/b"],
        ["hidden/dense/kernel", "hidden/dense/bias", "logits/dense/kernel", "logits/dense/bias"],
        ["hidden/Variable", "hidden/Variable_1", "logits/Variable", "logits/Variable_1"],
    ],
    ids=["ours", "keras", "nested", "below", "by_shape"],
)
def test_variables_are_found_among_their_slots(names, job):
    tensors = renamed(drawn(), *names)
    for suffix in ("Adam", "Adam_1", "ExponentialMovingAverage", "custom_slot"):
        tensors |= renamed(drawn(1), *(f"{name}/{suffix}" for name in names))
    log = start_from(job, save("old", tensors | {"global_step": np.int64(500)}))
    assert_loaded(drawn() | {"global_step": 0, "hidden/weights/Adam": 0})
    for ours, theirs in zip(SHAPES, names):
        assert f"{ours} from {theirs}\n" in log


def test_a_layer_names_its_scope_or_its_variables(job):
    save("old", renamed(drawn(), "tower/fc6/weights", "tower/fc6/biases", "W2", "b2"))
    layers = {
        "layer.hidden.init_from": "tower/fc6",
        "layer.logits.init_from": "weights:W2 biases:b2:0",
    }
    start_from(job, "old", layers)
    assert_loaded(drawn())


def test_fine_tuning_moves_only_the_new_layer(job):
    old = drawn() | {"logits/weights": np.ones((16, 1000), np.float32)}
    layers = {"layer.hidden.trainable": "no", "layer.logits.init_from": "none"}
    log = start_from(job, save("old", old), layers | {"train.max_steps": 100, "train.l2": 0.001})
    assert "logits starts afresh" in log
    assert_loaded({name: old[name] for name in ("hidden/weights", "hidden/biases")})
    assert programs.trainctl_json("status", "--run", "run")["test"]["accuracy"] > 0.6


def without(*names):
    return {name: value for name, value in drawn().items() if name not in names}


ONES = np.ones((16, 4), np.float32)


@pytest.mark.parametrize(
    ("tensors", "init_from", "status", "words"),
    [
        (without("logits/weights") | {"fc/w": ONES}, "", 78, "(`fc/w` has that shape)"),
        (without("logits/biases"), "", 78, "no biases of shape 4 under `logits`"),
        (drawn() | {"logits/weights": ONES.T}, "", 78, "16x4, but `logits/weights` has 4x16"),
        (without("logits/weights") | {"logits/x": ONES, "logits/y": ONES}, "", 78, "both"),
        (drawn(), "weights:W9", 78, "no floating-point variable `W9`"),
        (drawn(), "gamma:logits/biases", 78, "the layer has no variable `gamma`"),
        (drawn() | {"logits/weights": ONES * np.nan}, "", 65, "NaN"),
    ],
)
def test_an_unmatched_layer_is_an_error(tensors, init_from, status, words, job):
    log = start_from(
        job, save("old", tensors), {"layer.logits.init_from": init_from}, expect=status
    )
    assert words in log.splitlines()[-1]
    assert "logits" in log.splitlines()[-1]
    assert checkpoints.checkpoint_steps("run") == []


def test_doubles_and_one_by_one_convolutions_fit(job):
    tensors = {name: value.astype(np.float64) for name, value in drawn().items()}
    tensors["logits/weights"] = tensors["logits/weights"][None, None]
    start_from(job, save("old", tensors))
    assert_loaded(drawn())


def test_a_sharded_checkpoint(job):
    shards = [save(f"parts/{i}", dict([item])) for i, item in enumerate(drawn().items())]
    tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=shards, destination_prefix="old")
    last = Path("old.data-00003-of-00004")
    last.rename("aside")
    assert last.name in start_from(job, "old", expect=65)
    Path("aside").rename(last)
    start_from(job, "old")
    assert_loaded(drawn())


def compress_index(path):
    """Rewrites a one-block index as TensorFlow wrote it in 2016, with Snappy."""
    index = path.read_bytes()
    block = index[: wire.read_varint(index[-checkpoints.FOOTER_SIZE :], 0)[0] - 5]
    room = ctypes.create_string_buffer(2 * len(block))
    size = ctypes.c_size_t(len(room))
    snappy = ctypes.CDLL("libsnappy.so.1")
    assert snappy.snappy_compress(block, ctypes.c_size_t(len(block)), room, ctypes.byref(size)) == 0
    assert size.value < len(block)

    file = bytearray()

    def append(stored, kind=b"\0"):
        handle = wire.varint(len(file)) + wire.varint(len(stored))
        file.extend(stored + kind + struct.pack("<I", wire.masked_crc(stored + kind)))
        return handle

    restarts = struct.pack("<II", 0, 1)
    data = append(room.raw[: size.value], b"\1")
    handles = append(restarts) + append(bytes([0, 1, len(data)]) + b"\xff" + data + restarts)
    path.write_bytes(file + handles.ljust(40, b"\0") + index[-8:])


def test_a_snappy_compressed_index(job):
    save("old", drawn() | renamed(drawn(1), *(f"{name}/Adam" for name in SHAPES)))
    compress_index(Path("old.index"))
    assert len(tf.train.list_variables("old")) == 8
    start_from(job, "old")
    assert_loaded(drawn())


def test_strings_whose_lengths_take_several_reads():
    """The first length is one byte long and the others two, so a read ends within one."""
    tf.train.Checkpoint(words=tf.Variable(["a"] + ["b" * 128] * 33000)).write("old")
    programs.trainctl("inspect", "old")


def test_a_partitioned_variable_is_refused_by_name(job):
    with tf.Graph().as_default(), v1.Session() as session:
        classifier(functools.partial(v1.get_variable, partitioner=v1.fixed_size_partitioner(2)))
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, "old/model")
    assert "hidden/weights is a partitioned variable" in start_from(job, "old", expect=65)


def test_an_object_based_checkpoint(job):
    root = tf.Module()
    for layer in ("hidden", "logits"):
        module = tf.Module()
        module.w, module.b = (tf.Variable(drawn()[f"{layer}/{n}"]) for n in ("weights", "biases"))
        setattr(root, layer, module)
    tf.train.Checkpoint(model=root, step=tf.Variable(3)).save("old/ckpt")
    start_from(job, "old")
    assert_loaded(drawn())


@pytest.fixture(scope="module")
def keras_model():
    keras.utils.set_random_seed(1)
    x = images = keras.Input((8, 8, 1))
    x = keras.layers.Conv2D(3, 3, strides=2, padding="same", name="conv")(x)
    x = keras.layers.BatchNormalization(momentum=0.5, name="norm")(x)
    x = keras.layers.Dense(4, name="logits")(keras.layers.Flatten()(keras.layers.ReLU()(x)))
    model = keras.Model(images, x)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.02), loss, run_eagerly=True)
    for _ in range(3):
        model.train_on_batch(*TRAIN)
    return model


@pytest.mark.parametrize("form", ["alone", "with_optimizer", "saved_model"])
def test_a_keras_model_goes_by_its_layers_names(form, keras_model, tmp_path):
    if form == "saved_model":
        keras_model.export("old", verbose=False)
    else:
        more = {"optimizer": keras_model.optimizer} if form == "with_optimizer" else {}
        tf.train.Checkpoint(model=keras_model, **more).save("old/ckpt")
    layers = {
        "conv": {"type": "conv2d", "filters": 3, "kernel": 3, "stride": 2},
        "norm": {"type": "batch_norm", "activation": "relu"},
        "logits": {"type": "dense", "units": 4},
    }
    job = jobs.classifier_job(tmp_path, layers)
    result = programs.trainctl_json("evaluate", "-c", job, "--checkpoint", "old")
    assert_same_result(result, keras_model(TEST[0]).numpy())

    listing = programs.trainctl_json("inspect", "old")
    assert listing["parameters"] == keras_model.count_params()
    theirs = dict(tf.train.list_variables(listing["checkpoint"]))
    assert {each["key"]: each["shape"] for each in listing["variables"]} == theirs
    assert "(also conv/kernel)" in programs.trainctl("inspect", "old").stdout
