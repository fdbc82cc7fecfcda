"""One job on several ranks means the same as on one."""

import io
import os
import re
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support import backbones, checkpoints, events, jobs, programs, records, restorers, targets
from support.mpi import MPIRUN, ONE_MACHINE, PROGRAM, start
from support.sources import class_folders

pytestmark = pytest.mark.mpi

LAYERS = {
    "conv": {"type": "conv2d", "filters": 6, "kernel": 3, "bias": "no"},
    "norm": {"type": "batch_norm", "activation": "tanh"},
    "dropout": {"type": "dropout", "keep_probability": 0.7},
    "logits": {"type": "dense", "units": jobs.CLASSES},
}
ENDLESS = {"train.max_steps": ""}


@pytest.fixture
def job(tmp_path):
    return jobs.classifier_job(
        tmp_path,
        LAYERS,
        summary={"scalars": "1 step"},
        train={"max_steps": 50},
        augment={"noise": 5},
    )


def losses(run_dir, folder="train"):
    return np.array(events.scalars(run_dir / folder)["loss"])


def rank_processes(daemon):
    """The process of each rank, in order."""
    found = {}
    for children in Path(f"/proc/{daemon.pid}/task").glob("*/children"):
        for pid in map(int, children.read_text().split()):
            rank = re.search(
                rb"OMPI_COMM_WORLD_RANK=(\d+)", Path(f"/proc/{pid}/environ").read_bytes()
            )
            found[int(rank[1])] = pid
    return [found[rank] for rank in sorted(found)]


def assert_follows(run_dir, single):
    for folder in ("train", "test"):
        np.testing.assert_allclose(losses(run_dir, folder), losses(single, folder), rtol=2e-4)


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_dropout_and_batch_norm_follow_one_process(ranks, job, run_dir, tmp_path):
    programs.train(job, tmp_path / "single")
    log = start(ranks, job, run_dir).wait().stderr
    assert log.count("Done training") == 1
    assert len(losses(run_dir)) == 50
    assert_follows(run_dir, tmp_path / "single")


def test_a_pretrained_network_follows_one_process(run_dir, tmp_path):
    backbones.write_model("model", backbones.resnet10t())
    job = jobs.classifier_job(
        tmp_path,
        backbones.classifier_layers(freeze_stride=2),
        summary={"scalars": "1 step"},
        train={"max_steps": 4, "optimizer": "sgd"},
    )
    programs.train(job, tmp_path / "single")
    assert start(2, job, run_dir).wait().stderr.count("Loading backbone") == 1
    assert_follows(run_dir, tmp_path / "single")


def test_the_best_checkpoint_is_tested_by_all_ranks(job, run_dir, tmp_path):
    """The validation labels are wrong, so the first weights stay the best."""
    images, labels = jobs.quadrants(40)
    wrong = jobs.write_labelled(tmp_path / "wrong.tfrecords", images, 3 - labels)
    settings = {"data.validation": wrong, "evaluate.use": "best", "evaluate.every": "25 steps"}
    start(2, job, run_dir, settings).wait()
    status = programs.trainctl_json("status", "--run", run_dir)
    found = programs.trainctl_json("evaluate", "--run", run_dir)
    assert found["step"] == status["test"]["step"] == 0
    assert found["loss"] == pytest.approx(status["test"]["loss"])


def test_clipping_follows_one_process(job, run_dir, tmp_path):
    programs.train(job, tmp_path / "single", jobs.FINE_TUNING)
    start(3, job, run_dir, jobs.FINE_TUNING).wait()
    assert_follows(run_dir, tmp_path / "single")
    norms = [
        events.scalars(run / "train")["gradient_norm"] for run in (run_dir, tmp_path / "single")
    ]
    np.testing.assert_allclose(*norms, rtol=1e-3)


@pytest.mark.parametrize("kind", ["mask", "labels"])
def test_losses_and_metrics_of_whole_batches_follow_one_process(kind, run_dir, tmp_path):
    targets.write_table(tmp_path)
    targets.write_scenes(tmp_path, ignored=0.5)
    job, settings = targets.labels_job(tmp_path), {"train.max_steps": 4}
    if kind == "mask":
        job = targets.mask_job(
            tmp_path, target={"ignore": targets.IGNORE}, pipeline={"batch_size": 2}
        )
        settings |= {"train.loss": "cross_entropy_dice", "train.class_weights": "1 2 3"}
    settings["summary.scalars"] = "1 step"
    programs.train(job, tmp_path / "single", settings)
    start(3, job, run_dir, settings).wait()
    assert_follows(run_dir, tmp_path / "single")
    metric = "mean_iou" if kind == "mask" else "mean_average_precision"
    figures = [events.scalars(run / "test")[metric] for run in (run_dir, tmp_path / "single")]
    np.testing.assert_allclose(*figures, rtol=1e-4)


@pytest.mark.parametrize("kind", restorers.AUGMENT)
def test_pairs_that_a_job_makes_follow_one_process(kind, run_dir, tmp_path):
    job = restorers.job(tmp_path, kind)
    programs.train(job, tmp_path / "single")
    start(2, job, run_dir).wait()
    assert_follows(run_dir, tmp_path / "single")


def test_reader_follows_one_process(fashion_mnist, tmp_path):
    job = programs.EXAMPLES / "reader.conf"
    data = fashion_mnist / "t10k-images-idx3-ubyte.gz"
    settings = {"data.train": data, "train.max_steps": 50, "summary.scalars": "1 step"}
    programs.train(job, tmp_path / "single", settings)
    for ranks in (1, 2, 3, 5):  # from four on, the gradients are summed in another way
        start(ranks, job, tmp_path / str(ranks), settings).wait()
        assert_follows(tmp_path / str(ranks), tmp_path / "single")


@pytest.mark.parametrize("ranks", [2, 3])
def test_every_record_is_used_num_epochs_times(ranks, tmp_path, run_dir):
    """Record i is the i-th unit vector, and each use of it moves weight i by the same amount. The
    last batch has one example, so that some ranks get none."""
    count, batch, epochs = 19, 4, 3
    rows = ({"x": np.eye(count, dtype=np.float32)[i], "y": [1e6]} for i in range(count))
    records.write_records(tmp_path / "units.tfrecords", rows)
    sections = {
        "data": {"train": "units.tfrecords"},
        "input": {"feature": "x", "shape": count},
        "target": {"feature": "y", "shape": 1},
        "pipeline": {
            "batch_size": batch,
            "num_epochs": epochs,
            "min_after_dequeue": 5,
            "allow_smaller_final_batch": "yes",
        },
        "layer out": {"type": "dense", "units": 1, "bias": "no"},
        "train": {
            "loss": "l1",
            "optimizer": "sgd",
            "learning_rate": batch,
            "weight_init": "truncated_normal",
            "weight_stddev": 1e-9,
        },
    }
    start(ranks, jobs.write_job(tmp_path / "job.conf", sections), run_dir).wait()
    moved = np.sort(checkpoints.variables(run_dir)["out/weights"].ravel())
    # The example that is a batch by itself has the whole gradient, not a quarter.
    np.testing.assert_allclose(moved, [epochs] * (count - 1) + [epochs - 1 + batch], atol=1e-5)


def test_stopped_killed_and_resumed_it_ends_with_the_same_bits(job, run_dir, tmp_path):
    settings = ENDLESS | {"checkpoint.every": "25 steps"}
    daemon = start(2, job, run_dir, settings)
    daemon.wait_for_step(10)
    daemon.stop()

    step = checkpoints.checkpoint_steps(run_dir)[-1]
    daemon = start(2, job, run_dir, settings)
    daemon.wait_for_step(step + 60)
    os.kill(rank_processes(daemon)[1], signal.SIGKILL)
    assert daemon.wait(expect=None, timeout=20).returncode != 0
    assert "rank 1" in daemon.stderr

    end = {"train.max_steps": checkpoints.checkpoint_steps(run_dir)[-1] + 20}
    for folder in (run_dir, tmp_path / "undisturbed"):
        start(2, job, folder, end).wait()
    checkpoints.assert_same_bits(run_dir, tmp_path / "undisturbed")


def test_a_run_moves_between_numbers_of_ranks(job, run_dir, tmp_path):
    start(3, job, run_dir, {"train.max_steps": 15}).wait()
    programs.train(job, run_dir, {"train.max_steps": 30})
    start(2, job, run_dir).wait()
    programs.train(job, tmp_path / "single")
    np.testing.assert_allclose(losses(run_dir), losses(tmp_path / "single"), rtol=2e-4)


def test_a_checkpoint_on_command_holds_the_state_of_all_ranks(job, run_dir, tmp_path):
    """Each rank keeps a share of Adam's state and of the averages."""
    settings = {"train.moving_average": 0.9}
    daemon = start(2, job, run_dir, ENDLESS | settings)
    daemon.wait_for_step(8)
    daemon.ctl("checkpoint")
    os.kill(rank_processes(daemon)[0], signal.SIGKILL)
    daemon.wait(expect=None)
    settings["train.max_steps"] = checkpoints.checkpoint_steps(run_dir)[-1]
    start(2, job, tmp_path / "to-the-end", settings).wait()
    checkpoints.assert_same_bits(run_dir, tmp_path / "to-the-end")


def cpu_ticks(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) + int(fields[12])


def test_commands_act_on_all_ranks(job, run_dir, tmp_path):
    daemon = start(2, job, run_dir, ENDLESS)
    status = daemon.wait_for_step(5)
    assert status["ranks"] == 2
    assert 0 < status["communication_fraction"] <= 1

    daemon.ctl("pause")
    step = daemon.status()["step"]
    before = [cpu_ticks(pid) for pid in rank_processes(daemon)]
    time.sleep(1)
    assert all(cpu_ticks(pid) - was <= 5 for pid, was in zip(rank_processes(daemon), before))

    assert f"model.ckpt-{step}" in daemon.ctl("checkpoint").stdout
    daemon.ctl("set", "train.learning_rate=0.001")
    daemon.ctl("set", f"train.max_steps={step + 20}")
    daemon.ctl("resume")
    daemon.wait()

    other = tmp_path / "other"
    start(2, job, other, {"train.max_steps": step}).wait()
    start(2, job, other, {"train.max_steps": step + 20, "train.learning_rate": 0.001}).wait()
    checkpoints.assert_same_bits(run_dir, other)


def test_ranks_read_what_rank_0_has_imported(job, run_dir, tmp_path):
    folders = {"data.train": class_folders("pictures", *jobs.quadrants(100))}
    programs.train(job, tmp_path / "single", folders)
    start(2, job, run_dir, folders).wait()
    assert_follows(run_dir, tmp_path / "single")


def test_a_refused_change_ends_every_rank(job, run_dir):
    programs.train(job, run_dir)
    assert "no steps left" in start(2, job, run_dir, {"train.learning_rate": 0.5}).wait(78).stderr


def test_a_signal_to_every_rank_is_a_stop(job, run_dir):
    daemon = start(2, job, run_dir, ENDLESS)
    daemon.wait_for_step(5)
    for pid in rank_processes(daemon):
        os.kill(pid, signal.SIGTERM)
    assert "Stopped at step" in daemon.wait().stderr


@pytest.fixture
def one_bad_picture(job):
    """Only the rank that decodes it can tell."""
    rows = []
    for image, label in zip(*jobs.quadrants(400)):
        png = io.BytesIO()
        Image.fromarray(image[..., 0]).save(png, "png")
        rows.append({"image_raw": png.getvalue(), "label": int(label)})
    rows[333]["image_raw"] = rows[333]["image_raw"][:-30]
    records.write_records(job.parent / "train.tfrecords", rows)


def test_a_bad_record_ends_every_rank_with_its_cause(job, run_dir, one_bad_picture):
    log = start(3, job, run_dir).wait(expect=65).stderr
    assert re.search(r"error: rank \d: .*train.tfrecords.*record 33[34]", log)
    assert checkpoints.checkpoint_steps(run_dir)[-1] > 0


def test_ranks_agree_on_what_is_skipped(job, run_dir, tmp_path, one_bad_picture):
    skip = {"data.on_error": "skip"}
    programs.train(job, tmp_path / "single", skip)
    start(3, job, run_dir, skip).wait()
    assert programs.trainctl_json("status", "--run", run_dir)["skipped_records"] == 1
    assert_follows(run_dir, tmp_path / "single")


def test_ranks_that_see_different_data_refuse_to_start(job, run_dir):
    jobs.write_labelled("other.tfrecords", *jobs.quadrants(400, seed=9))
    rank = ["-n", 1, *PROGRAM, "-c", job, "--set", f"run.dir={run_dir}"]
    other = ["--set", "data.train=other.tfrecords"]
    log = programs.run([*MPIRUN, *ONE_MACHINE, *rank, ":", *rank, *other], expect=65).stderr
    assert "rank 1: it sees different data" in log


def test_what_stops_rank_0_from_starting_ends_the_others(job, run_dir):
    assert "train.colour" in start(2, job, run_dir, {"train.colour": 1}).wait(expect=78).stderr
    programs.Daemon(job, run_dir, ENDLESS).wait_for_step(1)
    start(2, job, run_dir, ENDLESS).wait(expect=78)


@pytest.fixture
def two_hosts(tmp_path):
    """Two network namespaces joined by a cable, and a stand-in for ssh that enters the second."""
    if not shutil.which("ip"):
        pytest.skip("needs iproute2")
    a, b = (f"trainerd-{os.getpid()}-{name}" for name in "ab")
    if programs.run(["ip", "netns", "add", a], expect=None).returncode != 0:
        pytest.skip("may not create network namespaces")
    try:
        programs.run(["ip", "netns", "add", b])
        cable = f"ip -n {a} link add cable type veth peer name cable netns {b}"
        programs.run(cable.split())
        for number, host in enumerate((a, b), 1):
            for words in (
                f"addr add 192.0.2.{number}/24 dev cable",
                "link set cable up",
                "link set lo up",
            ):
                programs.run(["ip", "-n", host, *words.split()])
        agent = tmp_path / "enter"
        agent.write_text(
            f'#!/bin/sh\nshift\nexec ip netns exec {b} unshare --uts sh -c "hostname second; $*"\n'
        )
        agent.chmod(0o755)
        yield a, agent
    finally:
        for host in (a, b):
            programs.run(["ip", "netns", "delete", host], expect=None)


@pytest.mark.root
def test_two_ranks_in_separate_network_namespaces_over_tcp(job, run_dir, tmp_path, two_hosts):
    first, agent = two_hosts
    inside = ["ip", "netns", "exec", first]
    options = f"--mca plm_rsh_agent {agent} --mca pml ob1 --mca btl self,tcp --bind-to none"
    hosts = ["--host", "192.0.2.1,192.0.2.2", "-n", 2]
    program = [*inside, *MPIRUN, *options.split(), *hosts, *PROGRAM]
    programs.Daemon(job, run_dir, {"run.threads": 1}, program=program).wait()

    sent = programs.run([*inside, "cat", "/sys/class/net/cable/statistics/tx_bytes"]).stdout
    gradient_bytes = checkpoints.variables(run_dir)["logits/weights"].nbytes
    assert int(sent) > 50 * gradient_bytes
    programs.train(job, tmp_path / "single")
    assert_follows(run_dir, tmp_path / "single")
