"""Reads the checkpoints that trainerd writes."""

import re
from pathlib import Path

import numpy as np

from support import wire

TYPES = {1: "<f4", 3: "<i4", 4: "u1", 9: "<i8"}
FOOTER_SIZE = 48


def _block(index, handle):
    """The keys and values of the table block that `handle` points to."""
    offset, at = wire.read_varint(handle, 0)
    block = index[offset : offset + wire.read_varint(handle, at)[0]]
    end = len(block) - 4 * (1 + int.from_bytes(block[-4:], "little"))
    key, at = b"", 0
    while at < end:
        shared, at = wire.read_varint(block, at)
        unshared, at = wire.read_varint(block, at)
        size, at = wire.read_varint(block, at)
        key = key[:shared] + block[at : at + unshared]
        at += unshared + size
        yield key, block[at - size : at]


def _tensor(entry, data):
    offset = wire.last(entry, 4)
    stored = data[offset : offset + wire.last(entry, 5)]
    assert wire.masked_crc(stored) == int.from_bytes(wire.last(entry, 6, b""), "little")
    shape = [wire.last(wire.fields(size), 1) for size in wire.fields(wire.last(entry, 2, b""))[2]]
    return np.frombuffer(stored, TYPES[wire.last(entry, 1)]).reshape(shape)


def read_checkpoint(prefix):
    """Every tensor by name, with its checksum verified."""
    index = Path(f"{prefix}.index").read_bytes()
    data = Path(f"{prefix}.data-00000-of-00001").read_bytes()
    footer = index[-FOOTER_SIZE:]
    at = wire.read_varint(footer, wire.read_varint(footer, 0)[1])[1]
    return {
        name.decode(): _tensor(wire.fields(entry), data)
        for _, handle in _block(index, footer[at:])
        for name, entry in _block(index, handle)
        if name
    }


def latest_checkpoint(run_dir):
    """The prefix that the run's `checkpoint` file names."""
    folder = Path(run_dir) / "checkpoints"
    listing = (folder / "checkpoint").read_text()
    return folder / re.search(r'^model_checkpoint_path: "(.*)"', listing, re.MULTILINE)[1]


def checkpoint_steps(run_dir):
    indexes = (Path(run_dir) / "checkpoints").glob("model.ckpt-*.index")
    return sorted(int(index.stem.rpartition("-")[2]) for index in indexes)


def variables(run_dir):
    """The newest checkpoint's variables, optimizer slots and step."""
    tensors = read_checkpoint(latest_checkpoint(run_dir))
    return {name: value for name, value in tensors.items() if not name.startswith("trainerd/")}


def assert_same_bits(run_dir, other_run_dir):
    ours, theirs = variables(run_dir), variables(other_run_dir)
    assert len(ours) > 1, f"{run_dir} holds no variables"
    assert ours.keys() == theirs.keys()
    differing = [name for name in ours if ours[name].tobytes() != theirs[name].tobytes()]
    assert not differing, f"{run_dir} and {other_run_dir} differ in {differing}"
