"""A stand-in for the Hugging Face hub on loopback, which can be made to fail."""

import hashlib
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

WEIGHTS = "model.safetensors"


def checksum(name, data):
    """The hub's name for a file: SHA-256 for weights, and Git's for the rest."""
    if name == WEIGHTS:
        return hashlib.sha256(data).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requests.append((self.command, self.path, dict(self.headers)))
        self.server.answer(self)

    do_HEAD = do_GET

    def reply(self, code, headers=None, body=b"", cut=None):
        """`cut` is how many bytes of the body to send before hanging up."""
        self.send_response(code)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:cut])
            self.close_connection = cut is not None


class Server(ThreadingHTTPServer):
    """Calls `answer(handler)` for each request. `requests` lists (method, path, headers)."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer, self.requests = answer, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        """A client that hangs up is no news."""

    def close(self):
        self.shutdown()
        self.server_close()


class Hub:
    """Serves one model as the hub does: small files by a relative redirect, and weights by one to
    another server, `storage`.

    `fault(handler, name)` sees each request first, and returns true if it has answered. Each
    download of the weights takes a number from `cuts`, and breaks off after that many bytes.
    """

    def __init__(self, name, files):
        self.name, self.revisions = name, {}
        self.fault, self.cuts, self.ranges = lambda *_: False, [], True
        self.front, self.storage = Server(self._resolve), Server(self._send)
        self.commit = self.publish(files)

    def publish(self, files, revision="main"):
        commit = hashlib.sha1(b"".join(files.values())).hexdigest()
        self.revisions[revision] = self.revisions[commit] = commit, files
        return commit

    def close(self):
        self.front.close()
        self.storage.close()

    def _resolve(self, handler):
        path = urlsplit(handler.path).path
        if path.startswith("/stored/"):
            return self._send(handler)
        model, revision, name = re.fullmatch(r"/(.*)/resolve/([^/]+)/(.*)", path).groups()
        if self.fault(handler, name):
            return None
        if model != self.name:
            return handler.reply(401, {"X-Error-Code": "RepoNotFound"})
        if unquote(revision) not in self.revisions:
            return handler.reply(404, {"X-Error-Code": "RevisionNotFound"})
        commit, files = self.revisions[unquote(revision)]
        if name not in files:
            return handler.reply(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        headers = {"X-Repo-Commit": commit, "X-Linked-ETag": f'"{checksum(name, files[name])}"'}
        if name != WEIGHTS:
            return handler.reply(307, {**headers, "Location": f"/stored/{commit}/{name}"})
        location = f"{self.storage.url}/stored/{commit}/{name}"
        return handler.reply(
            302, {**headers, "X-Linked-Size": len(files[name]), "Location": location}
        )

    def _send(self, handler):
        commit, name = handler.path.split("/")[-2:]
        if self.fault(handler, f"stored/{name}"):
            return None
        data = self.revisions[commit][1][name]
        headers = {"X-Repo-Commit": commit, "ETag": f'"{checksum(name, data)}"'}
        cut = self.cuts.pop(0) if name == WEIGHTS and self.cuts else None
        if not (self.ranges and "Range" in handler.headers):
            return handler.reply(200, headers, data, cut)
        first = int(re.fullmatch(r"bytes=(\d+)-", handler.headers["Range"])[1])
        headers["Content-Range"] = f"bytes {first}-{len(data) - 1}/{len(data)}"
        return handler.reply(206, headers, data[first:], cut)
