"""The barn owl's maps of auditory space (Spence and others, 1988). Sizes and gains are assumed."""

import numpy as np
from scipy import sparse

from neurotile._checks.scalars import whole
from neurotile.network import Macro, patterns
from neurotile.network.records import Approximate

_TAU = Approximate(5e-3)


def space_map(
    *, bands: int = 4, azimuths: int = 8, elevations: int = 5, pool_first: bool = False
) -> Macro:
    """A `map[azimuth, elevation]` of sources, from two cues in each frequency band.

    The cues are `time[band, azimuth]` and `level[band, elevation]`, each 0 or 1 V. They are
    combined within each band, and the bands are then added up.

    Parameters
    ----------
    bands
        How many frequency bands.
    azimuths, elevations
        How many places the map has along each axis.
    pool_first
        Add up the bands first. This is the paper's counter-example, which shows false sources at
        one source's azimuth and another's elevation.
    """
    bands = whole("bands", bands, 1, 1024)
    azimuths = whole("azimuths", azimuths, 1, 1024)
    elevations = whole("elevations", elevations, 1, 1024)
    macro = Macro()
    spreads = {
        macro.input("time", bands * azimuths): np.repeat(np.eye(azimuths), elevations, axis=0),
        macro.input("level", bands * elevations): np.tile(np.eye(elevations), (azimuths, 1)),
    }
    places = azimuths * elevations
    pooled = macro.output(macro.population("map", places))
    pool = sparse.hstack([patterns.one_to_one(places)] * bands)
    if pool_first:
        for cue, spread in spreads.items():
            macro.link(cue, pooled, np.tile(spread, bands) / 4)
        return macro
    both = macro.population("both", bands * places, threshold=1.0)
    for cue, spread in spreads.items():
        macro.link(cue, both, sparse.block_diag([spread] * bands))
    macro.link(both, pooled, pool / 2)
    return macro


def averaging_map(size: int = 25, *, tau: float = _TAU) -> Macro:
    """A motor map `y`, with one bump at the weighted mean position of the activity in `x`.

    The inputs must total at most 4 V. Read the bump's centroid.

    Parameters
    ----------
    size
        How many positions `x` and `y` have.
    tau
        Seconds: the time constant of the inhibition within `y`.
    """
    size = whole("size", size, 2, 4096)
    steps = np.subtract.outer(np.arange(size), np.arange(size))
    macro = Macro()
    x = macro.input("x", size)
    y = macro.output(macro.population("y", size))
    # The total has a neuron of its own: rounded as one gain, 1 - distance² has a flat top.
    total = macro.population("total", 1)
    macro.link(x, total, np.ones(size))
    macro.link(total, y, np.ones(size))
    macro.link(x, y, -((steps / (size - 1)) ** 2))
    macro.link(y, y, np.expm1(-(steps**2) / 18), tau=tau)
    return macro
