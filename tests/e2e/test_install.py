"""`cmake --install` into a private prefix. test_systemd.py has the package."""

import re

import pytest

from support import programs


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    options = ["--prefix", folder, "--component", "trainerd"]
    programs.run(["cmake", "--install", programs.BUILD, *options])
    return folder


def test_the_units_name_the_installed_programs(prefix, job):
    units = "".join(path.read_text() for path in prefix.glob("lib/systemd/system/*.service"))
    trainctl, trainerd = sorted(set(re.findall(r"^Exec\w+=(\S+)", units, re.MULTILINE)))
    assert (trainctl, trainerd) == (f"{prefix}/bin/trainctl", f"{prefix}/bin/trainerd")
    programs.run([trainerd, "-c", job])
    assert "finished" in programs.run([trainctl, "status", "-c", job]).stdout


def test_every_installed_job_finds_its_data(prefix, fashion_mnist):
    installed = list(prefix.rglob("*.conf"))
    installed.remove(prefix / "lib/sysusers.d/trainerd.conf")
    assert {"trainerd", "line", "convnet"} <= {job.stem for job in installed}
    for job in installed:
        sources = re.findall(r"^(?:train|validation|test)\w* = (\S+)", job.read_text(), re.M)
        assert sources and [name for name in sources if not (job.parent / name).exists()] == []
