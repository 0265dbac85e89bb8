"""Compiling for a measured machine, whose flaws the tests make up."""

from dataclasses import replace

import numpy as np
import pytest

import neurotile as nt
from neurotile.errors import CompileError, ParameterError
from neurotile.library import workloads
from neurotile.machine import SwitchChip
from neurotile.machine.calibration import Calibration, Defects
from neurotile.machine.netlist import FIRST_CHANNEL, VREF, trace_nets
from support.flood import assert_is_the_network
from support.simple import layer_network

SWITCHES = ("crosspoints", "north", "south", "east", "west")


def with_defects(machine, rng, **rates):
    none = Defects.none(machine)
    masks = {name: rng.random(getattr(none, name).shape) < rate for name, rate in rates.items()}
    return replace(Calibration.nominal(machine), defects=replace(none, **masks))


def mismatched(machine, rng):
    nominal = Calibration.nominal(machine)
    return replace(
        nominal,
        gains=nominal.gains * rng.normal(1, 0.1, (*nominal.gains_ok.shape, 1)),
        offsets=rng.normal(0, 0.1, machine.neurons),
        taus=rng.uniform(0.6, 1.6, nominal.taus.shape),
    )


def physical(config, calibration):
    """Rows of [bias, gain from each channel] for the neurons of `h`, on the measured machine."""
    settings, machine = config.settings(), config.machine
    netlist = trace_nets(settings, config.symbols)
    gains = np.take_along_axis(calibration.gains, settings.weights[..., None], 3)[..., 0]
    heard = np.eye(netlist.signals)[netlist.lines]
    rows = np.einsum("tln,tls->tns", gains, heard).reshape(machine.neurons, -1)
    rows[:, VREF] += calibration.offsets
    return rows[
        list(config.symbols.populations["h"]), VREF : FIRST_CHANNEL + config.symbols.channels
    ]


@pytest.mark.parametrize(
    ("seed", "dead", "stuck"), [(0, 0.02, 1e-3), (1, 0.02, 1e-3), (2, 0.1, 0.03)]
)
def test_a_half_full_prototype_compiles_around_defects(seed, dead, stuck):
    machine, net = nt.Machine.prototype(), workloads.grid(20)
    rates = dict.fromkeys((*SWITCHES, "filters", "lines"), stuck)
    calibration = with_defects(
        machine, np.random.default_rng(seed), neurons=dead, synapses=stuck / 8, **rates
    )
    config = nt.compile(net, calibration=calibration, seed=seed)
    assert_is_the_network(config, net)
    settings, defects = config.settings(), calibration.defects
    for name in SWITCHES:
        assert not (getattr(settings, name) & getattr(defects, name)).any()
    assert not (settings.filter_on & defects.filters).any()
    assert not settings.weights[defects.synapses | defects.lines[..., None]].any()
    assert not defects.neurons[list(config.symbols.populations["sheet"])].any()


def test_a_flawed_machine_spreads_a_design_over_its_spare_rows_too():
    """Packed closely, this sheet needs more tracks than there are."""
    machine, net = nt.Machine(12, 2, switch=SwitchChip(tracks=6, filters=6)), workloads.grid(10)
    calibration = with_defects(machine, np.random.default_rng(0), neurons=0.01)
    config = nt.compile(net, calibration=calibration)
    assert_is_the_network(config, net)
    assert calibration.defects.neurons.any()
    assert not calibration.defects.neurons[list(config.symbols.populations["sheet"])].any()


def test_measured_gains_and_offsets_choose_the_words():
    rng, machine = np.random.default_rng(0), nt.Machine(2, 1)
    calibration = mismatched(machine, rng)
    weights = rng.uniform(0.05, 0.8, (24, 10)) * rng.choice([-1, 1], (24, 10))
    threshold = rng.uniform(0.1, 0.5, 24) * (np.arange(24) % 2)
    net, wanted = (
        layer_network(weights, threshold=threshold),
        np.column_stack([-threshold, weights]),
    )

    def error(config):
        return physical(config, calibration) - wanted

    blind = error(nt.compile(net, machine)).std()
    errors = []
    for combine in (1, 2, 3):
        config = nt.compile(net, calibration=calibration, combine=combine)
        errors.append(error(config).std())
        for name, part in (("weights", error(config)[:, 1:]), ("thresholds", error(config)[:, 0])):
            assert config.report.rounding[name].worst == pytest.approx(np.abs(part).max(), abs=1e-6)
    assert errors[0] < blind / 1.7
    assert errors[1] < blind / 10
    assert errors[2] <= errors[1]


def test_relays_are_trimmed_too():
    rng, machine = np.random.default_rng(1), nt.Machine(3, 2)
    calibration = replace(Calibration.nominal(machine), offsets=rng.choice([-0.125, 0.25], 96))
    net = layer_network(rng.choice([-0.125, 0.0625], (2, 100)))
    for relays in ("safe", "pairs"):
        config = nt.compile(net, calibration=calibration, relays=relays)
        settings = config.settings()
        on_reference = trace_nets(settings, config.symbols).lines[..., None] == VREF
        bias = (machine.synapse.gains.decode(settings.weights) * on_reference).sum(axis=1).ravel()
        used = settings.weights.any(axis=1).ravel()
        assert used.sum() == config.report.resources["neurons"].used > 2
        assert bias[used] == pytest.approx(-calibration.offsets[used])


def test_measured_ratios_choose_the_time_constants():
    machine = nt.Machine(1, 1)
    calibration = mismatched(machine, np.random.default_rng(2))
    config = nt.compile(layer_network(np.ones((1, 20)), tau=0.03), calibration=calibration)
    on = config.settings().filter_on
    errors = np.abs(np.outer(calibration.taus[on], machine.switch.taus) - 0.03)
    assert (config.settings().filter_tau[on] == errors.argmin(axis=1)).all()
    assert config.report.rounding["time constants"].worst == pytest.approx(errors.min(axis=1).max())


def test_failed_measurements_count_as_nominal():
    nominal = Calibration.nominal(nt.Machine(1, 1))
    failed = {}
    for name in ("gains", "offsets", "taus"):
        failed |= {
            name: getattr(nominal, name) * np.nan,
            f"{name}_ok": ~getattr(nominal, f"{name}_ok"),
        }
    net = layer_network([[0.3, -2]], tau=0.02, threshold=1)
    assert_is_the_network(nt.compile(net, calibration=replace(nominal, **failed)), net)


def test_refusals():
    nominal, net = Calibration.nominal(nt.Machine(1, 1)), layer_network(np.ones((16, 1)))
    with pytest.raises(ParameterError, match=r"of Machine\(rows=1.*not of Machine\(rows=2"):
        nt.compile(net, nt.Machine(2, 1), calibration=nominal)
    with pytest.raises(ParameterError, match=r"offsets must have shape \(16,\)"):
        replace(nominal, offsets=np.zeros(3))
    with pytest.raises(ParameterError, match="taus must be finite and above 0"):
        replace(nominal, taus=-nominal.taus)
    one_dead = replace(nominal.defects, neurons=np.arange(16) == 3)
    with pytest.raises(CompileError, match=r"needs 16 neurons.* has 15 that work"):
        nt.compile(net, calibration=replace(nominal, defects=one_dead))


def test_spare_synapses_give_way_when_a_tile_has_too_few_lines():
    weights = np.random.default_rng(0).choice([-0.125, 1 / 32, 0.25], (16, 48))
    net = nt.Network()
    net.connect(net.input("x", 48), net.population("h", 16), weights)
    config = nt.compile(net, calibration=Calibration.nominal(nt.Machine(2, 2)), combine=2)
    assert config.report.resources["relays"][0] == 0
    assert nt.settle(config, {"x": 0.5})["h"] == pytest.approx(weights.sum(axis=1) / 2)


def test_combined_synapses_do_not_cancel_each_other():
    weights = np.linspace(0.1, 9, 160)[:, None]
    net = nt.Network()
    net.connect(net.input("x", 1), net.population("h", 160), weights)
    config = nt.compile(net, combine=3)
    gains = config.machine.synapse.gains.decode(config.settings().weights)
    assert (np.abs(gains).sum(axis=1) <= 3 * gains.sum(axis=1) + 1e-9).all()
