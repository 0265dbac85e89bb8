"""Headless Chromium, for the viewer's tests and benchmark. It opens only local files."""

import shutil
from contextlib import contextmanager

PROGRAM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@contextmanager
def chromium(width=1280, height=760):
    """A browser context with a window of this size."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=PROGRAM, args=QUIET)
        yield browser.new_context(viewport={"width": width, "height": height}, offline=True)
        browser.close()


def show(tab, path):
    """Open a page, and wait for its first picture."""
    tab.goto(path.absolute().as_uri())
    tab.wait_for_selector("body[data-ready]")


def locate(tab, what):
    """Where a name, or a point of the plan, is in the window."""
    return tab.evaluate("what => locate(what)", what)


def drag(tab, start, end):
    tab.mouse.move(*start)
    tab.mouse.down()
    tab.mouse.move(*end, steps=2)
    tab.mouse.up()
