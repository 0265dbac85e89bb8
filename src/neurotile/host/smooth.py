"""The simulator with signal generators on its pads, for work that waits on every run.

A board plays a moving input as thousands of DAC steps, and the solver must stop at each. Here
`Driver.record` hands over the whole waveform instead, so that it is as quick as `simulate`, and
gives the same trace.
"""

from neurotile.host.analog import SolvedAnalog
from neurotile.host.behavioural import BehaviouralBackend
from neurotile.machine import Configuration, Machine
from neurotile.sim import Device, Trace
from neurotile.sim.clipping import warn_of
from neurotile.sim.probes import Record
from neurotile.sim.stimulus import Waveform


class SmoothBackend(BehaviouralBackend):
    """Each `configure` starts the same noise again, so that two runs differ only by their bits."""

    _analog: SolvedAnalog

    def __init__(self, machine: Machine, device: Device, seed: int) -> None:
        super().__init__(machine, device, seed)
        self._chips = machine, device, seed

    def configure(self, config: Configuration) -> None:
        """Load a configuration into chips at rest."""
        (analog := SolvedAnalog(*self._chips)).load(config)
        self._analog, self._config = analog, config

    def follow(self, inputs: Waveform, duration: float, sample: float, record: Record) -> Trace:
        """Run under some inputs, whose times are seconds from now."""
        simulator = self._analog.solver
        later = Waveform(simulator.time + inputs.times, inputs.values)
        signals = later.by_input(simulator.configuration.symbols.inputs)
        trace = simulator.run(signals, duration, sample, record=record, progress=lambda _: None)
        warn_of(simulator.configuration, trace.clipped)
        return trace
