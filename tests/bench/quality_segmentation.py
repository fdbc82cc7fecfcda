"""Segmentation, from whole masks, from a few strokes or blocks, and of rare defects.

The data's folder has CamVid, as prepared for SegNet, in camvid/{train,test}/{images,masks}, and the
magnetic tiles of Huang and others in tiles/ and tile-masks/, each with {train,test}/KIND.
"""

import numpy as np
from PIL import Image, ImageDraw

from bench.quality_task import Task

CLASSES = UNLABELLED = 11
KEPT = 0.02  # of the labelled pixels
STROKE_WIDTH, STROKE_REACH, BLOCK = 3, 40, 12


def masks_in(folder):
    paths = sorted(folder.rglob("*.png"))
    assert paths, f"{folder} has no masks"
    return ((path.relative_to(folder), np.asarray(Image.open(path))) for path in paths)


def pairs(true_folder, found_folder):
    for name, true in masks_in(true_folder):
        yield name, true, np.asarray(Image.open(found_folder / name))


def camvid_task(about, source, data, folder):
    def score(predict):
        predict(data / "camvid/test/images", "--out", folder / "out")
        confusion = np.zeros((CLASSES, CLASSES))
        for _, true, found in pairs(data / "camvid/test/masks", folder / "out"):
            cells = (CLASSES * true.astype(int) + found)[true != UNLABELLED]
            confusion += np.bincount(cells, minlength=confusion.size).reshape(confusion.shape)
        shared = confusion.diagonal()
        return f"mean IoU {np.mean(shared / (confusion.sum(0) + confusion.sum(1) - shared)):.3f}"

    return Task(about, [source, "--ignore", UNLABELLED], score)


def streets(data, folder):
    return camvid_task("CamVid", data / "camvid", data, folder)


def draw_stroke(pen, start, rng):
    end = start + rng.uniform(-STROKE_REACH, STROKE_REACH, 2)
    pen.line([*start, *end], fill=1, width=STROKE_WIDTH)


def draw_block(pen, start, _):
    corner = start // BLOCK * BLOCK
    pen.rectangle([*corner, *(corner + BLOCK - 1)], fill=1)


def thinned(mask, draw, rng):
    """Keeps what marks at random places cover, until one more would keep too much."""
    marks = Image.new("1", mask.shape[::-1])
    labelled, kept = mask != UNLABELLED, np.zeros(mask.shape, bool)
    most = KEPT * np.count_nonzero(labelled)
    while np.count_nonzero(covered := np.asarray(marks) & labelled) <= most:
        kept = covered
        draw(ImageDraw.Draw(marks), rng.uniform(0, marks.size), rng)
    return np.where(kept, mask, UNLABELLED).astype(np.uint8)


def sparse_streets(about, draw, data, folder):
    source, rng = folder / "camvid", np.random.default_rng(0)
    (source / "train/masks").mkdir(parents=True)
    for part in "train/images", "test":
        (source / part).symlink_to((data / "camvid" / part).resolve())
    for name, mask in masks_in(data / "camvid/train/masks"):
        Image.fromarray(thinned(mask, draw, rng)).save(source / "train/masks" / name)
    return camvid_task(f"CamVid, {KEPT:.0%} labelled in {about}", source, data, folder)


def strokes(data, folder):
    return sparse_streets("strokes", draw_stroke, data, folder)


def blocks(data, folder):
    return sparse_streets("blocks", draw_block, data, folder)


def auroc(positives, negatives):
    """How often a positive is above a negative. A tie counts half."""
    return (np.sign(np.subtract.outer(positives, negatives)).mean() + 1) / 2


def defects(data, folder):
    def score(predict):
        predict(data / "tiles/test", "--out", folder / "out")
        shared, marked, faulty, free = 0, 0, [], []
        for name, *masks in pairs(data / "tile-masks/test", folder / "out"):
            true, found = (mask > 127 for mask in masks)
            shared += np.sum(true & found)
            marked += true.sum() + found.sum()
            (free if name.parent.name == "free" else faulty).append(found.sum())
        return f"Dice {2 * shared / marked:.3f}, AUROC of the area {auroc(faulty, free):.3f}"

    return Task("magnetic tiles", [data / "tiles", "--targets", data / "tile-masks"], score)
