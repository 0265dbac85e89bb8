"""Programs on flawed chips, against SciPy."""

import warnings

import pytest

import neurotile as nt
from neurotile.errors import AccuracyWarning, ClippingWarning, ParameterError
from neurotile.sim.device import Faults
from support.systems import LORENZ, STANDARD, lorenz_figures

TYPICAL = nt.Device.typical()


def test_tuning_mends_typical_chips():
    case, seed = STANDARD["pendulum"], 1
    program = case.program()
    bits = program.configuration.bits
    with warnings.catch_warnings(action="ignore", category=ClippingWarning):
        assert case.error(program, device=TYPICAL, seed=seed) > 0.05
    with nt.connect(nt.Machine(2, 2), device=TYPICAL, seed=seed) as driver:
        tuned = program.tune(driver)
        assert driver.read_back() == tuned.configuration
    assert case.error(tuned, device=TYPICAL, seed=seed) < 0.02
    assert tuned.error < 0.02
    assert program.configuration.bits == bits


def test_lorenz_lives_on_tuned_chips():
    tuned = LORENZ.program().tune(device=TYPICAL, seed=5)
    with pytest.warns(AccuracyWarning, match="chaos"):
        result = tuned.solve(duration=40, sample=0.02, device=TYPICAL, seed=5)
    spread, switches = lorenz_figures(result)
    assert spread < 0.1
    assert switches >= 3


def test_a_calibration_carries_a_program_past_bad_and_broken_parts():
    case = STANDARD["damped oscillator"]
    device = TYPICAL + nt.Mismatch.level(0.1) + Faults(dead_neurons=0.25)
    with nt.connect(nt.Machine(2, 1), device=device, seed=1) as driver:
        with pytest.warns(nt.NeurotileWarning, match="still off .* calibration"):
            case.program().tune(driver)
        program = case.program(calibration=nt.calibrate(driver))
        assert case.error(program, driver=driver) < 0.03
        assert case.error(program.tune(driver), driver=driver) < 0.005
    with nt.connect(nt.Machine(2, 2)) as other:
        with pytest.raises(ParameterError, match="but the driver has"):
            program.tune(other)
        with pytest.raises(ParameterError, match="leave out device"):
            program.solve(driver=other, device=device)
