"""The machine as a block."""

import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats
from neurotile.errors import ClippingWarning, ParameterError
from neurotile.machine.configuration import Configuration, require_configuration
from neurotile.sim.blocks.block import Block, Run, parameter
from neurotile.sim.blocks.ports import Port, Ports
from neurotile.sim.device import Converters, Device
from neurotile.sim.simulator import Simulator
from neurotile.sim.stimulus import Signal


@dataclass(frozen=True)
class MachineBlock(Block):
    """A configured machine. Its inputs and its populations are ports, in volts.

    Wires join it to other blocks directly, so the device's converters play no part.

    Parameters
    ----------
    config
        The result of `compile`, or of `Configuration.load`.
    mismatch
        This share must stay 0, since a machine's mismatch is part of its `device`.
    device, seed
        The flaws of the simulated chips (none by default), and the number that names one set of
        them.
    tolerance
        Volts of error that the solver may make, as for `simulate`.
    """

    config: Configuration
    _: KW_ONLY
    device: Device | None = None
    tolerance: float = parameter(4e-3, "V", low=1e-5, high=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_configuration(self.config)
        if self.mismatch:
            raise ParameterError("a machine's mismatch is part of its device; pass device=...")

    def ports(self) -> Ports:
        symbols = self.config.symbols
        return Ports(
            inputs={name: Port("V", size) for name, size in symbols.inputs.items()},
            states={name: Port("V", len(cells)) for name, cells in symbols.populations.items()},
        )

    def start(self, initial: Mapping[Any, ArrayLike] | None = None) -> Run:
        device = self.device.without(Converters) if isinstance(self.device, Device) else self.device
        options: dict[str, Any] = {"seed": self.seed, "tolerance": self.tolerance}
        return _MachineRun(Simulator(self.config, device=device, initial=initial, **options))


class _MachineRun:
    def __init__(self, simulator: Simulator) -> None:
        self._simulator, self._clipped = simulator, set[str]()
        populations = simulator.configuration.symbols.populations
        self._populations = {name: np.array(cells) for name, cells in populations.items()}

    def advance(self, times: Floats, inputs: Mapping[str, Signal]) -> dict[str, Floats]:
        simulator = self._simulator
        rows = [simulator.outputs]
        for end in times[1:].tolist():
            now = simulator.time
            given = {name: signal.window(now, end) for name, signal in inputs.items()}
            span = max(end - now, 0.0)
            trace = simulator.run(given, span, max(span, 1e-9), record=(), progress=False)
            for name in trace.clipped.keys() - self._clipped:
                self._clipped.add(name)
                warnings.warn(
                    f"neurons of {name} clipped at their ceiling, first near {end:g} s; "
                    "if that was not meant, lower their weights or inputs",
                    ClippingWarning,
                    stacklevel=3,
                )
            rows.append(simulator.outputs)
        table = np.array(rows)
        return {name: table[:, cells] for name, cells in self._populations.items()}
