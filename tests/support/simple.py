"""The smallest circuits that show one thing."""

import numpy as np

import neurotile as nt


def layer_network(weights, *, tau=None, **population):
    """An input `x` feeding a population `h`."""
    weights = np.atleast_2d(weights)
    net = nt.Network()
    h = net.population("h", weights.shape[0], **population)
    net.connect(net.input("x", weights.shape[1]), h, weights, tau=tau)
    return net


def layer(weights, *, machine=None, **options):
    """The same, compiled."""
    return nt.compile(layer_network(weights, **options), machine)


def two_lags(t, slow, fast=10e-6):
    """The unit step response of two first-order lags in series."""
    return 1 - (slow * np.exp(-t / slow) - fast * np.exp(-t / fast)) / (slow - fast)


SOLVERS = {"adaptive": {}, "fixed": {"step": 10e-6}, "reference": {"solver": "reference"}}
