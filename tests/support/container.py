"""A clean Debian 12 in a container, booted with real systemd. Needs root."""

import contextlib
import ctypes
import os
import shutil
import signal
from pathlib import Path

from support import programs

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "trainerd"
ENVIRONMENT = ["env", "-i", "PATH=/usr/sbin:/usr/bin", "DEBIAN_FRONTEND=noninteractive"]
DOWNLOAD_TIMEOUT_S = 900


def clean_root():
    """A root with systemd and nothing of ours. It is made once."""
    root, partial = CACHE / "systemd-root", CACHE / "systemd-root.partial"
    if not root.exists():
        sources = [Path("/etc/apt/sources.list.d/debian.sources"), Path("/etc/apt/sources.list")]
        shutil.rmtree(partial, ignore_errors=True)
        CACHE.mkdir(parents=True, exist_ok=True)
        options = ["--variant=apt", "--include=systemd,systemd-sysv,dbus,procps"]
        mirror = [path for path in sources if path.exists()][:1]
        programs.run(
            ["mmdebstrap", *options, "bookworm", partial, *mirror], timeout=DOWNLOAD_TIMEOUT_S
        )
        partial.rename(root)
    return root


def download_dependencies(root, folder):
    """Fills the root's apt cache for the packages in `folder`: the container has no network."""
    script = "apt-get update; apt-get install -y --download-only --no-install-recommends /mnt/*.deb"
    options = ["--register=no", "--keep-unit", "--console=pipe", f"--bind-ro={folder}:/mnt"]
    programs.run(
        ["systemd-nspawn", "-D", root, *options, "sh", "-c", script], timeout=DOWNLOAD_TIMEOUT_S
    )


def _namespace(process):
    with contextlib.suppress(OSError):
        return (process / "ns" / "pid").readlink()
    return None


class Container:
    def __init__(self, root):
        self.root = root
        options = ["--register=no", "--keep-unit", "--private-network", "--console=pipe"]
        self._nspawn = programs.Process(["systemd-nspawn", "-D", root, *options, "-b"])
        self._init = programs.wait_until(self._find_init, "the container's systemd")
        programs.wait_until(
            lambda: (
                self.run("systemctl is-system-running", None).stdout.strip()
                in ("running", "degraded")
            ),
            "the boot",
        )

    def _find_init(self):
        assert self._nspawn.returncode is None, self._nspawn
        pid = self._nspawn.pid
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            with contextlib.suppress(OSError):
                if Path(f"/proc/{child}/comm").read_text() == "systemd\n":
                    return int(child)
        return None

    def run(self, script, expect=0, user="root"):
        enter = ["nsenter", "--target", self._init, "--all", "--root", "--wd", *ENVIRONMENT]
        return programs.run([*enter, "runuser", "-u", user, "--", "sh", "-ec", script], expect)

    @contextlib.contextmanager
    def network(self):
        """Sockets that are made inside the block are on the container's loopback."""
        libc = ctypes.CDLL(None, use_errno=True)
        with open("/proc/thread-self/ns/net") as ours, open(f"/proc/{self._init}/ns/net") as its:
            assert libc.setns(its.fileno(), 0) == 0, os.strerror(ctypes.get_errno())
            try:
                yield
            finally:
                assert libc.setns(ours.fileno(), 0) == 0, os.strerror(ctypes.get_errno())

    def write(self, path, text):
        target = self.root / path.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text)

    def show(self, unit, name):
        return self.run(f"systemctl show --value -p {name} {unit}").stdout.strip()

    def wait_for(self, unit, name, value):
        programs.wait_until(lambda: self.show(unit, name) == value, f"{name}={value} of {unit}")

    def outer_pid(self, unit):
        """The unit's main process, as this side numbers it."""
        inner, namespace = self.show(unit, "MainPID"), _namespace(Path(f"/proc/{self._init}"))
        for process in Path("/proc").glob("[0-9]*"):
            if _namespace(process) == namespace:
                with contextlib.suppress(OSError):
                    if f"NSpid:\t{process.name}\t{inner}\n" in (process / "status").read_text():
                        return int(process.name)
        raise AssertionError(f"{unit} has no process")

    def power_off(self):
        self._nspawn.send(signal.SIGTERM)
        self._nspawn.wait(None)
