"""Both programs' options and help, and how trainctl finds its job."""

import json
import re

import pytest

from support import programs
from support.control import ENDLESS
from support.programs import Daemon, trainctl, trainctl_json, trainerd


def commands():
    return re.findall(r"^  ([a-z]+)  ", trainctl("--help").stdout, re.M)


def test_help_and_version():
    assert re.fullmatch(r"trainerd \d+\.\d+\.\d+\n", trainerd("--version").stdout)
    assert re.fullmatch(r"trainctl \d+\.\d+\.\d+\n", trainctl("--version").stdout)
    assert "--fresh" in trainerd("--help").stdout
    assert "stop" in commands()
    for command in commands():
        assert trainctl(command, "--help").stdout.startswith(f"Usage: trainctl {command}")


def test_the_man_pages_cover_the_help():
    pages = programs.ROOT / "systemd" / "man"
    text = "".join(trainctl(command, "--help").stdout for command in commands())
    for page, words in {
        "trainctl.1.scd": commands() + re.findall(r"--[a-z-]+", text),
        "trainerd.8.scd": re.findall(r"--[a-z-]+", trainerd("--help").stdout),
    }.items():
        manual = (pages / page).read_text()
        assert [word for word in words if f"*{word}*" not in manual] == []


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ([], "no command"),
        (["dance"], "unknown command 'dance'"),
        (["status", "--loud"], "--loud"),
        (["status", "--run"], "--run needs a value"),
        (["status", "--run", ""], "empty"),
        (["status", "extra"], "too many"),
        (["set"], "SECTION.KEY=VALUE"),
        (["status", "--out", "x"], "does not take --out"),
        (["status", "--run", "a", "-s", "b"], "name the job once"),
        (["status", "--run", "a", "--set", "run.seed=1"], "goes with -c"),
        (["status", "--job", "../a"], "service's name"),
        (["batches", "--steps", "1e3"], "whole number"),
        (["serve", "--threshold", "a=0.1", "--threshold", "b=0.2"], "--threshold only once"),
        (["evaluate", "--recall", "a=0.9", "--recall", "b=0.9"], "--recall only once"),
        (["serve", "--wait", "--checkpoint", "a"], "--wait follows a run"),
    ],
)
def test_bad_usage_of_trainctl(args, words):
    assert words in trainctl(*args, expect=64).stderr
    assert words in json.loads(trainctl("--json", *args, expect=64).stdout)["error"]


@pytest.mark.parametrize("args", [["job.conf"], ["-c"], ["--loud"], ["--fresh", "--warm"]])
def test_bad_usage_of_trainerd(job, args):
    assert len(trainerd("-c", job, *args, expect=64).stderr.splitlines()) == 1


def test_a_job_without_layers_has_data_but_no_model(job):
    job.write_text(re.sub(r"\[layer [^[]*", "", job.read_text()))
    message = "job.conf: the job has no layers"
    assert message in programs.trainerd("-c", job, expect=78).stderr
    assert message in programs.trainctl("check", "-c", job, expect=78).stdout
    assert programs.trainctl_json("batches", "-c", job)["batches"] == 100


def test_a_daemon_that_cannot_start_says_why(job, tmp_path):
    assert "missing.conf" in trainerd("-c", "missing.conf", expect=78).stderr
    assert "[run] dir" in programs.train(job, job / "run", expect=78).stderr
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("command", ["status", "stop", "wait", "checkpoint"])
def test_no_job_there(command):
    assert "nowhere" in trainctl_json(command, "--run", "nowhere", expect=69)["error"]
    assert "a.sock: no such socket" in trainctl(command, "-s", "a.sock", expect=69).stderr


def test_of_two_values_the_last_counts_and_the_first_is_named():
    log = trainctl("status", "--run", "first", "--run", "second", expect=69).stderr
    assert re.fullmatch("warning: .*'first' is ignored\nerror: .*second.*\n", log)


def test_a_job_that_is_named_without_an_option():
    assert "'a.conf' needs an option before it" in trainctl("check", "a.conf", expect=64).stderr


def test_a_broken_job_file_points_to_another_way_to_name_the_job(job):
    job.write_text("[trian]\n")
    assert re.search("job.conf:1: .*--run DIR", trainctl("stop", "-c", job, expect=78).stderr)


def test_a_failed_write_of_the_output_is_an_error():
    with open("/dev/full", "w") as full:
        trainctl("--help", stdout=full, expect=74)


def test_each_way_to_name_a_job(job, run_dir):
    daemon = Daemon(job, run_dir, ENDLESS)
    daemon.wait_for_step(1)
    for options in (
        ["--run", "run"],
        ["-s", "run/control.sock"],
        ["-c", job, "--set", "run.dir=run"],
    ):
        assert trainctl_json(*options, "status")["pid"] == daemon.pid
        assert trainctl_json("status", *options)["pid"] == daemon.pid


@pytest.mark.root
def test_the_job_that_is_meant_when_none_is_named(job):
    """In namespaces of its own, so that the machine's jobs are out of sight."""
    script = f"""
        set -e
        [ ! -d /var/lib/trainerd ] || mount -t tmpfs none /var/lib/trainerd
        PATH={programs.BUILD}/bin:$PATH
        which() {{ trainctl status --json || true; }}
        start() {{
            trainerd -c {job} --set train.max_steps= --set run.dir=$1 &
            until trainctl pause --run $1 >&2; do sleep 0.05; done
        }}
        which
        mkdir other; cd other; start far; cd ..; which
        trainerd -c {job}; which
        start near; which
        trainctl stop >&2
        trainerd -c {job} --set run.dir=runs/second; which
    """
    result = programs.run(["unshare", "--pid", "--fork", "--mount-proc", "bash", "-c", script])
    nothing, far, local, near, several = map(json.loads, result.stdout.splitlines())
    assert "no job is running" in nothing["error"]
    assert far["run_dir"].endswith("/other/far")
    assert re.findall(r"Using the job in (\S+),", result.stderr) == [far["run_dir"]]
    assert local["run_dir"].endswith("/runs/job")
    assert near["run_dir"].endswith("/near")
    assert re.search(r"2 jobs.*/runs/job .*/runs/second", several["error"])
