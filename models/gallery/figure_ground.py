"""Which side of each boundary is the figure, by local dynamics (Liu and Wang, 1999)."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats, floats, real
from neurotile._checks.scalars import whole
from neurotile.errors import ParameterError
from neurotile.models._estimators import measured

# The paper gives no values, so these are assumed.
_SHARPNESS = 2.0  # of a junction's vote
_BIAS = _BIAS_SCALE = 0.5
_STEP = 0.01


class FigureGround:
    """Decides which side of each boundary segment is the figure, and which is the ground.

    Nodes `2k` and `2k + 1` are the two sides of segment `k`. A node's probability `P` of being the
    figure moves at the rate `neighbours @ P - neighbours.sum(1) * P + (1 - P) * drives`, and each
    pair is then scaled to add up to 1.

    Parameters
    ----------
    neighbours
        Bits `(nodes, nodes)`: 1 where two follow each other along the outline of a region.
    turns
        `(junctions, nodes)`: the radians by which a node's outline turns at each T-junction, or
        infinity where it does not touch it.
    holes
        A bit for each node: 1 if it is on the rim of a hole.

    Attributes
    ----------
    drives : ndarray
        As in that rate. Straight outlines, and those around no hole, have the larger drives.
    """

    def __init__(self, neighbours: ArrayLike, turns: ArrayLike, holes: ArrayLike) -> None:
        rims, angles = floats("holes", holes), real("turns", turns)
        if rims.ndim != 1 or len(rims) % 2 or not len(rims):
            raise ParameterError(f"holes has shape {rims.shape}; give two values for each segment")
        self.neighbours = measured("neighbours", neighbours, rims.shape * 2)
        if (
            angles.shape[1:] != rims.shape
            or not ((angles >= 0) & (angles <= 2 * np.pi) | (angles == np.inf)).all()
            or np.isinf(angles).all(1).any()
        ):
            raise ParameterError(
                f"turns must have a row of {len(rims)} angles for each junction, in radians from 0 "
                "to 2π or infinite, but not all infinite"
            )
        straight = np.exp(-angles)
        votes = np.tanh(_SHARPNESS * straight / (straight.sum(axis=1, keepdims=True) / 2))
        self.drives: Floats = votes.sum(axis=0) + _BIAS * np.exp(-rims / _BIAS_SCALE)

    def simulate(self, steps: int) -> Floats:
        """The probabilities `(steps + 1, nodes)`, which start at 0.5.

        Parameters
        ----------
        steps
            How many steps, each of 0.01 units of time.
        """
        chances = np.full((whole("steps", steps, 0, 10**6) + 1, len(self.drives)), 0.5)
        for now, then in pairwise(chances):
            spread = self.neighbours @ now - self.neighbours.sum(axis=1) * now
            pairs = (now + _STEP * (spread + (1 - now) * self.drives)).reshape(-1, 2)
            then[:] = (pairs / pairs.sum(axis=1, keepdims=True)).ravel()
        return chances
