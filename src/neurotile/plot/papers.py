"""Each chip's demonstration: the main result of its paper, computed from the model and drawn."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from neurotile._checks.scalars import one_of
from neurotile.compiler import compile
from neurotile.errors import ParameterError, SimulationError
from neurotile.library import winner_take_all
from neurotile.plot._figure import COLOURS, INK, Figure, dress, new_figure
from neurotile.plot.dynamics import draw_branch, draw_diagram
from neurotile.sim import Trace, simulate
from neurotile.sim.blocks import bifurcations, frequency, sweep
from neurotile.sim.chips import (
    ImpulseNeuron,
    RateModel,
    SiliconNeuron,
    Swimmer,
    ThinPlate,
    WinnerTakeAll,
)

_NANO = 1e-9


def chip(name: str, *, mismatch: float = 0.0, seed: int = 0) -> Figure:
    """Simulate one of the published chips, and draw the main result of its paper.

    Parameters
    ----------
    name
        `"neuron"`, `"swimmer"`, `"winner"`, `"plate"` or `"impulse"`.
    mismatch
        The standard deviation of the chip's parts, as a share of each.
    seed
        Names one physical chip.
    """
    return _FIGURES[one_of("the chip", name, _FIGURES)](mismatch=mismatch, seed=seed)


def _label(axes: Axes, title: str, x: str, y: str, note: str = "") -> None:
    axes.set(xlabel=x, ylabel=y)
    dress(axes, title, note)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize=8.5, frameon=False)


def _neuron(**flaws: Any) -> Figure:
    model = SiliconNeuron(**flaws)
    figure = new_figure(11, 5.6, "Silicon neuron (Patel, Cymbalyuk, Calabrese and DeWeerth, 1999)")
    panels = figure.subplot_mosaic("AB;AC", width_ratios=[1.3, 1])
    diagram = bifurcations(model, "i_ext", 1 * _NANO, 40 * _NANO)
    draw_diagram(panels["A"], diagram, "v")
    panels["A"].set(xlabel="injected current", ylabel="V (V)")
    trace = model.simulate(i_ext=20 * _NANO, duration=0.08, sample=5e-5)
    for name, colour in zip("vw", COLOURS, strict=False):
        panels["B"].plot(1e3 * trace.t, trace[name], color=colour, label=name.upper())
    panels["B"].set_xlim(0, 95)
    _label(panels["B"], "At 20 nA", "time (ms)", "V")
    for branch in diagram.cycles:
        draw_branch(panels["C"], branch, branch.frequency, COLOURS[0])
    panels["C"].xaxis.set_major_formatter(EngFormatter("A"))
    _label(panels["C"], "Frequency", "injected current", "Hz")
    return figure


def _swimmer(**flaws: Any) -> Figure:
    forward = Swimmer(**flaws)
    backward = forward.replace(weights={-m: weight for m, weight in forward.weights.items()})
    figure = new_figure(11, 5.2, "Swimming pattern generator (Patel, Brown and DeWeerth, 1999)")
    *waves, lags = figure.subplots(1, 3)
    models = {"Descending stronger": forward, "Ascending stronger": backward}
    for (title, model), axes, colour in zip(models.items(), waves, COLOURS, strict=False):
        trace = _swim(model)
        t, left = 1e3 * (trace.t[-600:] - trace.t[-600]), trace["v"][-600:, ::2]
        axes.plot(t, np.arange(1, 13) + 0.4 - left / 6, color=colour, lw=1.1)
        axes.set(ylim=(12.7, 0.3), yticks=range(1, 13))
        try:
            gait = model.gait(trace, after=1.0)
        except ParameterError:  # mismatch has stopped a neuron
            note = "no steady rhythm"
        else:
            note = f"period {1e3 * gait.period:.1f} ms"
            lags.plot(range(1, 13), np.cumsum([0, *gait.lags]), "o-", color=colour, ms=4)
        _label(axes, title, "time (ms)", "left neuron of each segment, from the head", note)
    _label(lags, "Lag behind the head", "segment", "cycles")
    return figure


def _swim(model: Swimmer) -> Trace:
    while True:
        try:
            return model.simulate(duration=1.2, sample=1e-4)
        except SimulationError:  # mismatch has made a neuron too fast for the step
            model = model.replace(step=model.step / 2)


def _winner(**flaws: Any) -> Figure:
    figure = new_figure(12, 4.2, "Winner-take-all with an adjustable soft-max (Liu, 1999)")
    counts, hardness, beside = figure.subplots(1, 3)
    model, active = WinnerTakeAll(**flaws), np.arange(1, 21)
    for current, colour in zip((20, 10, 5), COLOURS, strict=False):
        totals = [model.rest(current * _NANO * (active <= n))["i_t"] / _NANO for n in active]
        counts.plot(active, totals, "o-", color=colour, ms=3, label=f"{current} nA each")
    counts.set(ylim=(0, 24), xticks=[1, 5, 10, 15, 20])
    _label(counts, "Inhibition saturates", "equal inputs", "inhibition (nA)")

    three, inputs = model.replace(size=3), np.array([10, 9, 5])
    biases = np.geomspace(0.1, 1000, 200)
    outputs = [three.replace(i_a=bias * _NANO).rest(inputs * _NANO)["i_out"] for bias in biases]
    for current, column, colour in zip(inputs, np.transpose(outputs), COLOURS, strict=False):
        hardness.semilogx(biases, column / _NANO, color=colour, label=f"{current} nA in")
    _label(hardness, "From soft-max to one winner", "Ia (nA)", "output (nA)")

    # The machine's filtered lines match the chip's rectified states, at 0.2 V a nanoampere.
    three, scale = three.replace(tau=5e-3), 0.2 / _NANO
    times, currents = [0.03, 0.03], np.array([inputs, [6, 12, 5]]) * _NANO
    own = three.simulate(i=(times, currents), duration=0.06, sample=1e-4)
    macro = winner_take_all(3, self_excitation=0, tau=three.tau)
    macro.link("y", macro.population("lines", 3), tau=three.tau)
    # For so few neurons, the reference solver is done before the fast one has been compiled.
    volts = {"x": (times, scale * currents)}
    cells = simulate(compile(macro), volts, 0.06, 1e-4, solver="reference")
    for k, colour in enumerate(COLOURS[:3]):
        beside.plot(1e3 * own.t, np.maximum(own["y"][:, k], 0) / _NANO, color=colour, lw=2.5)
        beside.plot(1e3 * cells.t, cells["lines"][:, k] / scale / _NANO, "--", color=INK, lw=0.8)
    _label(beside, "Beside the machine", "time (ms)", "cell (nA, or 0.2 V)", "dashed: machine")
    return figure


def _plate(**flaws: Any) -> Figure:
    figure = new_figure(10, 4.2, "Thin-plate interpolator (Harris, 1988)")
    curve, response = figure.subplots(1, 2)
    nodes, known = np.arange(1, 9), [1, 4, 7]
    d, g = np.zeros((2, 8))
    d[known], g[known] = [1.5, 1.75, 1.4], 10 * _NANO
    for membrane, name in enumerate(["thin plate", "membrane"]):
        z = ThinPlate(membrane=bool(membrane), **flaws).rest(d, g)["z"]
        curve.plot(nodes, z, ".-", color=COLOURS[membrane], label=name)
        # Both networks smooth over about four nodes.
        stiffness = (16 if membrane else 256) * _NANO
        long = ThinPlate(size=201, k=1e-3, stiffness=stiffness, membrane=bool(membrane), **flaws)
        z = long.rest(np.arange(201) == 100, _NANO)["z"]
        response.plot(range(-30, 31), z[70:131], color=COLOURS[membrane], label=name)
    curve.plot(nodes[known], d[known], "o", color=INK, mfc="none", ms=9, label="data")
    _label(curve, "Three depths on eight nodes", "node", "depth (V)")
    _label(response, "Impulse response, with dense data", "nodes from the impulse", "depth (V)")
    return figure


def _impulse(**flaws: Any) -> Figure:
    figure = new_figure(11, 4.2, "Impulse neuron (Meador and Cole, 1988)")
    wave, curve = figure.subplots(1, 2, width_ratios=[1.5, 1])
    model = ImpulseNeuron(**flaws)
    trace = model.simulate(gates=model.v_dd, duration=1e-6, sample=2e-10)
    wave.plot(trace.t / _NANO, trace["q"], color=COLOURS[1], lw=0.8, label="axon")
    wave.plot(trace.t / _NANO, trace["v"], color=COLOURS[0], label="capacitor")
    _label(wave, "Ramp, spike and refractory dip", "time (ns)", "V", "gate held high")
    weights = np.array([1, 2, 4, 6, 9, 12, 15])
    rates = sweep(
        model, "weights", weights, lambda run: frequency(run.t, run["q"]),
        gates=model.v_dd, duration=1e-6, sample=2e-10,
    )  # fmt: skip
    fine, fitted = np.linspace(0, 15), RateModel.fit(weights[rates > 0], rates[rates > 0])
    curve.plot(fine, fitted.rate(fine) / 1e6, color=COLOURS[2], label="fitted rate model")
    curve.plot(weights, rates / 1e6, "o", color=INK, ms=4, label="circuit")
    _label(curve, "Firing rate", "synaptic weight", "MHz")
    return figure


_FIGURES: dict[str, Callable[..., Figure]] = {
    "neuron": _neuron,
    "swimmer": _swimmer,
    "winner": _winner,
    "plate": _plate,
    "impulse": _impulse,
}
