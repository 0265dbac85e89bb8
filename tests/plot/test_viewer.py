"""The viewer, worked with the mouse in headless Chromium."""

import io
import os
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import neurotile as nt
from neurotile import plot
from neurotile.cli import main
from neurotile.compiler import Constraints, RoutingError
from neurotile.library.workloads import dense63, grid
from neurotile.machine import SwitchChip, Symbols
from neurotile.machine.fabric import fabric_of
from support.browser import PROGRAM, chromium, drag, locate, show

HEARS, DRIVES = (11, 98, 214), (232, 89, 12)


@pytest.fixture(scope="module")
def browser():
    if not PROGRAM:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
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


def rows(tab, table):
    return [line.split("\t") for line in tab.inner_text(table).splitlines()[1:]]


def pixels(tab):
    tab.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return np.asarray(Image.open(io.BytesIO(tab.screenshot())).convert("RGB"), int)


def colour_at(tab, picture, what):
    x, y = locate(tab, what)
    return tuple(picture[int(y), int(x)])


def saved(tab, path):
    with tab.expect_download() as download:
        tab.click("#save")
    download.value.save_as(path)
    return path


def test_a_click_shows_gains_and_time_constants_and_lights_wires(tab, visit, config):
    visit(config)
    tab.mouse.click(*locate(tab, "h[2]"))
    assert tab.inner_text("#name") == "h[2]"
    assert sorted(rows(tab, "#hears")) == [
        ["reference", "-0.5", "direct"],
        ["x[0]", "0.5", "direct"],
        ["x[1]", "-0.25", "direct"],
    ]
    assert rows(tab, "#drives") == [["y[0]", "1.5", "5 ms"]]

    # The line on which y[0] hears h[2] is lit, from the top or the bottom of its chip.
    tile, neuron = divmod(config.symbols.populations["y"][0], 16)
    (line,) = np.flatnonzero(config.settings().weights[tile, :, neuron])
    x = 3 * (tile % 2) + 2 * (line // 32) + 0.1 + 0.8 * (line % 32 + 0.5) / 32
    ends = [[x, 2 * (tile // 2) + 1.5 + side] for side in (-0.48, 0.48)]
    picture = pixels(tab)
    assert DRIVES in [colour_at(tab, picture, end) for end in ends]
    assert (picture[60:, :680] == HEARS).all(axis=2).sum() > 100
    tab.keyboard.press("Escape")
    assert not tab.is_visible("#details")
    assert not (pixels(tab)[60:, :680] == DRIVES).all(axis=2).any()


def test_the_slider_moves_through_the_trace(tab, visit, config):
    trace = nt.simulate(config, {"x": ([0, 0.1], [[0, 0], [4, 0]])}, 0.1, record=["h"])
    visit(config, trace)
    tab.mouse.click(*locate(tab, "h[0]"))
    bright = sum(colour_at(tab, pixels(tab), "h[0]"))
    assert tab.inner_text("#place").endswith(" 3.500 V")
    tab.click("#time")
    assert tab.inner_text("#now") == "50 ms"
    assert tab.inner_text("#place").endswith(" 1.500 V")
    assert sum(colour_at(tab, pixels(tab), "h[0]")) < bright - 100
    assert tab.is_visible("#trace")
    tab.click("#play")
    tab.wait_for_selector("#now:not(:text-is('50 ms'))")


def test_pan_zoom_and_find(tab, visit):
    visit(nt.compile(grid(24)))
    start = np.array(locate(tab, [0, 0]))
    drag(tab, start, start + np.array([40, 30]))
    assert locate(tab, [0, 0]) == pytest.approx(start + np.array([40, 30]), abs=1)
    fixed = locate(tab, [2, 2])
    tab.mouse.move(*fixed)
    tab.mouse.wheel(0, -300)
    pixels(tab)
    assert locate(tab, [2, 2]) == pytest.approx(fixed, abs=2)
    assert locate(tab, [0, 0])[0] < start[0] + 20
    tab.click("#fit")
    assert locate(tab, [0, 0]) == pytest.approx(start)
    tab.fill("#find", "sheet[300]")
    tab.press("#find", "Enter")
    heard = {row[0] for row in rows(tab, "#hears")} - {"x[0]", "x[1]", "reference"}
    assert heard == {f"sheet[{300 + 24 * a + b}]" for a in (-1, 0, 1) for b in (-1, 0, 1)}


def test_what_is_dragged_is_what_compiles(tab, visit, net, config, tmp_path):
    visit(config)
    row, column = divmod(3 - config.symbols.populations["h"][1] // 16, 2)
    drag(tab, locate(tab, "h[1]"), locate(tab, [3 * column + 0.5, 2 * row + 1.5]))
    drag(tab, locate(tab, "x[0]"), locate(tab, [6.1, 2 + 0.1 + 0.8 * 7.5 / 32]))
    drag(tab, locate(tab, "h[0]"), locate(tab, [-0.2, 1]))  # off the machine: no pin
    drag(tab, locate(tab, "y[0]"), locate(tab, [1, 1.5]))
    tab.click("#pinned tr:has-text('y[0]') button")
    path = saved(tab, tmp_path / "pins.toml")
    assert Constraints.load(path) == Constraints(
        config.machine, {"h[1]": (row, column)}, {"x[0]": ("east", 1, 7)}
    )

    moved, fabric = nt.compile(net, constraints=path), fabric_of(config.machine)
    assert moved.symbols.populations["h"][1] // 16 == 2 * row + column
    assert moved.symbols.pads[fabric.east_pads[1, 7] - fabric.first_pad] == 0
    before, after = (nt.simulate(each, {"x": [2, 1]}, 0.01)["y"] for each in (config, moved))
    assert after == pytest.approx(before, abs=1e-3)

    visit(moved, constraints=path)
    assert locate(tab, "x[0]") == pytest.approx(locate(tab, [6.08, 2.2875]))
    tab.check("#hold")
    held = Constraints.load(saved(tab, tmp_path / "held.toml"))
    assert (len(held.neurons), held.pads) == (4, {"x[0]": ("east", 1, 7)})


def test_a_failed_route_shows_its_congestion_and_can_be_pinned(tab, visit):
    with pytest.raises(RoutingError) as caught:
        nt.compile(dense63(), nt.Machine(2, 2, switch=SwitchChip(tracks=12)))
    congestion = caught.value.congestion
    visit(caught.value)
    assert tab.inner_text("#failure") == str(caught.value)
    picture = pixels(tab)
    shades = [sum(colour_at(tab, picture, [x + 0.5, 2 * y + 0.5])) for y, x in np.ndindex(3, 6)]
    assert np.corrcoef(shades, congestion.ravel())[0, 1] < -0.95
    tab.mouse.move(*locate(tab, [2.5, 2.5]))
    assert tab.inner_text("#tip").endswith(f": {congestion[1, 2]} nets too many")

    places = np.array(caught.value.symbols.populations["cells"]) // 16
    full = next(tile for tile in range(4) if tile != places[0] and (places == tile).sum() == 16)
    drag(tab, locate(tab, "cells[0]"), locate(tab, [3 * (full % 2) + 1, 2 * (full // 2) + 1.5]))
    assert not tab.is_visible("#crowded")
    tab.check("#hold")
    assert "holds 16 neurons, not 17" in tab.inner_text("#crowded")


def test_the_congestion_map_counts_tracks(tab, visit, config):
    visit(config)
    tab.check("#congestion")
    tab.mouse.move(*locate(tab, [0.5, 1.5]))
    settings = config.settings()
    used = (settings.south[0, 0] | settings.north[1, 0]).sum()
    assert tab.inner_text("#tip").endswith(f": {int(100 * used / 32 + 0.5)}% of tracks")


def test_names_stay_text_even_in_a_notebook(tab, config, tmp_path):
    name = '</script><!--<img src=x onerror="throw 1">/* SCRIPT */ &amp; \\\x7f é'
    h, y = config.symbols.populations.values()
    symbols = Symbols({"__proto__": 2}, {name: h, "7": y}, config.symbols.pads)
    nt.Configuration(config.machine, config.bits, symbols).save(tmp_path / "odd.ntc")
    page = plot.view(nt.Configuration.load(tmp_path / "odd.ntc"), title=name)
    (tmp_path / "notebook.html").write_text(page._repr_html_(), "utf-8-sig")
    tab.goto((tmp_path / "notebook.html").as_uri())
    frame = tab.frames[1]
    frame.wait_for_selector("body[data-ready]")
    tab.mouse.click(*np.add(locate(frame, f"{name}[2]"), 9))  # the body's margin and the border
    assert frame.text_content("#name") == f"{name}[2]"
    assert frame.text_content("#title") == name
    assert "__proto__[1]" in frame.inner_text("#hears")
    assert frame.locator("img").count() == 0
    frame.check("#hold")
    with tab.expect_download() as download:
        frame.click("#save")
    assert f"{name}[0]" in tomllib.loads(Path(download.value.path()).read_text("utf-8"))["neurons"]


def test_what_does_not_belong_together_is_refused(net, config):
    for arguments, options, message in (
        ([net], {}, "expected a Configuration"),
        ([config, nt.Trace([0], {"g": np.ones((1, 3))})], {}, "'g', which is no population"),
        ([config, nt.Trace([0], {"h": np.ones((1, 4))})], {}, "has 3 neurons"),
        ([config], {"constraints": Constraints(nt.Machine(1, 1))}, "constraints are for"),
    ):
        with pytest.raises(nt.NeurotileError, match=message):
            plot.view(*arguments, **options)


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parents[2] / "examples", tmp_path / "copy"))

    def run(line, status=0):
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    assert run("view on_off.toml --input flash.csv") == "Wrote on_off.html\n"
    assert '"times":[0.0,0.001,' in Path("on_off.html").read_text("utf-8")
    name = next(iter(nt.Network.load("on_off.toml").populations))
    Constraints(nt.Machine(2, 3), {f"{name}[0]": (1, 2)}).save("pins.toml")
    run("compile on_off.toml --constraints pins.toml --out a.ntc")
    assert nt.Configuration.load("a.ntc").symbols.populations[name][0] // 16 == 5
    run("view a.ntc --constraints pins.toml")
    assert "pins.toml: the constraints are for" in run(
        "compile on_off.toml --constraints pins.toml --machine prototype", 1
    )
    assert "use .html" in run("view a.ntc --out a.png", 1)
    assert "compiled already" in run("view a.ntc --rows 1 --columns 1", 2)

    dense63().save("dense.toml")
    Path("narrow.toml").write_text("rows = 2\ncolumns = 2\nswitch.tracks = 12")
    assert "does not route" in run("view dense.toml --machine narrow.toml")
    assert "does not route" in Path("dense.html").read_text("utf-8")
