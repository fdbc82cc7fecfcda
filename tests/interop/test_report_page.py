"""The page of `trainctl report`, in Chromium. TRAINERD_SCREENSHOTS keeps what it looks like."""

import pytest

from support import reports, tensorboard
from support.programs import trainctl

FACTS = """
const all = selector => [...document.querySelectorAll(selector)];
return {
  requests: performance.getEntriesByType('resource').length,
  outside: all('script, [onerror], [href]:not([href^="data:"]), [src]:not([src^="data:"])').length,
  broken: all('img').filter(image => !image.naturalWidth).length,
  overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  pictures: all('#mistakes img').length,
  charts: all('svg').length,
  height: document.documentElement.scrollHeight,
  text: document.body.innerText,
};
"""


@pytest.fixture(scope="module")
def tab():
    with tensorboard.browse("about:blank") as page:
        yield page


def resize(tab, width, height):
    size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    tab.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)


@pytest.mark.parametrize(
    ("make", "pictures", "charts", "words"),
    [
        (reports.classifier, 2, 3, [*reports.CLASSES, *reports.WRONG_LABELS, "copy.png"]),
        (reports.segmenter, 18, 2, ["Mean IoU is", "Confusion matrix", "the model's"]),
        (reports.denoiser, 12, 2, ["better than the unchanged input", "11.png"]),
    ],
)
def test_the_page_stands_alone_and_fits(tab, tmp_path, make, pictures, charts, words):
    trainctl("report", "--run", make(tmp_path), "--out", tmp_path / "report.html")
    for width in (1200, 380):
        resize(tab, width, 800)
        tab.driver.get((tmp_path / "report.html").as_uri())
        facts = tab.driver.execute_script(FACTS)
        resize(tab, width, facts["height"])
        tab.shoot(f"report-{make.__name__}-{width}")
        assert [facts[key] for key in ("requests", "outside", "broken", "overflow")] == [0] * 4
        assert (facts["pictures"], facts["charts"]) == (pictures, charts)
        assert [each for each in words if each not in facts["text"]] == []
