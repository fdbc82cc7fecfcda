"""`trainctl pull`, against a stand-in for the hub."""

import fcntl
import os
import random
import signal
import socket
import threading
from pathlib import Path

import pytest

from support import programs
from support.hub import WEIGHTS, Hub, Server, checksum
from support.programs import trainctl, trainctl_json, wait_until

NAME = "timm/tiny.v1"
FILES = {"config.json": b'{"architecture": "resnet18"}', WEIGHTS: random.Random(1).randbytes(90000)}
ENTRY = Path("home/hub/models--timm--tiny.v1")
BLOB = ENTRY / "blobs" / checksum(WEIGHTS, FILES[WEIGHTS])
PARTIAL = BLOB.with_suffix(".incomplete")

pytestmark = pytest.mark.sanitize


@pytest.fixture(autouse=True)
def hub(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("HF_", "HUGGINGFACE_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    hub = Hub(NAME, FILES)
    monkeypatch.setenv("HF_ENDPOINT", hub.front.url + "/")
    monkeypatch.setenv("HF_HOME", "home")
    yield hub
    hub.close()


def assert_pulled(*args, files=FILES, **options):
    folder = Path(trainctl("pull", NAME, *args, **options).stdout.removesuffix("\n"))
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == files
    assert not PARTIAL.exists()
    return folder


def assert_no_model():
    assert not BLOB.exists()
    assert not (ENTRY / "snapshots").exists()
    assert not (ENTRY / "refs").exists()


def ranges(hub):
    return [headers.get("Range") for _, _, headers in hub.storage.requests]


def test_the_cache_is_laid_out_as_the_hubs_clients_do(hub):
    folder = assert_pulled()
    assert folder == Path.cwd() / ENTRY / "snapshots" / hub.commit
    assert (ENTRY / "refs" / "main").read_text() == hub.commit
    assert os.readlink(folder / WEIGHTS) == f"../../blobs/{BLOB.name}"
    assert trainctl_json("pull", NAME) == {"folder": str(folder)}
    assert len(hub.storage.requests) == 1


@pytest.mark.parametrize(
    ("variables", "cache"),
    [
        ({"HF_HUB_CACHE": "chosen"}, "chosen"),
        ({"HF_HOME": "", "XDG_CACHE_HOME": "caches"}, "caches/huggingface/hub"),
        ({"HF_HOME": "", "XDG_CACHE_HOME": ""}, "user/.cache/huggingface/hub"),
        ({"HF_HOME": "~/hf"}, "user/hf/hub"),
    ],
)
def test_where_the_cache_is(variables, cache, tmp_path):
    folder = assert_pulled(env={"HOME": str(tmp_path / "user"), **variables})
    assert folder.parents[2] == tmp_path / cache


def test_revisions(hub):
    first = assert_pulled()
    newer = {**FILES, WEIGHTS: b"newer"}
    hub.publish(newer, "refs/pr/1")
    assert_pulled("--revision", "refs/pr/1", files=newer)
    assert (ENTRY / "refs/refs/pr/1").is_file()
    hub.publish(newer)
    assert assert_pulled(files=newer) != first
    assert assert_pulled("--revision", hub.commit) == first


def test_the_token_goes_to_the_hub_alone(hub):
    assert_pulled(env={"HF_TOKEN": "hf_secret"})
    assert {sent.get("Authorization") for _, _, sent in hub.front.requests} == {"Bearer hf_secret"}
    assert hub.storage.requests
    assert "hf_secret" not in str(hub.storage.requests)

    Path("home/token").write_text("hf_stored\r\n")
    assert_pulled()
    assert hub.front.requests[-1][2]["Authorization"] == "Bearer hf_stored"


def test_a_renamed_model_is_followed(hub):
    def rename(handler, _):
        if "/old/" in handler.path:
            handler.reply(307, {"Location": handler.path.replace("old/name", NAME)})
            return True
        return False

    hub.fault = rename
    assert (Path(trainctl("pull", "old/name").stdout.strip()) / WEIGHTS).read_bytes() == FILES[
        WEIGHTS
    ]


def test_a_proxy_is_used(hub):
    proxy = Server(lambda handler: handler.reply(403))
    assert "403" in trainctl("pull", NAME, env={"http_proxy": proxy.url}, expect=65).stderr
    assert proxy.requests[0][1].startswith(f"{hub.front.url}/{NAME}/")
    assert not hub.front.requests
    assert_pulled(env={"http_proxy": proxy.url, "no_proxy": "127.0.0.1"})
    proxy.close()


@pytest.mark.parametrize(
    ("code", "headers", "status", "words"),
    [
        (403, {}, 65, "403: check the name; a private or gated model needs HF_TOKEN"),
        (404, {}, 65, "404: it has no such model"),
        (404, {"X-Error-Code": "EntryNotFound"}, 65, "404: the model has no such file"),
        (503, {}, 74, "503"),
        (200, {}, 74, "did not answer as a hub does"),
        (200, {"X-Repo-Commit": "a" * 40, "ETag": '"../../x"'}, 74, "did not answer as a hub"),
        (200, {"X-Repo-Commit": "../" * 13 + "x", "ETag": '"a"'}, 74, "did not answer as a hub"),
        (200, {"X-Repo-Commit": "a" * 40, "ETag": '"a"'}, 74, "it changed on the hub"),
        (302, {"Location": WEIGHTS}, 65, "more than 10 redirects"),
        (302, {"Location": "file:///nothing"}, 65, "refusing a redirect to file:"),
    ],
)
def test_a_refusal_leaves_nothing(hub, code, headers, status, words):
    hub.fault = lambda handler, name: name == WEIGHTS and not handler.reply(code, headers)
    message = trainctl("pull", NAME, expect=status).stderr
    assert NAME in message
    assert words in message
    assert not Path("home").exists()


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (["timm/other"], 65, "check the name"),
        (["tiny.v1"], 65, "starts with its owner"),
        ([NAME, "--revision", "v9"], 65, "no such revision"),
        (["../up"], 64, "not a model's name"),
        (["a/b/c"], 64, "not a model's name"),
        ([NAME, "--revision", "../../x"], 64, "not a branch"),
    ],
)
def test_wrong_names(args, status, words):
    assert words in trainctl("pull", *args, expect=status).stderr


def test_a_broken_download_goes_on_where_it_was(hub):
    hub.cuts = [1000, 0, 20000]
    assert_pulled()
    assert ranges(hub) == [None, "bytes=1000-", "bytes=1000-", "bytes=21000-"]


@pytest.mark.parametrize("server_resumes", [True, False])
def test_a_failed_download_is_no_model_and_the_next_completes_it(hub, server_resumes):
    hub.cuts, hub.ranges = [5000, 0, 0, 0], server_resumes
    assert "the download broke off" in trainctl("pull", NAME, expect=74).stderr
    assert_no_model()
    assert_pulled()
    assert ranges(hub)[4:] == ["bytes=5000-"]


@pytest.mark.parametrize(
    ("name", "sent", "words"),
    [
        (WEIGHTS, FILES[WEIGHTS][::-1], "checksum"),
        (WEIGHTS, FILES[WEIGHTS] + b"more", "more than it had announced"),
        ("config.json", b"<html>", "checksum"),
    ],
    ids=["weights", "long", "config"],
)
def test_wrong_bytes_are_thrown_away(hub, name, sent, words):
    hub.fault = lambda handler, at: at == f"stored/{name}" and not handler.reply(200, body=sent)
    assert words in trainctl("pull", NAME, expect=65).stderr
    assert_no_model()
    assert not list(ENTRY.glob("blobs/*.incomplete"))


@pytest.mark.parametrize(("path", "size"), [(BLOB, 90000), (PARTIAL, 10), (PARTIAL, 99999)])
def test_damage_in_the_cache_is_repaired(path, size):
    assert_pulled()
    BLOB.unlink()
    path.write_bytes(bytes(size))
    assert_pulled()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_download_is_resumed(hub, number):
    done = threading.Event()

    def stall(handler, name):
        if name == f"stored/{WEIGHTS}" and not done.is_set():
            handler.reply(200, body=FILES[WEIGHTS], cut=7000)
            return done.wait()
        return False

    hub.fault = stall
    pull = programs.Process(programs.command("trainctl", "pull", NAME))
    wait_until(lambda: PARTIAL.exists() and PARTIAL.stat().st_size == 7000, "the first part")
    pull.send(number)
    pull.wait(-number)
    done.set()
    assert_no_model()
    assert_pulled()
    assert ranges(hub)[-1] == "bytes=7000-"


def test_pulls_at_the_same_time_download_once(hub):
    lock = Path("home/hub/.locks", ENTRY.name, BLOB.name + ".lock")
    lock.parent.mkdir(parents=True)
    with lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        pulls = [programs.Process(programs.command("trainctl", "pull", NAME)) for _ in range(3)]
        wait_until(lambda: len(hub.front.requests) == 6, "all to have asked")
        assert not hub.storage.requests
    assert len({pull.wait().stdout for pull in pulls}) == 1
    assert len(hub.storage.requests) == 1


def test_without_a_hub_the_cache_serves(hub):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        gone = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        offline = {"HF_HUB_OFFLINE": "1"}
        assert "cannot reach 127.0.0.1" in trainctl("pull", NAME, env=gone, expect=74).stderr
        assert "HF_HUB_OFFLINE" in trainctl("pull", NAME, env=offline, expect=78).stderr
        assert not hub.front.requests
        folder = assert_pulled()
        hub.front.requests.clear()
        assert assert_pulled(env=gone) == assert_pulled(env=offline) == folder
        assert not hub.front.requests


def test_a_hub_that_never_answers_is_given_up():
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"http://127.0.0.1:{mute.getsockname()[1]}"
        result = trainctl(
            "pull", NAME, env={"HF_ENDPOINT": url, "HF_HUB_ETAG_TIMEOUT": "1"}, expect=74
        )
    assert "timed out" in result.stderr


def test_no_program_starts_with_the_network_library():
    assert b"libcurl" not in (programs.BUILD / "bin" / "trainerd").read_bytes()
    libraries = programs.run(["ldd", programs.BUILD / "bin" / "trainctl"]).stdout
    assert "libjansson" in libraries
    assert "libcurl" not in libraries
