"""Steady states for many constant inputs at once."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats, Mask
from neurotile._checks.scalars import positive
from neurotile._display.progress import Progress, Report, reporting
from neurotile.errors import SimulationError
from neurotile.machine.configuration import Configuration, require_configuration
from neurotile.machine.curve import steepest
from neurotile.machine.transfer import transfer
from neurotile.sim.circuit import Circuit
from neurotile.sim.clipping import by_population, warn_of
from neurotile.sim.clock import to_ticks
from neurotile.sim.device import Device, Wiring
from neurotile.sim.device.mirrors import bow_of
from neurotile.sim.engine import Options, State, hold
from neurotile.sim.extract import extract
from neurotile.sim.linear.slopes import LEAK, slopes_at
from neurotile.sim.parts import realise
from neurotile.sim.probes import Probes, Record, check_memory
from neurotile.sim.stability import at_steepest, loop_gain
from neurotile.sim.stimulus import constant_rows
from neurotile.sim.structure import Structure, analyse

_AT_REST = 2e-5  # volts from each unit to its target
_ARRIVED = 2e-3  # volts that a loop which hardly leaks may still have to go
_PATIENCE = 2000  # of the slowest time constant
_BATCH = 64  # rows whose signals are worked on together, to stay in the cache


def settle(
    config: Configuration,
    inputs: Mapping[Any, ArrayLike] | None = None,
    *,
    device: Device | None = None,
    seed: int = 0,
    record: Record = None,
    timeout: float | None = None,
    progress: Progress = None,
) -> dict[str, Floats]:
    """The steady state that each population reaches, from 0 V, under constant inputs.

    A network without loops is solved exactly, layer by layer, and any other is simulated. Noise and
    converters are left out. Neurons that rest at their ceiling raise a warning.

    Parameters
    ----------
    config
        The result of `compile`, or of `Configuration.load`.
    inputs
        Volts for each input, by name: a vector, or one row for each case.
    device, seed
        The flaws of the simulated chips (none by default), and the number that names one set of
        them.
    record
        The populations to keep, or a map from each name to some of its indices. All by default.
    timeout
        Seconds after which a network that still moves raises `SimulationError`. The default is
        2,000 times its slowest time constant.
    progress
        Whether to draw a bar, or a function that is called with the share done, from 0 to 1. By
        default a terminal shows a bar.

    Returns
    -------
    dict
        Volts for each population: a vector, or one row for each case.
    """
    symbols = require_configuration(config).symbols
    volts, single = constant_rows(symbols.inputs, inputs)
    probes = Probes(symbols.populations, record)
    check_memory(len(volts), len(probes.neurons))
    if isinstance(device, Device) and (wiring := device.get(Wiring)):
        # Capacitance moves no steady state, but its crosstalk would close loops.
        device += replace(wiring, capacitance=0.0, coupling=0.0)
    circuit = extract(realise(config, device, seed))
    structure = analyse(circuit.gains[:, circuit.channels :])
    out = np.empty((len(volts), len(probes.neurons)))
    clipping = np.zeros(circuit.neurons, np.bool_)
    with reporting("settling", progress) as report:
        if structure.looped.any():
            timeout = _PATIENCE * circuit.taus.max() if timeout is None else timeout
            rests = _by_simulation(config, circuit, volts, positive("timeout", timeout))
            for k, row in enumerate(rests):
                out[k] = row[probes.neurons]
                clipping |= circuit.clipping(circuit.sums(np.r_[volts[k], row]))
                report((k + 1) / len(volts))
        else:
            clipping = _by_layers(circuit, structure, volts, probes, out, report)
    warn_of(config, by_population(config, clipping))
    return probes.split(out[0] if single else out)


def _by_layers(
    circuit: Circuit,
    structure: Structure,
    volts: Floats,
    probes: Probes,
    out: Floats,
    report: Report,
) -> Mask:
    """Fill `out`, and return which neurons clip in any case."""
    highest = np.zeros(circuit.units)
    is_neuron = np.arange(circuit.units) < circuit.neurons
    layer = 2 * structure.level + is_neuron
    order = np.argsort(layer, kind="stable")
    layers = np.split(order, np.flatnonzero(np.diff(layer[order])) + 1)
    matrices = [circuit.gains[units] for units in layers]
    for first in range(0, len(volts), _BATCH):
        batch = volts[first : first + _BATCH].T
        signals = np.vstack([batch, np.zeros((circuit.units, batch.shape[1]))])
        heard = circuit.heard(signals)
        for units, gains in zip(layers, matrices, strict=True):
            neurons = is_neuron[units[0]]
            values = gains @ (heard if neurons else signals) + circuit.offsets[units, None]
            if neurons and circuit.bows is not None:
                values += circuit.bows[units] @ bow_of(heard)
            if neurons:
                highest[units] = np.maximum(highest[units], values.max(axis=1))
                floors, ceilings = circuit.floors[units, None], circuit.ceilings[units, None]
                values = transfer(circuit.machine.neuron, values, floors, ceilings)
            signals[circuit.channels + units] = values
            if heard is not signals:
                heard[circuit.channels + units] = circuit.heard(values, circuit.channels + units)
        out[first : first + _BATCH] = signals[circuit.channels + probes.neurons].T
        report(min((first + _BATCH) / len(volts), 1))
    return circuit.clipping(highest)


def _by_simulation(
    config: Configuration, circuit: Circuit, volts: Floats, timeout: float
) -> Iterator[Floats]:
    from neurotile.sim.solver import TileEngine

    engine = TileEngine(circuit, None, Options())
    end, span = int(to_ticks(timeout)), int(to_ticks(10 * circuit.taus.max()))
    # A steep curve magnifies the solver's rounding of a sum.
    slope = steepest(circuit.machine.neuron.curve) * steepest(circuit.machine.synapse.curve)
    at_rest = _AT_REST * min(max(slope / 10, 1), 100)
    forgets = loop_gain(at_steepest(circuit)) < 1 - _AT_REST / _ARRIVED
    for case, held in enumerate(volts):
        engine.load(State(0, np.zeros(circuit.units)))
        while True:
            hold(engine, held, min(engine.now + max(span, engine.now // 4), end))
            values = engine.values()
            gaps = circuit.targets(circuit.sums(np.r_[held, values])) - values
            if np.abs(gaps).max() < at_rest:
                gaps = gaps if forgets else _newton_step(circuit, np.r_[held, values], gaps)
                if np.abs(gaps).max() < max(_ARRIVED, at_rest):
                    break
            if engine.now == end:
                raise SimulationError(_unsettled(config, circuit, np.abs(gaps), case, timeout))
        yield values


def _newton_step(circuit: Circuit, signals: Floats, gaps: Floats) -> Floats:
    """How far each unit has yet to go. In an integrator, a tiny gap stands for a long way."""
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import spsolve

    targets = slopes_at(circuit, signals).targets[:, circuit.channels :]
    matrix = (1 + LEAK) * eye_array(circuit.units) - targets
    return np.asarray(spsolve(matrix.tocsc(), gaps))


def _unsettled(
    config: Configuration, circuit: Circuit, gaps: Floats, case: int, timeout: float
) -> str:
    name = config.symbols.neuron_name(int(gaps[: circuit.neurons].argmax()))
    return (
        f"case {case} does not settle: after {timeout:g} s a signal is still {gaps.max():.2g} V "
        f"from rest, and {name} moves most; simulate() shows whether it oscillates, and a longer "
        "timeout helps if it is only slow"
    )
