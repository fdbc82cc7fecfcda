"""Masks and several labels: losses against PyTorch, metrics against scikit-learn, and ONNX."""

import numpy as np
import onnxruntime
import pytest
from sklearn import metrics

from support import events, programs, targets

SIZE = (23, 27)  # four make more than one task, and no whole number of vectors
# name: loss, classes, class_weights, label_smoothing, kernels
CASES = {
    "plain": ("softmax_cross_entropy", 3, None, 0, "auto"),
    "weighed": ("softmax_cross_entropy", 3, "0.5 3 0", 0.1, "portable"),
    "many": ("cross_entropy_dice", 37, "balanced", 0, "auto"),
    "dice": ("dice", 4, None, 0, "auto"),
    "both": ("cross_entropy_dice", 2, "1 4", 0.2, "portable"),
    "labels": ("sigmoid_cross_entropy", 3, None, 0, "auto"),
    "weighed labels": ("sigmoid_cross_entropy", 3, "balanced", 0.1, "auto"),
}


def write_case(folder, loss, classes):
    """Returns the job, its inputs and its targets. With four classes, the last is absent."""
    folder.mkdir()
    if loss == "sigmoid_cross_entropy":
        return targets.labels_job(folder), *targets.write_table(folder)
    photos, masks = targets.write_scenes(folder, 4, 3 if classes == 4 else classes, SIZE, 0.3)
    shape = {"shape": f"{SIZE[0]}x{SIZE[1]}x3"}
    job = targets.mask_job(folder, classes, input=shape, target={"ignore": targets.IGNORE})
    return job, photos / 255, masks


def expected_weights(given, classes, truth):
    if given != "balanced":
        return np.array(given.split() if given else [1] * classes, float)
    if truth.ndim == 2:
        return (1 - truth).sum(0) / truth.sum(0)
    counts = np.bincount(truth[truth != targets.IGNORE])
    return counts.sum() / (classes * counts)


@pytest.fixture(scope="module")
def stepped(tmp_path_factory, torch_python):
    """For each case, a run of no step and one of one step, and what PyTorch makes of the first."""
    root = tmp_path_factory.mktemp("losses")
    for name, (loss, classes, weights, smoothing, kernels) in CASES.items():
        job, inputs, truth = write_case(root / name, loss, classes)
        settings = {
            "run.kernels": kernels,
            "train.loss": loss,
            "train.class_weights": weights or "",
            "train.label_smoothing": smoothing,
            "train.optimizer": "sgd",
            "train.learning_rate": 1,
        }
        for steps in (0, 1):
            programs.train(job, root / name / str(steps), {**settings, "train.max_steps": steps})
        matrix, biases = targets.weights(root / name / "0")
        case = {"loss": loss, "inputs": inputs, "targets": truth, "smoothing": smoothing}
        case |= {"matrix": matrix, "biases": biases}
        np.savez(root / name / "case", weights=expected_weights(weights, classes, truth), **case)
    programs.run([torch_python, programs.ROOT / "tests/support/losses_peer.py", root])
    return root


@pytest.mark.parametrize("name", CASES)
def test_losses_and_gradients_are_pytorchs(stepped, name):
    folder = stepped / name
    theirs = np.load(folder / "torch.npz")
    ((_, loss),) = events.scalars(folder / "1/train")["loss"]
    assert loss == pytest.approx(theirs["loss"], rel=1e-5)
    evaluated = programs.trainctl_json("evaluate", "--run", folder / "0")["loss"]
    assert evaluated == pytest.approx(theirs["plain"], rel=1e-5)
    steps = zip(targets.weights(folder / "0"), targets.weights(folder / "1"), ("matrix", "biases"))
    for before, after, key in steps:
        np.testing.assert_allclose(before - after, theirs[key], rtol=1e-4, atol=5e-7)


def exported_probabilities(run_dir, inputs):
    programs.trainctl("export", "--run", run_dir, "--out", "model.onnx")
    session = onnxruntime.InferenceSession("model.onnx")
    return session.run(["probabilities"], {"input": inputs.astype(np.float32)})[0]


def test_iou_and_dice_are_scikit_learns(tmp_path, run_dir):
    job, inputs, masks = write_case(tmp_path / "case", "dice", 4)
    programs.train(job, run_dir, {"train.max_steps": 1})
    logits, known = targets.logits(run_dir, inputs), masks != targets.IGNORE
    pair = masks[known], logits.argmax(3)[known]
    found = programs.trainctl_json("evaluate", "--run", run_dir)
    assert 0.1 < found["mean_iou"] < 0.9
    for key, score in (("iou", metrics.jaccard_score), ("dice", metrics.f1_score)):
        assert [x for x in found[key] if x is not None] == pytest.approx(score(*pair, average=None))
        assert found[f"mean_{key}"] == pytest.approx(score(*pair, average="macro"))
    assert found["confusion_matrix"] == metrics.confusion_matrix(*pair, labels=range(4)).tolist()
    softmax = np.exp(logits) / np.exp(logits).sum(3, keepdims=True)
    np.testing.assert_allclose(exported_probabilities(run_dir, inputs), softmax, atol=1e-5)


def test_average_precision_is_scikit_learns(tmp_path, run_dir):
    job, inputs, labels = write_case(tmp_path / "case", "sigmoid_cross_entropy", 3)
    programs.train(job, run_dir)
    logits = targets.logits(run_dir, inputs)
    assert len(np.unique(inputs, axis=0)) < len(inputs), "some scores tie"
    found = programs.trainctl_json("evaluate", "--run", run_dir)
    each = metrics.average_precision_score(labels, logits.round(9), average=None)
    assert found["average_precision"] == pytest.approx(each)
    assert found["mean_average_precision"] == pytest.approx(each.mean())
    assert found["recall"] == pytest.approx(metrics.recall_score(labels, logits > 0, average=None))
    sigmoid = 1 / (1 + np.exp(-logits))
    np.testing.assert_allclose(exported_probabilities(run_dir, inputs), sigmoid, atol=1e-5)
