"""Each kind of picture reaches the model as Pillow or tifffile reads it, or is refused by name."""

import collections
import io
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from support import user_files
from support.user_files import encoded, noise, write

HEIGHT, WIDTH = 37, 50


def photograph(height=HEIGHT, width=WIDTH):
    coarse = Image.fromarray(noise(5, 6, 3))
    return coarse.resize((width, height), Image.Resampling.BICUBIC)


def read(data, channels, size=(HEIGHT, WIDTH), name="a.png", **options):
    write(f"data/{name}", data)
    return user_files.seen("data", f"{size[0]}x{size[1]}x{channels}", **options).inputs


def assert_levels(found, expected, within=0):
    np.testing.assert_allclose(found * 255, expected, rtol=0, atol=within + 1e-3)


def by_pillow(data, mode):
    return np.atleast_3d(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert(mode))


def tiff(pages, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pages, **options)
    return file.getvalue()


def test_every_png_of_pngsuite(shared):
    by_size = collections.defaultdict(list)
    for path in sorted((shared / "data" / "pngsuite").glob("*.png")):
        by_size[Image.open(path).size].append(path)
    assert sum(map(len, by_size.values())) > 150
    for (width, height), paths in by_size.items():
        folder = Path(f"{height}x{width}")
        folder.mkdir()
        for path in paths:
            shutil.copy(path, folder)
        inputs = user_files.seen(folder, f"{height}x{width}x4").inputs
        for path, found in zip(paths, inputs, strict=True):
            image = Image.open(path)
            if image.mode == "I;16":
                expected = np.atleast_3d(image) / 65535
                assert np.abs(found[..., :3] - expected).max() < 1e-6, path.name
                continue
            # Of 16-bit colour Pillow keeps the high byte, and it does not scale a transparent grey.
            deep = path.stem.endswith("16")
            levels = np.rint(found * 65535) // 256 if deep else found * 255
            channels = 3 if "transparency" in image.info and image.mode != "P" else 4
            error = np.abs(levels - np.asarray(image.convert("RGBA")))[..., :channels]
            assert error.max() < 1e-3, path.name


@pytest.mark.parametrize(("colour_type", "channels"), [(0, 1), (4, 2), (2, 3), (6, 4)])
def test_png_keeps_all_16_bits(colour_type, channels):
    pixels = noise(HEIGHT, WIDTH, channels, dtype=np.uint16)
    pixels[0, 0] = 40000
    rows = [row.astype(">u2").tobytes() for row in pixels]
    (found,) = read(user_files.raw_png(HEIGHT, WIDTH, 16, colour_type, rows), channels)
    np.testing.assert_allclose(found, pixels / 65535, rtol=0, atol=1e-6)
    assert found[0, 0, 0] == pytest.approx(0.610, abs=5e-4)


def test_a_transparent_colour_becomes_alpha():
    pixels = noise(HEIGHT, WIDTH) % 4
    (found,) = read(encoded(pixels, transparency=2), 2)
    assert_levels(found, np.dstack([pixels, (pixels != 2) * 255]))


def test_depths_and_channels_mix_in_one_folder():
    grey, colour = noise(HEIGHT, WIDTH), photograph()
    write("data/1.png", encoded(grey))
    write("data/2.png", encoded(grey.astype(np.uint16) * 257))
    write("data/3.png", encoded(np.dstack([grey, 255 - grey])))
    write("data/4.png", encoded(colour))
    write("data/5.png", encoded(np.dstack([colour, grey])))
    for channels, mode in ((1, "L"), (3, "RGB")):
        expected = [Image.fromarray(grey)] * 3 + [colour] * 2
        found = user_files.seen("data", f"{HEIGHT}x{WIDTH}x{channels}").inputs
        assert_levels(found, [np.atleast_3d(image.convert(mode)) for image in expected])


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("RGB", {}),
        ("RGB", {"subsampling": 0}),
        ("RGB", {"subsampling": 1}),
        ("RGB", {"progressive": True}),
        ("RGB", {"keep_rgb": True}),
        ("RGB", {"restart_marker_blocks": 3, "comment": "x", "icc_profile": b"\0" * 70000}),
        ("L", {}),
        ("L", {"progressive": True}),
        ("CMYK", {}),
    ],
)
def test_jpeg(mode, options):
    image = photograph().convert(mode)
    if mode == "CMYK":
        image = Image.merge(mode, [*image.split()[:3], photograph().getchannel(0).rotate(180)])
    data = encoded(image, "JPEG", **options) + b"a phone's trailer"
    assert_levels(read(data, 3, name="A.JPG")[0], by_pillow(data, "RGB"), within=1)


def oriented(image, kind, orientation, **options):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return encoded(image, kind, exif=exif, **options)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(orientation):
    size = (WIDTH, HEIGHT) if orientation > 4 else (HEIGHT, WIDTH)
    jpeg = oriented(photograph(), "JPEG", orientation)
    write("data/1.jpg", jpeg)
    turned = [by_pillow(jpeg, "RGB")]
    for name, image in (("2.tif", photograph()), ("3.tif", photograph().convert("P"))):
        write(f"data/{name}", encoded(image, "TIFF", tiffinfo={0x0112: orientation}))
        turned.append(by_pillow(oriented(image, "PNG", orientation), "RGB"))
    assert_levels(user_files.seen("data", f"{size[0]}x{size[1]}x3").inputs, turned, within=1)


def test_windows_of_a_large_jpeg_are_upright():
    data = oriented(photograph(600, 700), "JPEG", 6, progressive=True)
    whole = by_pillow(data, "RGB").astype(int)
    for window in read(data, 3, (40, 40), "a.jpg", input={"fit": "crop", "crops": 3}) * 255:
        places = np.argwhere(np.abs(whole[:-39, :-39] - window[0, 0]).max(axis=2) < 1.1)
        assert any(np.abs(whole[y : y + 40, x : x + 40] - window).max() < 1.1 for y, x in places)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32, np.float16, np.float32, float])
def test_tiff_layouts(dtype):
    pixels = noise(HEIGHT, WIDTH, 3, dtype=dtype)
    layouts = [
        {},
        {"compression": "zlib", "rowsperstrip": 5, "predictor": pixels.dtype.kind == "u"},
        {"tile": (16, 32)},
        {"byteorder": ">"},
        {"bigtiff": True},
        {"planarconfig": "separate"},
        {"planarconfig": "separate", "tile": (16, 16), "compression": "lzma"},
    ]
    for i, layout in enumerate(layouts):
        stored = pixels.transpose(2, 0, 1) if "planarconfig" in layout else pixels
        write(f"data/{i}.tif", tiff(stored, photometric="rgb", **layout))
    scale = np.iinfo(dtype).max if pixels.dtype.kind == "u" else 1
    found = user_files.seen("data", f"{HEIGHT}x{WIDTH}x3").inputs
    np.testing.assert_allclose(found, [pixels / scale] * len(layouts), rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        ("RGB", "tiff_lzw"),
        ("RGB", "packbits"),
        ("RGB", "jpeg"),
        ("YCbCr", "jpeg"),
        ("RGBA", "raw"),
        ("LA", "raw"),
        ("P", "tiff_lzw"),
        ("1", "group4"),
        ("CMYK", "raw"),
    ],
)
def test_tiff_colours_and_compressions(mode, compression):
    data = encoded(photograph().convert(mode), "TIFF", compression=compression)
    assert_levels(read(data, 3, name="a.TIFF")[0], by_pillow(data, "RGB"), within=1)


def test_tiff_whose_zero_is_white():
    pixels = noise(HEIGHT, WIDTH, 1)
    assert_levels(read(tiff(pixels[..., 0], photometric="miniswhite"), 1)[0], 255 - pixels)


def test_tiff_of_many_channels_and_of_12_bits():
    pixels = noise(HEIGHT, WIDTH, 6, dtype=np.uint16) >> 4
    data = tiff(pixels, photometric="minisblack", planarconfig="contig")
    (found,) = read(data, 6, name="a.tif", input={"full_scale": 4095})
    np.testing.assert_allclose(found, pixels / 4095, rtol=0, atol=1e-6)


def test_each_page_of_a_tiff_is_an_example_but_not_its_thumbnail():
    pages = noise(5, HEIGHT, WIDTH)
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for page in pages:
            writer.write(page)
            writer.write(page[::4, ::4], subfiletype=1)
    assert_levels(read(file.getvalue(), 1, name="stack.tif"), pages[..., None])


def test_a_bad_page_is_named_and_costs_itself_alone():
    pages = noise(5, HEIGHT, WIDTH, dtype=np.float32)
    pages[2, 3, 4] = np.nan
    write("data/stack.tif", tiff(pages, photometric="minisblack"))
    shape = f"{HEIGHT}x{WIDTH}"
    assert "stack.tif: page 3: row 3, column 4: NaN" in user_files.refusal("data", shape)
    found = user_files.seen("data", shape, data={"on_error": "skip"}).inputs
    np.testing.assert_array_equal(found.reshape(4, HEIGHT, WIDTH), pages[[0, 1, 3, 4]])


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA"])
def test_bmp(mode):
    image = photograph().quantize(40) if mode == "P" else photograph().convert(mode)
    assert_levels(read(encoded(image, "BMP"), 3, name="a.bmp")[0], image.convert("RGB"))


def test_bmp_stored_top_down():
    data = bytearray(encoded(photograph(), "BMP"))
    data[22:26] = struct.pack("<i", -HEIGHT)
    assert_levels(read(data, 3, name="a.bmp")[0], np.asarray(photograph())[::-1])


def test_content_decides_and_a_wrong_name_is_pointed_out():
    for name in ("a.jpg", "b.bmp", "c.png", "no extension"):
        write(f"data/{name}", encoded(photograph()))
    seen = user_files.seen("data", f"{HEIGHT}x{WIDTH}x3")
    assert_levels(seen.inputs, [photograph()] * 4)
    assert "a.jpg: read as PNG, though its name says JPEG (and 1 more file)" in seen.log


def test_pixels_that_spell_a_signature_stay_pixels():
    pixels = np.frombuffer(b"\x89PNG\r\n\x1a\n" * 8, np.uint8).reshape(8, 8)
    assert_levels(read(encoded(pixels), 1, (8, 8))[0], pixels[..., None])
    assert read(encoded(pixels), 1, (4, 4), input={"fit": "crop"}).shape == (1, 4, 4, 1)


@pytest.mark.parametrize(("scale", "size"), [(1, (12, 16)), (1, (80, 90)), (11, (30, 32))])
def test_resizing_is_pillows_bilinear(scale, size):
    image = photograph(HEIGHT * scale, WIDTH * scale)
    (found,) = read(encoded(image), 3, size, input={"fit": "resize"})
    expected = np.asarray(image.resize(size[::-1], Image.Resampling.BILINEAR))
    assert_levels(found, expected, within=1)


def changed(data, at):
    return data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :]


def bad_files():
    png, jpeg, bmp = (encoded(photograph(), kind) for kind in ("PNG", "JPEG", "BMP"))
    rows = [bytes(WIDTH)] * HEIGHT
    return {
        "empty": (b"", "the file is empty"),
        "web page": (b"<html>404</html>", "not a PNG, JPEG, TIFF, BMP, GIF, WebP or PNM"),
        "sound": (b"fLaC\0" + bytes(40), "its content is FLAC"),
        "png cut": (png[:-40], "cut short"),
        "png sent as text": (png.replace(b"\n", b"\r\n"), "not a PNG"),
        "png header checksum": (changed(png, 30), "IHDR: CRC error"),
        "png data checksum": (changed(png, len(png) - 14), "IDAT: CRC error"),
        "png colour type": (user_files.raw_png(HEIGHT, WIDTH, 8, 1, rows), "damaged PNG"),
        "png depth": (user_files.raw_png(HEIGHT, WIDTH, 3, 0, rows), "damaged PNG"),
        "png rows missing": (user_files.raw_png(HEIGHT, WIDTH, 8, 0, rows[1:]), "Not enough image"),
        "png without data": (png[:33] + png[-12:], "damaged PNG"),
        "png too large": (user_files.raw_png(16001, 16000, 8, 0, rows), "limit of 256 megapixels"),
        "jpeg cut": (jpeg[:-100], "cut short"),
        "jpeg with a hole": (jpeg[:-200] + jpeg[-2:], "damaged JPEG"),
        "tiff cut": (tiff(np.asarray(photograph()))[:-100], "damaged TIFF"),
        "bmp cut": (bmp[:-100], "cut short"),
        "swapped": (encoded(photograph(WIDTH, HEIGHT)), "height and width are swapped"),
        "another size": (encoded(photograph(9, 9)), "fit = resize would read it"),
    }


@pytest.mark.parametrize("kind", bad_files())
def test_a_bad_file_is_refused_by_name(kind):
    data, cause = bad_files()[kind]
    write("data/good.png", encoded(photograph()))
    write("data/bad.png", data)
    message = user_files.refusal("data", f"{HEIGHT}x{WIDTH}x3")
    assert "data/bad.png: " in message
    assert cause in message


def test_a_picture_too_large_for_a_record_is_refused_by_its_header():
    write("data/huge.png", user_files.raw_png(10000, 10000, 8, 2, []) + bytes(300_000))
    message = user_files.refusal("data", "8x8x3", input={"fit": "crop"})
    assert "huge.png: a picture of 10000x10000x3 is over the limit of 256 MiB" in message
