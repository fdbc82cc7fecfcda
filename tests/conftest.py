"""Fixtures and markers for the tests of the programs. The helpers are in support/."""

import os
import shutil
import signal
from pathlib import Path

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads it as it is imported
pytest.register_assert_rewrite("support")

from support import jobs, programs  # noqa: E402


def pytest_configure():
    """Under `&` or nohup these signals are ignored, and the programs would inherit that."""
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_runtest_setup(item):
    marks = {mark.name for mark in item.iter_markers()}
    if marks & {"root", "systemd"} and os.geteuid() != 0:
        pytest.skip("needs root")
    if "systemd" in marks and not (shutil.which("systemd-nspawn") and shutil.which("mmdebstrap")):
        pytest.skip("needs systemd-nspawn and mmdebstrap")
    if "mpi" in marks and not (programs.BUILD / "bin" / "trainerd-mpi").exists():
        pytest.skip("trainerd-mpi is not built: it needs Open MPI")


@pytest.fixture(autouse=True, scope="module")
def _module_processes():
    with programs.cleaning_up():
        yield


@pytest.fixture(autouse=True)
def _sandbox(tmp_path, monkeypatch):
    """Each test runs in its own empty folder, without a hub, and leaves no process behind."""
    monkeypatch.chdir(tmp_path)
    for name in ("STATE_DIRECTORY", "NOTIFY_SOCKET", "WATCHDOG_USEC", "JOURNAL_STREAM"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "no-models"))
    with programs.cleaning_up():
        yield


@pytest.fixture
def job(tmp_path):
    """A small classifier's job file, with its data."""
    return jobs.classifier_job(tmp_path)


@pytest.fixture
def run_dir(tmp_path):
    return tmp_path / "run"


@pytest.fixture(scope="session")
def shared():
    """Public data that the project may not ship: ../shared, or what TRAINERD_SHARED names."""
    folder = Path(os.environ.get("TRAINERD_SHARED", programs.ROOT.parent / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip(f"needs the public data sets in {folder}/data")
    return folder


@pytest.fixture(scope="session")
def torch_python():
    """The Python that has PyTorch and timm. They live apart from TensorFlow."""
    python = programs.PEER_PYTHON
    if not python.exists():
        pytest.skip(f"needs PyTorch in {python}, which `scripts/test interop` installs")
    return python


@pytest.fixture(scope="session")
def fashion_mnist():
    if not programs.FASHION_MNIST.is_dir():
        pytest.skip("needs Debian's dataset-fashion-mnist")
    return programs.FASHION_MNIST
