"""A browser tab, and a small network to show in it."""

import pytest

import neurotile as nt
from neurotile import plot
from support.browser import chromium, require_chromium, show


@pytest.fixture(scope="module")
def browser():
    require_chromium()
    with chromium(1000, 700) as context:
        yield context


@pytest.fixture
def tab(browser):
    """A tab that may raise no error, and load nothing but its own file."""
    tab, faults = browser.new_page(), []
    tab.on("pageerror", faults.append)
    tab.on("console", lambda line: line.type == "error" and faults.append(line.text))
    tab.on("request", lambda asked: asked.url.endswith(".html") or faults.append(asked.url))
    yield tab
    tab.close()
    assert not faults


@pytest.fixture
def visit(tab, tmp_path):
    def visit(*arguments, **options):
        plot.view(*arguments, **options).save(tmp_path / "page.html")
        show(tab, tmp_path / "page.html")

    return visit


@pytest.fixture(scope="module")
def net():
    net = nt.Network()
    h = net.population("h", 3, threshold=0.5)
    net.connect(net.input("x", 2), h, [[1, 0], [0, 2], [0.5, -0.25]])
    net.connect(h, net.population("y", 1, floor=0.25), [[0, 0, 1.5]], tau=0.005)
    return net


@pytest.fixture(scope="module")
def config(net):
    return nt.compile(net, nt.Machine(2, 2))
