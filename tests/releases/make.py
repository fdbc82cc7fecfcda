"""Adds the runs that the built release still lacks: `python -m releases.make` in tests/.

A run is made once, by its release, and never again. tests/e2e/test_releases.py opens them.
"""

import json
import os
import shutil
import tempfile
from pathlib import Path

from releases import answers, runs, runs_of_networks, runs_of_targets
from support import events, programs


def keep(make, folder):
    expected = make()
    shutil.copytree(".", folder)
    status = programs.trainctl_json("status", "--run", "run")
    expected |= {
        "state": status["state"],
        "step": status["step"],
        "test_loss": answers.loss("--data", *expected["test_data"]),
        "held_out_loss": answers.loss(),
        "predictions": answers.predictions(expected),
    }
    programs.train("job.conf", "run", expected["resume_with"])
    expected["losses"] = events.scalars("run/train")["loss"]
    expected["final_held_out_loss"] = answers.loss()
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    release = Path(__file__).resolve().parent / programs.trainerd("--version").stdout.split()[-1]
    for make in runs.ALL + runs_of_targets.ALL + runs_of_networks.ALL:
        if not (release / make.__name__).exists():
            with tempfile.TemporaryDirectory(prefix="trainerd-") as place, programs.cleaning_up():
                os.chdir(place)
                keep(make, release / make.__name__)
