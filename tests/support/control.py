"""A raw client of the control socket, a stand-in for systemd's, and a way to hang a trainer."""

import contextlib
import ctypes
import json
import os
import socket
import time
from pathlib import Path

from support import programs

ENDLESS = {"train.max_steps": "", "log.every": "never"}
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT, WAIT_ALL = 17, 0x4206, 0x4207, 0x40000000


class Connection:
    def __init__(self, run_dir):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(os.path.relpath(run_dir / "control.sock"))
        self.socket.settimeout(programs.TIMEOUT_S)
        self._lines = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._lines.close()
        self.socket.close()

    def send(self, command, **members):
        self.socket.sendall(json.dumps({"command": command, **members}).encode() + b"\n")

    def reply(self):
        return json.loads(self._lines.readline())

    def ask(self, command, **members):
        self.send(command, **members)
        return self.reply()


class ServiceManager:
    """Receives what a daemon that is given `env` tells systemd."""

    def __init__(self, watchdog_s):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind("")
        self.env = {
            "NOTIFY_SOCKET": "@" + self.socket.getsockname()[1:].decode(),
            "WATCHDOG_USEC": str(int(watchdog_s * 1e6)),
        }

    def _lines(self, seconds):
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.socket.settimeout(left)
            with contextlib.suppress(TimeoutError):
                yield self.socket.recv(4096).decode().splitlines()

    def listen(self, seconds):
        return [line for lines in self._lines(seconds) for line in lines]

    def expect(self, start):
        """Returns the lines of the first message that has a line with this start."""
        for lines in self._lines(programs.TIMEOUT_S):
            if any(line.startswith(start) for line in lines):
                return lines
        raise AssertionError(f"the daemon never said {start}")


@contextlib.contextmanager
def hung_trainer(pid):
    """Freezes every thread of a daemon but its event loop and its status writer."""
    libc = ctypes.CDLL(None, use_errno=True)

    def ptrace(request, thread):
        return libc.ptrace(ctypes.c_long(request), ctypes.c_long(thread), None, None) == 0

    tasks = Path(f"/proc/{pid}/task")
    threads = [int(t.name) for t in tasks.iterdir() if (t / "comm").read_text() != "status\n"]
    threads.remove(pid)
    for thread in threads:
        assert ptrace(PTRACE_SEIZE, thread), os.strerror(ctypes.get_errno())
        ptrace(PTRACE_INTERRUPT, thread)
        os.waitpid(thread, WAIT_ALL)
    try:
        yield
    finally:
        for thread in threads:
            if not ptrace(PTRACE_DETACH, thread):
                os.waitpid(thread, WAIT_ALL)  # it was killed, and its tracer must reap it
