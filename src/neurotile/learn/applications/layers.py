"""Untrained layers in which every tile's neurons hear the same few sources."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neurotile.machine import Machine
from neurotile.network import Network

_CHIPS = Machine(1, 1)


def add_layer(
    network: Network,
    name: str,
    size: int,
    source: str,
    fields: NDArray[np.intp],
    rng: np.random.Generator,
    *,
    taus: Sequence[float | None] = (None,),
    gain: float = 1.0,
    threshold: float = 0.0,
) -> None:
    """Add a population whose tile `k` hears the elements `fields[k]` through each of `taus`.

    A field that would leave no line for the threshold loses a few elements at random.
    """
    width = min(fields.shape[1], (_CHIPS.lines - 1) // len(taus))
    kept = rng.permuted(fields, axis=1)[:, :width]
    heard = kept[np.arange(size) // _CHIPS.neuron.neurons]
    values = rng.normal(size=(len(taus), size, width)) * gain * np.sqrt(1.5 / width / len(taus))
    # Signals are never negative, so only weights that add up to 0 start a neuron half on.
    values -= values.mean(axis=(0, 2), keepdims=True)
    network.population(name, size, threshold=threshold)
    for tau, part in zip(taus, values, strict=True):
        weights = np.zeros((size, network[source].size))
        np.put_along_axis(weights, heard, part, axis=1)
        network.connect(source, name, weights, tau=tau)
