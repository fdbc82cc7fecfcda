"""Made-up pictures that are enough like real ones to judge a model by."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter


def clouds(rng, height, width, cell):
    """Smooth random values of about unit deviation, which change over `cell` pixels."""
    coarse = rng.standard_normal((height // cell + 2, width // cell + 2), np.float32)
    return np.asarray(Image.fromarray(coarse).resize((width, height), Image.BICUBIC))


def as_picture(values):
    return Image.fromarray(np.clip(values, 0, 255).astype(np.uint8))


def machined_part(rng, defect, height=768, width=1024):
    """A plate with four holes, unevenly lit. A defect is a scratch or a spot of rust."""
    light = 150 + rng.uniform(-25, 25) + 10 * clouds(rng, height, width, width // 3)
    grain = 5 * clouds(rng, height, width, 4)
    picture = as_picture((light + grain)[..., None] * rng.uniform(0.94, 1.06, 3).astype("f4"))
    draw, unit = ImageDraw.Draw(picture), width / 100
    for corner in (0.15, 0.2), (0.85, 0.2), (0.15, 0.8), (0.85, 0.8):
        centre = np.multiply(corner, (width, height)) + rng.uniform(-3, 3, 2) * unit
        draw.ellipse([*(centre - 4 * unit), *(centre + 4 * unit)], fill=(40, 40, 45))
    centre = rng.uniform((0.25, 0.1), (0.75, 0.9)) * (width, height)
    if defect and rng.random() < 0.5:
        angle = rng.uniform(0, np.pi)
        reach = rng.uniform(3, 6) * unit * np.array([np.cos(angle), np.sin(angle)])
        draw.line([*(centre - reach), *(centre + reach)], (60, 60, 60), round(0.5 * unit))
    elif defect:
        radius = rng.uniform(0.8, 1.4) * unit
        draw.ellipse([*(centre - radius), *(centre + radius)], fill=(120, 70, 40))
    return picture


def cells(rng, side):
    """Discs on a cloudy ground, as under a microscope: floats from 0 to 1."""
    discs = Image.new("L", (side, side))
    draw = ImageDraw.Draw(discs)
    for _ in range(side * side // 4000 + 2):
        centre, radius = rng.uniform(0, side, 2), rng.uniform(4, 22)
        draw.ellipse([*(centre - radius), *(centre + radius)], fill=int(rng.integers(60, 256)))
    sharp = np.asarray(discs.filter(ImageFilter.BoxBlur(1)), np.float32) / 255
    return np.clip(0.2 + 0.04 * clouds(rng, side, side, 64) + 0.6 * sharp, 0, 1)


def twelve_bit_pair(rng, side):
    """(noisy, clean) as uint16, with more noise where there is more light."""
    clean = 4095 * cells(rng, side)
    noisy = clean + np.sqrt(30 * clean + 4000) * rng.standard_normal(clean.shape, np.float32)
    return np.clip(noisy, 0, 4095).round().astype(np.uint16), clean.round().astype(np.uint16)


def psnr(a, b, peak):
    return 10 * np.log10(peak**2 / np.mean((a.astype("f4") - b.astype("f4")) ** 2))


SIGNS = ("disc", "square", "triangle", "cross")


def sign(rng, kind, height, width):
    """One of SIGNS, by its index, in any light colour and place."""
    ground = np.stack([clouds(rng, height, width, 16) for _ in range(3)], -1)
    picture = as_picture(70 + 15 * ground)
    draw, colour = ImageDraw.Draw(picture), tuple(rng.integers(160, 256, 3).tolist())
    r = rng.uniform(0.22, 0.32) * min(height, width)
    x, y = rng.uniform(r, width - r), rng.uniform(r, height - r)
    if kind < 2:
        (draw.ellipse, draw.rectangle)[kind]([x - r, y - r, x + r, y + r], fill=colour)
    elif kind == 2:
        draw.polygon([x, y - r, x + r, y + r, x - r, y + r], fill=colour)
    else:
        draw.rectangle([x - r, y - r / 4, x + r, y + r / 4], fill=colour)
        draw.rectangle([x - r / 4, y - r, x + r / 4, y + r], fill=colour)
    return picture


def save(picture, path, **options):
    """A Pillow picture or an array, in the format of the path's extension."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    picture = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    picture.save(path, **options)


def encode(picture, kind="JPEG"):
    out = io.BytesIO()
    picture.save(out, kind)
    return out.getvalue()
