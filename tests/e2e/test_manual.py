"""The manual agrees with itself and with the programs, and tests run the commands of its guides."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest

from support import pages, programs, scenes

ROOT = programs.ROOT
PAGES = sorted([*ROOT.glob("*.md"), *pages.DOCS.glob("*.md")])
COMMAND = re.compile(
    r"^\W*(sudo|trainctl|trainerd|trainerd-mpi|mpirun|systemctl|journalctl|tensorboard|scripts/\w+"
    r"|apt|cmake|curl|python3) \S"
)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return pages.BLOCK.sub("", page.read_text())


def code_spans(page):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]


def anchors(page):
    """Of its headings, as GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@functools.cache
def options_of(*command):
    return set(re.findall(r"--[a-z-]+", programs.run(programs.command(*command, "--help")).stdout))


@each_page
def test_links_lead_somewhere(page):
    for link in pages.LINK.findall(prose(page)):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link


def test_the_index_lists_every_page():
    listed = {
        link.partition("#")[0] for link in pages.LINK.findall(prose(pages.DOCS / "README.md"))
    }
    assert {page.name for page in pages.DOCS.glob("*.md")} - listed == {"README.md"}


def test_the_sources_name_only_pages_that_exist():
    tops = [path.parent for path in ROOT.glob("*/CMakeLists.txt")]
    kinds = {".c", ".h", ".py", ".scd", ".txt", ".conf", ".in", ".sh"}
    files = [file for top in tops for file in top.rglob("*") if file.suffix in kinds]
    named = {
        (file, name)
        for file in files
        for name in re.findall(r"\bdocs/([\w-]+\.md)", file.read_text(errors="replace"))
    }
    assert named
    assert [(file, name) for file, name in named if not (pages.DOCS / name).exists()] == []


@each_page
def test_the_programs_know_the_commands_and_options_that_are_shown(page):
    blocks = "\n".join(text for kind, text in pages.BLOCK.findall(page.read_text()) if kind == "sh")
    for line in [*code_spans(page), *blocks.splitlines()]:
        for program, command, rest in re.findall(
            r"\b(trainctl(?= [a-z])|trainerd(?= -)) ([a-z]*)([^|#;&]*)", line
        ):
            known = options_of(program, command) if command else options_of(program)
            assert set(re.findall(r"--[a-z-]+", rest)) <= known, line


def test_every_guide_is_followed_by_a_test():
    tests = "".join(file.read_text() for file in ROOT.glob("tests/*/test_*.py"))
    assert pages.guides()
    assert set(pages.guides()) <= set(re.findall(r'pages\.follow\(\s*"([^"]+)"', tests))


@pytest.mark.parametrize("guide", pages.guides())
def test_a_guide_has_commands_only_where_its_test_runs_them(guide):
    page = pages.DOCS / guide
    blocks = pages.BLOCK.findall(page.read_text())
    not_run = [line for kind, text in blocks if kind != "sh" for line in text.splitlines()]
    assert "```" not in prose(page), "a block that is indented or not closed"
    assert [line for line in [*not_run, *code_spans(page)] if COMMAND.match(line)] == []


def test_the_readme_leads_from_photographs_to_a_report():
    rng = np.random.default_rng(1)
    for i in range(60):
        scenes.save(scenes.sign(rng, i % 2, 24, 24), f"photos/{scenes.SIGNS[i % 2]}/{i}.jpg")
    scenes.save(scenes.sign(rng, 0, 24, 24), "new-photos/a.jpg")
    blocks = pages.BLOCK.findall((ROOT / "README.md").read_text())
    (script,) = [text for _, text in blocks if "trainctl init" in text]

    printed = pages.run_here(pages.shorten(script, 0.1, {"train.max_steps": 20})).stdout

    assert re.search(r"^new-photos/a.jpg,(disc|square),", printed, re.MULTILINE)
    assert "square" in Path("photos.html").read_text()
