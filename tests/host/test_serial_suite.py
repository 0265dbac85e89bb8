"""The suite of `test_driver`, through pyserial and a pseudo-terminal joined to simulated RTL."""

import inspect
import runpy
from pathlib import Path

import numpy as np
import pytest

from neurotile.host.emulated import EmulatorBackend
from support import terminals
from support.hardware import SMALL, TIGHT

SUITE = runpy.run_path(str(Path(__file__).with_name("test_driver.py")))
config, chip = SUITE["config"], SUITE["chip"]
globals().update(
    (name, test)
    for name, test in SUITE.items()
    if name.startswith("test_") and "chip" in inspect.signature(test).parameters
)


@pytest.fixture(scope="module", params=["chips", "emulator"])
def open_chip(request, tmp_path_factory):
    if request.param == "chips":
        opened = terminals.chips_driver(SMALL, TIGHT)
    else:
        opened = terminals.emulator_driver(SMALL, tmp_path_factory.mktemp("emulator"))
    with opened as driver:
        yield driver


def test_a_live_scan_is_late_by_the_stated_skew(chip):
    if not isinstance(chip.backend, EmulatorBackend):
        SUITE["test_a_live_scan_is_late_by_the_stated_skew"](chip)
        return
    # The emulator reads between steps, so it has none.
    assert not chip.skew("h")["h"].any()
    chip.stimulate({"x": [4.0, 4.0]})
    trace = chip.record(1e-4, sample=2e-5, record="h", live=True)
    expected = SUITE["first_layer"]([4, 4]) * (1 - np.exp(-trace.t[:, None] / 10e-6))
    np.testing.assert_allclose(trace["h"], expected, atol=SUITE["AGREEMENT"])
