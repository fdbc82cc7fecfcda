"""The rarer kinds of each format, and the damage that a library would pass over."""

import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from support import picture_files as made
from support import records, user_files
from support.user_files import encoded, noise, png_chunk, write

HEIGHT, WIDTH = 10, 13
GREY, COLOUR, WITH_ALPHA = (noise(HEIGHT, WIDTH, *channels) for channels in ([], [3], [4]))
PALETTE = noise(256, 3, seed=1)


def by_pillow(data, mode="RGB"):
    return data, np.asarray(
        ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert(mode)
    ) / 255


def by_tifffile(pixels, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, **options)
    return file.getvalue()


def turned(kind, **options):
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(np.rot90(COLOUR), kind, exif=exif, **options)


def with_exif_last(png):
    start = png.index(b"eXIf") - 4
    end = start + 12 + struct.unpack_from(">I", png, start)[0]
    return png[:start] + png[end:-12] + png[start:end] + png[-12:]


def before_end(jpeg, data):
    return jpeg[:-2] + data + jpeg[-2:]


def indexed_bmp(bits, header=40, colours=0, **options):
    count = colours or 1 << bits
    indices = GREY.astype(int) % count
    indices[0, 0] = count - 1
    table = made.bmp_palette(PALETTE[:count], 3 if header == 12 else 4)
    rows = made.bmp_rows(made.packed_rows(indices, bits))
    data = made.bmp(HEIGHT, WIDTH, bits, rows, header, table=table, colours=colours, **options)
    return data, PALETTE[indices] / 255


def masked_bmp(bits, masks, header=40, method=3):
    pixels = noise(HEIGHT, WIDTH, dtype=np.uint16 if bits == 16 else np.uint32)
    table = struct.pack(f"<{len(masks)}I", *masks) if method else b""
    data = made.bmp(HEIGHT, WIDTH, bits, made.bmp_rows(pixels), header, method, table)
    return data, np.dstack([(pixels & mask) / mask for mask in masks])


def rle_bmp(bits, runs):
    return made.bmp(
        HEIGHT, WIDTH, bits, runs, method=8 // bits, table=made.bmp_palette(PALETTE[:16])
    )


def rle_bmps():
    """A run, a literal of odd length, the end of a row, a jump, a run, and an early end."""
    indices = np.zeros((HEIGHT, WIDTH), int)
    indices[-1, :8], indices[-4, 9:] = [5, 5, 5, 1, 2, 3, 4, 6], 7
    eight = [3, 5, 0, 5, 1, 2, 3, 4, 6, 0, 0, 0, 0, 2, 9, 2, 4, 7, 0, 1]
    yield "rle8.bmp", (rle_bmp(8, bytes(eight)), PALETTE[indices] / 255)
    indices[-1, 1] = 9
    four = [3, 0x59, 0, 5, 0x12, 0x34, 0x60, 0, 0, 0, 0, 2, 9, 2, 4, 0x77, 0, 1]
    yield "rle4.bmp", (rle_bmp(4, bytes(four)), PALETTE[indices] / 255)


def pnm(kind, values, white, header="{kind}\n{width} {height}\n{white}\n"):
    text = header.format(kind=kind, width=WIDTH, height=HEIGHT, white=white).encode()
    if kind in ("P2", "P3"):
        return text + " ".join(map(str, values.ravel())).encode(), values / white
    return text + values.astype("u1" if white < 256 else ">u2").tobytes(), values / white


def packed_tiff(bits):
    values = noise(HEIGHT, WIDTH, dtype=np.uint32) >> (32 - bits)
    rows = made.packed_rows(values, bits)
    rows = rows.reshape(-1, 3)[:, ::-1] if bits == 24 else rows  # whole bytes have the file's order
    return made.tiff(HEIGHT, WIDTH, bits, rows.tobytes()), values / (2**bits - 1)


def gif_inside_a_larger_screen():
    data = bytearray(encoded(Image.fromarray(COLOUR[2:, 3:]).quantize(16), "GIF"))
    frame = data.index(b",\0\0\0\0")
    struct.pack_into("<HH", data, 6, WIDTH, HEIGHT)
    struct.pack_into("<HH", data, frame + 1, 3, 2)
    return by_pillow(bytes(data))


def good_files():
    """name: (bytes, the values that it holds)."""
    deep, inks = noise(HEIGHT, WIDTH, dtype=np.uint16), noise(HEIGHT, WIDTH, 4, dtype=np.uint16)
    floats, jpeg = noise(HEIGHT, WIDTH, dtype=np.float32), encoded(COLOUR, "JPEG")
    indexed, bits = Image.fromarray(COLOUR).quantize(40), GREY > 127
    tall = Image.fromarray(noise(33, 17, 3)).quantize(9)
    unused_alpha = made.bmp_rows(np.dstack([COLOUR[..., ::-1], 0 * GREY]))
    return {
        "lossless.webp": (encoded(COLOUR, "WEBP", lossless=True), COLOUR / 255),
        "alpha.webp": (encoded(WITH_ALPHA, "WEBP", lossless=True, exact=True), WITH_ALPHA / 255),
        "lossy.webp": by_pillow(encoded(COLOUR, "WEBP")),
        "turned.webp": (turned("WEBP", lossless=True), COLOUR / 255),
        "plain.gif": by_pillow(encoded(indexed, "GIF", comment="x" * 600)),
        "interlaced.gif": by_pillow(encoded(tall, "GIF", interlace=True)),
        "transparent.gif": by_pillow(encoded(indexed, "GIF", transparency=3), "RGBA"),
        "no-end-mark.gif": (encoded(indexed, "GIF")[:-1], np.asarray(indexed.convert()) / 255),
        "inset.gif": gif_inside_a_larger_screen(),
        "turned.png": (turned("PNG"), COLOUR / 255),
        "turned-at-the-end.png": (with_exif_last(turned("PNG")), COLOUR / 255),
        "zeros.jpg": (before_end(jpeg, bytes(64)), by_pillow(jpeg)[1]),
        "spaces.jpg": (before_end(jpeg, b" " * 5000), by_pillow(jpeg)[1]),
        "binary.pbm": (encoded(bits, "PPM"), bits),
        "text.pbm": (b"P1 13 10\n" + bytes(49 - bits.ravel().astype("u1")), bits),
        "binary.pgm": pnm("P5", GREY, 255),
        "comments.pgm": pnm("P5", GREY, 255, "{kind}# a\n{width}\t#b 7\r{height} {white}#c\n"),
        "windows.pgm": pnm("P5", GREY, 255, "{kind}\r\n{width} {height}\r\n{white}\r\n"),
        "begins-with-space.pgm": pnm("P5", GREY * 0 + 10, 255),
        "16-bits.pgm": pnm("P5", deep, 65535),
        "12-bits.pgm": pnm("P5", deep >> 4, 4095),
        "text.pgm": pnm("P2", GREY % 101, 100),
        "binary.ppm": pnm("P6", COLOUR, 255),
        "text.ppm": pnm("P3", COLOUR >> 4, 15),
        **{f"{depth}-bits.bmp": indexed_bmp(depth) for depth in (1, 2, 4, 8)},
        **{f"header-{size}.bmp": indexed_bmp(8, size) for size in (12, 16, 64, 108, 124)},
        "gap.bmp": indexed_bmp(8, colours=7, gap=10),
        "555.bmp": masked_bmp(16, [0x7C00, 0x3E0, 0x1F], method=0),
        "565.bmp": masked_bmp(16, [0xF800, 0x7E0, 0x1F]),
        "4444.bmp": masked_bmp(16, [0xF00, 0xF0, 0xF, 0xF000], header=56),
        "rgba.bmp": masked_bmp(32, [0xFF, 0xFF00, 0xFF0000, 0xFF000000], header=124),
        "10-bits.bmp": masked_bmp(32, [0x3FF00000, 0xFFC00, 0x3FF]),
        "unused-alpha.bmp": (
            made.bmp(HEIGHT, WIDTH, 32, unused_alpha),
            np.dstack([COLOUR / 255, GREY * 0 + 1]),
        ),
        **dict(rle_bmps()),
        **{f"{depth}-bits.tif": packed_tiff(depth) for depth in (1, 2, 4, 6, 10, 12, 14, 24)},
        "untyped.tif": (made.tiff(HEIGHT, WIDTH, 16, deep.tobytes(), {339: 4}), deep / 65535),
        "white-zero.tif": (by_tifffile(floats, photometric="miniswhite"), 1 - floats),
        "cmyk.tif": (
            by_tifffile(inks, photometric="separated"),
            (1 - inks[..., :3] / 65535) * (1 - inks[..., 3:] / 65535),
        ),
    }


# Levels by which a file may differ: bits are repeated, not divided, and decoders round.
ROUNDING = {
    "555.bmp": 1,
    "565.bmp": 1,
    "10-bits.bmp": 0.01,
    "cmyk.tif": 0.01,
    "lossy.webp": 1,
    "zeros.jpg": 1,
    "spaces.jpg": 1,
}


@pytest.mark.parametrize("name", good_files())
def test_a_file_gives_its_values(name):
    data, expected = good_files()[name]
    expected = np.atleast_3d(expected)
    write(f"data/{name}", data)
    seen = user_files.seen("data", "x".join(map(str, expected.shape)))
    np.testing.assert_allclose(
        seen.inputs[0], expected, rtol=0, atol=ROUNDING.get(name, 0) / 255 + 1e-6
    )
    assert name not in seen.log


def test_records_hold_any_format():
    files = [encoded(COLOUR, kind, lossless=True) for kind in ("WEBP", "PPM")]
    gif, colours = by_pillow(encoded(COLOUR, "GIF"))
    records.write_records("a.tfrecords", [{"image_raw": data} for data in (*files, gif)])
    found = user_files.seen("a.tfrecords", f"{HEIGHT}x{WIDTH}x3").inputs
    np.testing.assert_allclose(found, [COLOUR / 255, COLOUR / 255, colours], atol=1e-6)


def one_directory(slices, **options):
    return by_tifffile(slices, truncate=True, photometric="minisblack", **options)


@pytest.mark.parametrize("options", [{"imagej": True, "byteorder": ">"}, {}])
def test_every_slice_behind_one_directory_is_an_example(options):
    slices = noise(5, HEIGHT, WIDTH, dtype=np.uint16)
    write("data/stack.tif", one_directory(slices, **options))
    found = user_files.seen("data", f"{HEIGHT}x{WIDTH}x1").inputs
    np.testing.assert_allclose(found[..., 0], slices / 65535, atol=1e-6)


def test_a_slice_that_kept_its_stacks_description_is_one_example():
    write("data/slice.tif", encoded(GREY, "TIFF", description="ImageJ=1.54f\nimages=5\n"))
    assert len(user_files.seen("data", f"{HEIGHT}x{WIDTH}x1").inputs) == 1


def strip_of(data):
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        (start,), (size,) = file.pages.first.dataoffsets, file.pages.first.databytecounts
    return data[start : start + size]


def png_of(*chunks, colour_type=3):
    header = struct.pack(">IIBBBBB", WIDTH, HEIGHT, 8, colour_type, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n"
        + png_chunk(b"IHDR", header)
        + b"".join(chunks)
        + png_chunk(b"IEND", b"")
    )


def bad_files():
    """name: (bytes, words of the message)."""
    frames = [Image.fromarray(COLOUR), Image.fromarray(255 - COLOUR)]
    animated = {"save_all": True, "append_images": frames[1:]}
    fax = strip_of(encoded(GREY > 127, "TIFF", compression="group4"))
    rows = zlib.compress(np.pad(GREY, [(0, 0), (1, 0)]).tobytes())
    pixels, palette = png_chunk(b"IDAT", rows), png_chunk(b"PLTE", PALETTE.tobytes())
    wrong_sum = png_chunk(b"IDAT", rows[:-4]) + png_chunk(b"IDAT", bytes(4))
    jpeg, pgm = encoded(COLOUR, "JPEG"), pnm("P5", GREY, 255)[0]
    progressive = encoded(GREY, "JPEG", progressive=True)
    first_scan = progressive[progressive.index(b"\xff\xda") :].partition(b"\xff\xc4")[0]
    grey = (HEIGHT, WIDTH, 8, GREY.tobytes())
    return {
        "animated.gif": (encoded(frames[0], "GIF", **animated), "an animation"),
        "animated.webp": (encoded(frames[0], "WEBP", **animated), "an animation"),
        "cut.gif": (encoded(COLOUR, "GIF")[:-30], "cut short"),
        "cut.webp": (encoded(COLOUR, "WEBP")[:-30], "cut short"),
        "beyond-palette.png": (png_of(png_chunk(b"PLTE", bytes(30)), pixels), "a palette of 10"),
        "alpha.png": (png_of(palette, png_chunk(b"tRNS", b"a")[:-4] + bytes(4), pixels), "tRNS"),
        "checksum.png": (png_of(wrong_sum, colour_type=0), "IDAT"),
        "wiped.jpg": (before_end(jpeg[:-102] + jpeg[-2:], bytes(2000)), "damaged JPEG"),
        "stray.jpg": (before_end(jpeg, bytes(range(64))), "extraneous"),
        "12-bits.jpg": (jpeg.replace(b"\xff\xc0\0\x11\x08", b"\xff\xc1\0\x11\x0c"), "12-bit"),
        "scans.jpg": (
            progressive.replace(first_scan, (first_scan[:9] + b"\0" + first_scan[10:]) * 501),
            "500 scans",
        ),
        "cut.pgm": (pgm[:-1], "cut short"),
        "long.pgm": (pgm + b"abc", "more than its header declares"),
        "two.pgm": (pgm * 2, "several pictures"),
        "bright.pgm": (pnm("P5", GREY, 200)[0], "but white is 200"),
        "fraction.pgm": (pnm("P2", GREY / 2, 255)[0], "a whole number"),
        "huge.pgm": (b"P5 16000 16000 255\n" + bytes(99), "cut short"),
        "beyond-palette.bmp": (rle_bmp(8, bytes([3, 16, 0, 1])), "a palette of 16"),
        "long-run.bmp": (rle_bmp(8, bytes([17, 1, 0, 1])), "leaves the picture"),
        "cut-runs.bmp": (rle_bmp(8, bytes([13, 1, 0, 0])), "cut short"),
        "holds-png.bmp": (made.bmp(HEIGHT, WIDTH, 0, encoded(GREY), method=5), "mogrify"),
        "fax.tif": (
            made.tiff(HEIGHT, WIDTH, 1, fax[:20] + bytes(4) + fax[24:], {259: 4}),
            "damaged TIFF",
        ),
        "short-fax.tif": (made.tiff(HEIGHT + 3, WIDTH, 1, fax, {259: 4}), "damaged TIFF"),
        "small-jpeg.tif": (
            made.tiff(HEIGHT, WIDTH, 8, encoded(GREY[:4], "JPEG"), {259: 7}),
            "damaged TIFF",
        ),
        "no-strip.tif": (made.tiff(*grey, {278: 5, 273: [8, 0], 279: [65, 65]}), "strip 1"),
        "predictor.tif": (
            made.tiff(HEIGHT, WIDTH, 8, zlib.compress(GREY), {259: 8, 317: [2, 2]}),
            "Predictor",
        ),
        "cut-stack.tif": (one_directory(noise(5, HEIGHT, WIDTH), imagej=True)[:-200], "after 3"),
        "volume.tif": (by_tifffile(noise(5, 16, 16), volumetric=True, tile=(16, 16)), "a volume"),
        "complex.tif": (by_tifffile(GREY.astype(np.complex64)), "cannot be read"),
        "jpeg-2000.tif": (made.tiff(*grey, {259: 34712}), "lacks its compression"),
        "phone.heic": (b"\0\0\0\x18ftypheic" + bytes(40), "heif-convert"),
        "web.jpg": (b"\0\0\0\x1cftypavif" + bytes(40), "an AVIF picture"),
    }


@pytest.mark.parametrize("name", bad_files())
def test_a_file_is_refused_with_its_cause(name):
    data, cause = bad_files()[name]
    write(f"data/{name}", data)
    message = user_files.refusal("data", f"{HEIGHT}x{WIDTH}x3", input={"fit": "resize"})
    assert cause in message.partition(f"data/{name}: ")[2]


@pytest.mark.parametrize(
    ("name", "words"),
    [("a.CR3", "dcraw"), ("a.jxl", "djxl"), ("a.tar.gz", "unpack it"), ("a.m4a", "ffmpeg")],
)
def test_what_cannot_be_read_is_named_with_the_way_to_convert_it(name, words):
    write(f"data/{name}", bytes(range(200)))
    assert words in user_files.refusal("data", "4x4")
    assert words in user_files.refusal(f"data/{name}", "4x4")
    user_files.write_flat("data/b.png", 1)
    assert words in user_files.seen("data", "4x4").log
