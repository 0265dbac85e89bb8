"""One network in five other simulators: `python peer_models.py NAME MODEL.npz OUT.npz`.

This file does not import neurotile, so that it can run in the peers' own environment. Every
peer solves

    s = direct @ x + filtered @ y - threshold,   tau_n v' = clip(s, 0, 4) - v,   tau y' = v - y

and returns the seconds that its time loop took, without set-up, and `v` every millisecond.
"""

import sys
import tempfile
import time

import numpy as np
from scipy import sparse

DT, SAMPLE, TAU_N, TAU = 10e-6, 1e-3, 10e-6, 5e-3
STRIDE = round(SAMPLE / DT)
PULL_N, PULL = -np.expm1(-DT / TAU_N), -np.expm1(-DT / TAU)


def inputs_by_step(model, duration):
    """The inputs in the middle of each step, where a held value errs least."""
    t = (np.arange(round(duration / DT) + 1) + 0.5) * DT
    columns = [np.interp(t, model["times"], volts) for volts in model["volts"].T]
    return np.column_stack(columns).astype(np.float32)


def numpy_loop(model, duration, make_sums):
    """Exponential steps in single precision and in place, given the matrix product."""
    x, size = inputs_by_step(model, duration), len(model["threshold"])
    weights = np.hstack([model["filtered"], model["direct"], -model["threshold"][:, None]])
    sums = make_sums(weights.astype(np.float32))
    signals = np.zeros(weights.shape[1], np.float32)
    signals[-1] = 1
    y, now = signals[:size], signals[size:-1]
    v, out = np.zeros(size, np.float32), [np.zeros(size)]
    pull_n, pull, zero, four = np.float32([PULL_N, PULL, 0, 4])
    start = time.perf_counter()
    for step in range(len(x) - 1):
        now[:] = x[step]
        s = sums(signals)
        np.minimum(np.maximum(s, zero, out=s), four, out=s)
        s -= v
        s *= pull_n
        v += s
        np.subtract(v, y, out=s)
        s *= pull
        y += s
        if (step + 1) % STRIDE == 0:
            out.append(v.copy())
    return time.perf_counter() - start, np.array(out)


def scipy_csr(model, duration):
    return numpy_loop(model, duration, lambda weights: sparse.csr_array(weights).__matmul__)


def batched_numpy(model, duration):
    """One batched product over tiles of 16 neurons and their 64 lines."""

    def make_sums(weights):
        tiles = weights.reshape(-1, 16, weights.shape[1])
        lines = np.array([np.flatnonzero(tile.any(axis=0)) for tile in tiles])[:, None, :]
        dense = np.take_along_axis(tiles, lines, axis=2).transpose(0, 2, 1).copy()
        out = np.empty((len(tiles), 1, 16), np.float32)
        flat = out.reshape(-1)
        return lambda signals: (np.matmul(signals.take(lines), dense, out=out), flat)[1]

    return numpy_loop(model, duration, make_sums)


def solve_ivp(model, duration, method="RK23", tolerance=1e-3):
    """RK23 is the quickest of SciPy's methods here: the implicit ones refactor at each corner."""
    from scipy import integrate, interpolate

    size = len(model["threshold"])
    weights = sparse.csr_array(np.hstack([model["filtered"], model["direct"]]))
    inputs = interpolate.make_interp_spline(model["times"], model["volts"], k=1)
    threshold = model["threshold"]

    def slopes(t, state):
        v, y = state[:size], state[size:]
        s = weights @ np.concatenate([y, inputs(t)]) - threshold
        return np.concatenate([(np.clip(s, 0, 4) - v) / TAU_N, (v - y) / TAU])

    t = np.arange(round(duration / SAMPLE) + 1) * SAMPLE
    start = time.perf_counter()
    result = integrate.solve_ivp(
        slopes, t[[0, -1]], np.zeros(2 * size), method, t, rtol=tolerance / 10, atol=tolerance
    )
    return time.perf_counter() - start, result.y[:size].T


def nengo(model, duration):
    """One ensemble of a custom rate neuron, and one dense product over the signals in use.

    That is quicker in Nengo than a sparse transform, or than a connection for each group.
    """
    import nengo
    from nengo.dists import Choice

    class Lagging(nengo.neurons.NeuronType):
        state = {"v": Choice([0])}  # noqa: RUF012
        negative = False

        def max_rates_intercepts(self, gain, bias):
            return gain, bias

        def step(self, dt, J, output, v):
            v += PULL_N * (np.minimum(np.maximum(J, 0), 4) - v)
            output[:] = v

    nengo.rc.set("precision", "bits", "32")
    size = len(model["threshold"])
    with nengo.Network() as net:
        x = nengo.Node(nengo.processes.PresentInput(inputs_by_step(model, duration), DT))
        cells = nengo.Ensemble(
            size, 1, neuron_type=Lagging(), gain=np.ones(size), bias=-model["threshold"]
        )
        heard = np.flatnonzero(model["filtered"].any(axis=0))
        weights = np.hstack([model["filtered"][:, heard], model["direct"]])
        lines = nengo.Node(size_in=weights.shape[1])
        nengo.Connection(cells.neurons[heard], lines[: len(heard)], synapse=TAU)
        nengo.Connection(x, lines[len(heard) :], synapse=None)
        nengo.Connection(lines, cells.neurons, transform=weights, synapse=None)
        probe = nengo.Probe(cells.neurons, sample_every=SAMPLE)
    with nengo.Simulator(net, dt=DT, progress_bar=False) as simulator:
        start = time.perf_counter()
        simulator.run_steps(round(duration / DT))
        seconds = time.perf_counter() - start
    return seconds, np.vstack([np.zeros(size), simulator.data[probe]])


def brian2(model, duration):
    """C++ standalone in single precision, with summed variables and Brian's own -O3 flags."""
    import brian2 as b

    b.prefs.core.default_float_dtype = np.float32
    b.set_device("cpp_standalone", build_on_run=False)
    b.defaultclock.dt = DT * b.second
    table = b.TimedArray(inputs_by_step(model, duration), dt=DT * b.second)
    x = b.NeuronGroup(model["direct"].shape[1], "y : 1", order=-2)
    x.run_regularly("y = table(t, i)", when="start")
    cells = b.NeuronGroup(len(model["threshold"]), "v:1\ny:1\ndirect:1\nfiltered:1\ntheta:1")
    cells.theta = model["threshold"]
    cells.run_regularly(
        f"v += {PULL_N} * (clip(direct + filtered - theta, 0, 4) - v)\ny += {PULL} * (v - y)",
        when="after_groups",
    )
    monitor = b.StateMonitor(cells, "v", record=True, dt=SAMPLE * b.second)
    net = b.Network(x, cells, monitor)
    for name, source in (("direct", x), ("filtered", cells)):
        post, pre = np.nonzero(model[name])
        synapses = b.Synapses(source, cells, f"w : 1\n{name}_post = w * y_pre : 1 (summed)")
        # In order of source, so that consecutive additions go to different neurons.
        order = np.lexsort((post, pre))
        synapses.connect(i=pre[order], j=post[order])
        synapses.w = model[name][post, pre][order]
        net.add(synapses)
    net.run((duration + DT) * b.second, namespace={"table": table})
    with tempfile.TemporaryDirectory() as folder:
        b.device.build(directory=folder, with_output=False)
        return b.device._last_run_time, np.array(monitor.v).T


PEERS = {each.__name__: each for each in (batched_numpy, scipy_csr, solve_ivp, nengo, brian2)}

if __name__ == "__main__":
    name, source, target = sys.argv[1:]
    loaded = dict(np.load(source))
    seconds, v = PEERS[name](loaded, float(loaded["duration"]))
    np.savez(target, seconds=seconds, v=v)
