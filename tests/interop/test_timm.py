"""Pretrained networks compute and train as timm's do, export, and share Hugging Face's cache."""

import collections
import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from support import backbones, checkpoints, events, programs
from support.hub import WEIGHTS, Hub

RESNET, BOTTLENECK, MOBILENET, EFFICIENTNET, CONVNEXT = PUBLISHED = [
    "timm/resnet18.a1_in1k",
    "timm/resnet50.a1_in1k",
    "timm/mobilenetv3_large_100.ra_in1k",
    "timm/efficientnet_b0.ra_in1k",
    "timm/convnext_atto.d2_in1k",
]
# With random weights: between them, every kind of stem, block, padding and stored number.
RANDOM = {
    "resnet10t": "float16",
    "seresnext26d_32x4d": "float32",
    "mobilenetv2_110d": "float32",
    "mobilenetv3_small_050": "bfloat16",
    "tf_mobilenetv3_small_minimal_100": "float32",
    "mobilenetv3_large_150d": "float32",
    "tf_efficientnet_b2": "float32",
    "tf_efficientnet_lite1": "float32",
    "tf_efficientnetv2_b1": "float32",
    "convnext_atto_ols": "float32",
    "convnext_tiny": "float32",
}
ODD = (75, 98, 3)
FEATURES = [
    *((name, shape) for name in PUBLISHED for shape in ((224, 224, 3), ODD)),
    *((name, ODD) for name in RANDOM),
    (RESNET, (40, 40, 1)),
    (MOBILENET, (40, 40, 2)),
    (CONVNEXT, (40, 40, 4)),
]
TRAINING = [*((name, "batch") for name in PUBLISHED), (RESNET, "stored"), (EFFICIENTNET, "stored")]
STEPS, BATCH_SIZE, LEARNING_RATE = 5, 4, 1e-5


@pytest.fixture(autouse=True)
def _real_cache(_sandbox, monkeypatch):
    """The jobs here name their models as users do."""
    monkeypatch.setenv("HF_HUB_CACHE", backbones.REAL_HUB["HF_HUB_CACHE"])


@pytest.fixture(scope="module")
def timm(tmp_path_factory, torch_python):
    """Gives (a model's folder, timm's arrays) for a row of FEATURES or TRAINING."""
    home, folders, skips, cases = tmp_path_factory.mktemp("timm"), {}, {}, {}
    for name in PUBLISHED:
        try:
            folders[name] = backbones.pull(name)
        except pytest.skip.Exception as skip:
            skips[name] = skip
    folders |= {name: home / name for name in RANDOM}
    for number, (name, what) in enumerate(FEATURES + TRAINING):
        if name in skips:
            continue
        case = {"folder": str(folders[name]), "out": str(home / f"{number}.npz"), "shape": what}
        if name in RANDOM:
            case |= {"architecture": name, "dtype": RANDOM[name]}
        if isinstance(what, str):
            steps = {"steps": STEPS, "batch_size": BATCH_SIZE, "learning_rate": LEARNING_RATE}
            case |= {
                "shape": (64, 64, 3),
                "train": {**steps, "stored_statistics": what == "stored"},
            }
        cases[name, what] = case
    (home / "cases.json").write_text(json.dumps(list(cases.values())))
    script = programs.ROOT / "tests/support/timm_peer.py"
    programs.run([torch_python, "-P", script, home / "cases.json"], timeout=600)

    def look_up(name, what):
        if name in skips:
            raise skips[name]
        return name if name in PUBLISHED else folders[name], np.load(cases[name, what]["out"])

    return look_up


def infer(run_dir, inputs):
    argv = [programs.BUILD / "tests/infer", checkpoints.latest_checkpoint(run_dir)]
    result = subprocess.run(argv, input=inputs.tobytes(), stdout=subprocess.PIPE, check=True)
    return np.frombuffer(result.stdout, np.float32)


def assert_within_range(ours, theirs):
    assert np.ptp(theirs) > 0.1
    assert np.abs(ours.ravel() - theirs.ravel()).max() <= 1e-4 * np.ptp(theirs)


def assert_features_agree(model, theirs, source):
    layers = {
        "backbone": {"type": "pretrained", "model": model, "trainable": "no"},
        "same": {"type": "dropout", "keep_probability": 1, "from": source},
    }
    inputs, wanted = theirs["inputs"], theirs[source]
    target = {"shape": "x".join(map(str, wanted.shape[1:]))}
    sections = {"pipeline": {"batch_size": 1}, "train": {"max_steps": 0}}
    programs.train(
        backbones.float_job(source, layers, inputs, wanted, target, **sections), f"{source}/run"
    )
    assert_within_range(infer(f"{source}/run", inputs), wanted)


@pytest.mark.parametrize(("name", "shape"), FEATURES, ids=str)
def test_features(timm, name, shape):
    assert_features_agree(*timm(name, shape), "backbone")


@pytest.mark.parametrize(
    "name", [RESNET, MOBILENET, "mobilenetv3_small_050", EFFICIENTNET, CONVNEXT]
)
def test_the_feature_map_of_each_stride(timm, name):
    model, theirs = timm(name, ODD)
    sources = [key for key in theirs if key.startswith("backbone.")]
    assert len(sources) >= 4
    for source in sources:
        assert_features_agree(model, theirs, source)


def as_in_pytorch(name, value):
    """One of our variables, by timm's name and in its order."""
    _, *module, leaf = name.split("/")
    leaves = {"weights": "weight", "biases": "bias", "gamma": "weight", "beta": "bias"}
    leaves |= {"moving_mean": "running_mean", "moving_variance": "running_var"}
    path = module if module[-1] == "gamma" else [*module, leaves[leaf]]
    return ".".join(path), (value.transpose(3, 2, 0, 1) if value.ndim == 4 else value.T).ravel()


def assert_changes_agree(start, end, theirs, bound):
    """Apart from what each step's rounding to float32 loses, since PyTorch computed in float64."""
    first, last = (
        dict(
            as_in_pytorch(name, value)
            for name, value in checkpoints.variables(run_dir).items()
            if name.startswith("backbone/") and not name.endswith("/Momentum")
        )
        for run_dir in (start, end)
    )
    assert {key[len("change:") :] for key in theirs if key.startswith("change:")} <= last.keys()
    errors, changes = collections.Counter(), collections.Counter()
    for name, value in last.items():
        kind = name.split(".")[-1]
        wanted = theirs.get(f"change:{name}", np.zeros_like(value)).ravel()
        error = np.abs(value - first[name] - wanted) - STEPS / 2 * np.spacing(np.abs(value))
        errors[kind] += np.sum(np.maximum(error, 0) ** 2)
        changes[kind] += np.sum(wanted**2)
    assert changes["weight"] > 0
    for kind, change in changes.items():
        assert errors[kind] <= (1e-3 if "running" in kind else bound) ** 2 * change, kind


@pytest.mark.parametrize(("name", "statistics"), TRAINING)
def test_five_steps_and_the_export_of_their_result(timm, name, statistics):
    model, theirs = timm(name, statistics)
    job = backbones.float_job(
        ".",
        {
            "backbone": {"type": "pretrained", "model": model, "statistics": statistics},
            "pool": {"type": "global_avg_pool"},
        },
        theirs["inputs"],
        theirs["labels"],
        {"classes": theirs["classes"]},
        pipeline={"batch_size": BATCH_SIZE, "shuffle": "no"},
        train={"optimizer": "momentum", "learning_rate": LEARNING_RATE, "max_steps": STEPS},
        summary={"scalars": "1 step"},
    )
    programs.train(job, "run")
    losses = [loss for _, loss in events.scalars("run/train")["loss"]]

    programs.train(job, "start", {"train.max_steps": 0})
    # Rounding puts a few values on the other side of a ReLU's corner. That makes PyTorch's own
    # float32 differ by 2.4 % on ResNet-50.
    assert_changes_agree("start", "run", theirs, 1e-4 if name in (EFFICIENTNET, CONVNEXT) else 0.05)
    np.testing.assert_allclose(losses, theirs["losses"], rtol=1e-4)

    programs.trainctl("export", "--run", "run", "--out", "model.onnx")
    onnx.checker.check_model("model.onnx", full_check=True)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    inputs = theirs["inputs"][:2]
    outputs = onnxruntime.InferenceSession("model.onnx", settings).run(
        ["output"], {"input": inputs}
    )
    assert_within_range(infer("run", inputs), outputs[0])

    programs.train(job, "threaded", {"run.threads": 3})
    checkpoints.assert_same_bits("run", "threaded")


CLIENT = """
import sys, huggingface_hub as hub
offline = sys.argv[2] == "offline"
for name in ("config.json", "model.safetensors"):
    print(hub.hf_hub_download(sys.argv[1], name, local_files_only=offline))
assert not hub.scan_cache_dir().warnings
"""


@pytest.mark.parametrize("first", ["trainctl", "huggingface_hub"])
def test_each_client_finds_what_the_other_fetched(first, tmp_path, monkeypatch, torch_python):
    hub = Hub("timm/tiny", {"config.json": b"{}", WEIGHTS: bytes(5000)})
    for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setenv("HF_ENDPOINT", hub.front.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    if first == "trainctl":
        programs.trainctl("pull", hub.name)
        programs.run([torch_python, "-c", CLIENT, hub.name, "offline"])
    paths = programs.run([torch_python, "-c", CLIENT, hub.name, "online"]).stdout.split()
    for offline in ("1", "0"):
        folder = programs.trainctl("pull", hub.name, env={"HF_HUB_OFFLINE": offline}).stdout
        assert {Path(path).parent for path in paths} == {Path(folder.strip())}
    hub.close()
    assert [method for method, _, _ in hub.storage.requests].count("GET") == 1
