"""A naive reading of a configuration, and a naive rounding of a network, to compare."""

from collections import defaultdict

import numpy as np
import pytest


def _neighbours(settings):
    """The closed switches as a graph of named wires, and each filter as (input, output, code)."""
    machine, graph, filters = settings.machine, defaultdict(list), []

    def join(one, other):
        graph[one].append(other)
        graph[other].append(one)

    def places(field):
        return np.argwhere(field).tolist()

    replaced = set()
    for row, column, which in places(settings.filter_on):
        place = column % machine.tile_width
        track = (place * machine.switch.filters + which) % machine.switch.tracks
        ends = [("h", row, column, track), ("h", row, column + 1, track)]
        replaced.add(ends[0])
        step = -1 if settings.filter_west[row, column, which] else 1
        filters.append((*ends[::step], int(settings.filter_tau[row, column, which])))
    for row, column, across, down in places(settings.crosspoints):
        join(("h", row, column, across), ("v", row, column, down))
    for row, column, track in places(settings.east):
        if ("h", row, column, track) not in replaced:
            join(("h", row, column, track), ("h", row, column + 1, track))
    for row, track in places(settings.west[:, 0]):
        join(("h", row, 0, track), ("h", row, -1, track))
    for row, column, track in places(settings.north):
        join(("v", row, column, track), ("t", row - 1, column, track))
    for row, column, track in places(settings.south):
        join(("v", row, column, track), ("t", row, column, track))
    return graph, filters


def _pads(machine):
    columns, rows = range(machine.chip_columns), range(machine.rows + 1)
    down, across = range(machine.synapse.lines), range(machine.switch.tracks)
    return [("t", r, c, k) for r in (-1, machine.rows) for c in columns for k in down] + [
        ("h", r, c, k) for c in (-1, machine.chip_columns) for r in rows for k in across
    ]


def circuit(config):
    """{(neuron, source, tau code or None): gain}, by flooding outward from every driver.

    Named neurons are `(name, index)`, others their number, and the reference is "reference".
    """
    machine, settings, symbols = config.machine, config.settings(), config.symbols
    graph, filters = _neighbours(settings)
    names = {
        n: (name, i) for name, group in symbols.populations.items() for i, n in enumerate(group)
    }
    channels = [(name, i) for name, size in symbols.inputs.items() for i in range(size)]
    carried = {}

    def flood(wire, signal):
        assert wire not in carried, f"{signal} is shorted to {carried[wire]}"
        carried[wire], pending = signal, [wire]
        while pending:
            for other in graph[pending.pop()]:
                if other not in carried:
                    carried[other] = signal
                    pending.append(other)

    def wire_of(tile, chip, track):
        row, column = divmod(tile, machine.columns)
        return "t", row, column * machine.tile_width + chip, track

    pads, per_tile = _pads(machine), machine.neuron.neurons
    for pad, channel in symbols.pads.items():
        flood(pads[pad], ("reference" if channel < 0 else channels[channel], None))
    for n in range(machine.neurons):
        flood(wire_of(n // per_tile, machine.synapse_chips, n % per_tile), (names.get(n, n), None))
    for before, after, code in filters:
        source, earlier = carried[before]
        assert earlier is None
        flood(after, (source, code))

    gains = defaultdict(float)
    decoded = machine.synapse.gains.decode(settings.weights)
    for tile, line, neuron in np.argwhere(decoded).tolist():
        chip, track = divmod(line, machine.synapse.lines)
        signal = carried[wire_of(tile, chip + (chip >= machine.synapse_chips), track)]
        n = tile * per_tile + neuron
        gains[names.get(n, n), *signal] += decoded[tile, line, neuron]
    return dict(gains)


def rounded(net, machine):
    """What `circuit` should give for a network whose weights are all within range."""
    total = defaultdict(float)
    for name, population in net.populations.items():
        for i, threshold in enumerate(population.threshold):
            total[(name, i), "reference", None] = -threshold / machine.reference
    taus = machine.switch.taus.tolist()
    for each in net.connections:
        code = each.tau and taus.index(min(taus, key=lambda tau: abs(tau - each.tau)))
        weights = each.weights.tocoo()
        for i, j, weight in zip(
            weights.row.tolist(), weights.col.tolist(), weights.data, strict=True
        ):
            total[(each.target.name, i), (each.source.name, j), code] += weight
    levels = sorted(set(machine.synapse.gains.table.tolist()))
    nearest = {
        gain: np.sign(gain) * min(levels, key=lambda level: abs(level - abs(gain)))
        for gain in set(total.values())
    }
    return {key: nearest[gain] for key, gain in total.items() if nearest[gain]}


def assert_is_the_network(config, net):
    """The bits hold the rounded network, floors included. It must need no relays."""
    machine = config.machine
    found, expected = circuit(config), rounded(net, machine)
    assert found.keys() == expected.keys()
    assert np.allclose([found[key] for key in expected], list(expected.values()), rtol=0)
    floors = machine.neuron.floors[config.settings().floors.astype(int)]
    for name, population in net.populations.items():
        tiles = np.array(config.symbols.populations[name]) // machine.neuron.neurons
        assert floors[tiles] == pytest.approx(population.floor, abs=machine.neuron.floor_step / 2)


def settle_feed_forward(config, inputs):
    """The steady outputs of a circuit without loops, as a function of a neuron's name."""
    machine, heard, volts = (
        config.machine,
        defaultdict(list),
        {"reference": config.machine.reference},
    )
    for (neuron, source, _), gain in circuit(config).items():
        heard[neuron].append((source, gain))
    for name, rows in inputs.items():
        volts |= {(name, i): column for i, column in enumerate(np.transpose(rows))}

    def output(neuron):
        if neuron not in volts:
            total = sum(gain * output(source) for source, gain in heard[neuron])
            volts[neuron] = np.clip(machine.neuron.slope * total, 0, machine.neuron.ceiling)
        return volts[neuron]

    return output
