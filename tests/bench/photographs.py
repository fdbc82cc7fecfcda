"""Whether the input keeps up with a quick network when the pictures are large JPEGs."""

from bench import backbones, data, measure
from bench.job_file import changed, in_precision
from bench.report import Table, percent
from support import programs

NETWORK, PICTURES = "mobilenetv3_large_100", 100
FITS = ["center_crop", "crop"]  # the first stores small pictures, and the second the JPEGs
AUGMENT = {
    "flip": "horizontal",
    "rotate": 15,
    "zoom": 0.2,
    "brightness": 0.2,
    "contrast": 0.2,
    "saturation": 0.2,
}


def photographs(bench):
    """training on augmented 2-megapixel JPEGs against training on ready records"""
    if "torch" not in bench.peers:  # which makes the network
        return []
    side, precision = backbones.side_of(bench), bench.precisions[0]
    table = Table(
        "Input from photographs",
        f"Pictures per second, from JPEGs of 2 megapixels to batches of {side}×{side} that are "
        f"mirrored, turned, zoomed and recoloured. Training is `{NETWORK}` in {precision}, and "
        "its share is of the rate on plain records of that size.",
        ["fit", "import", "input alone", "training", "share"],
    )
    count, batch = max(backbones.BATCH, bench.size(PICTURES)), backbones.BATCH
    ready = in_precision(backbones.job_of(NETWORK, side), precision)
    source = {"train": data.camera_folders(count, backbones.CLASSES)}
    jobs = [changed(ready, data=source, input={"fit": fit}, augment=AUGMENT) for fit in FITS]
    jobs = [changed(job, pipeline={"min_after_dequeue": count}) for job in jobs]
    plain, *rates = bench.rates(*((job, None) for job in (ready, *jobs)), lengthen=1.5)
    for fit, job, rate in zip(FITS, jobs, rates):
        path, steps = bench.write(job), bench.size(50)
        importing = measure.run(
            programs.command("trainctl", "import", "-c", path, "--out", bench.folder())
        )
        drawn = programs.trainctl_json("batches", "-c", path, "--steps", steps)
        alone = drawn["examples_per_second"]
        share = percent(rate.per_second / plain.per_second)
        table.add(f"`{fit}`", count / importing.seconds, alone, batch * rate.per_second, share)
    return [table]
