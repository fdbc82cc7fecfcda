"""The .deb, installed into a clean Debian that runs real systemd."""

import contextlib
import http.client
import json
import re
import shlex
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

from support import backbones, container, jobs, models, pages, programs, scenes, serving
from support.control import hung_trainer
from support.hub import Hub

pytestmark = [pytest.mark.systemd, pytest.mark.slow]

INSTALL = "apt-get install -y --no-install-recommends /debs/trainerd_*.deb"


@pytest.fixture(scope="module")
def booted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("systemd")
    programs.run([programs.ROOT / "scripts" / "package", folder / "debs"], timeout=900)
    root = container.clean_root()
    container.download_dependencies(root, folder / "debs")
    programs.run(["cp", "-a", root, folder / "root"])
    shutil.copytree(folder / "debs", folder / "root" / "debs")
    box = container.Container(folder / "root")
    box.write("/etc/dpkg/dpkg.cfg.d/test", "force-unsafe-io\n")  # no sync for each file
    box.run(INSTALL)
    box.run("useradd -m -G trainerd member; useradd -m outsider; chmod 700 /home/outsider")
    yield box
    box.power_off()
    shutil.rmtree(folder / "root")


@pytest.fixture
def box(booted):
    yield booted
    print(booted.run("journalctl -n 40 -u 'trainerd*'", None).stdout)
    booted.run("systemctl stop 'trainerd*'; systemctl reset-failed")


def add_job(box, name, folder="/srv/data", **changes):
    """The instance `name`, with small data in `folder`. It has no end unless it is given one."""
    data = {"train": f"{folder}/train.tfrecords", "test": f"{folder}/test.tfrecords"}
    changes = {"data": data, "train": {"max_steps": None}, "log": {"every": "never"}, **changes}
    job = jobs.classifier_job(box.root / folder.lstrip("/"), **changes)
    box.write(f"/etc/trainerd/{name}.conf", job.read_text())
    return f"trainerd@{name}"


def override(box, unit, text):
    box.write(f"/etc/systemd/system/{unit}.d/test.conf", text)
    box.run("systemctl daemon-reload")


def status(box, name):
    return json.loads(box.run(f"trainctl status --json --job {name}").stdout)


def wait_for_step(box, name, step):
    programs.wait_until(lambda: (status(box, name)["step"] or 0) >= step, f"step {step} of {name}")


def test_the_default_job_from_start_to_stop(box):
    box.run("systemctl start trainerd")
    assert re.search("State: (starting|running)", box.run("trainctl status").stdout)
    wait_for_step(box, "trainerd", 5)
    programs.wait_until(
        lambda: re.search(r"running.*step \d+ of \d+", box.show("trainerd", "StatusText")),
        "progress in systemctl status",
    )
    prefix = box.run("trainctl checkpoint", user="member").stdout.strip()
    box.run(f"cat {prefix}.index /var/lib/trainerd/trainerd/train/events* | wc", user="member")

    box.run("sed -i 's/^learning_rate.*/learning_rate = 0.002/' /etc/trainerd/trainerd.conf")
    box.run("systemctl reload trainerd")
    box.run("echo 'typo = 1' >> /etc/trainerd/trainerd.conf")
    box.run("systemctl reload trainerd", expect=1)
    box.wait_for("trainerd", "ActiveState", "active")
    before = status(box, "trainerd")
    assert before["learning_rate"] == pytest.approx(0.002)
    box.run("sed -i /^typo/d /etc/trainerd/trainerd.conf")

    box.run(f"kill -9 {before['pid']}")
    box.wait_for("trainerd", "NRestarts", "1")
    wait_for_step(box, "trainerd", before["step"] + 1)
    assert status(box, "trainerd")["pid"] != before["pid"]

    box.run("systemctl stop trainerd")
    assert box.show("trainerd", "Result") == "success"
    end = status(box, "trainerd")
    assert end["state"] == "stopped"
    assert end["last_checkpoint"].endswith(f"-{end['step']}")


def test_two_instances_and_who_may_control_them(box):
    first, second = add_job(box, "first"), add_job(box, "second", "/home/member/data")
    box.run(f"chmod 755 /home/member; systemctl start {first} {second}")
    wait_for_step(box, "first", 1)
    wait_for_step(box, "second", 1)
    assert re.search("/first .*/second", box.run("trainctl status", 64).stderr)
    for command in ("stop", "pause", "status", "wait"):
        refusal = box.run(f"trainctl {command} --job first", 69, user="outsider").stderr
        assert "members of the group trainerd" in refusal
    box.run("trainctl stop --job first", user="member")
    box.wait_for(first, "ActiveState", "inactive")
    assert status(box, "second")["state"] == "running"


@pytest.mark.parametrize(
    ("name", "changes", "exit_status", "words"),
    [
        ("done", {"train": {"max_steps": 20}}, 0, "Done training"),
        ("typo", {"train": {"max_stepz": 20}}, 78, "max_stepz"),
        ("private", {"folder": "/home/outsider/data"}, 65, "setfacl -m u:trainerd:x '/home/outs"),
        ("elsewhere", {"run": {"dir": "/srv/run"}}, 78, "ReadWritePaths="),
    ],
)
def test_no_restart_that_would_not_help(box, name, changes, exit_status, words):
    unit = add_job(box, name, **changes)
    box.run(f"systemctl start {unit}", expect=None)
    box.wait_for(unit, "ActiveState", "failed" if exit_status else "inactive")
    assert box.show(unit, "ExecMainStatus") == str(exit_status)
    assert box.show(unit, "NRestarts") == "0"
    programs.wait_until(lambda: words in box.run(f"journalctl -u {unit}").stdout, words, timeout=10)
    errors = box.run(f"journalctl -o cat -p err -u {unit}").stdout
    assert (words in errors) == (exit_status != 0) and "<3>" not in errors


def test_a_failure_that_lasts_leaves_the_unit_failed(box):
    """Sooner than it would, but still over more than the 10 s that systemd counts by default."""
    unit = add_job(box, "full")
    failing = "[Service]\nExecStart=\nExecStart=/bin/sh -c 'exit 74'\n"
    override(box, f"{unit}.service", f"[Unit]\nStartLimitBurst=4\n{failing}")
    box.run(f"systemctl start {unit}", expect=None)
    box.wait_for(unit, "NRestarts", "1")
    box.wait_for(unit, "ActiveState", "failed")


def test_a_service_finds_the_model_that_its_error_says_to_pull(box):
    unit = add_job(
        box, "tuned", layers=backbones.classifier_layers("timm/made_up"), train={"max_steps": 3}
    )
    box.run(f"systemctl start {unit}", expect=None)
    box.wait_for(unit, "ActiveState", "failed")
    assert box.show(unit, "ExecMainStatus") == "78"
    command = programs.wait_until(
        lambda: re.search("as root with: (.*)", box.run(f"journalctl -o cat -u {unit}").stdout),
        "the command",
    )[1]

    with box.network():
        hub = Hub("timm/made_up", backbones.model_files(backbones.resnet10t()))
    folder = box.run(f"HF_ENDPOINT={hub.front.url} {command}").stdout
    hub.close()
    assert box.run(f"HF_HUB_OFFLINE=1 trainctl pull {hub.name} --job tuned").stdout == folder
    box.run("trainctl check --job tuned")
    box.run(f"systemctl start {unit}; trainctl wait --job tuned")


def test_the_watchdog_spares_a_paused_job_and_restarts_a_hung_one(box):
    unit = add_job(box, "watched")
    override(box, f"{unit}.service", "[Service]\nWatchdogSec=2\nRestartSec=0\nLimitCORE=0\n")
    box.run(f"systemctl start {unit}; trainctl --job watched pause")
    time.sleep(4)
    box.run("trainctl --job watched resume")
    wait_for_step(box, "watched", 1)
    assert box.show(unit, "NRestarts") == "0"

    pid = box.outer_pid(unit)
    with hung_trainer(pid):
        programs.wait_until(lambda: ") Z " in Path(f"/proc/{pid}/stat").read_text(), "the abort")
    box.wait_for(unit, "NRestarts", "1")
    assert "Watchdog timeout" in box.run(f"journalctl -u {unit}").stdout


def test_the_timer_retrains_on_changed_data(box):
    backbones.write_model(box.root / "srv/model", backbones.resnet10t())
    layers = backbones.classifier_layers("/srv/model", trainable="no")
    changes = {"run": {"start": "auto"}, "train": {"max_steps": 20}}
    unit = add_job(box, "nightly", "/srv/nightly", layers=layers, **changes)
    box.run(f"systemctl start {unit}.timer {unit}; trainctl wait --job nightly")
    assert " 02:00:00 " in box.show(f"{unit}.timer", "NextElapseUSecRealtime")

    jobs.write_labelled(box.root / "srv/nightly/train.tfrecords", *jobs.quadrants(300, seed=3))
    override(box, f"{unit}.timer", "[Timer]\nOnCalendar=*:*:0/2\nAccuracySec=1ms\n")
    box.run(f"systemctl restart {unit}.timer")
    programs.wait_until((box.root / "var/lib/trainerd/nightly/previous").exists, "a fresh run")
    box.run("trainctl wait --job nightly")


def test_the_server_waits_for_a_model_and_follows_its_retraining(box):
    unit = add_job(box, "line", "/srv/line", run={"start": "auto"}, train={"max_steps": 20})
    server, body = "trainerd-serve@line", models.save("a.png", models.noise((8, 8))).read_bytes()

    def step_served():
        connection = http.client.HTTPConnection("127.0.0.1", 8000, timeout=serving.TIMEOUT_S)
        with box.network(), contextlib.closing(connection), contextlib.suppress(ConnectionError):
            return serving.ask(connection, "/predict", body).json["step"]

    box.run(f"systemctl start {server}")
    pid = box.show(server, "MainPID")
    box.run(f"systemctl start {unit}")
    programs.wait_until(lambda: step_served() == 20, "the first model")
    box.wait_for(unit, "ActiveState", "inactive")
    add_job(box, "line", "/srv/line", run={"start": "auto"}, train={"max_steps": 30})
    box.run(f"systemctl start {unit}")
    programs.wait_until(lambda: step_served() == 30, "the second model")
    assert box.show(server, "MainPID") == pid
    box.run(f"systemctl stop {server}")
    assert box.show(server, "Result") == "success"


def test_the_guide_to_the_service(box):
    rng = np.random.default_rng(1)
    for i in range(40):
        name = "defect" if i % 2 else "ok"
        scenes.save(scenes.sign(rng, i % 2, 64, 64), box.root / f"srv/photos/{name}/{i}.png")
    with box.network():
        hub = Hub("timm/convnext_atto.d2_in1k", backbones.model_files(backbones.resnet10t()))
    # The container has no sudo. `systemctl status` exits 3 if the short job has already ended.
    start = f"""
        cd /debs; export USER=member HOME=/root HF_ENDPOINT={hub.front.url}
        sudo() {{ if [ "$1" = -u ]; then runuser -u "$2" -- env "${{@:3}}"; else env "$@"; fi; }}
        systemctl() {{ command systemctl "$@" || [ "$1 $?" = "status 3" ]; }}
    """

    def run(script):
        return box.run(f"bash -euo pipefail -c {shlex.quote(start + script)}")

    def answer():
        connection = http.client.HTTPConnection("127.0.0.1", 8001, timeout=serving.TIMEOUT_S)
        body = scenes.encode(scenes.sign(rng, 0, 64, 64))
        with box.network(), contextlib.closing(connection), contextlib.suppress(ConnectionError):
            return serving.ask(connection, "/predict", body).json

    with contextlib.closing(hub):
        printed = pages.follow("service.md", minutes=0.1, run=run)

    assert f"model = {hub.name}" in printed and "Done training" in printed
    assert (box.root / "var/lib/trainerd/photos/previous").exists()
    assert " 02:00:00 " in box.show("trainerd@photos.timer", "NextElapseUSecRealtime")
    assert programs.wait_until(answer, "an answer")["step"] == status(box, "photos")["step"]


@pytest.mark.parametrize(
    "unit", ["trainerd.service", "trainerd@any.service", "trainerd-serve@any.service"]
)
def test_the_units_are_sound_and_hardened(box, unit):
    assert box.run(f"systemd-analyze verify --man=no {unit}").stderr == ""
    report = box.run(f"systemd-analyze security {unit}").stdout
    assert float(re.findall(r"exposure level for \S+: ([\d.]+)", report)[0]) <= 2.0


@pytest.mark.parametrize("template", ["trainerd", "trainerd-serve"])
def test_the_units_allow_what_the_threads_and_the_kernels_ask_for(box, template):
    unit = f"{template}@probe.service"
    probe = "Type=oneshot\nRestart=no\nExecStart=\nExecStart=/usr/bin/taskset -c 0-1023 true\n"
    override(box, unit, f"[Service]\n{probe}")
    box.run(f"systemctl start {unit}")
    allowed = box.show(unit, "SystemCallFilter").split()
    assert "arch_prctl" in allowed and "setpriority" not in allowed  # AMX needs the first


def test_the_package_depends_on_the_libraries_that_are_loaded_late(box):
    depends = box.run("dpkg-query -Wf '${Depends}' trainerd").stdout
    program = (box.root / "usr/bin/trainctl").read_bytes()
    names = {name.decode() for name in re.findall(rb"lib[\w.+-]+\.so\.\d+", program)}
    assert "libcurl.so.4" in names
    for name in names:
        package = box.run(f"dpkg -S '*/{name}'").stdout.split(":")[0]
        assert package in re.split(r"[\s,]+", depends), name


def test_the_package_brings_its_manual_and_examples(box):
    files = box.run("dpkg -L trainerd").stdout
    for name in ("trainerd.8.gz", "trainctl.1.gz", "trainerd.conf.5.gz", "completions/trainctl"):
        assert f"/{name}\n" in files
    for name in ("copyright", "README.md", "CHANGELOG.md", "THIRD-PARTY.md"):
        assert f"/usr/share/doc/trainerd/{name}\n" in files
    box.run("cd; trainerd -c /usr/share/trainerd/examples/line.conf", user="outsider")
    assert not re.search("mpi|python|libx11", box.run("dpkg-query -W").stdout)


def test_removal_stops_the_jobs_and_keeps_the_runs(box):
    unit = add_job(box, "kept")
    box.run(f"systemctl enable --now {unit} {unit}.timer")
    wait_for_step(box, "kept", 1)
    box.run("apt-get purge -y trainerd")
    box.run("pgrep trainerd", expect=1)
    assert list(box.root.glob("etc/systemd/system/*.wants/trainerd*")) == []
    box.run(INSTALL)
    end = status(box, "kept")
    assert end["state"] == "stopped"
    box.run(f"systemctl start {unit}")
    wait_for_step(box, "kept", end["step"] + 1)


@pytest.mark.mpi
def test_the_mpi_package_brings_what_two_ranks_need(box):
    box.run("apt-get install -y --no-install-recommends /debs/trainerd-mpi_*.deb")
    assert "/trainerd-mpi.8.gz\n" in box.run("dpkg -L trainerd-mpi").stdout
    add_job(box, "ranks", train={"max_steps": 20})
    box.run(
        "cd; mpirun -n 2 --oversubscribe trainerd-mpi -c /etc/trainerd/ranks.conf", user="member"
    )
    end = json.loads(box.run("trainctl status --json --run ~/runs/ranks", user="member").stdout)
    assert (end["state"], end["step"], end["ranks"]) == ("finished", 20, 2)
