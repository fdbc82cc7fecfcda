"""trainctl predict --watch."""

import csv
import json
import os
import signal
from pathlib import Path

import pytest

from support import models, programs
from support.models import load, noise, save


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return models.classifier(tmp_path_factory.mktemp("classifier"))


class Watcher(programs.Process):
    def __init__(self, run_dir, *options):
        Path("in").mkdir(exist_ok=True)
        argv = programs.command("trainctl", "predict", "--run", run_dir, "--watch", "in", *options)
        super().__init__(argv)

    def expect(self, text):
        programs.wait_until(lambda: text in self.stdout or self.returncode is not None, self)
        assert text in self.stdout, self

    def arrive(self, path):
        arrive(path)
        self.expect(path)

    def end(self):
        os.kill(self.pid, signal.SIGTERM)
        return self.wait(0).stdout.splitlines()


def arrive(path):
    save(".picture.png", noise((8, 8))).rename(path)


@pytest.mark.sanitize
def test_each_file_is_judged_once_however_it_arrives(classifier):
    whole = save("in/old/first.png", noise((8, 8), 1)).read_bytes()
    with open("in/slow.png", "wb", buffering=0) as slow:
        slow.write(whole[:40])
        watcher = Watcher(classifier)
        watcher.expect("first.png")
        watcher.arrive("in/renamed.png")
        slow.write(whole[40:])
        watcher.arrive("in/later.png")
        assert "slow.png" not in watcher.stdout
    save("in/new/deep/in place.png", noise((8, 8), 2))
    save("elsewhere/moved.png", noise((8, 8), 3)).parent.rename("in/folder")
    for name in ("notes.txt", ".hidden.png", "copy.png.part"):
        Path("in", name).write_bytes(whole)
    for name in ("slow.png", "in place.png", "moved.png"):
        watcher.expect(name)
    Path("in/renamed.png").chmod(0o600)
    Path("in/later.png").open("ab").close()
    watcher.arrive("in/folder/last.png")

    header, *rows = watcher.end()
    assert watcher.stderr == ""
    at_once = programs.trainctl(
        "predict", "--run", classifier, "in/old", *Path("in").glob("[!.]*g")
    )
    more = programs.trainctl("predict", "--run", classifier, "in/new", "in/folder")
    assert header == "file,class,probability"
    assert sorted(rows) == sorted(at_once.stdout.splitlines()[1:] + more.stdout.splitlines()[1:])


@pytest.mark.sanitize
def test_json_lines_go_on_after_a_bad_file(classifier):
    whole = save("in/first.png", noise((8, 8))).read_bytes()
    Path("in/cut.png").write_bytes(whole[:60])
    watcher = Watcher(classifier, "--json")
    watcher.expect("cut.png")
    watcher.arrive("in/good.png")
    Path("in/cut.png").write_bytes(whole)
    programs.wait_until(lambda: watcher.stdout.count("\n") == 4, "the mended file")
    lines = [json.loads(line) for line in watcher.end()]
    assert sorted((line["file"], "error" in line, "class" in line) for line in lines) == [
        ("in/cut.png", False, True),
        ("in/cut.png", True, False),
        ("in/first.png", False, True),
        ("in/good.png", False, True),
    ]
    assert watcher.stderr.count("cut.png") == 1


def test_nothing_is_lost_or_repeated_when_the_queue_overflows(classifier):
    limit = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if limit > 100_000:
        pytest.skip("inotify's queue is too long to fill")
    watcher = Watcher(classifier)
    watcher.arrive("in/before.png")
    os.kill(watcher.pid, signal.SIGSTOP)
    with open("in/a.log", "wb", buffering=0) as a, open("in/b.log", "wb", buffering=0) as b:
        for _ in range(limit):
            a.write(b"."), b.write(b".")
    save("in/sub/unseen.png", noise((8, 8)))
    os.kill(watcher.pid, signal.SIGCONT)
    watcher.expect("unseen.png")
    watcher.arrive("in/sub/after.png")
    files = [row["file"] for row in csv.DictReader(watcher.end())]
    assert files == ["in/before.png", "in/sub/unseen.png", "in/sub/after.png"]


@pytest.mark.sanitize
def test_pictures_go_to_out_which_is_not_watched(tmp_path):
    run_dir = models.restorer(tmp_path)
    save("in/day/a.png", noise((20, 30)))
    watcher = Watcher(run_dir, "--out", "in/done")
    watcher.expect("a.png")
    watcher.arrive("in/b.png")
    assert watcher.end() == [
        "file,output",
        "in/day/a.png,in/done/day/a.png",
        "in/b.png,in/done/b.png",
    ]
    programs.trainctl("predict", "--run", run_dir, "in/day", "--out", "plain")
    assert (load("in/done/day/a.png") == load("plain/a.png")).all()

    for words, message in [
        (["in"], "give --out"),
        (["in", "--out", "in"], "is or holds the watched folder"),
        (["in/b.png", "--out", "out"], "takes folders"),
    ]:
        result = programs.trainctl("predict", "--run", run_dir, "--watch", *words, expect=64)
        assert message in result.stderr


@pytest.mark.sanitize
def test_it_changes_to_a_retrained_model(tmp_path):
    run_dir = models.classifier(tmp_path)
    options = "--all", "--threshold", "plain=0"
    watcher = Watcher(run_dir, *options)
    watcher.arrive("in/a.png")
    programs.train(tmp_path / "job.conf", run_dir, {"run.start": "auto", "run.seed": 99})
    watcher.arrive("in/b.png")
    _, before, after = watcher.end()
    at_once = programs.trainctl("predict", "--run", run_dir, "in/b.png", *options)
    assert after == at_once.stdout.splitlines()[1]
    assert after.startswith("in/b.png,plain,")
    assert after.replace("b.png", "a.png") != before
