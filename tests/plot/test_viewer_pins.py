"""Pins on the viewer's page: made, moved, kept and saved, in headless Chromium."""

import shlex
from pathlib import Path

import pytest

import neurotile as nt
from neurotile.compiler import Constraints
from neurotile.library.workloads import grid
from neurotile.machine.fabric import fabric_of
from neurotile.plot.viewer.page import recompile_command
from support.browser import drag, find, locate, rows


def saved(tab, path):
    with tab.expect_download() as download:
        tab.click("#save")
    download.value.save_as(path)
    return path


def test_what_is_dragged_is_what_compiles(tab, visit, net, config, tmp_path):
    visit(config)
    row, column = divmod(3 - config.symbols.populations["h"][1] // 16, 2)
    drag(tab, locate(tab, "h[1]"), locate(tab, [3 * column + 0.5, 2 * row + 1.5]))
    drag(tab, locate(tab, "x[0]"), locate(tab, [6.1, 2 + 0.1 + 0.8 * 7.5 / 32]))
    drag(tab, locate(tab, "h[0]"), locate(tab, [-0.2, 1]))  # off the machine: no pin
    drag(tab, locate(tab, "y[0]"), middle_of(tab, elsewhere(config, "y", 0)))
    tab.click("#pinned [aria-label='Remove the pin of y[0]']")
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


def elsewhere(config, name, k):
    """The tile diagonally across from a neuron's, on a machine of 2 × 2."""
    return divmod(3 - config.symbols.populations[name][k] // 16, 2)


def middle_of(tab, tile):
    return locate(tab, [3 * tile[1] + 1.5, 2 * tile[0] + 1.5])


def pins(tab):
    return {row[0]: row[1] for row in rows(tab, "#pins")}


def test_a_reload_keeps_pins_and_leaving_asks_until_they_are_saved(tab, visit, config, tmp_path):
    asked = []
    tab.on("dialog", lambda dialog: asked.append(dialog.type) or dialog.accept())
    visit(config)
    row, column = elsewhere(config, "h", 1)
    drag(tab, locate(tab, "h[1]"), middle_of(tab, (row, column)))
    tab.reload()
    tab.wait_for_selector("body[data-ready]")
    assert (pins(tab), asked) == ({"h[1]": f"tile {row}, {column}"}, ["beforeunload"])
    assert not tab.is_visible("#recompile")
    saved(tab, tmp_path / "pins.toml")
    assert 'constraints="constraints.toml"' in tab.inner_text("#recompile")
    tab.reload()
    assert asked == ["beforeunload"]


def test_a_drop_on_a_taken_pad_is_refused(tab, visit, config):
    visit(config)
    pad = locate(tab, [6.1, 2 + 0.1 + 0.8 * 7.5 / 32])
    drag(tab, locate(tab, "x[0]"), pad)
    (name,) = pins(tab)
    drag(tab, locate(tab, "x[1]"), pad)
    assert pins(tab) == {name: "east 1, track 7"}
    assert tab.inner_text("#message").startswith(f"{name} is pinned to the pad east 1, track 7.")


def test_the_keyboard_alone_makes_pins(tab, visit, config, tmp_path):
    visit(config)
    for name, form, typed in (("h[2]", "tile", ["1", "0"]), ("x[1]", "pad", ["w", "2", "31"])):
        find(tab, name)
        tab.focus("#fit")
        while not tab.evaluate(f"Boolean(document.activeElement.closest('#pin-{form}'))"):
            tab.keyboard.press("Tab")
        for text in typed:
            tab.keyboard.type(text)
            tab.keyboard.press("Tab")
        tab.keyboard.press("Enter")
    find(tab, "h[0]")
    tab.fill("#pin-tile input >> nth=0", "2")  # off the machine
    tab.keyboard.press("Enter")
    wanted = Constraints(config.machine, {"h[2]": (1, 0)}, {"x[1]": ("west", 2, 31)})
    assert Constraints.load(saved(tab, tmp_path / "pins.toml")) == wanted


def test_a_pin_is_moved_by_its_end_and_clearing_can_be_undone(tab, visit, config):
    row, column = elsewhere(config, "h", 0)
    visit(config, constraints=Constraints(config.machine, {"h[0]": (row, column)}))
    drag(tab, middle_of(tab, (row, column)), middle_of(tab, (row, 1 - column)))
    assert pins(tab) == (moved := {"h[0]": f"tile {row}, {1 - column}"})
    tab.click("#clear")
    assert pins(tab) == {}
    tab.click("#undo-pin")
    assert pins(tab) == moved


def test_a_slipped_click_selects_and_pins_nothing(tab, visit, config):
    visit(config)
    for name, slip in (("h[1]", 7), ("h[2]", 40), ("x[0]", 9)):  # 40 stays within the tile
        x, y = locate(tab, name)
        drag(tab, (x, y), (x + slip, y + 2))
        assert (tab.inner_text("#name"), pins(tab)) == (name, {})


def test_hundreds_of_pins_are_all_listed(tab, visit):
    config = nt.compile(grid(17))
    places = enumerate(config.symbols.populations["sheet"])
    held = {f"sheet[{k}]": divmod(at // 16, config.machine.columns) for k, at in places}
    visit(config, constraints=Constraints(config.machine, held))
    tab.click("#pinned >> text=Show 33 more")
    assert pins(tab).keys() == held.keys()
    tab.click("[aria-label='Remove the pin of sheet[288]']")
    assert len(pins(tab)) == 288


@pytest.mark.parametrize(
    ("source", "network", "out"),
    [
        ("nets/my net; $(rm).toml", "nets/my net; $(rm).toml", "my net; $(rm).ntc"),
        ("-n.toml", "./-n.toml", "./-n.ntc"),
        ("chip.ntc", "NET.toml", "chip.ntc"),
    ],
)
def test_the_command_to_recompile_keeps_a_name_whole(source, network, out):
    words = shlex.split(recompile_command(Path(source)))
    assert words[1:] == ["compile", network, "--constraints", "constraints.toml", "--out", out]
