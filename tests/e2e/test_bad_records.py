"""Bad records through the daemon: the exit status, the one line of cause, and what is kept."""

from pathlib import Path

import pytest

from support import checkpoints, jobs, programs, records

pytestmark = pytest.mark.sanitize

TRAIN = Path("train.tfrecords")
PIXELS = bytes(jobs.SIDE**2)
RECORD_BYTES = len(records.frame(records.example({"image_raw": PIXELS, "label": 0})))
PLACE = f"train.tfrecords: record 300, offset {300 * RECORD_BYTES}: "


def flip(offset):
    data = bytearray(TRAIN.read_bytes())
    data[offset] ^= 1
    TRAIN.write_bytes(data)


def cut(size):
    TRAIN.write_bytes(TRAIN.read_bytes()[:size])


def replace(record):
    rows = records.read_records(TRAIN)
    records.write_records(TRAIN, [*rows[:300], record, *rows[301:]])


def the_error(result):
    assert "Done training" not in result.stderr
    (line,) = [line for line in result.stderr.splitlines() if line.startswith("error: ")]
    return line


DAMAGE = {
    "data checksum mismatch": lambda: flip(300 * RECORD_BYTES + 40),
    "length checksum mismatch": lambda: flip(300 * RECORD_BYTES),
    "truncated record": lambda: cut(300 * RECORD_BYTES + 40),
    "truncated header": lambda: cut(300 * RECORD_BYTES + 5),
    "not a tf.train.Example": lambda: replace(b"hello"),
    "missing; features present: image (64 bytes), label (1 int64)": lambda: replace(
        {"image": PIXELS, "label": 0}
    ),
    "expected 64 bytes (8x8x1 of uint8), found 256; raw_type = float32": lambda: replace(
        {"image_raw": PIXELS * 4, "label": 0}
    ),
    'found the text "cat"': lambda: replace({"image_raw": PIXELS, "label": "cat"}),
    "label 4 is out of range": lambda: replace({"image_raw": PIXELS, "label": 4}),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_bad_record_ends_the_job_with_its_cause_after_a_save(cause, job, run_dir):
    DAMAGE[cause]()
    line = the_error(programs.train(job, run_dir, expect=65))
    assert PLACE in line
    assert cause in line
    status = programs.trainctl_json("status", "--run", run_dir)
    assert (status["state"], status["step"]) == ("failed", 10)
    assert checkpoints.variables(run_dir)["global_step"] == 10


@pytest.mark.parametrize(
    ("settings", "status", "cause"),
    [
        ({"data.train": "missing.tfrecords"}, 65, "missing.tfrecords"),
        ({"data.train": "none-*.tfrecords"}, 65, "none-*.tfrecords"),
        ({"data.train": "empty.tfrecords"}, 65, "empty"),
        ({"pipeline.capacity": 100}, 78, "min_after_dequeue"),
        ({"pipeline.batch_size": 401}, 65, "400 examples, fewer than one batch of 401"),
        ({"input.feature": "x", "data.on_error": "skip"}, 65, "feature x: missing"),
        ({"input.feature": "x", "input.mean": "auto"}, 65, "feature x: missing"),
    ],
)
def test_data_that_cannot_give_a_batch_is_refused(settings, status, cause, job, run_dir):
    Path("empty.tfrecords").touch()
    assert cause in the_error(programs.train(job, run_dir, settings, expect=status))


def test_skipped_records_are_counted_and_named_once_across_restarts(job, run_dir):
    flip(7 * RECORD_BYTES + 40)
    flip(300 * RECORD_BYTES)
    log = ""
    for steps in (5, 30, 70):
        settings = {"data.on_error": "skip", "train.max_steps": steps}
        log += programs.train(job, run_dir, settings).stderr
    assert (log.count("record 7,"), log.count(PLACE)) == (1, 1)
    assert programs.trainctl_json("status", "--run", run_dir)["skipped_records"] == 2


def test_a_job_that_failed_on_a_record_carries_on_with_skip_to_the_same_bits(job, run_dir):
    flip(300 * RECORD_BYTES + 40)
    programs.train(job, run_dir, expect=65)
    for folder in (run_dir, Path("undisturbed")):
        programs.train(job, folder, {"data.on_error": "skip"})
    checkpoints.assert_same_bits(run_dir, Path("undisturbed"))
