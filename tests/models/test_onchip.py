from functools import partial

import numpy as np
import pytest
from sklearn.datasets import load_iris, make_moons

import neurotile as nt
from neurotile.errors import ParameterError
from neurotile.host import connect
from neurotile.models import CascadeSVC, NewscastEM
from neurotile.models.experiments import machine
from neurotile.models.onchip import (
    ChipReadout,
    Consensus,
    MixtureCircuit,
    SVMCircuit,
    Transcriber,
    read_sensors,
)
from neurotile.sim import Sound
from neurotile.sim.device import Mismatch

IRIS, SPECIES = load_iris(return_X_y=True)
IDEAL, TYPICAL = nt.Device.ideal(), nt.Device.typical()


@pytest.mark.parametrize(
    "make",
    [
        lambda: machine.svm("linear"),
        pytest.param(lambda: machine.svm("rbf"), marks=pytest.mark.long),
        machine.readout,
        machine.consensus,
        machine.mixture,
    ],
    ids=["linear", "rbf", "readout", "consensus", "mixture"],
)
def test_an_application_is_within_two_points_of_software(make):
    task = make()
    assert task.software > 65
    assert task.on_chips(IDEAL, 0) == pytest.approx(task.software, abs=2)


def test_glides_become_strings_that_the_automaton_tells_apart():
    rng, words = np.random.default_rng(0), []
    for take in range(8):
        for label, ends in {"up": (300, 2500), "down": (2500, 300), "low": (300, 500)}.items():
            sound = Sound.sweep(
                *(rng.uniform(0.9, 1.1, 2) * ends), rng.uniform(0.3, 0.4), rate=8000
            )
            words.append(machine.Word(Transcriber.hear(sound), label, take < 3))
    task = machine.speech(words)
    assert task.software == task.on_chips(IDEAL, 0) == 100


def test_spoken_digits_get_the_symbols_of_software(data):
    files = sorted(data("fsdd").glob("*_10.wav"))
    recordings = [Transcriber.hear(Sound.load(file)) for file in files]
    circuit = Transcriber(recordings)
    found, exact = circuit.transcribe(recordings), circuit.reference(recordings)
    assert list(map(len, found)) == list(map(len, recordings))
    assert len(set("".join(found))) > 50
    assert np.mean(np.array(list("".join(found))) == list("".join(exact))) > 0.95


@pytest.mark.parametrize(("kernel", "error"), [("linear", 0.05), ("rbf", 0.25)])
def test_decision_neurons_follow_the_decision_function(kernel, error):
    X = IRIS * [1, 10, 1, 0.1] + 100 if kernel == "linear" else IRIS
    model = CascadeSVC(kernel=kernel, gamma=0.5, decision_function_shape="ovo").fit(X, SPECIES)
    circuit, exact = SVMCircuit(model, X), model.decision_function(X)
    near = np.abs(exact) < 1.5
    assert np.abs(circuit.decision_function(X) - exact)[near].max() < error
    assert np.abs(circuit.decision_function(X, device=TYPICAL) - exact)[near].max() > error


def test_a_circuit_keeps_the_sign_and_the_classes_of_the_model_that_it_was_made_from():
    model = CascadeSVC(kernel="linear").fit(IRIS[50:], SPECIES[50:])
    circuit, exact = SVMCircuit(model, IRIS[50:]), model.decision_function(IRIS[50:])
    model.fit(IRIS[:100, :2], SPECIES[:100])
    near = np.abs(exact) < 1.5
    np.testing.assert_allclose(circuit.decision_function(IRIS[50:])[near], exact[near], atol=0.1)
    assert circuit.predict(IRIS[[50, 100]]).tolist() == [1, 2]


def test_a_read_out_is_written_as_synapse_codes_and_suits_its_own_chips():
    X, y = make_moons(300, noise=0.1, random_state=0)
    circuit, rough = ChipReadout(X, 2, features=30), nt.Device(Mismatch.level(0.15))
    with connect(circuit.configuration, device=rough, seed=1) as driver:
        with pytest.raises(nt.NeurotileError, match="not fitted"):
            circuit.predict(X, driver=driver)
        circuit.fit(X[:200], y[:200], driver=driver, model=CascadeSVC(C=10))
        own, written = (
            np.mean(circuit.predict(X[200:], driver=driver) == y[200:]),
            driver.read_back(),
        )
    settings = written.settings()
    assert (settings.weights != circuit.configuration.settings().weights).sum() > 10
    settings.weights = circuit.configuration.settings().weights
    assert settings.to_bits() == circuit.configuration.bits
    others = []
    for seed in range(2, 6):
        with connect(written, device=rough, seed=seed) as driver:
            others.append(np.mean(circuit.predict(X[200:], driver=driver) == y[200:]))
    assert own >= 0.95 > 0.9 > np.mean(others)


@pytest.mark.parametrize("nodes", [2, 3, 20])
def test_consensus_finds_the_mean_and_calibration_undoes_drift(nodes):
    circuit, values = Consensus(nodes), np.random.default_rng(0).uniform(-5, 5, nodes)

    def error(**options):
        return np.abs(circuit.average(values, **options) - values.mean()).max() / np.ptp(values)

    assert error(calibrate=False) < 0.004
    assert error(device=TYPICAL) < min(0.02, error(device=TYPICAL, calibrate=False))
    np.testing.assert_array_equal(circuit.average(np.full(nodes, 7)), 7)


def test_each_sensor_chip_has_its_own_error():
    ideal, owners = read_sensors(IRIS, 5)
    assert np.abs(ideal - IRIS).max() < 0.002
    errors = read_sensors(IRIS, 5, device=TYPICAL)[0] - IRIS
    assert 0.01 < np.std([errors[owners == chip, 2].mean() for chip in range(5)]) < 0.3


def test_one_cell_wins_and_it_is_the_likeliest_component():
    model = NewscastEM(3, random_state=0).fit(IRIS)
    circuit, clear = MixtureCircuit(model, IRIS), model.predict_proba(IRIS).max(axis=1) > 0.9
    np.testing.assert_array_equal(circuit.predict(IRIS[clear]), model.predict(IRIS[clear]))
    with connect(circuit.configuration) as driver:
        cells = driver.measure(circuit._encoder(IRIS[clear]), 0.1, discharge=True)["winner.y"]
    assert ((cells > 0.01).sum(axis=1) == 1).all()


def test_refusals():
    line = CascadeSVC(kernel="linear").fit(IRIS, SPECIES)
    readout = ChipReadout(IRIS, 2, features=4)
    fit = partial(readout.fit, IRIS, SPECIES)
    for call, message in [
        (lambda: SVMCircuit(CascadeSVC(kernel="poly"), IRIS), "'linear' or 'rbf'"),
        (lambda: SVMCircuit(line, IRIS[:, :3]), "4 columns, not 3"),
        (lambda: SVMCircuit(line, IRIS).predict([[np.nan] * 4]), "NaN"),
        (lambda: SVMCircuit(CascadeSVC(gamma=50).fit(IRIS, SPECIES), IRIS), "needs a bias"),
        (lambda: MixtureCircuit(line, IRIS), "NewscastEM"),
        (lambda: fit(driver=connect(readout.configuration)), "classes=3"),
        (lambda: fit(driver=connect(Consensus(2).configuration)), "a driver for"),
        (lambda: Consensus(3).average([1, 2]), "each of the 3 nodes"),
        (lambda: Transcriber([Sound.sweep(300, 400, 0.1)]), "Transcriber.hear"),
        (lambda: Transcriber(3), "a list of recordings"),
        (lambda: Transcriber([np.ones((9, 4))]), "the recordings hold 9"),
    ]:
        with pytest.raises(ParameterError, match=message):
            call()
