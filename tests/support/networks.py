"""Small networks for the compiler's tests."""

import numpy as np

import neurotile as nt


def layer(weights, *, tau=None, **population):
    """An input `x` feeding a population `h`."""
    size, inputs = np.shape(weights)
    net = nt.Network()
    net.connect(net.input("x", inputs), net.population("h", size, **population), weights, tau=tau)
    return net
