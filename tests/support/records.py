"""TFRecord files and tf.train.Example."""

import gzip
import struct
import zlib
from pathlib import Path

import numpy as np

from support import wire


def _feature(value):
    if isinstance(value, str):
        value = value.encode()
    if isinstance(value, bytes):
        return wire.field(1, wire.field(1, value))
    array = np.asarray(value).ravel()
    if array.dtype.kind == "f":
        return wire.field(2, wire.field(1, array.astype("<f4").tobytes()))
    return wire.field(3, wire.field(1, b"".join(map(wire.varint, array.tolist()))))


def example(features):
    """Bytes and text become a bytes list, floats a float list, and integers an int64 list."""
    entries = (wire.field(1, k.encode()) + wire.field(2, _feature(v)) for k, v in features.items())
    return wire.field(1, b"".join(wire.field(1, entry) for entry in entries))


def _values(feature):
    ((kind, (body,)),) = wire.fields(feature).items()
    runs = wire.fields(body)[1]
    if kind == 1:
        return runs
    data = b"".join(runs)
    if kind == 2:
        return np.frombuffer(data, "<f4").tolist()
    values, at = [], 0
    while at < len(data):
        value, at = wire.read_varint(data, at)
        values.append(wire.signed(value))
    return values


def parse_example(data):
    """Feature name to list of values."""
    entries = map(wire.fields, wire.fields(wire.fields(data)[1][0])[1])
    return {entry[1][0].decode(): _values(entry[2][0]) for entry in entries}


def frame(data):
    length = struct.pack("<Q", len(data))
    crcs = [struct.pack("<I", wire.masked_crc(part)) for part in (length, data)]
    return length + crcs[0] + data + crcs[1]


def write_records(path, records, compression=None):
    """Each record is bytes, or a dict for `example`. `compression` is "gzip" or "zlib"."""
    data = b"".join(frame(example(r) if isinstance(r, dict) else r) for r in records)
    compress = {None: bytes, "gzip": gzip.compress, "zlib": zlib.compress}[compression]
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(compress(data))
    return path


def read_records(path, allow_torn_tail=False):
    """The records of a plain file, with both checksums verified."""
    data, at, records = Path(path).read_bytes(), 0, []
    while at < len(data):
        length = int.from_bytes(data[at : at + 8], "little")
        end = at + length + 16
        if end > len(data):
            assert allow_torn_tail, f"{path}: cut in the record at offset {at}"
            break
        records.append(data[at + 12 : end - 4])
        assert frame(records[-1]) == data[at:end], f"{path}: bad checksum at offset {at}"
        at = end
    return records


def read_examples(path):
    return [parse_example(record) for record in read_records(path)]
