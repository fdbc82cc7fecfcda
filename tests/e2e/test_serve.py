"""trainctl serve, against predict and against the same arithmetic in NumPy."""

import contextlib
import json
import socket
import struct
import urllib.parse
import wave
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile

from support import jobs, models, programs, targets
from support.models import noise, save
from support.serving import JSON_LENGTH, Crowd, Server, response_on, tensor

INFER = "/v2/models/m/infer"
IMAGES = jobs.quadrants(300, seed=3)[0] / np.float32(255)
ONE = IMAGES[:1]
MAX_CLIENTS, MAX_BODY = 256, 64 << 20


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return models.classifier(tmp_path_factory.mktemp("classifier"))


@pytest.fixture(scope="module")
def server(classifier):
    running = Server(classifier)
    yield running
    running.stop()


@pytest.fixture
def picture():
    return save("a.png", noise((8, 8)))


def values_of(output):
    return np.reshape(output["data"], output["shape"])


def assert_refused(response, status, words):
    assert response.status == status
    assert words in response.json["error"]


def assert_answers_as_predict(server, run_dir, path, *options):
    expected = programs.trainctl_json("predict", "--run", run_dir, path, *options)
    for prediction in expected["predictions"]:
        prediction["file"] = "request"
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert server.ask("/predict", Path(path).read_bytes(), headers).json == expected
    return expected["predictions"]


def assert_makes_as_predict(server, run_dir, path, kind):
    report = programs.trainctl_json("predict", "--run", run_dir, path, "--out", "out")
    response = server.ask("/predict", Path(path).read_bytes())
    assert response.headers["Content-Type"] == kind, response.body
    assert response.body == Path(report["predictions"][0]["output"]).read_bytes()


def post_head(length):
    return f"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode()


@pytest.mark.sanitize
def test_health_and_metadata(server):
    for path in ("/v2/health/live", "/v2/health/ready", "/v2/models/m/versions/1/ready"):
        assert server.ask(path).status == 200
    assert server.ask("/v2").json["extensions"] == ["binary_tensor_data"]
    model = server.ask("/v2/models/m").json
    assert model["inputs"] == [{"name": "input", "datatype": "FP32", "shape": [-1, 8, 8, 1]}]
    shapes = {output["name"]: output["shape"] for output in model["outputs"]}
    assert shapes == {"output": [-1, 4], "probabilities": [-1, 4]}
    assert model["classes"] == models.CLASS_NAMES
    assert_refused(server.ask("/v2/models/mm/ready"), 404, "this server has 'm'")
    assert_refused(server.ask("/v2/models/m/versions/2"), 404, "no such path")
    assert_refused(server.ask("/predict/a.png", b""), 404, "no such path")
    assert_refused(server.ask("/predict"), 405, "takes POST")


@pytest.mark.sanitize
def test_tensors_in_json_and_binary(server, classifier):
    logits = models.dense(classifier, "logits", IMAGES)
    reply = server.infer(tensor(IMAGES), id="é\n").json
    assert reply["id"] == "é\n"
    output, chances = map(values_of, reply["outputs"])
    assert output == pytest.approx(logits, abs=1e-5)
    assert chances == pytest.approx(models.softmax(logits), abs=1e-5)
    assert server.infer(tensor(IMAGES, data=IMAGES.tolist()), id="é\n").json == reply

    binary = tensor(IMAGES, parameters={"binary_data_size": IMAGES.nbytes})
    del binary["data"]
    wanted = [{"name": "probabilities", "parameters": {"binary_data": True}}, {"name": "output"}]
    head = json.dumps({"inputs": [binary], "outputs": wanted}).encode()
    response = server.ask(INFER, head + IMAGES.tobytes(), {JSON_LENGTH: len(head)})
    length = int(response.headers[JSON_LENGTH])
    assert json.loads(response.body[:length])["outputs"][1] == reply["outputs"][0]
    assert response.body[length:] == chances.astype("<f4").tobytes()
    assert_refused(server.ask(INFER, head + b"1234", {JSON_LENGTH: len(head)}), 400, "4 bytes")
    assert_refused(server.ask(INFER, head, {JSON_LENGTH: len(head) + 1}), 400, JSON_LENGTH)


@pytest.mark.sanitize
def test_bad_tensors(server):
    for changes, words in [
        ({"name": "x"}, 'the name "input"'),
        ({"datatype": "UINT8"}, "must be FP32"),
        ({"shape": [1, 64]}, "[-1, 8, 8, 1]"),
        ({"shape": [1, 4, 16, 1]}, "[-1, 8, 8, 1]"),
        ({"shape": [0, 8, 8, 1], "data": []}, "[-1, 8, 8, 1]"),
        ({"shape": [2**31 - 1, 8, 8, 1]}, "but it has 64"),
        ({"data": [0] * 63 + ["1"]}, "value 63"),
        ({"data": [1e39] * 64}, "value 0"),
        ({"data": None}, "needs either"),
    ]:
        assert_refused(server.infer(tensor(ONE, **changes)), 400, words)
    assert_refused(server.infer(), 400, "one tensor")
    for outputs in ([{"name": "x"}], [{"name": "output"}] * 3):
        assert_refused(server.infer(tensor(ONE), outputs=outputs), 400, "may name")
    for body in (b"", b'{"inputs": [', b"\xff", b"[" * 5000):
        assert_refused(server.ask(INFER, body), 400, "broken JSON")
    assert_refused(server.ask(INFER, b" " * (17 << 20)), 413, "16 MiB")
    assert_refused(server.ask(INFER, b"{}", {"Content-Encoding": "gzip"}), 415, "uncompressed")


@pytest.mark.sanitize
def test_files_are_answered_as_by_predict(server, classifier, picture):
    assert_answers_as_predict(server, classifier, picture)
    assert_answers_as_predict(server, classifier, save("a.jpg", noise((8, 8, 3))))
    tifffile.imwrite("pages.tif", noise((5, 8, 8)), photometric="minisblack")
    assert len(assert_answers_as_predict(server, classifier, "pages.tif")) == 5


@pytest.mark.sanitize
def test_bad_files(server, picture):
    good = picture.read_bytes()
    assert_refused(server.ask("/predict", b""), 400, "empty")
    assert_refused(server.ask("/predict", good[:60]), 400, "request: ")
    assert_refused(server.ask("/predict", bytes(picture.resolve())), 400, "PNG, JPEG")
    form = b"--x\r\nContent-Disposition: form-data; name=file\r\n\r\n" + good
    assert_refused(server.ask("/predict", form), 400, "--data-binary")
    header = b"IHDR" + struct.pack(">II", 15000, 15000) + good[24:29]
    huge = good[:12] + header + struct.pack(">I", zlib.crc32(header)) + good[33:]
    assert_refused(server.ask("/predict", huge + bytes(1 << 20)), 413, "200000000 values")


def test_a_threshold(classifier, server, picture):
    likeliest = assert_answers_as_predict(server, classifier, picture)[0]["class"]
    other = next(name for name in models.CLASS_NAMES if name != likeliest)
    option = ["--threshold", f"{other}=0.0001"]
    (answer,) = assert_answers_as_predict(Server(classifier, *option), classifier, picture, *option)
    assert answer["class"] == other


@pytest.mark.sanitize
@pytest.mark.parametrize("normalize", [{}, {"normalize": "percentile"}])
def test_a_restorer_takes_any_size(tmp_path, normalize):
    run_dir = models.restorer(tmp_path, models.UNET, **normalize)
    server = Server(run_dir)
    assert server.ask("/v2/models/m").json["inputs"][0]["shape"] == [-1, -1, -1, 1]
    for size in ((16, 16), (21, 34)):
        greys = noise((2, *size)) / 255
        (output,) = server.infer(tensor(greys[..., None])).json["outputs"]
        expected = np.array([models.unet(run_dir, grey) for grey in greys])
        assert values_of(output)[..., 0] == pytest.approx(expected, abs=1e-4)
        assert_makes_as_predict(server, run_dir, save("a.png", noise(size)), "image/png")
    tifffile.imwrite("pages.tif", noise((5, 20, 18)), photometric="minisblack")
    assert_makes_as_predict(server, run_dir, "pages.tif", "image/tiff")
    server.stop()


def test_a_segmenter(tmp_path, run_dir):
    photos, _ = targets.write_scenes(tmp_path)
    programs.train(targets.mask_job(tmp_path), run_dir)
    server = Server(run_dir)
    assert_makes_as_predict(server, run_dir, "photos/0.png", "image/png")
    output, chances = map(values_of, server.infer(tensor(photos / 255)).json["outputs"])
    assert output.shape == photos.shape
    assert chances.reshape(-1, 3) == pytest.approx(models.softmax(output.reshape(-1, 3)), abs=1e-5)


def test_a_table_with_several_labels(tmp_path):
    inputs, _ = targets.write_table(tmp_path)
    run_dir = models.train(
        tmp_path,
        {"out": {"type": "dense", "units": 3}},
        data={"train": "table.csv"},
        input={"feature": "x0,x1,x2,x3", "shape": 4},
        target={"kind": "labels", "feature": "a,b,c", "classes": 3},
    )
    server = Server(run_dir)
    assert len(assert_answers_as_predict(server, run_dir, "table.csv")) == len(inputs)
    output, chances = map(values_of, server.infer(tensor(inputs)).json["outputs"])
    assert chances == pytest.approx(1 / (1 + np.exp(-output)), abs=1e-5)
    rows = b"x0,x1,x2,x3\n" + b"1,2,3,4\n" * 10001
    assert_refused(server.ask("/predict", rows), 413, "10000 rows")


def test_a_sound(tmp_path):
    Path("sounds").mkdir()
    with wave.open("sounds/a.wav", "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(noise(64, dtype=np.int16, top=9000).tobytes())
    run_dir = models.train(
        tmp_path,
        {"out": {"type": "conv2d", "filters": 1, "kernel": 1}},
        data={"train": "sounds"},
        input={"shape": "1x64x1", "sample_rate": 8000},
        target={"source": "input"},
        pipeline={"batch_size": 1},
        train={"loss": "mse", "max_steps": 2},
    )
    assert_makes_as_predict(Server(run_dir), run_dir, "sounds/a.wav", "audio/wav")


@pytest.mark.sanitize
def test_a_body_past_the_limit(server):
    with server.socket() as client:
        client.sendall(post_head(MAX_BODY + 1))
        assert_refused(response_on(client), 413, "64 MiB")
    assert_refused(server.ask("/predict", bytes(MAX_BODY + 1)), 413, "64 MiB")
    assert_refused(server.ask("/predict", iter([bytes(1 << 20)] * 66)), 413, "64 MiB")


@pytest.mark.slow
def test_slow_and_vanished_clients_hold_nobody_up(server, picture):
    with server.socket() as in_headers, server.socket() as in_body:
        in_headers.sendall(b"POST /pre")
        in_body.sendall(post_head(100) + b"x")
        with server.socket() as vanishing:
            vanishing.sendall(post_head(100) + b"x")
            vanishing.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        assert server.ask("/predict", picture.read_bytes()).status == 200
        for client in (in_headers, in_body):
            assert_refused(response_on(client), 408, "too slowly")


def test_more_clients_than_the_limit(classifier):
    server = Server(classifier)
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(server.socket()) for _ in range(MAX_CLIENTS)]
        assert_refused(server.ask("/v2"), 503, "256 clients")
        clients[-1].sendall(b"GET /v2 HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert response_on(clients[-1]).status == 200
    programs.wait_until(lambda: server.ask("/v2").status == 200, "room for a client")


@pytest.mark.sanitize
def test_no_request_fails_across_a_promotion(job, run_dir, picture):
    better = {"run.start": "auto", "run.promote": "better"}
    programs.train(job, run_dir, better | {"train.max_steps": 20})
    server = Server(run_dir)

    def served_checkpoint():
        return server.ask("/predict", picture.read_bytes()).json["checkpoint"]

    with Crowd(server, 4, picture.read_bytes()) as crowd:
        crowd.wait_for(20)
        programs.train(job, run_dir, better | {"train.max_steps": 1})  # rejected
        programs.wait_until(lambda: "/previous/1/" in served_checkpoint(), "the model's new place")
        programs.train(job, run_dir, better)
        crowd.wait_for(100)
    assert crowd.failures == []
    assert set(crowd.steps) == {20, 100}
    assert served_checkpoint().endswith("/run/checkpoints/model.ckpt-100")
    assert_answers_as_predict(server, run_dir, picture)

    for path in (run_dir / "checkpoints").glob("*.index"):
        path.write_bytes(b"damaged")
    (run_dir / "checkpoints" / "checkpoint").touch()
    programs.wait_until(lambda: "keeping the model" in server.stderr, "the warning")
    assert server.ask("/predict", picture.read_bytes()).json["step"] == 100
    server.stop()


@pytest.mark.sanitize
def test_sigterm_lets_a_request_finish(classifier, picture):
    server, body = Server(classifier), picture.read_bytes()
    with server.socket(), server.socket() as client:
        client.sendall(post_head(len(body))[:-2] + b"Expect: 100-continue\r\n\r\n")
        assert b" 100 " in client.recv(100)
        server.popen.terminate()
        programs.wait_until(lambda: "Stopping" in server.stderr, "the signal")
        client.sendall(body)
        assert response_on(client).status == 200
        server.wait()


def test_waiting_for_the_first_model(job, run_dir):
    argv = programs.command("trainctl", "serve", "--run", run_dir, "--listen", "127.0.0.1:0")
    programs.run(argv, expect=65)
    patient, stopped = (programs.Process([*argv, "--wait"]) for _ in range(2))
    for server in patient, stopped:
        programs.wait_until(lambda s=server: "Waiting for a model" in s.stderr, "the wait")
    stopped.popen.terminate()
    stopped.wait()
    programs.train(job, run_dir)
    programs.wait_until(lambda: "Serving" in patient.stderr, "the server to listen")


def test_names_and_addresses(classifier, server):
    assert Server(classifier, name=None).ask("/v2/models/run").json["name"] == "run"
    name = 'é "a"\r\nX-Name: b'
    response = Server(classifier, name=name).ask(f"/v2/models/{urllib.parse.quote(name)}")
    assert response.json["name"].startswith('é "a"')
    assert "X-Name" not in response.headers
    for option, value, status, words in [
        ("--listen", "8000", 64, "HOST:PORT"),
        ("--listen", "127.0.0.1:65536", 64, "HOST:PORT"),
        ("--listen", f"127.0.0.1:{server.address[1]}", 74, "in use"),
        ("--name", "a/b", 64, "slash"),
        ("--threshold", "none=0.5", 64, "none"),
    ]:
        result = programs.trainctl("serve", "--run", classifier, option, value, expect=status)
        assert words in result.stderr
