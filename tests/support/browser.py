"""Headless Chromium, for the page's tests and benchmarks. It opens only what is local."""

import io
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image

PROGRAM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


def require_chromium():
    if not PROGRAM:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")


@contextmanager
def chromium(width=1280, height=760, *, offline=True):
    """A browser context with a window of this size. The live page needs it not `offline`."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=PROGRAM, args=QUIET)
        yield browser.new_context(viewport={"width": width, "height": height}, offline=offline)
        browser.close()


def show(tab, page):
    """Open a file or an address, and wait for its first picture."""
    tab.goto(page if isinstance(page, str) else page.absolute().as_uri())
    tab.wait_for_selector("body[data-ready]")


def locate(tab, what):
    """Where a name, or a point of the plan, is in the window."""
    return tab.evaluate("what => locate(what)", what)


def drag(tab, start, end):
    tab.mouse.move(*start)
    tab.mouse.down()
    tab.mouse.move(*end, steps=2)
    tab.mouse.up()


def find(tab, name):
    tab.fill("#find", name)
    tab.press("#find", "Enter")


def rows(tab, table):
    """The cells of a table, less its head."""
    lines = tab.inner_text(table).replace("\xa0", " ").splitlines()
    return [line.split("\t") for line in lines[1:]]


def pixels(tab, part=None):
    """The next picture of the window, or of one element."""
    tab.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    shot = (tab.locator(part) if part else tab).screenshot()
    return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB"), int)


def colour_at(tab, picture, what):
    x, y = locate(tab, what)
    return tuple(picture[int(y), int(x)])


@contextmanager
def workbench(folder, *arguments):
    """The address of `neurotile view --live`, run in a folder. It must end cleanly on Ctrl-C."""
    command = [sys.executable, "-m", "neurotile", "view", *map(str, arguments), "--live"]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job's child ignores it
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().removeprefix("Open ").strip()
        finally:
            server.send_signal(signal.SIGINT)
            try:
                assert server.wait(60) == 0
            finally:
                server.kill()
