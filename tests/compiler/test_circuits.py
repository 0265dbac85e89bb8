"""The circuit in the bits is the rounded network, on any machine."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import neurotile as nt
from neurotile.compiler.assemble import assemble, name_places, symbols_of
from neurotile.compiler.check import check
from neurotile.compiler.fit import Fitter
from neurotile.compiler.lower import lower
from neurotile.compiler.pins import FREE
from neurotile.errors import ConfigurationError
from neurotile.library import workloads
from neurotile.machine import GainCode, NeuronChip, SwitchChip, SynapseChip
from support.flood import assert_is_the_network, circuit
from support.simple import layer_network

PROTOTYPE = nt.Machine.prototype()
VARIANTS = [
    None,
    nt.Machine(3, 3),
    nt.Machine(1, 9, reference=2.5),
    nt.Machine(9, 1, synapse=SynapseChip(gains=GainCode.sum())),
    nt.Machine(3, 2, synapse_chips=2, line_modules=1),
    nt.Machine(3, 3, switch=SwitchChip(tracks=20, filters=20, tau_bits=1)),
    nt.Machine(3, 3, switch=SwitchChip(tracks=48, filters=5, tau_bits=6)),
    nt.Machine(4, 4, neuron=NeuronChip(neurons=5, slope=2), synapse=SynapseChip(lines=27)),
    nt.Machine(3, 3, synapse=SynapseChip(gains=GainCode.from_table([0.1, 0.3, 1, 4, 9]))),
]


def random_network(seed, *, taus=(None, 5e-3, 0.02, 0.5)):
    rng = np.random.default_rng(seed)
    net = nt.Network()
    sources = [net.input(f"x{i}", int(rng.integers(1, 6))) for i in range(rng.integers(3))]
    targets = []
    for i in range(rng.integers(1, 4)):
        size = int(rng.integers(1, 13))
        threshold = rng.uniform(-3, 3, size) * rng.integers(2, size=size)
        floor = rng.choice([0, 0, 0.3, 1], rng.choice([1, size]))
        targets.append(
            net.population(f"h{i}", size, threshold=threshold, floor=floor + 0 * threshold)
        )
    for _ in range(rng.integers(6)):
        source, target = rng.choice(sources + targets), rng.choice(targets)
        shape = target.size, source.size
        weights = rng.uniform(-1.5, 1.5, shape) * (rng.random(shape) < rng.random())
        net.connect(source, target, weights, tau=rng.choice(taus))
    return net


@pytest.mark.filterwarnings("ignore:weights were rounded to zero")
@settings(max_examples=80)
@given(st.integers(0, 1 << 30), st.sampled_from(VARIANTS), st.integers(0, 9))
def test_the_bits_hold_the_rounded_network(which, machine, seed):
    net = random_network(which)
    config = nt.compile(net, machine, seed=seed)
    assert machine in (None, config.machine)
    assert_is_the_network(config, net)


@pytest.mark.filterwarnings("ignore:weights were rounded to zero")
def test_a_machine_without_filters_takes_direct_networks():
    for seed in range(4):
        net = random_network(seed, taus=[None])
        assert_is_the_network(nt.compile(net, nt.Machine(2, 2, switch=SwitchChip(filters=0))), net)


def test_the_smallest_machine_of_all():
    one = nt.Machine(
        1,
        1,
        neuron=NeuronChip(neurons=1),
        synapse=SynapseChip(lines=1),
        switch=SwitchChip(tracks=1, filters=1),
    )
    net = layer_network([[2.0]], tau=0.1, threshold=1)
    assert_is_the_network(nt.compile(net, one), net)


@pytest.mark.parametrize("machine", [None, nt.Machine(2, 2)])
def test_dense63_fills_four_tiles(machine):
    net = workloads.dense63()
    for seed in range(5):
        config = nt.compile(net, machine, seed=seed)
        assert config.machine.tiles == 4
    assert_is_the_network(config, net)


def test_columns800_uses_every_synapse_of_the_prototype():
    net = workloads.columns800()
    for seed in range(2):
        config = nt.compile(net, PROTOTYPE, seed=seed)
    assert config.report.resources["synapses"] == (51_200, 51_200)
    assert_is_the_network(config, net)


@pytest.mark.parametrize("shuffle", [False, True])
def test_ring800_fits_the_prototype(shuffle):
    net = workloads.ring800(shuffle)
    for seed in range(3):
        config = nt.compile(net, PROTOTYPE, seed=seed)
    assert_is_the_network(config, net)


def test_a_shuffled_sheet_packs_into_nearly_square_patches():
    order = np.random.default_rng(0).permutation(1600)
    sheet = next(c for c in workloads.grid(40).connections if c.tau).weights
    net = nt.Network()
    net.connect(net.population("h", 1600), "h", sheet[order][:, order], tau=5e-3)
    config = nt.compile(net)
    assert config.machine.tiles <= 125
    # A 4 × 4 patch hears 36 lines, and a 2 × 8 strip 40.
    assert config.report.resources["lines"].used <= 38 * 100
    assert_is_the_network(config, net)


@pytest.mark.parametrize(("size", "tiles"), [(1, 1), (16, 1), (17, 2), (48, 3), (80, 5)])
def test_a_small_network_gets_the_fewest_tiles(size, tiles):
    assert nt.compile(layer_network(np.ones((size, 3)), threshold=1)).machine.tiles == tiles


def test_a_network_without_synapses():
    net = nt.Network()
    net.input("unused", 2)
    net.population("h", 300)
    config = nt.compile(net)
    assert circuit(config) == {}
    assert config.symbols.inputs == {"unused": 2}
    assert len(set(config.symbols.populations["h"])) == 300


def test_the_machine_grows_to_supply_filters_and_pads():
    filtered = layer_network(np.ones((1, 64)), tau=0.1)
    assert nt.compile(filtered).machine.tiles == 2
    wide = layer_network(np.kron(np.eye(60), np.ones(60)))
    assert_is_the_network(nt.compile(wide), wide)


def test_the_same_seed_gives_the_same_bits():
    # With no structure to follow, the result is left to chance.
    net = layer_network(np.random.default_rng(0).random((100, 200)) < 0.03)
    first, again, other = (nt.compile(net, PROTOTYPE, seed=seed) for seed in (1, 1, 2))
    assert first == again
    assert first.bits != other.bits


def test_a_compiled_configuration_saves_like_any_other(tmp_path):
    config = nt.compile(layer_network([[1, 2]]))
    config.save(tmp_path / "net.ntc")
    assert nt.Configuration.load(tmp_path / "net.ntc") == config


@pytest.fixture(scope="module")
def fitted():
    machine, net = nt.Machine(1, 2), layer_network(np.full((20, 2), 0.5), tau=0.02, threshold=1)
    net.connect("h", "h", np.roll(np.eye(20), 1, axis=0))
    lowered = lower(net, machine, 1)
    fit = Fitter(lowered.design, 0, None, FREE, partial(name_places, lowered)).on(machine)
    config = nt.Configuration(machine, assemble(fit).to_bits(), symbols_of(fit, lowered))
    check(config, lowered.design, fit.places)
    return config, lowered.design, fit.places


@pytest.mark.parametrize(
    "field", ["crosspoints", "north", "south", "east", "filter_on", "filter_tau", "weights"]
)
def test_the_check_catches_any_setting_that_is_changed(fitted, field):
    config, design, places = fitted
    used = np.flatnonzero(getattr(config.settings(), field))
    assert len(used)
    for at in used:
        changed = config.settings()
        getattr(changed, field).flat[at] ^= True
        with pytest.raises(ConfigurationError):
            check(config.with_settings(changed), design, places)


def test_the_check_catches_shorts_floors_gains_and_wrong_pads(fitted):
    config, design, places = fitted
    shorted, raised = config.settings(), config.settings()
    shorted.crosspoints[0] = True
    raised.floors[0] = 3
    uneven = replace(design.synapses, word=design.synapses.word + (design.synapses.source == 1))
    for faulty, expected, words in (
        (config.with_settings(shorted), design, "short circuit"),
        (config.with_settings(raised), design, "wrong floor"),
        (config, replace(design, synapses=uneven), "gain that is off"),
        (
            replace(
                config, symbols=replace(config.symbols, pads=dict.fromkeys(config.symbols.pads, 0))
            ),
            design,
            "off",
        ),
    ):
        with pytest.raises(ConfigurationError, match=words):
            check(faulty, expected, places)
