"""A reservoir whose random weights lie where the fabric has synapses for them."""

import numpy as np
from scipy import sparse

from neurotile._checks.scalars import positive, whole
from neurotile.machine import GainCode
from neurotile.machine.description import MAX_NEURONS
from neurotile.network import Macro
from neurotile.network.records import Approximate

_TAU = Approximate(20e-3)
_GROUP = 16  # the neurons of a tile, and the most inputs that they hear
_BORROWED = 12  # the neurons that a group hears of each neighbour
_MIDDLE, _RESTS = 2.0, (0.25, 1.5)  # volts of the inputs, and of the cells when they are there
_POWERS = 400


def reservoir(
    size: int,
    inputs: int = 1,
    *,
    spectral_radius: float = 0.9,
    input_gain: float = 0.5,
    tau: float = _TAU,
    seed: int = 0,
) -> Macro:
    """Randomly connected cells `y` that hold a fading, rectified memory of `x`.

    The cells form a ring of groups of 16. Each hears its whole group, 12 cells of either
    neighbour and up to 16 inputs, so that a group fills one tile of the default machine. Every
    weight and threshold is an exact code of that machine.

    Parameters
    ----------
    size, inputs
        How many cells, and how many input channels: at most one for each cell.
    spectral_radius
        The loop gain: the size of the largest eigenvalue of the recurrent weights, to within a few
        per cent. Memory lasts longer towards 1.
    input_gain
        The RMS volts that a cell gets when independent inputs swing by 1 V RMS about 2 V.
    tau
        The time constant of the recurrent connections, in seconds.
    seed
        The same seed gives the same weights.
    """
    size = whole("size", size, 1, MAX_NEURONS)
    inputs = whole("inputs", inputs, 1, size)
    spectral_radius = positive("spectral_radius", spectral_radius)
    input_gain = positive("input_gain", input_gain)
    rng, code = np.random.default_rng(whole("seed", seed)), GainCode.exponent()
    groups = np.split(np.arange(size), np.arange(_GROUP, size, _GROUP))
    pools, channels = [], []
    for at, group in enumerate(groups):
        neighbours = groups[at - 1], groups[(at + 1) % len(groups)]
        borrowed = [rng.permutation(each)[:_BORROWED] for each in neighbours]
        pools.append(np.union1d(group, np.concatenate(borrowed)))
        channels.append(np.unique((at * _GROUP + np.arange(_GROUP)) % inputs))

    weights, drive = _draw(rng, groups, pools, size), _draw(rng, groups, channels, inputs)
    weights *= spectral_radius / _spectral_radius(weights, rng)
    drive *= input_gain
    for matrix in (weights, drive):
        matrix.data = code.nearest(matrix.data)
        matrix.eliminate_zeros()
    rest = rng.uniform(*_RESTS, size)
    threshold = code.nearest(weights @ rest + _MIDDLE * drive.sum(axis=1) - rest)

    macro = Macro()
    x = macro.input("x", inputs)
    y = macro.output(macro.population("y", size, threshold=threshold))
    macro.link(x, y, drive)
    macro.link(y, y, weights, tau=tau)
    return macro


def _draw(
    rng: np.random.Generator, groups: list[np.ndarray], heard: list[np.ndarray], sources: int
) -> sparse.csr_array:
    """Uniform weights to each group from all that it hears, whose squares add up to about 1."""
    counts = np.repeat([len(each) for each in heard], [len(group) for group in groups])
    columns = np.concatenate([np.tile(h, len(g)) for g, h in zip(groups, heard, strict=True)])
    values = rng.uniform(-1, 1, len(columns)) * np.sqrt(3 / np.repeat(counts, counts))
    return sparse.csr_array((values, columns, np.r_[0, counts.cumsum()]), (len(counts), sources))


def _spectral_radius(weights: sparse.csr_array, rng: np.random.Generator) -> float:
    """The rate at which powers grow. Eigensolvers stall on a spectrum that fills a disc."""
    vector, growth = rng.normal(size=weights.shape[0]), []
    for _ in range(_POWERS):
        vector = weights @ vector
        growth.append(np.linalg.norm(vector))
        vector /= growth[-1]
    return float(np.exp(np.log(growth[_POWERS // 2 :]).mean()))
