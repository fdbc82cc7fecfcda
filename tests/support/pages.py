"""Reads the pages of the manual, and follows its guides to the letter."""

import os
import re
import shlex
import sys
from pathlib import Path

from support import programs

DOCS = programs.ROOT / "docs"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\(([^)\s]+)\)")
TIMEOUT_S = 900


def guides():
    """The pages that the index lists as guides."""
    index = (DOCS / "README.md").read_text()
    return LINK.findall(index.partition("\n## Guides\n")[2].partition("\n## ")[0])


def run_here(script):
    """`tensorboard` would never end, so it only prints its arguments, for the test to start it.

    What the script leaves in the background is ended with it.
    """
    folders = programs.BUILD / "bin", Path(sys.executable).parent, os.environ["PATH"]
    env = {"PATH": os.pathsep.join(map(str, folders))}
    script = f'tensorboard() {{ echo "tensorboard $*"; }}\n{script}'
    script = f"trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{script}"
    return programs.run(["bash", "-euo", "pipefail", "-c", script], env=env, timeout=TIMEOUT_S)


def shorten(script, minutes, settings):
    """Gives each `init` so many minutes, and each `trainerd` the settings, before its own."""
    if minutes:
        script = re.sub(r" --minutes \S+", "", script)
        script = script.replace("trainctl init ", f"trainctl init --minutes {minutes} ")
    return script.replace(
        "trainerd -c ", f"trainerd {shlex.join(programs.set_options(settings))} -c "
    )


def follow(page, minutes=None, settings=None, run=run_here):
    """Runs each `sh` block, and returns what the commands printed.

    A `text` block is only for the reader. Any other is saved under the name in its first line.
    """
    printed = ""
    for language, text in BLOCK.findall((DOCS / page).read_text()):
        if language == "sh":
            printed += run(shorten(text, minutes, settings)).stdout
        elif language != "text":
            Path(re.match(r"# (\S+)\n", text)[1]).write_text(text)
    return printed
