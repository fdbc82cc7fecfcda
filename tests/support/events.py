"""Reads event files. A folder here is one of a run's train/, validation/ and test/."""

import collections
import struct
from pathlib import Path

from support import wire
from support.records import read_records

SESSION_START = 1


def read_events(folder):
    """Every Event as wire.fields gives it, in the order in which TensorBoard reads them."""
    files = sorted(Path(folder).glob("*tfevents*"))
    return [wire.fields(r) for file in files for r in read_records(file, allow_torn_tail=True)]


def summary_values(folder):
    """Tag to [(step, Summary.Value)], less what a later start of the job has replaced."""
    found = collections.defaultdict(list)
    for event in read_events(folder):
        step = wire.last(event, 2)
        if any(wire.last(wire.fields(log), 1) == SESSION_START for log in event[7]):
            for points in found.values():
                points[:] = [point for point in points if point[0] < step]
        for summary in event[5]:
            for value in map(wire.fields, wire.fields(summary)[1]):
                found[value[1][0].decode()].append((step, value))
    return dict(found)


def scalars(folder):
    """Tag to [(step, number)]."""
    return {
        tag: [(step, struct.unpack("<f", value[2][0])[0]) for step, value in points]
        for tag, points in summary_values(folder).items()
        if points and points[0][1][2]
    }
