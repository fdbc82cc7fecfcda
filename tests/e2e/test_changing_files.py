"""A file that is cut or overwritten while it is read is a bad file, and the rest go on."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support import models, programs, user_files


def change_while_mapped(argv, path, change):
    """Halts the program again and again until it has the file mapped, and then changes the file."""
    process = programs.Process(argv)
    while True:
        process.send(signal.SIGSTOP)
        event = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        assert event.si_code == os.CLD_STOPPED, f"ended before the file was seen mapped: {process}"
        mapped = str(path.resolve()) in Path(f"/proc/{process.pid}/maps").read_text()
        if mapped:
            change(path)
        process.send(signal.SIGCONT)
        if mapped:
            return process
        os.sched_yield()


def write_stack(path):
    pages = [Image.fromarray(user_files.noise(256, 256, seed=i)) for i in range(4)] * 75
    pages[0].save(path, save_all=True, append_images=pages[1:], compression="tiff_lzw")


def overwrite(path):
    with open(path, "r+b") as file:
        file.seek(1000)
        file.write(bytes(1000))


@pytest.mark.parametrize("change", [lambda path: os.truncate(path, 0), overwrite])
@pytest.mark.parametrize("command", ["import", "predict"])
def test_a_file_that_changes_under_a_decoder(tmp_path_factory, command, change):
    user_files.write_flat("data/z.png", 7, side=8)
    victim = Path("data/stack.tif")
    write_stack(victim)
    if command == "import":
        job = user_files.job("data", "8x8", input={"fit": "resize"}, data={"on_error": "skip"})
        argv = programs.command("trainctl", "import", "-c", job, "--out", "out")
    else:
        run_dir = models.classifier(tmp_path_factory.mktemp("model"), fit="resize")
        argv = programs.command("trainctl", "predict", "--run", run_dir, "data")
    process = change_while_mapped(argv, victim, change).wait(0 if command == "import" else 65)
    assert "stack.tif: " in process.stderr and "changed while being read" in process.stderr
    if command == "import":
        last = user_files.seen("out", "8x8").inputs[-1]
        np.testing.assert_allclose(last, 7 / 255, atol=1e-6)
    else:
        assert "data/z.png," in process.stdout
