"""`trainctl serve` on a free port of the loopback, and clients for it."""

import contextlib
import http.client
import json
import re
import socket
import threading

import numpy as np

from support import programs

JSON_LENGTH = "Inference-Header-Content-Length"
TIMEOUT_S = programs.TIMEOUT_S * programs.SLOWDOWN


def ask(connection, path, body=None, headers=None):
    """The response, with its `body`, and with `json` if that is what it is."""
    connection.request("GET" if body is None else "POST", path, body, headers or {})
    return _read(connection.getresponse())


def response_on(sock):
    response = http.client.HTTPResponse(sock)
    response.begin()
    return _read(response)


def _read(response):
    response.body = response.read()
    if response.headers["Content-Type"] == "application/json":
        response.json = json.loads(response.body)
    return response


def tensor(values, **changes):
    shape, data = list(np.shape(values)), np.ravel(values).tolist()
    return {"name": "input", "datatype": "FP32", "shape": shape, "data": data, **changes}


class Server(programs.Process):
    def __init__(self, run_dir, *args, name="m"):
        options = ["--run", run_dir, "--listen", "127.0.0.1:0", *(["--name", name] if name else [])]
        super().__init__(programs.command("trainctl", "serve", *options, *args))

        def listening():
            assert self.returncode is None, self
            return re.search(r"on http://(127\.0\.0\.1):(\d+)\n", self.stderr)

        found = programs.wait_until(listening, "the server to listen")
        self.address = found[1], int(found[2])

    def connection(self):
        return contextlib.closing(http.client.HTTPConnection(*self.address, timeout=TIMEOUT_S))

    def socket(self):
        return socket.create_connection(self.address, TIMEOUT_S)

    def ask(self, *request):
        with self.connection() as connection:
            return ask(connection, *request)

    def infer(self, *inputs, **members):
        return self.ask("/v2/models/m/infer", json.dumps({"inputs": inputs, **members}))

    def stop(self):
        self.popen.terminate()
        return self.wait()


class Crowd:
    """Inside its block, clients post `body` to /predict without a pause."""

    def __init__(self, server, count, body):
        self.steps, self.failures = [], []  # the step of the model behind each answer
        self._over = threading.Event()
        self._threads = [
            threading.Thread(target=self._post, args=(server, body)) for _ in range(count)
        ]

    def _post(self, server, body):
        with server.connection() as connection:
            while not self._over.is_set():
                try:
                    response = ask(connection, "/predict", body)
                    assert response.status == 200, response.body
                    self.steps.append(response.json["step"])
                except (OSError, http.client.HTTPException, AssertionError) as error:
                    self.failures.append(error)
                    return

    def wait_for(self, step):
        programs.wait_until(lambda: step in self.steps[-100:] or self.failures, f"step {step}")

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._over.set()
        for thread in self._threads:
            thread.join()
