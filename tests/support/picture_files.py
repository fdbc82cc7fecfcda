"""Files of the kinds that Pillow and tifffile cannot write, put together byte by byte."""

import struct

import numpy as np


def packed_rows(values, bits):
    """[height, values in a row] as rows of bytes, with the highest bit first."""
    digits = values.astype(np.uint64)[..., None] >> np.arange(bits, dtype=np.uint64)[::-1] & 1
    return np.packbits(digits.reshape(len(values), -1).astype(np.uint8), axis=1)


def bmp(height, width, bits, data, header=40, method=0, table=b"", colours=0, gap=0):
    """`table` is the masks or the palette. Masks go inside a header that has room for them."""
    if header == 12:
        info = struct.pack("<IHHHH", 12, width, height, 1, bits)
    else:
        info = struct.pack("<IiiHHIIIII", header, width, height, 1, bits, method, 0, 0, 0, colours)
        if method == 3 and header > 40:
            info, table = info + bytes(4) + table, b""
        info = info.ljust(header, b"\0")[:header]
    start = 14 + header + len(table) + gap
    return (
        struct.pack("<2sIII", b"BM", start + len(data), 0, start) + info + table + bytes(gap) + data
    )


def bmp_rows(rows):
    """Rows of bytes, padded and from the bottom up."""
    rows = np.ascontiguousarray(rows).view(np.uint8).reshape(len(rows), -1)
    return np.pad(rows, [(0, 0), (0, -rows.shape[1] % 4)])[::-1].tobytes()


def bmp_palette(colours, entry_bytes=4):
    return np.pad(colours[:, ::-1], [(0, 0), (0, entry_bytes - 3)]).tobytes()


def tiff(height, width, bits, data, tags=None):
    """One grey strip. `tags` maps numbers to a short or a list of two, and overrides the rest."""
    tags = {
        256: width,
        257: height,
        258: bits,
        259: 1,
        262: 1,
        273: 8,
        279: len(data),
        **(tags or {}),
    }
    data += bytes(len(data) % 2)
    entries = [
        struct.pack("<HHIHH", tag, 3, np.size(value), *np.append(value, 0)[:2])
        for tag, value in sorted(tags.items())
    ]
    directory = struct.pack("<H", len(entries)) + b"".join(entries) + bytes(4)
    return b"II*\0" + struct.pack("<I", 8 + len(data)) + data + directory
