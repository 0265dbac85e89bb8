"""Pulses that are shorter than a solver's steps, against closed forms."""

import numpy as np
import pytest

import neurotile as nt

pytestmark = pytest.mark.filterwarnings("error", "default::pytest.PytestUnraisableExceptionWarning")


@pytest.mark.parametrize(
    ("pulse", "doses"),
    [
        ("50*(step(t - 5.03) - step(t - 5.05))", [5.04]),
        ("exp(-((t - 5.04)/0.005)**2)/0.005/sqrt(pi)", [5.04]),
        ("20*step(0.05 - (t - 10*floor(t/10)))", [0.025, 10.025]),
    ],
)
def test_a_brief_dose_in_an_equation_is_scaled_for(pulse, doses):
    program = nt.import_ode({"x": f"{pulse} - x/10"}, initial={"x": 1}, duration=20)
    left = np.exp(-(20 - np.r_[0, doses]) / 10).sum()
    assert program.horizon == np.inf
    assert program.solve()["x"][-1] == pytest.approx(left, abs=0.03)  # a dose leaves 0.13 or more
    assert program.reference(sample=2)["x"][-1] == pytest.approx(left, rel=1e-4)


def test_the_reference_sees_an_input_pulse_between_two_samples():
    program = nt.import_ode({"x": "u - x/10"}, inputs={"u": (0, 1)}, duration=20)
    pulse = {"u": ([0, 5.2, 5.2, 5.5, 5.5], [0, 0, 1, 1, 0])}
    left = 10 * (np.exp(-1.45) - np.exp(-1.48))
    assert program.reference(pulse, sample=2)["x"][-1] == pytest.approx(left, rel=1e-4)
