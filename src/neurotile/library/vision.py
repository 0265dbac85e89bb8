"""Early vision, for the outputs of a retina. Sheets are `(rows, columns)`, numbered row by row."""

import math

import numpy as np
from scipy import sparse

from neurotile._checks.arrays import Floats
from neurotile._checks.scalars import whole
from neurotile.errors import ParameterError
from neurotile.library.temporal import coincidence, transients
from neurotile.network import Macro, patterns

_STEP = 1 / 32  # the default machine's finest gain


def oriented_fields(
    shape: tuple[int, int],
    orientations: int = 4,
    *,
    width: int = 5,
    stride: int = 1,
    threshold: float = 0.0,
) -> Macro:
    """Simple cells `y[orientation, row, column]`, which find bright bars in `on` and `off`.

    Parameters
    ----------
    shape
        The rows and columns of the image.
    orientations
        How many. Orientation `k` prefers `180 k / orientations` degrees, anticlockwise from the
        horizontal.
    width
        The side of each square receptive field, in pixels.
    stride
        There is a cell at every `stride`-th place where a field fits.
    threshold
        Of each cell, in volts.
    """
    pixels = math.prod(patterns.sheet(shape))
    count, width = whole("orientations", orientations, 1, 64), whole("width", width, 3, 31)
    fields = sparse.vstack(
        [
            patterns.convolution(
                shape, _gabor(width, k * np.pi / count), stride=stride, edges="valid"
            )
            for k in range(count)
        ]
    )
    macro = Macro()
    y = macro.output(macro.population("y", fields.shape[0], threshold=threshold))
    macro.link(macro.input("on", pixels), y, fields)
    macro.link(macro.input("off", pixels), y, -fields)
    return macro


def _gabor(width: int, angle: float) -> Floats:
    """A bar with dark flanks, in whole steps of gain. Its positive weights total about 1."""
    down, right = np.indices((width, width)) - (width - 1) / 2
    across = right * np.sin(angle) + down * np.cos(angle)
    envelope = np.exp(-(down**2 + right**2) / (2 * (width / 3.5) ** 2))
    wave = np.cos(2 * np.pi * across / (0.8 * width))
    kernel = envelope * (wave - np.average(wave, weights=envelope))
    # A wide field is scaled up instead, or its weights would all round away.
    kernel /= min(kernel[kernel > 0].sum(), kernel.max() / (4 * _STEP))
    return np.asarray(np.rint(kernel / _STEP) * _STEP)


def motion_detectors(shape: int | tuple[int, int], *, tau: float = 43e-3) -> Macro:
    """Detectors of a brightening edge that moves from one pixel of `x` to the next.

    `right` and `left` have a cell between each two columns; `down` and `up`, between each two
    rows. Each compares two coincidences of one pixel's onset with its neighbour's delayed onset,
    so flicker gives nothing.

    Parameters
    ----------
    shape
        The rows and columns of the image, or the length of a single row.
    tau
        Seconds: the delay. The response is largest when an edge crosses a pixel in about this time.
    """
    sizes = patterns.sheet(shape)
    if len(sizes) > 2 or max(sizes) < 2:
        raise ParameterError(f"motion needs a line or a sheet of 2 pixels or more, not {shape}")
    sizes = (1, *sizes)[-2:]
    macro = Macro()
    pixels = math.prod(sizes)
    onset = macro.add("change", transients(pixels, tau=tau), x=macro.input("x", pixels))["on"]
    for axis, names in ((1, ("right", "left")), (0, ("down", "up"))):
        if sizes[axis] == 1:
            continue
        pair = [
            patterns.convolution(sizes, np.expand_dims(tap, 1 - axis), edges="valid")
            for tap in np.eye(2)
        ]
        halves = []
        for name, (earlier, later) in zip(names, (pair, pair[::-1]), strict=True):
            half = macro.add(f"{name}_half", coincidence(later.shape[0]))
            macro.link(onset, half["a"], later)
            macro.link(onset, half["b"], 3 * earlier, tau=tau)  # its peak is then 3/e of the onset
            halves.append(half["y"])
        for name, (own, other) in zip(names, (halves, halves[::-1]), strict=True):
            net = macro.output(macro.population(name, own.size))
            macro.link(own, net)
            macro.link(other, net, -1)
    return macro
