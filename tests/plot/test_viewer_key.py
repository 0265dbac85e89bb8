"""What the viewer's page shows, and how it explains it: the key, names on hover, and activity."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import neurotile as nt
from neurotile.library.workloads import grid
from neurotile.plot.viewer.activity import thinned
from support.browser import colour_at, find, locate, pixels

SYMBOLS = """(entries) => entries.map((entry) => {
    const { data } = entry.firstChild.getContext("2d").getImageData(0, 0, 22, 16);
    return [entry.textContent, [...data]]; })"""


def colours_in(picture):
    packed = np.unique(picture[..., :3] @ [1 << 16, 1 << 8, 1])
    return {(each >> 16, each >> 8 & 255, each & 255) for each in packed.tolist()}


def key(tab, part):
    """The colours of each symbol of the key, by its label."""
    entries = tab.eval_on_selector_all(f"{part} > span", SYMBOLS)
    return {label: colours_in(np.reshape(data, (-1, 4))) - {(255,) * 3} for label, data in entries}


def test_the_key_explains_every_shape_in_the_colour_that_is_drawn(tab, visit, config):
    visit(config)
    shapes, groups = key(tab, "#shapes"), key(tab, "#key")
    assert groups.keys() == {"x (input)", "h", "y", "reference"}
    assert shapes.keys() >= {"tile", "neuron", "wire", "pad of an input", "low-pass filter"}
    drawn = colours_in(pixels(tab, "#plan"))
    chips = [f"{kind} chip" for kind in ("switch", "synapse", "neuron")]
    for label in (*chips, "tile", "spare neuron", "excitatory synapse", "inhibitory synapse"):
        assert shapes[label] & drawn, label
    picture = pixels(tab)
    for label, name in (("x (input)", "x[1]"), ("h", "h[1]"), ("y", "y[0]")):
        assert {colour_at(tab, picture, name)} == groups[label]
    for label, place in zip(chips, ([5.93, 4.93], [5.93, 3.93], [4.93, 3.93]), strict=True):
        assert colour_at(tab, picture, place) in shapes[label]

    # With a trace a neuron is filled by its output, so the key's colour must be on its rim.
    visit(config, nt.simulate(config, {"x": [2, 1]}, 0.02))
    assert "rims of neurons" in tab.inner_text("#coloured")
    x, y = map(int, locate(tab, "y[0]"))
    assert groups["y"] <= colours_in(pixels(tab)[y - 10 : y + 11, x - 10 : x + 11])


def test_tiles_are_outlined_and_numbered_even_from_close_up(tab, visit, config):
    tab.add_init_script(
        """const { prototype } = CanvasRenderingContext2D, { fillText } = prototype;
        window.written = {};
        prototype.fillText = function (text, ...rest) {
          written[text] = [this.getTransform().e, this.getTransform().f];
          fillText.call(this, text, ...rest); };"""
    )
    visit(config)
    (outline,), picture = key(tab, "#shapes")["tile"], pixels(tab)
    top = tab.locator("#plan").bounding_box()["y"]
    for row, column in np.ndindex(2, 2):
        x, y = np.rint(locate(tab, [3 * column + 2.97, 2 * row + 1])).astype(int)
        assert outline in colours_in(picture[y - 1 : y + 2, x])
        middle, written = locate(tab, [3 * column + 1.5, 2 * row + 1.5]), tab.evaluate("written")
        assert written[f"tile column {column}"][0] == pytest.approx(middle[0], abs=1)
        assert written[f"tile row {row}"][1] + top == pytest.approx(middle[1], abs=1)
    for _ in range(3):
        tab.click("#zoom-in")
    pixels(tab)
    assert 0 < tab.evaluate("written['tile row 1'][0]") < 20


def test_the_pointer_names_what_it_is_on(tab, visit, config):
    def tip(what):
        tab.mouse.move(*locate(tab, what))
        return tab.inner_text("#tip")

    visit(config)
    tile, neuron = divmod(config.symbols.populations["y"][0], 16)
    (line,) = np.flatnonzero(config.settings().weights[tile, :, neuron])
    x = 3 * (tile % 2) + 2 * (line // 32) + 0.1 + 0.8 * (line % 32 + 0.5) / 32
    top = 2 * (tile // 2) + 1
    assert tip([x, top + 0.1 + 0.8 * (neuron + 0.5) / 16]) == "synapse h[2] → y[0]: gain 1.5"
    assert "wire of h[2]" in (tip([x, top + 0.01]), tip([x, top + 0.99]))
    assert (tip("h[1]"), tip("x[0]")) == ("h[1]", "x[0]")
    assert tip([5.97, 3.5]) == "synapse chip of tile 1, 1"
    assert tip([4.97, 4.97]) == "switch chip at row 2, column 4"


def test_it_opens_on_activity_and_the_most_active_neuron_stands_out_most(tab, visit, config):
    volts = np.zeros((101, 3))
    volts[30] = [-0.7, 4, 2]
    volts[60] = [0, 0, 1]
    visit(config, nt.Trace(np.arange(101) / 1e3, {"h": volts}))
    assert tab.inner_text("#now") == "30\xa0ms"
    picture = pixels(tab)
    ground = sum(colour_at(tab, picture, [4.93, 3.93]))
    contrast = [abs(sum(colour_at(tab, picture, f"h[{k}]")) - ground) for k in range(3)]
    assert contrast[1] > contrast[2] > contrast[0] > 30
    assert "not recorded" in key(tab, "#shapes")


def test_brief_pulses_of_neurons_and_inputs_outlast_thinning(tab, visit):
    config = nt.compile(grid(20))
    t = np.arange(10_001) / 1e3
    pulses = 3.0 * np.isin(np.arange(10_001) % 1000, (502, 503))
    volts = np.zeros((len(t), 400))
    volts[:, 7] = pulses
    visit(config, nt.Trace(t, {"sheet": volts}), inputs={"x": (t, np.c_[0 * t, 3 - pulses])})
    assert "the lowest and the highest are kept" in tab.inner_text("#ramps")
    for name in ("x[1]", "sheet[7]"):
        find(tab, name)
        halfway = pixels(tab, "#trace")[48].sum(axis=1) < 500
        assert (np.diff(halfway.astype(int)) == 1).sum() == 10
    assert tab.inner_text("#place").endswith(" 3.000\xa0V")


@given(
    arrays(float, st.tuples(st.integers(1, 40), st.just(2)), elements=st.floats(-9, 9)),
    st.integers(2, 9),
)
def test_thinning_keeps_both_extremes_of_every_stretch(values, stride):
    pairs = thinned(values, stride).reshape(-1, 2, 2)
    for k, pair in enumerate(pairs):
        stretch = values[k * stride :][:stride]
        assert (np.sort(pair, axis=0) == [stretch.min(axis=0), stretch.max(axis=0)]).all()
    assert len(pairs) * stride >= len(values)
    assert (np.diff(thinned(np.sort(values, axis=0), stride), axis=0) >= 0).all()
