"""The driver's ADC gives the readings that a simulation does, to the last code."""

import numpy as np
import pytest

from neurotile import Machine
from neurotile.sim.device import Converters
from neurotile.sim.device.converters import ConverterPair


@pytest.mark.parametrize("effect", [None, Converters(adc_inl=2.0, settling=1e-6)])
def test_both_forms_of_the_adc_agree_even_halfway_between_codes(effect):
    machine = Machine(1, 1)
    pair, volts = ConverterPair(machine, effect), np.arange(-10, 8400) * machine.adc.step / 2
    previous = np.random.default_rng(0).permutation(len(volts))
    expected = np.empty((1, len(volts)))
    pair.read_out(volts[None], previous, 2e-6, expected)
    codes = pair.adc(volts, volts[previous], 2e-6)
    np.testing.assert_array_equal(machine.adc.decode(codes), expected[0])
