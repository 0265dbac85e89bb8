"""Linear systems in real time, against `scipy.signal.lsim`."""

import control
import numpy as np
import pytest
from scipy import signal

import neurotile as nt
from neurotile.errors import ClippingWarning
from support.systems import OMEGA, Filter, sines, step, worst_share

pytestmark = pytest.mark.filterwarnings("error", "default::pytest.PytestUnraisableExceptionWarning")
T = np.linspace(0, 1, 1001)


@pytest.mark.parametrize(
    "case",
    [
        Filter(signal.butter(3, OMEGA, "high", analog=True), 0.5, (step, sines(3, 17))),
        Filter(([1, 0, 314**2], [1, 157, 314**2]), 0.2, (sines(20, 50, 90),)),
        Filter(signal.butter(4, 10 * OMEGA, analog=True, output="zpk"), 0.06, (step,)),
        Filter(signal.lti([], [-30] * 5, 30**5), 0.6, (step,)),
        Filter(([1], [10, 1]), 50, (step,)),
        Filter(([1, 3], [1, 0, 0]), 2, (step, sines(1)), {"duration": 2}),
        Filter(([-2], [1]), 1, (sines(2),)),
    ],
    ids=["high-pass", "notch", "100 Hz", "repeated poles", "slow", "two integrators", "a gain"],
)
def test_filters_follow_scipy(case):
    program = case.program()
    assert program.speed == 1
    assert case.error(program) < 0.005


def test_several_inputs_and_outputs_from_python_control():
    system = control.tf([[[9], [20]], [[1, 0], [300]]], [[[1, 9], [1, 20]], [[1, 9], [1, 8, 400]]])
    u = np.c_[np.sin(9 * T), 3 * np.cos(20 * T)]
    found = nt.import_lti(system, amplitude=[1, 3]).solve({"u": (T, u)}, 1, 1e-3)["y"]
    parts = [
        [signal.lsim((system.num[i][j], system.den[i][j]), u[:, j], T)[1] for j in range(2)]
        for i in range(2)
    ]
    assert worst_share(found, np.sum(parts, axis=1).T) < 0.005


def test_what_cannot_be_excited_takes_no_integrator():
    program = nt.import_lti(control.ss(np.diag([-9.0, -5]), [[9], [0]], [[1, 1]], 0))
    assert "1 integrator " in str(program)
    assert worst_share(program.solve({"u": 1}, 1, 1e-3)["y"], 1 - np.exp(-9 * T)) < 0.002


def test_the_worst_input_within_the_amplitude_stays_in_range():
    system, t = signal.lti([OMEGA / 5, 0], [1, OMEGA / 5, OMEGA**2]), np.linspace(0, 1, 4001)
    u = 50 * np.sign(signal.impulse(system, T=t)[1][::-1])
    program = nt.import_lti(system, amplitude=50)
    found = program.solve({"u": (t, u)}, 1, t[1])["y"]
    assert worst_share(found, signal.lsim(system, u, t)[1]) < 0.005
    with pytest.warns(ClippingWarning, match="the input u"):
        program.solve({"u": 60})


def test_an_integrator_without_a_duration_says_what_it_has_room_for():
    with pytest.warns(nt.NeurotileWarning, match="does not decay.* 5 s; give the duration"):
        program = nt.import_lti(([1], [1, 0]), amplitude=100)
    assert program.solve({"u": 100})["y"][-1] == pytest.approx(500, rel=0.002)


def test_slow_motion_holds_what_is_too_fast():
    with pytest.raises(nt.NeurotileError, match=r"pole at 1592 Hz is too fast.*speed=0\.0\d"):
        nt.import_lti(([1e4], [1, 1e4]))
    result = nt.import_lti(([1e4], [1, 1e4]), speed=0.01).solve({"u": 1}, 5e-4)
    assert worst_share(result["y"], 1 - np.exp(-1e4 * result.t)) < 0.002


@pytest.mark.parametrize(
    ("system", "message"),
    [
        (([1], [1, -1]), "blows up: the pole at 1 rad/s"),
        (signal.butter(2, 0.2), "analog=True if it is a digital filter"),
        (signal.butter(4, 60, analog=True, output="sos"), 'output="zpk"'),
        (([1, 0], [1]), "1 zero.* add a pole"),
        (signal.dlti([1], [1, 0.5]), "discrete time"),
        (([1], [0]), "the denominator is 0"),
        (([1], [1, np.nan]), "holds nan"),
        (([], [-1 + 1j], 1), "no conjugate"),
        ((np.eye(2), np.ones((3, 1)), np.ones((1, 2)), 0), "have the shapes"),
        ("1/(s + 1)", "must be a SciPy or python-control system"),
        (([1], [1e6, 1]), "too slow"),
    ],
)
def test_refusals(system, message):
    with pytest.raises(nt.NeurotileError, match=message):
        nt.import_lti(system)
