"""Every dashboard of a real TensorBoard, as headless Chromium shows it."""

import re
import time
import wave

import numpy as np
import pytest

from support import events, jobs, programs
from support.tensorboard import TensorBoard, browse

pytestmark = pytest.mark.slow

RATES = {"quick": 0.01, "slow": 0.0002}
STEPS = 60
LAYERS = {
    "conv": {"type": "conv2d", "filters": 6, "kernel": 3, "activation": "relu"},
    "pool": {"type": "max_pool", "size": 2},
    "logits": {"type": "dense", "units": jobs.CLASSES},
}


def train_on_tones(folder, run_dir):
    """A quarter of a second each, in two pitches."""
    for name, hertz in {"low": 300, "high": 900}.items():
        (folder / name).mkdir(parents=True)
        for i in range(4):
            samples = 9000 * np.sin(2 * np.pi * (hertz + i) * np.arange(2000) / 8000)
            with wave.open(str(folder / name / f"{i}.wav"), "wb") as file:
                file.setparams((1, 2, 8000, 0, "NONE", ""))
                file.writeframes(samples.astype("<i2").tobytes())
    sections = {
        "data": {"train": folder},
        "input": {"shape": "1x2000x1", "sample_rate": 8000},
        "target": {"classes": 2},
        "pipeline": {"batch_size": 4},
        "layer out": {"type": "dense", "units": 2},
        "train": {"loss": "softmax_cross_entropy", "max_steps": 3},
    }
    programs.train(jobs.write_job(folder.with_suffix(".conf"), sections), run_dir)


@pytest.fixture(scope="module")
def logdir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboards")
    often = dict.fromkeys(("variables", "activations", "images"), "10 steps")
    job = jobs.classifier_job(
        folder,
        LAYERS,
        train={"max_steps": STEPS},
        evaluate={"every": "10 steps"},
        summary={"scalars": "1 step", "trace": "50 steps", **often},
    )
    logdir = folder / "runs"
    for name, rate in RATES.items():
        programs.train(job, logdir / name, {"train.learning_rate": rate})
    programs.train(programs.EXAMPLES / "line.conf", logdir / "line")
    train_on_tones(folder / "tones", logdir / "tones")
    return logdir


@pytest.fixture(scope="module")
def page(logdir):
    board = TensorBoard(logdir)
    for folder in logdir.glob("*/t*"):
        last_step = events.scalars(folder)["loss"][-1][0]
        board.wait_for_step(str(folder.relative_to(logdir)), "loss", last_step)
    with browse(board.url) as page:
        yield page


def card(page, dashboard, selector, tag, run=""):
    """Opens a dashboard with only this tag in it, so that its card is in view and gets drawn."""
    page.open(f"{dashboard}&tagFilter=^{tag}$")
    return page.find(selector, run or tag)


def drawn(page, selector, within, count):
    """Waits for `count` SVG paths, and returns their outlines."""

    def outlines():
        found = [path.get_attribute("d") for path in page.all(selector, within)]
        return len(found) == count and all(found) and found

    found = page.until(outlines, f"{count} of {selector}")
    assert not any("NaN" in outline for outline in found)
    return found


def test_scalars_overlay_train_and_test(page):
    chart = card(page, "scalars&regexInput=quick&_smoothingWeight=0", "tf-scalar-card", "loss")
    lines = drawn(page, "path.line", chart, 2)
    page.shoot("scalars")
    heights = [[float(y) for y in re.findall(r",([-\d.e]+)", line)] for line in lines]
    assert sorted(map(len, heights)) == [STEPS // 10 + 1, STEPS]
    assert all(line[-1] > line[0] for line in heights), "the loss should fall"


@pytest.mark.parametrize(
    ("run", "tag", "size"),
    [("quick", "input/image/0", [8, 8]), ("line", "fit/image/0", [700, 480])],
)
def test_images(page, run, tag, size):
    image = page.find("img", within=card(page, "images", "tf-image-loader", tag, run))
    page.until(lambda: page.property(image, "naturalWidth"), "the picture")
    page.shoot(f"images-{run}")
    assert [page.property(image, side) for side in ("naturalWidth", "naturalHeight")] == size


def test_audio(page):
    clip = page.find("audio", within=card(page, "audio", "tf-audio-loader", "input/audio/0"))
    assert page.until(lambda: page.property(clip, "duration"), "the clip") == 0.25
    page.shoot("audio")


def test_distributions(page):
    tag = "conv/weights/histogram"
    chart = card(page, "distributions", "tf-distribution-loader", tag, "quick/train")
    assert len(set(drawn(page, "path.area", chart, 8))) == 8
    page.shoot("distributions")


def test_histograms(page):
    chart = card(page, "histograms", "tf-histogram-loader", "conv/pre_activations", "quick/train")
    assert len(set(drawn(page, "path.outline", chart, STEPS // 10))) == STEPS // 10
    page.shoot("histograms")


def test_text_is_the_resolved_job(page):
    block = page.find("pre", within=card(page, "text", "tf-text-loader", "job", "slow/train"))
    page.shoot("text")
    lines = page.property(block, "textContent").splitlines()
    assert {"[layer conv]", "learning_rate = 0.0002", "optimizer = adam"} <= set(lines)


def node(page, name):
    return page.find(f'g.node[data-name="{name}"]')


def press(page, name, event):
    page.send(page.find(".nodeshape", within=node(page, name)), event)


def select(page, name):
    """Returns the node's details. A click is lost if the graph is being drawn again."""

    def details():
        shown = " ".join(map(page.text, page.all("tf-node-info")))
        if name.rpartition("/")[2] in shown:
            return shown
        press(page, name, "click")
        time.sleep(0.5)
        return None

    return page.until(details, f"the details of {name}")


def fill(page, name):
    return page.property(page.find(".nodecolortarget", within=node(page, name)), "style.fill")


def test_graph_with_a_scope_opened_and_a_trace(page):
    page.open("graphs")
    page.choose("quick/train")
    for scope in ("input_producer", "shuffle_batch", *LAYERS, "loss", "gradients", "optimizer"):
        node(page, scope)
    page.find("g.edge text", "20×8×8×6")
    page.shoot("graph")

    press(page, "optimizer", "dblclick")
    node(page, "optimizer/update_conv")
    page.find("path.control-dep")

    page.choose("step50")
    button = page.find("paper-radio-button", "Compute time")
    page.until(lambda: not page.property(button, "disabled"), "the trace")
    page.send(button)
    untimed = fill(page, "input_producer")
    page.until(lambda: fill(page, "conv") != untimed, "colours")
    press(page, "conv", "dblclick")
    details = select(page, "conv/Conv2D")
    page.shoot("graph-trace")
    faded = {element.get_attribute("data-name") for element in page.all("g.node.faded")}
    assert "reader" in faded, "it works outside the step"
    assert not faded & {"conv/weights", "conv/BiasAdd", "conv/Relu"}, "their names should show"
    assert re.search(r"Memory [\d.]+ K?B", details), details
    assert re.search(r"Compute Time [\d.]+ (µs|ms|s)", details), details
    reds = [fill(page, name) for name in ("conv/Conv2D", "pool", "logits", "gradients")]
    assert all(re.fullmatch(r"rgb\(25\d, \d+, \d+\)", red) for red in reds), reds
    assert len(set(reds)) > 1


def test_hparams_compare_runs_with_their_final_metrics(page, logdir):
    page.open("hparams")
    page.find("vaadin-grid-cell-content", "tones")
    page.shoot("hparams")
    cells = [page.text(cell) for cell in page.all("vaadin-grid-cell-content")]
    header = cells[: cells.index("line")]
    for name, rate in RATES.items():
        row = dict(zip(header, cells[cells.index(name) :]))
        assert float(row["train.learning_rate"]) == rate
        final = events.scalars(logdir / name / "test")
        for metric in ("accuracy", "loss"):
            assert float(row[f"test.{metric}"]) == pytest.approx(final[metric][-1][1], rel=1e-4)
