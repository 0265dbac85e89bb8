"""Connection patterns. Each is a sparse matrix of weights `(to, from)`.

A sheet of cells has a shape, such as `(rows, columns)`, and is numbered row by row.
"""

import math
from collections.abc import Callable, Sequence
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from neurotile._checks.arrays import per_neuron, real
from neurotile._checks.scalars import finite, one_of, whole
from neurotile.errors import ParameterError
from neurotile.network.language import MAX_SIZE

__all__ = ["centre_surround", "convolution", "one_to_one", "random", "ring"]

Shape = int | Sequence[int]
Edges = Literal["zero", "wrap", "nearest", "valid"]


def one_to_one(size: int, gain: ArrayLike = 1.0) -> sparse.csr_array:
    """Weights from each source to the target with the same index.

    Parameters
    ----------
    size
        How many sources, and targets.
    gain
        One gain for all, or one for each.
    """
    gains = per_neuron("the gain", gain, whole("size", size, 1, MAX_SIZE))
    return sparse.diags_array(gains, format="csr")


def convolution(
    shape: Shape, kernel: ArrayLike, *, stride: int = 1, edges: Edges = "zero"
) -> sparse.csr_array:
    """Weights that apply `kernel`, unflipped, to each patch of a sheet of sources.

    Parameters
    ----------
    shape
        The sheet of sources: a length, or a length for each axis.
    kernel
        Gains, with as many axes as the sheet. Its element `size // 2` is its centre.
    stride
        There is a target at every `stride`-th source along each axis.
    edges
        Beyond its edges the sheet is `"zero"`, wraps around (`"wrap"`), or repeats its `"nearest"`
        source. With `"valid"` there are targets only where the whole kernel fits.
    """
    sizes, taps, stride = (
        sheet(shape),
        real("the kernel", kernel).astype(np.float64),
        whole("stride", stride, 1),
    )
    one_of("edges", edges, get_args(Edges))
    if taps.ndim != len(sizes) or not taps.size or not np.isfinite(taps).all():
        raise ParameterError(
            f"a sheet of shape {sizes} needs a kernel of finite numbers with {len(sizes)} "
            f"axes, not one of shape {taps.shape}"
        )
    reach = np.array(taps.shape)
    spans = np.array(sizes) - (reach - 1 if edges == "valid" else 0)
    if spans.min() < 1:
        raise ParameterError(
            f"a kernel of shape {taps.shape} fits nowhere in a sheet of shape {sizes}; "
            "use a smaller kernel, or other edges"
        )
    corners = stride * np.indices(-(-spans // stride)).reshape(len(sizes), -1, 1)
    offsets = np.argwhere(taps) - (0 if edges == "valid" else reach // 2)
    places = corners + offsets.T[:, None, :]  # [axis, target, tap]
    inside = ((places >= 0) & (places < np.reshape(sizes, (-1, 1, 1)))).all(axis=0)
    target, tap = np.nonzero(inside | (edges != "zero"))
    mode: Literal["wrap", "clip"] = "wrap" if edges == "wrap" else "clip"
    source = np.ravel_multi_index(tuple(places[:, target, tap]), sizes, mode=mode)
    entries = taps[taps != 0][tap], (target, source)
    return sparse.csr_array(entries, shape=(corners.shape[1], math.prod(sizes)))


def centre_surround(
    shape: Shape,
    centre: float = 1.0,
    surround: float = -1.0,
    *,
    radius: int = 1,
    edges: Edges = "nearest",
) -> sparse.csr_array:
    """Weights that compare each source with the square around it.

    The defaults give 0 for a uniform sheet, even at its edges.

    Parameters
    ----------
    shape
        The sheet of sources: a length, or a length for each axis.
    centre
        The gain from the source at the centre.
    surround
        The total of the equal gains from the rest of the square.
    radius
        How many sources the square reaches in each direction.
    edges
        As for `convolution`.
    """
    axes, radius = len(sheet(shape)), whole("radius", radius, 1, 64)
    width = 2 * radius + 1
    kernel = np.full((width,) * axes, finite("surround", surround) / (width**axes - 1))
    kernel[(radius,) * axes] = finite("centre", centre)
    return convolution(shape, kernel, edges=edges)


def ring(
    size: int, profile: ArrayLike | Callable[[NDArray[np.int64]], ArrayLike]
) -> sparse.csr_array:
    """Weights between neurons on a circle, which depend only on the steps from source to target.

    Parameters
    ----------
    size
        How many neurons.
    profile
        A list of gains for the steps `-k ... 0 ... k`, or a function from an array of signed steps,
        taken the short way round, to gains.
    """
    size = whole("size", size, 1, MAX_SIZE)
    if callable(profile):
        weights = per_neuron("the profile", profile(size // 2 - np.arange(size)), size)
        return convolution(size, weights, edges="wrap")
    weights = real("the profile", profile).astype(np.float64)
    if weights.ndim != 1 or len(weights) % 2 == 0:
        raise ParameterError(
            f"the profile has shape {weights.shape}; list an odd number of weights, "
            "with each cell's weight on itself in the middle"
        )
    return convolution(size, weights[::-1], edges="wrap")


def random(
    targets: int,
    sources: int,
    fan_in: int,
    *,
    low: float = -1.0,
    high: float = 1.0,
    seed: int = 0,
) -> sparse.csr_array:
    """Uniformly random weights, with the same number for each target.

    Parameters
    ----------
    targets, sources
        How many rows and columns the matrix has.
    fan_in
        How many different sources each target has.
    low, high
        The range of the gains.
    seed
        The same seed gives the same weights.
    """
    targets = whole("targets", targets, 1, MAX_SIZE)
    sources = whole("sources", sources, 1, MAX_SIZE)
    fan_in, low = whole("fan_in", fan_in, 1, sources), finite("low", low)
    rng = np.random.default_rng(whole("seed", seed))
    columns = [np.sort(rng.choice(sources, fan_in, replace=False)) for _ in range(targets)]
    weights = rng.uniform(low, finite("high", high, low), targets * fan_in)
    starts = np.arange(targets + 1) * fan_in
    return sparse.csr_array((weights, np.concatenate(columns), starts), shape=(targets, sources))


def sheet(shape: Shape) -> tuple[int, ...]:
    """The checked length of each axis."""
    lengths = shape if isinstance(shape, Sequence | np.ndarray) and len(shape) else [shape]
    sizes = tuple(whole("each length of a shape", length, 1) for length in lengths)
    whole("the number of cells in a sheet", math.prod(sizes), 1, MAX_SIZE)
    return sizes
