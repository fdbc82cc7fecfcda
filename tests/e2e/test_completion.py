"""Bash completion, held to the tables that define the commands, the options and the keys."""

import re

import pytest

from support import programs


def offered(line):
    """What Tab offers at the end of the line."""
    words = " ".join(f"'{word}'" for word in line.split(" "))
    script = f"""
        PATH={programs.BUILD}/bin:$PATH
        source {programs.ROOT}/systemd/completion.bash
        COMP_WORDS=({words}) COMP_CWORD={line.count(" ")}
        _trainerd_complete "${{COMP_WORDS[0]}}" "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
        echo "${{COMPREPLY[@]}}"
    """
    result = programs.run(["bash", "-c", script])
    assert result.stderr == ""
    return set(result.stdout.split())


def found_in(path, pattern):
    found = re.findall(pattern, (programs.ROOT / path).read_text(), re.MULTILINE)
    assert found
    return found


def test_every_command_and_option():
    commands = {path.stem for path in (programs.ROOT / "trainctl" / "commands").glob("*.c")}
    assert offered("trainctl ") == commands
    options = set().union(*(offered(f"trainctl {command} -") for command in commands))
    rows = found_in("trainctl/options.c", r'^    \{[^",]+,\s+"([a-z-]+)"')
    assert options == {f"--{name}" for name in rows}
    rows = found_in("daemon/loop/arguments.c", r'^    \{"([a-z-]+)"')
    assert offered("trainerd -") == {f"--{name}" for name in rows}


def test_every_key_that_set_takes():
    keys = set()
    rows = found_in("docs/job-file.md", r"^### `\[(\w+)|^\| `(\w+)` .*\| live \|$")
    for header, key in rows:
        if header:
            section = header
        else:
            keys.add(f"{section}.{key}=")
    assert offered("trainctl set ") == keys


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("trainctl re", "reload resume report"),
        ("trainctl --json sto", "stop"),
        ("trainctl --run status sto", "stop"),
        ("trainctl -c ", ""),
        ("trainctl batches --st", "--steps"),
        ("trainctl status --st", ""),
        ("trainctl init --noisy --sc", "--scale"),
        ("trainctl init --task ", "classify multilabel segment restore regress"),
        ("trainctl init --task = seg", "segment"),
        ("trainctl init --decimal-mark ", "point comma"),
        ("trainctl init --model ", ""),
        ("trainctl set --run ", ""),
        ("trainerd --f", "--fresh"),
    ],
)
def test_what_follows(line, words):
    assert offered(line) == set(words.split())
