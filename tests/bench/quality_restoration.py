"""Enlarging and denoising, scored as the papers on them do.

The data's folder has the 91 pictures of Yang and others in sharp/train, Set5 in sharp/test, DnCNN's
400 crops in photos/train and BSD68 in photos/test.
"""

import numpy as np
import tifffile
from PIL import Image

from bench.quality_task import Task

SCALE, NOISE = 3, 25
LUMA = np.array([65.481, 128.553, 24.966]) / 255  # BT.601's, which runs from 16 to 235


def pictures(folder):
    found = {path.stem: Image.open(path) for path in sorted(folder.glob("*.png"))}
    assert found, f"{folder} has no pictures"
    return found


def psnr(difference):
    return 10 * np.log10(255**2 / np.mean(np.square(difference)))


def luma_psnr(found, true):
    difference = (np.asarray(found, float) - np.asarray(true, float)) @ LUMA
    return psnr(difference[SCALE:-SCALE, SCALE:-SCALE])


def enlarge(data, folder):
    sharp, plain = {}, []
    (folder / "small").mkdir()
    for name, picture in pictures(data / "sharp/test").items():
        width, height = (side // SCALE for side in picture.size)
        sharp[name] = picture.convert("RGB").crop((0, 0, SCALE * width, SCALE * height))
        small = sharp[name].resize((width, height), Image.Resampling.BICUBIC)
        small.save(folder / f"small/{name}.png")
        large = small.resize(sharp[name].size, Image.Resampling.BICUBIC)
        plain.append(luma_psnr(large, sharp[name]))

    def score(predict):
        predict(folder / "small", "--out", folder / "out")
        found = pictures(folder / "out")
        mean = np.mean([luma_psnr(found[name], true) for name, true in sharp.items()])
        return f"{mean:.2f} dB (bicubic {np.mean(plain):.2f})"

    return Task(f"Set5 ×{SCALE}, on luma", [data / "sharp/train", "--scale", SCALE], score)


def add_noise(source, folder, seed):
    """Writes floats, with 1 for white, so that the noise is not clipped. Returns the originals."""
    rng = np.random.default_rng(seed)
    clean = {name: np.asarray(picture, float) for name, picture in pictures(source).items()}
    folder.mkdir()
    for name, pixels in clean.items():
        tifffile.imwrite(folder / f"{name}.tif", (rng.normal(pixels, NOISE) / 255).astype("f4"))
    return clean


def bsd68(data, folder):
    clean = add_noise(data / "photos/test", folder / "test", seed=0)

    def mean_psnr(where, low=-np.inf, high=np.inf):
        found = {name: 255 * tifffile.imread(folder / where / f"{name}.tif") for name in clean}
        return np.mean([psnr(found[name].clip(low, high) - clean[name]) for name in clean])

    def score(predict):
        predict(folder / "test", "--out", folder / "out")
        return f"{mean_psnr('out', 0, 255):.2f} dB (input {mean_psnr('test'):.2f})"

    return score


def noisy(data, folder):
    add_noise(data / "photos/train", folder / "train", seed=1)
    about = f"BSD68, noise {NOISE}, from noisy pictures"
    return Task(about, [folder / "train", "--noisy"], bsd68(data, folder))


def denoise(data, folder):
    about = f"BSD68, noise {NOISE}, from clean pictures"
    return Task(about, [data / "photos/train"], bsd68(data, folder))
