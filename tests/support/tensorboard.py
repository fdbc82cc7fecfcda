"""A real TensorBoard on 127.0.0.1, and headless Chromium to look at it. For tests/interop."""

import contextlib
import json
import os
import re
import shutil
import sys
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver.common.by import By

from support import programs

LOADERS = ("rust", "python")
PATIENCE_S = 180

# TensorBoard's dashboards are shadow trees within shadow trees.
FIND = """
const [selector, root] = arguments, found = [];
(function search(parent) {
  if (parent.shadowRoot) search(parent.shadowRoot);
  for (const child of parent.children) {
    if (child.matches(selector) && child.getClientRects().length) found.push(child);
    search(child);
  }
})(root || document);
return found;
"""
TEXT = """
return (function text(node) {
  if (node.nodeType == Node.TEXT_NODE) return node.data;
  if (node.nodeType == Node.ELEMENT_NODE && getComputedStyle(node).display == 'none') return '';
  return [node.shadowRoot, ...node.childNodes].filter(Boolean).map(text).join(' ');
})(arguments[0]);
"""


class TensorBoard:
    """Serves `logdir` until the test, or the module whose fixture made it, ends."""

    def __init__(self, logdir, loader="rust"):
        options = {
            "logdir": logdir,
            "host": "127.0.0.1",
            "port": 0,
            "load_fast": {"rust": "true", "python": "false"}[loader],
            "reload_interval": 1,
            "samples_per_plugin": "scalars=1000000",
        }
        flags = [f"--{name}={value}" for name, value in options.items()]
        self.process = programs.Process([sys.executable, "-m", "tensorboard.main", *flags])
        self.url = programs.wait_until(self._announced_url, "TensorBoard to listen", PATIENCE_S)

    def _announced_url(self):
        assert self.process.returncode is None, self.process
        found = re.search(r"http://127\.0\.0\.1:\d+/", self.process.stderr)
        return found and found[0]

    def fetch(self, route, **query):
        """The bytes at data/ROUTE, or None while TensorBoard has not read that far."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        url = f"{self.url}data/{route}?{urllib.parse.urlencode(query)}"
        try:
            with opener.open(url, timeout=PATIENCE_S) as reply:
                return reply.read()
        except urllib.error.HTTPError as error:
            if error.code not in (400, 404):
                raise
            return None

    def get(self, route, **query):
        return json.loads(self.fetch(route, **query) or "null")

    def curve(self, run, tag):
        """[(step, value)] as the Scalars dashboard gets it."""
        points = self.get("plugin/scalars/scalars", run=run, tag=tag) or []
        return [(step, value) for _, step, value in points]

    def wait_for_step(self, run, tag, step):
        def reached():
            return [point[0] for point in self.curve(run, tag)[-1:]] == [step]

        programs.wait_until(reached, f"{run}: {tag} to end at step {step}", PATIENCE_S)


class Page:
    """One browser tab. TRAINERD_SCREENSHOTS names a folder that keeps what `shoot` sees."""

    def __init__(self, driver, url):
        self.driver, self.url = driver, url

    def open(self, dashboard):
        self.driver.get("about:blank")
        self.driver.get(f"{self.url}#{dashboard}")

    def all(self, selector, within=None):
        """The displayed elements that match."""
        return self.driver.execute_script(FIND, selector, within)

    def text(self, element):
        return " ".join(self.driver.execute_script(TEXT, element).split())

    def property(self, element, path):
        return self.driver.execute_script(f"return arguments[0].{path}", element)

    def until(self, condition, what):
        """Polls past elements that the page has replaced meanwhile."""

        def met():
            with contextlib.suppress(WebDriverException):
                return condition()
            return None

        return programs.wait_until(met, what, PATIENCE_S)

    def find(self, selector, words="", within=None):
        """Waits for an element that matches and shows `words`."""

        def first():
            return next((e for e in self.all(selector, within) if words in self.text(e)), None)

        return self.until(first, f"{selector} with '{words}'")

    def send(self, element, event="click"):
        """Unlike a pointer, this does not depend on layout or animation."""
        script = "arguments[0].dispatchEvent(new MouseEvent(arguments[1], arguments[2]))"
        self.driver.execute_script(script, element, event, {"bubbles": True, "composed": True})

    def choose(self, words):
        """Picks an item from the drop-down menu that has it."""

        def item():
            for menu in self.all("paper-dropdown-menu"):
                for found in menu.find_elements(By.TAG_NAME, "paper-item"):
                    if found.get_attribute("textContent").strip() == words:
                        return found
            return None

        self.send(self.until(item, f"a menu with '{words}'"))

    def shoot(self, name):
        if folder := os.environ.get("TRAINERD_SCREENSHOTS"):
            Path(folder).mkdir(parents=True, exist_ok=True)
            self.driver.execute_async_script("setTimeout(arguments[0], 1500)")  # animations
            self.driver.save_screenshot(f"{folder}/{name}.png")


@contextlib.contextmanager
def browse(url):
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and driver):
        pytest.skip("needs Debian's chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    options.ignore_local_proxy_environment_variables()
    for flag in (
        "--headless=new",
        "--no-sandbox",  # Chromium refuses root otherwise
        "--disable-dev-shm-usage",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--window-size=1400,1000",
    ):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        chrome.set_script_timeout(PATIENCE_S)
        yield Page(chrome, url)
