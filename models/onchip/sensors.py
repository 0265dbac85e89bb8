"""Many sets of chips as a network of sensors, each with its own errors."""

from typing import Any

import numpy as np

from neurotile._checks.arrays import Floats, Ints
from neurotile._checks.scalars import whole
from neurotile.compiler import compile
from neurotile.host import connect
from neurotile.models.onchip.layers import CEILING, TOP
from neurotile.models.onchip.rows import as_rows
from neurotile.network import Network
from neurotile.sim import Device

_WAIT = 2e-4  # seconds for one neuron to settle


def read_sensors(
    X: Any, chips: int, *, device: Device | None = None, seed: int = 0
) -> tuple[Floats, Ints]:
    """Rows as many sets of chips read them, each with its own mismatch.

    The sets take turns. Each passes a row through its DACs, a neuron for each column, and its ADC.

    Parameters
    ----------
    X
        The true rows `(samples, features)`, in any unit.
    chips
        How many sets of chips.
    device, seed
        The flaws of the simulated chips (none by default), and the number that names those sets.

    Returns
    -------
    tuple
        The readings, in the same units, and the set that read each row, as `nodes` for
        `NewscastEM.fit`.
    """
    rows = as_rows(X)
    owners = np.arange(len(rows)) % whole("chips", chips, 1, len(rows))
    network = Network()
    network.input("x", rows.shape[1])
    network.population("sensor", rows.shape[1])
    network.connect("x", "sensor", np.eye(rows.shape[1]))
    config, first_seed = compile(network), whole("seed", seed) * chips
    floor, least, span = CEILING - TOP, rows.min(axis=0), np.ptp(rows, axis=0)
    volts = floor + (rows - least) * (TOP - floor) / np.where(span > 0, span, 1)
    for number in range(chips):
        own = owners == number
        with connect(config, device=device, seed=first_seed + number) as driver:
            volts[own] = driver.measure({"x": volts[own]}, _WAIT)["sensor"]
    return least + (volts - floor) * span / (TOP - floor), owners
