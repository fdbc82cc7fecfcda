"""Follows a page of the docs to the letter, in the current folder."""

import os
import re
import sys
from pathlib import Path

from support import programs

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
TIMEOUT_S = 900


def follow(page):
    """Runs each `sh` block, and saves each other block under the name in its first line.

    Returns what the commands printed. `tensorboard` would never end, so it only prints its
    arguments. What a block leaves in the background is ended with it.
    """
    folders = programs.BUILD / "bin", Path(sys.executable).parent, os.environ["PATH"]
    env = {"PATH": os.pathsep.join(map(str, folders))}
    printed = ""
    for language, text in BLOCK.findall((programs.ROOT / "docs" / page).read_text()):
        if language != "sh":
            Path(re.match(r"# (\S+)\n", text)[1]).write_text(text)
            continue
        script = f'tensorboard() {{ echo "tensorboard $*"; }}\n{text}'
        script = f"trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{script}"
        printed += programs.run(["bash", "-euc", script], env=env, timeout=TIMEOUT_S).stdout
    return printed
