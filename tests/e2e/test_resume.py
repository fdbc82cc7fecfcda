"""Same job, same bits: across threads, summaries, stops, raised limits and damage."""

import pytest

from support import checkpoints, jobs, programs

EVERY_SUMMARY = ("scalars", "variables", "activations", "images", "trace")


@pytest.fixture
def job(tmp_path):
    return jobs.stateful_job(tmp_path)


@pytest.fixture
def undisturbed(job, tmp_path):
    programs.train(job, tmp_path / "undisturbed")
    return tmp_path / "undisturbed"


@pytest.mark.sanitize
@pytest.mark.parametrize(
    "settings",
    [
        {"run.threads": 1, "pipeline.num_threads": 8},
        {"run.threads": 2, "pipeline.capacity": 101},
        {"run.threads": 3, "pipeline.num_threads": 1, "pipeline.capacity": 5000},
        {f"summary.{kind}": "1 step" for kind in EVERY_SUMMARY} | {"evaluate.every": "7 steps"},
        {f"summary.{kind}": "never" for kind in EVERY_SUMMARY} | {"evaluate.every": "never"},
    ],
    ids=["one-thread", "two-threads", "three-threads", "all-summaries", "no-summaries"],
)
def test_the_bits_do_not_depend_on(settings, job, run_dir, undisturbed):
    programs.train(job, run_dir, settings)
    checkpoints.assert_same_bits(run_dir, undisturbed)


def test_adamw_with_clipping_repeats_and_resumes(job, run_dir, tmp_path):
    programs.train(job, tmp_path / "whole", jobs.FINE_TUNING | {"run.threads": 1})
    for steps in (37, 100):
        programs.train(
            job, run_dir, jobs.FINE_TUNING | {"run.threads": 3, "train.max_steps": steps}
        )
    checkpoints.assert_same_bits(run_dir, tmp_path / "whole")


def test_another_seed_gives_other_bits(job, run_dir, undisturbed):
    programs.train(job, run_dir, {"run.seed": 5})
    with pytest.raises(AssertionError, match="differ"):
        checkpoints.assert_same_bits(run_dir, undisturbed)


@pytest.mark.sanitize
def test_raising_max_steps_equals_a_longer_run(job, run_dir, undisturbed):
    before = 0
    for steps in (0, 1, 20, 37, 100):
        log = programs.train(job, run_dir, {"train.max_steps": steps}).stderr
        assert str(run_dir) in log.splitlines()[0]
        assert log.splitlines()[0].endswith(f"step {before}")
        before = steps
    checkpoints.assert_same_bits(run_dir, undisturbed)


def test_raising_num_epochs_carries_on_after_the_queue_has_drained(job, run_dir):
    limit = {"train.max_steps": ""}
    log = programs.train(job, run_dir, limit | {"pipeline.num_epochs": 2}).stderr
    assert log.splitlines()[-1] == "Done training for 2 epochs, 40 steps."
    log = programs.train(job, run_dir, limit | {"pipeline.num_epochs": 3}).stderr
    assert log.splitlines()[-1] == "Done training for 3 epochs, 60 steps."


def test_a_live_change_equals_a_restart_with_it_at_the_same_step(job, run_dir, tmp_path):
    daemon = programs.Daemon(job, run_dir, {"train.max_steps": ""})
    daemon.wait_for_step(10)
    daemon.ctl("pause")
    step = daemon.status()["step"]
    daemon.ctl("set", "train.learning_rate=0.002")
    daemon.ctl("set", f"train.max_steps={step + 30}")
    daemon.kill()
    log = programs.train(job, run_dir, {"train.max_steps": ""}).stderr
    assert "train.learning_rate stays 0.002" in log

    other = tmp_path / "other"
    programs.train(job, other, {"train.max_steps": step})
    programs.train(job, other, {"train.max_steps": step + 30, "train.learning_rate": 0.002})
    checkpoints.assert_same_bits(run_dir, other)


def damage(run_dir, step, suffix=".data-00000-of-00001"):
    path = run_dir / "checkpoints" / f"model.ckpt-{step}{suffix}"
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("suffix", [".index", ".data-00000-of-00001"])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(suffix, job, run_dir, undisturbed):
    every = {"checkpoint.every": "20 steps"}
    programs.train(job, run_dir, every | {"train.max_steps": 60})
    damage(run_dir, 60, suffix)
    first, warning, *_ = programs.train(job, run_dir, every).stderr.splitlines()
    assert first.endswith("step 40")
    assert warning.startswith("warning:")
    assert "model.ckpt-60" in warning
    checkpoints.assert_same_bits(run_dir, undisturbed)


def test_the_list_never_names_a_checkpoint_that_was_set_aside(job, run_dir):
    for steps in (40, 60):
        programs.train(job, run_dir, {"train.max_steps": steps})
    damage(run_dir, 60)
    assert "already finished" in programs.train(job, run_dir, {"train.max_steps": 40}).stderr
    assert checkpoints.variables(run_dir)["global_step"] == 40
    assert len(list((run_dir / "checkpoints").glob("model.ckpt-60.*.damaged"))) == 2


def test_a_refused_job_mends_nothing(job, run_dir):
    programs.train(job, run_dir, {"checkpoint.every": "20 steps"})
    damage(run_dir, 100)
    (run_dir / "checkpoints" / "model.ckpt-80.index").unlink()
    before = {path: path.read_bytes() for path in (run_dir / "checkpoints").iterdir()}
    programs.train(job, run_dir, {"checkpoint.keep": 1, "run.seed": 5}, expect=78)
    assert before == {path: path.read_bytes() for path in (run_dir / "checkpoints").iterdir()}


def test_a_best_checkpoint_that_is_gone_is_picked_anew(job, run_dir):
    rare = {"evaluate.every": "never", "checkpoint.every": "10 steps", "evaluate.metric": "loss"}
    programs.train(job, run_dir, rare | {"train.max_steps": 50})
    programs.train(job, run_dir, rare | {"train.max_steps": 70, "train.learning_rate": 1})
    assert programs.trainctl_json("evaluate", "--run", run_dir, "--best")["step"] == 50
    for path in (run_dir / "checkpoints").glob("model.ckpt-50.*"):
        path.unlink()
    log = programs.train(job, run_dir, rare | {"train.max_steps": 71, "train.learning_rate": 1})
    assert "the best checkpoint, of step 50, is gone" in log.stderr
    assert programs.trainctl_json("evaluate", "--run", run_dir, "--best")["step"] == 71


def test_with_no_good_checkpoint_the_job_refuses_to_start(job, run_dir):
    programs.train(job, run_dir, {"train.max_steps": 40, "checkpoint.every": "20 steps"})
    for step in checkpoints.checkpoint_steps(run_dir):
        damage(run_dir, step)
    before = {path: path.read_bytes() for path in (run_dir / "checkpoints").iterdir()}
    assert "no good checkpoint" in programs.train(job, run_dir, expect=65).stderr
    assert before == {path: path.read_bytes() for path in (run_dir / "checkpoints").iterdir()}
