"""The viewer, worked with the mouse in headless Chromium."""

import re
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import neurotile as nt
from neurotile import plot
from neurotile.cli import main
from neurotile.compiler import Constraints, RoutingError
from neurotile.library.workloads import dense63, grid
from neurotile.machine import SwitchChip, Symbols
from support.browser import colour_at, drag, find, locate, pixels, rows

HEARS, DRIVES = (11, 98, 214), (232, 89, 12)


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
    assert (picture[60:, :650] == HEARS).all(axis=2).sum() > 100
    tab.keyboard.press("Escape")
    assert not tab.is_visible("#details")
    assert not (pixels(tab)[60:, :650] == DRIVES).all(axis=2).any()


def test_the_slider_moves_through_the_trace(tab, visit, config):
    trace = nt.simulate(config, {"x": ([0, 0.1], [[0, 0], [4, 0]])}, 0.1, record=["h"])
    visit(config, trace)
    tab.mouse.click(*locate(tab, "h[0]"))
    strong = sum(colour_at(tab, pixels(tab), "h[0]"))
    assert tab.inner_text("#place").endswith(" 3.500\xa0V")
    tab.click("#time")
    assert tab.inner_text("#now") == "50\xa0ms"
    assert tab.inner_text("#place").endswith(" 1.500\xa0V")
    assert sum(colour_at(tab, pixels(tab), "h[0]")) > strong + 100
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
    find(tab, "sheet[300]")
    heard = {row[0] for row in rows(tab, "#hears")} - {"x[0]", "x[1]", "reference"}
    assert heard == {f"sheet[{300 + 24 * a + b}]" for a in (-1, 0, 1) for b in (-1, 0, 1)}


def test_a_failed_route_shows_its_congestion_and_can_be_pinned(tab, visit):
    with pytest.raises(RoutingError) as caught:
        nt.compile(dense63(), nt.Machine(2, 2, switch=SwitchChip(tracks=12)))
    congestion = caught.value.congestion
    visit(caught.value)
    assert tab.inner_text("#failure") == str(caught.value)
    picture = pixels(tab)
    shades = [sum(colour_at(tab, picture, [x + 0.5, 2 * y + 0.5])) for y, x in np.ndindex(3, 6)]
    assert np.corrcoef(shades, congestion.ravel())[0, 1] < -0.95
    row, column = map(int, re.search(r"at row (\d+), column (\d+)", str(caught.value)).groups())
    for x, y in np.ndindex(6, 3):
        marked = colour_at(tab, picture, [x + 0.5, 2 * y + 1]) == (0, 0, 0)
        assert marked == ((y, x) == (row, column))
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
    frame.click("#pin-tile button")
    assert frame.text_content("#pinned button") == f"{name}[2]"
    frame.check("#hold")
    with tab.expect_download() as download:
        frame.click("#save")
    assert f"{name}[0]" in tomllib.loads(Path(download.value.path()).read_text("utf-8"))["neurons"]


def test_what_does_not_belong_together_is_refused(net, config):
    def pinned(*pins):
        return {"constraints": Constraints(config.machine, *pins)}

    for arguments, options, message in (
        ([net], {}, "expected a Configuration"),
        ([config, nt.Trace([0], {"g": np.ones((1, 3))})], {}, "'g', which is no population"),
        ([config, nt.Trace([0], {"h": np.ones((1, 4))})], {}, "has 3 neurons"),
        ([config], {"constraints": Constraints(nt.Machine(1, 1))}, "constraints are for"),
        ([config], {"inputs": {"x": [0, 0]}}, "give the trace too"),
        ([config], pinned({"h[3]": (0, 0)}), r"'h' ends at h\[2\]"),
        ([config], pinned({"x[0]": (0, 0)}), "no population 'x'"),
        ([config], pinned({}, {"h[0]": ("west", 0, 0)}), "no input 'h'"),
        ([config], pinned({"h[0]": (1, 1), "y[0]": (1, 1)}), "share one floor"),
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
    Constraints(nt.Machine(2, 3), {"of[0]": (0, 0)}).save("typo.toml")
    assert "typo.toml: the constraints pin of[0], but" in run(
        "view a.ntc --constraints typo.toml", 1
    )
    again = "neurotile compile on_off.toml --constraints constraints.toml --out on_off.ntc"
    assert again in Path("on_off.html").read_text("utf-8")
    assert "pins.toml: the constraints are for" in run(
        "compile on_off.toml --constraints pins.toml --machine prototype", 1
    )
    assert "use .html" in run("view a.ntc --out a.png", 1)
    assert "compiled already" in run("view a.ntc --rows 1 --columns 1", 2)

    dense63().save("dense.toml")
    Path("narrow.toml").write_text("rows = 2\ncolumns = 2\nswitch.tracks = 12")
    assert "does not route" in run("view dense.toml --machine narrow.toml")
    assert re.search(
        r"does not route.*give --rows \d+ --columns", Path("dense.html").read_text("utf-8")
    )
    Constraints(nt.Machine(2, 2, switch=SwitchChip(tracks=12))).save("tight.toml")
    assert "or leave --constraints out" in run("view dense.toml --constraints tight.toml")


def test_find_forgives_case_and_takes_part_of_a_name(tab, visit):
    net = nt.Network()
    x = net.input("x", 1)
    for name, size in (("slow_onset", 2), ("Onset", 12), ("on", 1)):
        net.connect(x, net.population(name, size), np.ones((size, 1)))
    visit(nt.compile(net))
    for typed, meant in {
        "ON": "on[0]",
        "onset": "Onset[0]",
        " ONSET[11] ": "Onset[11]",
        "onset 1": "Onset[1]",
        "slow": "slow_onset[0]",
        "w_on": "slow_onset[0]",
    }.items():
        find(tab, typed)
        assert tab.inner_text("#name") == meant
    tab.press("#find", "Enter")
    assert (tab.inner_text("#name"), tab.inner_text("#found")) == ("slow_onset[1]", "2 of 2")
    find(tab, "offset")
    assert tab.inner_text("#found") == "no such name"


def test_every_control_shows_that_it_has_the_focus(tab, visit, config):
    visit(config, nt.simulate(config, {"x": [1, 1]}, 0.01))
    outline = """() => {
        const { outlineStyle, outlineWidth } = getComputedStyle(document.activeElement);
        return [document.activeElement.id, `${outlineStyle} ${outlineWidth}`]; }"""
    seen = dict(tab.keyboard.press("Tab") or tab.evaluate(outline) for _ in range(10))
    assert {"find", "plan", "zoom-in", "time", "save"} <= seen.keys()
    assert set(seen.values()) == {"solid 2px"}


def test_on_a_phone_the_panel_is_below_and_no_number_breaks(tab, visit):
    net = nt.Network()
    long = net.input("a_very_long_name_" * 4, 1)
    net.connect(long, net.population("h", 1), [[-0.09375]], tau=0.123)
    config = nt.compile(net)
    tab.set_viewport_size({"width": 390, "height": 780})
    visit(config, nt.simulate(config, {long: [1]}, 0.01))
    find(tab, "h")
    plan, panel = (tab.locator(part).bounding_box() for part in ("#plan", "aside"))
    assert plan["width"] == panel["width"] == 390
    assert panel["y"] >= plan["y"] + plan["height"]
    assert tab.evaluate("document.documentElement.scrollWidth") == 390
    lines = """(cells) => cells.map((cell) => {
        const range = new Range(); range.selectNodeContents(cell);
        return range.getClientRects().length; })"""
    assert tab.eval_on_selector_all("#hears td + td, #now", lines) == [1, 1, 1]
    assert tab.evaluate("links.scrollWidth <= links.clientWidth")


def test_buttons_and_a_pinch_zoom(tab, visit, config):
    def scale():
        return locate(tab, [1, 0])[0] - locate(tab, [0, 0])[0]

    visit(config)
    first = scale()
    tab.click("#zoom-in")
    assert scale() == pytest.approx(1.3 * first)
    tab.click("#zoom-out")
    assert scale() == pytest.approx(first)

    x, y = locate(tab, "h[0]")  # a finger that starts on a neuron must not drag it
    middle = locate(tab, [0, 0])[0] - (x + 50)
    touch = tab.context.new_cdp_session(tab).send
    for kind, gap in (("Start", 0), ("Move", 25), ("Move", 50)):
        points = [{"x": x - gap, "y": y, "id": 1}, {"x": x + 100 + gap, "y": y, "id": 2}]
        touch("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    touch("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    pixels(tab)
    assert scale() == pytest.approx(2 * first, rel=1e-3)
    assert locate(tab, [0, 0])[0] - (x + 50) == pytest.approx(2 * middle, abs=1)
    assert tab.inner_text("#pins") == "None yet."
