"""One short job through every kind of kernel. It is also what a cross-build runs, emulated."""

import os

import pytest

from support import checkpoints, jobs, programs

LAYERS = {
    "conv1": {"type": "conv2d", "filters": 8, "kernel": 3},
    "norm": {"type": "batch_norm", "decay": 0.8, "activation": "relu"},
    "conv2": {"type": "conv2d", "filters": 16, "kernel": 3, "activation": "relu"},
    "pool": {"type": "max_pool", "size": 2},
    "logits": {"type": "dense", "units": jobs.CLASSES},
}


@pytest.mark.sanitize
def test_a_small_convnet_learns_the_same_on_one_thread_and_two(tmp_path):
    job = jobs.classifier_job(tmp_path, LAYERS, train={"max_steps": 40})
    for threads in (1, 2):
        programs.train(job, f"run{threads}", {"run.threads": threads})
    checkpoints.assert_same_bits("run1", "run2")

    status = programs.trainctl_json("status", "--run", "run1")
    assert (status["state"], status["step"]) == ("finished", 40)
    assert status["test"]["accuracy"] >= 0.9
    if expected := os.environ.get("TRAINERD_EXPECT_KERNELS"):
        assert status["kernels"] == expected
