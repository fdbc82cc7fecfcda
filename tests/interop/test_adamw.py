"""AdamW, clipping, label smoothing and a layer's own rate against PyTorch's."""

from pathlib import Path

import numpy as np

from support import checkpoints, events, jobs, programs

LAYERS = {
    "conv": {"type": "conv2d", "filters": 5, "kernel": 3, "learning_rate_scale": 0.25},
    "norm": {"type": "layer_norm", "epsilon": 1e-3, "activation": "tanh"},
    "hidden": {"type": "dense", "units": 37, "activation": "tanh", "learning_rate_scale": 0},
    "logits": {"type": "dense", "units": jobs.CLASSES, "learning_rate_scale": 2},
}
# Epsilon is large enough for its place in the formula to show.
TRAIN = {"optimizer": "adamw", "learning_rate": 0.01, "epsilon": 1e-3, "weight_decay": 0.5}
TRAIN |= {"clip_norm": 2, "label_smoothing": 0.1, "warmup_steps": 4, "bias_init": 0.1}


def test_twenty_steps_agree_with_pytorch(torch_python, run_dir):
    job = jobs.classifier_job(".", LAYERS, train=TRAIN, summary={"scalars": "1 step"})
    programs.train(job, run_dir, {"train.max_steps": 0})
    np.savez("start.npz", **checkpoints.variables(run_dir))
    programs.trainctl("batches", "-c", job, "--set", "train.max_steps=20", "--out", ".")
    programs.train(job, run_dir, {"train.max_steps": 20})
    programs.run([torch_python, Path(__file__).with_name("torch_adamw.py")], timeout=180)

    theirs = dict(np.load("end.npz"))
    assert theirs["gradient_norm"].min() < TRAIN["clip_norm"] < theirs["gradient_norm"].max()
    scalars = events.scalars(run_dir / "train")
    for tag in ("loss", "gradient_norm"):
        np.testing.assert_allclose(np.array(scalars[tag])[:, 1], theirs.pop(tag), rtol=1e-4)
    ours = checkpoints.variables(run_dir)
    assert theirs.keys() == ours.keys() - {"global_step", "beta1_power", "beta2_power"}
    for name, values in theirs.items():
        bound = 1e-4 * np.abs(values).max()
        np.testing.assert_allclose(ours[name], values, rtol=0, atol=bound, err_msg=name)
