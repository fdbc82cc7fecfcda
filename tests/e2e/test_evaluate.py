"""trainctl evaluate, against the run's own evaluations and against NumPy."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from support import checkpoints, jobs, models, programs
from support.models import noise, save


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return models.classifier(tmp_path_factory.mktemp("classifier"))


@pytest.fixture(autouse=True)
def _scratch_is_removed(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("TMPDIR", str(folder))
    yield
    assert not list(folder.iterdir())


def evaluate(run_dir, *args, **options):
    return programs.trainctl_json("evaluate", "--run", run_dir, *args, **options)


def assert_as_the_run_found(run_dir):
    own = programs.trainctl_json("status", "--run", run_dir)["test"]
    found = evaluate(run_dir)
    assert own["examples"] > 0
    assert {key: found[key] for key in own} == own
    return found


def test_the_log_gives_the_metric_that_the_job_goes_by(job, run_dir):
    log = programs.train(job, run_dir, {"evaluate.metric": "balanced_accuracy"}).stderr
    figure = evaluate(run_dir)["balanced_accuracy"]
    assert f" examples; balanced_accuracy = {figure:.4f}\n" in log


def pairs(folder, sizes):
    for number, size in enumerate(sizes):
        clean = noise(size, number, top=200)
        save(folder / "clean" / f"{number}.png", clean)
        save(folder / "noisy" / f"{number}.bmp", clean + noise(size, 99, top=50))


@pytest.mark.sanitize
def test_a_classifier_gets_the_runs_own_numbers_and_the_run_is_untouched(classifier):
    before = models.snapshot(classifier)
    found = assert_as_the_run_found(classifier)
    images, labels = jobs.quadrants(30, seed=2)
    chances = models.softmax(models.dense(classifier, "logits", images / 255))
    confusion = np.zeros((jobs.CLASSES, jobs.CLASSES), int)
    np.add.at(confusion, (labels, chances.argmax(1)), 1)
    recall = confusion.diagonal() / confusion.sum(1)
    assert found["classes"] == models.CLASS_NAMES
    assert found["confusion_matrix"] == confusion.tolist()
    assert found["loss"] == pytest.approx(-np.log(chances[range(30), labels]).mean(), rel=1e-5)
    assert found["accuracy"] == pytest.approx(confusion.trace() / 30)
    assert found["recall"] == pytest.approx(recall)
    assert found["balanced_accuracy"] == pytest.approx(recall.mean())
    columns = zip(confusion.diagonal(), confusion.sum(0))
    precision = [right / total if total else None for right, total in columns]
    assert found["precision"] == pytest.approx(precision)

    result = programs.trainctl("evaluate", "--run", classifier)
    assert result.stderr == "", "the run's own import serves"
    lines = [line.split() for line in result.stdout.splitlines()]
    ratios = [f"{found[key][1]:.4f}" for key in ("precision", "recall")]
    assert ["1", "café", str(confusion[1].sum()), *ratios] in lines
    assert ["1", "café", *map(str, confusion[1])] in lines
    assert models.snapshot(classifier) == before


def test_other_data_keeps_the_class_numbers_and_may_be_of_any_kind(classifier):
    images, labels = jobs.quadrants(40, seed=7)
    images, labels = images[labels > 0], labels[labels > 0]
    models.named_classes(Path("other"), images, labels)
    jobs.write_labelled("other.tfrecords", images, labels, "gzip")
    models.write_idx("other-images-idx3-ubyte", images[..., 0])
    models.write_idx("answers", labels.astype(np.uint8))
    before = models.snapshot(classifier)
    found = evaluate(classifier, "--data", "other")
    assert [sum(row) for row in found["confusion_matrix"]] == [0, 10, 10, 10]
    assert (found["recall"][0], found["split"]) == (None, None)
    for source in (["*.tfrecords"], ["other-images-idx3-ubyte", "--targets", "answers"]):
        again = evaluate(classifier, "--data", *source)
        assert again["confusion_matrix"] == found["confusion_matrix"]
    assert models.snapshot(classifier) == before


def test_bad_data_and_usage_name_the_cause(classifier):
    save("unknown/zebra/a.png", noise((8, 8)))
    save("cut/plain/a.png", noise((8, 8))).write_bytes(b"\x89PNG\r\n\x1a\n")
    for args, status, cause in [
        (["--data", "missing"], 65, "missing: No such file"),
        (["--data", "unknown"], 65, 'no class "zebra"'),
        (["--data", "cut"], 65, "cut/plain/a.png"),
        (["--targets", "cut"], 64, "goes with --data"),
        (["--data", "cut", "--targets", "cut"], 64, "--targets has no use"),
        (["--checkpoint", "nothing"], 65, "nothing"),
    ]:
        assert cause in evaluate(classifier, *args, expect=status)["error"]
    assert "nowhere: No such file" in evaluate("nowhere", expect=65)["error"]


@pytest.mark.parametrize("fit", ["exact", "crop"])
def test_a_restorer_is_measured_on_whole_pictures_of_any_size(tmp_path, fit):
    pairs(tmp_path, [(16, 16)] * 8)
    run_dir = models.train(
        tmp_path,
        models.UNET,
        data={"train": "noisy", "train_targets": "clean", "test_fraction": 0.4},
        input={"shape": "16x16x1", "fit": fit},
        target={"shape": "16x16x1"},
        train={"loss": "mse"},
    )
    assert_as_the_run_found(run_dir)
    pairs(Path("new"), [(301, 275), (16, 16), (9, 40)])
    outputs = [models.unet(run_dir, models.load(f"new/noisy/{i}.bmp") / 255) for i in range(3)]
    both = [(out, models.load(f"new/clean/{i}.png") / 255) for i, out in enumerate(outputs)]
    errors = np.concatenate([(out - clean).ravel() for out, clean in both])
    psnrs = [-10 * np.log10(np.mean((out.clip(0, 1) - clean) ** 2)) for out, clean in both]
    found = evaluate(run_dir, "--data", "new/noisy", "--targets", "new/clean")
    assert found["loss"] == pytest.approx(np.mean(errors**2), rel=1e-4)
    assert found["psnr"] == pytest.approx(np.mean(psnrs), abs=1e-3)
    assert "give --targets" in evaluate(run_dir, "--data", "new/noisy", expect=64)["error"]


def test_noise_on_the_test_inputs_is_the_runs(tmp_path):
    pairs(tmp_path, [(20, 30)] * 4)
    run_dir = models.train(
        tmp_path,
        models.BLUR,
        data={"train": "clean", "validation": "clean"},
        input={"shape": "8x8x1", "fit": "crop", "mean": "auto"},
        target={"source": "input"},
        augment={"noise": 25},
        train={"loss": "l1", "moving_average": 0.9},
    )
    found = assert_as_the_run_found(run_dir)
    assert found["split"] == "validation"
    assert f"{found['psnr']:.2f} dB" in programs.trainctl("evaluate", "--run", run_dir).stdout


def test_the_checkpoint_can_be_chosen_and_needs_no_run(job, run_dir):
    # Labels that the training data contradicts make the untrained model the best.
    images, labels = jobs.quadrants(40, seed=3)
    jobs.write_labelled("wrong.tfrecords", images, (labels + 1) % jobs.CLASSES)
    settings = {"data.validation": "wrong.tfrecords", "evaluate.every": "50 steps"}
    programs.train(job, run_dir, settings)
    newest = assert_as_the_run_found(run_dir)
    best = evaluate(run_dir, "--best")
    assert (newest["step"], best["step"]) == (100, 0)
    assert best["accuracy"] < newest["accuracy"]

    elsewhere = ["-c", job, "--set", "data.test=wrong.tfrecords", "--set", f"run.dir={run_dir}"]
    assert programs.trainctl_json("evaluate", *elsewhere)["examples"] == 40

    Path(f"{checkpoints.latest_checkpoint(run_dir)}.index").write_bytes(b"damaged")
    result = programs.trainctl("evaluate", "--run", run_dir)
    assert "passing over a damaged checkpoint" in result.stderr

    shutil.move(run_dir / "checkpoints", "kept")
    shutil.rmtree(run_dir)
    job.unlink()
    alone = programs.trainctl_json("evaluate", "--checkpoint", "kept/model.ckpt-0")
    assert alone["loss"] == best["loss"]


def test_a_job_that_describes_another_model_than_the_checkpoint_gets_a_warning(job):
    programs.trainerd("-c", job)
    assert not programs.trainctl("evaluate", "-c", job, "--set", "train.max_steps=5").stderr
    log = programs.trainctl("evaluate", "-c", job, "--set", "input.fit=resize").stderr
    assert "input.fit is resize in the job, but the checkpoint was trained with exact" in log


def test_data_that_has_moved_can_be_named_again(job, run_dir):
    programs.train(job, run_dir)
    Path("test.tfrecords").rename("moved.tfrecords")
    error = evaluate(run_dir, expect=65)["error"]
    assert "test.tfrecords: No such file" in error
    assert "--data" in error
    assert evaluate(run_dir, "--data", "moved.tfrecords")["examples"] == jobs.TEST_EXAMPLES


def test_a_job_without_test_data_asks_for_some(job, run_dir):
    programs.train(job, run_dir, {"data.test": "", "train.max_steps": 1})
    assert "give --data" in evaluate(run_dir, expect=64)["error"]
    assert "no best checkpoint" in evaluate(run_dir, "--best", expect=65)["error"]


def test_many_classes_get_a_list_of_mistakes(tmp_path):
    rows = [f"{i},kind{i % 20:02}" for i in range(60)]
    Path("rows.csv").write_text("\n".join(["x,kind", *rows]))
    run_dir = models.train(
        tmp_path,
        {"logits": {"type": "dense", "units": 20}},
        data={"train": "rows.csv"},
        input={"feature": "x", "shape": 1},
        target={"feature": "kind", "classes": 20},
        train={"loss": "softmax_cross_entropy", "max_steps": 1},
    )
    confusion = np.array(evaluate(run_dir, "--data", "rows.csv")["confusion_matrix"])
    np.fill_diagonal(confusion, 0)
    text = programs.trainctl("evaluate", "--run", run_dir, "--data", "rows.csv").stdout
    listed = [line.split() for line in text.splitlines() if "taken for" in line]
    counts = [int(words[0]) for words in listed]
    assert counts == sorted(confusion.ravel(), reverse=True)[:10]
    assert counts == [confusion[int(words[1]), int(words[5])] for words in listed]
    assert len({tuple(words) for words in listed}) == 10
