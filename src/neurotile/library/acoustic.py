"""Acoustic analysis of a cochlea's bands: peaks, onsets, offsets and sweeps.

Every gain, and the default time constant, is an exact code of the default machine.
"""

import numpy as np

from neurotile._checks.scalars import whole
from neurotile.network import Macro

DETECTORS = ("sharp", "on", "off", "rising", "falling")
"""The populations that are the network's results."""

_CENTRE, _SURROUND = 1.5, 0.625  # a flat spectrum keeps a quarter of its voltage
_SWEEP_GAIN = 1.5
_MARGIN = 0.125  # V: a threshold that keeps ripple and mismatch from counting as an event
_TAU = 5e-3 * 100 ** (7 / 15)  # 43 ms


def acoustic_network(bands: int = 18, *, tau: float = _TAU) -> Macro:
    """Detectors that listen to the input `cochlea`, whose bands run from low to high.

    `sharp[i]` is band `i` less its neighbours. `on[i]` and `off[i]` answer for about `tau`
    seconds when that grows and fades. `rising[i]` answers when sound moves from band `i` to band
    `i + 1`, and `falling[i]` when it moves back.

    Parameters
    ----------
    bands
        How many frequency bands the cochlea has.
    tau
        Seconds: the time constant of the onset and offset detectors.
    """
    bands = whole("bands", bands, 2, 1024)
    macro = Macro()
    same = np.eye(bands)

    # The outermost bands stand in for their own missing neighbours.
    surround = np.eye(bands, k=1) + np.eye(bands, k=-1)
    surround[0, 0] = surround[-1, -1] = 1
    macro.input("cochlea", bands)
    macro.population("sharp", bands, threshold=_MARGIN)
    macro.connect("cochlea", "sharp", _CENTRE * same - _SURROUND * surround)

    # A signal against its own recent past, in either order.
    for name, sign in (("on", 1), ("off", -1)):
        macro.population(name, bands, threshold=_MARGIN)
        macro.connect("sharp", name, sign * same)
        macro.connect("sharp", name, -sign * same, tau=tau)

    # A sweep is ON in one band together with OFF in the band that it left. "Together" is the
    # smaller of the two, min(on, off) = on - max(on - off, 0), which holds at any loudness.
    lower, upper = same[:-1], same[1:]
    for name, entered, left in (("rising", upper, lower), ("falling", lower, upper)):
        sweep = macro.population(name, bands - 1, threshold=_MARGIN)
        veto = macro.population(f"{name}_veto", bands - 1)
        macro.connect("on", veto, entered)
        macro.connect("off", veto, -left)
        macro.connect("on", sweep, _SWEEP_GAIN * entered)
        macro.connect(veto, sweep, -_SWEEP_GAIN * np.eye(bands - 1))
    for name in DETECTORS:
        macro.output(name)
    return macro
