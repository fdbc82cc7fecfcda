"""What a trial of the `quality` section has prepared."""

import dataclasses
from collections.abc import Callable


@dataclasses.dataclass
class Task:
    about: str
    init: list  # the arguments of `trainctl init`, but for --minutes
    # Is given a function that runs `trainctl predict` on the model and returns what that prints.
    score: Callable[[Callable[..., str]], str]
    seed: int = 1
