"""The default summaries grow rarer as the event files grow."""

import pytest

from support import events, programs
from support.control import ENDLESS

DOUBLING_BYTES = 32 << 20


@pytest.mark.parametrize("doublings", [0, 2])
def test_default_intervals_double_and_given_ones_stay(job, run_dir, doublings):
    """Scalars are due twice a second by default, and here variables are by choice."""
    earlier = run_dir / "train" / "events.out.tfevents.0000000001.earlier"
    programs.train(job, run_dir, {"train.max_steps": 1})
    with open(earlier, "wb") as file:
        file.truncate(doublings * DOUBLING_BYTES)
    daemon = programs.Daemon(job, run_dir, ENDLESS | {"summary.variables": "0.5 s"})
    daemon.wait_for_step(2)
    daemon.ctl("checkpoint")  # which waits for the events
    earlier.unlink()
    daemon.ctl("set", "summary.flush=0.1 s")

    def count(tag):
        return sum(step > 1 for step, _ in events.scalars(run_dir / "train")[tag])

    programs.wait_until(lambda: count("logits/weights/mean") >= 5, "five summaries")
    daemon.stop()
    assert count("loss") == pytest.approx(count("logits/weights/mean") / 2**doublings, abs=1)
