"""Jobs that `trainctl init` writes."""

import configparser
from pathlib import Path

from support import scenes
from support.programs import trainctl, trainctl_json

JOB = Path("elsewhere/job.conf")  # not where init ran, nor beside the data
BRIEF = ["--minutes", 0.1]  # which also makes the networks of restoration small


def init(*args):
    """Saves the job, has check accept it, and returns its keys and check's report."""
    text = trainctl("init", *args).stdout
    JOB.parent.mkdir(exist_ok=True)
    JOB.write_text(text)
    parser = configparser.ConfigParser(inline_comment_prefixes="#", interpolation=None)
    parser.read_string(text)
    keys = {f"{name}.{key}": value for name in parser for key, value in parser[name].items()}
    return keys, trainctl_json("check", "-c", JOB)


def unwrapped_job():
    """Where a comment breaks depends on the length of the paths in it."""
    return JOB.read_text().replace("\n# ", " ")


def sign_folders(folder, rng, counts, size=lambda: (24, 24)):
    for kind, count in enumerate(counts):
        for i in range(count):
            picture = scenes.sign(rng, kind, *size())
            scenes.save(picture, Path(folder, scenes.SIGNS[kind], f"{i}.png"))
