"""The smallest circuits that show one thing."""

import numpy as np

import neurotile as nt


def layer(weights, *, tau=None, machine=None, **population):
    """A compiled layer `h` that hears the input `x`."""
    weights = np.atleast_2d(weights)
    net = nt.Network()
    h = net.population("h", weights.shape[0], **population)
    net.connect(net.input("x", weights.shape[1]), h, weights, tau=tau)
    return nt.compile(net, machine)


def two_lags(t, slow, fast=10e-6):
    """The unit step response of two first-order lags in series."""
    return 1 - (slow * np.exp(-t / slow) - fast * np.exp(-t / fast)) / (slow - fast)


SOLVERS = {"adaptive": {}, "fixed": {"step": 10e-6}, "reference": {"solver": "reference"}}
