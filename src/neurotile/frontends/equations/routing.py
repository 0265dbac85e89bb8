"""Places and routes every synapse of a design once, so that its words can change afterwards."""

from dataclasses import replace

import numpy as np

from neurotile._checks.arrays import Ints
from neurotile.compiler import compile
from neurotile.errors import ParameterError
from neurotile.frontends.equations.design import HOLD, Design
from neurotile.learn.synapses import Synapses, gains_of
from neurotile.library.analog.codes import Codes
from neurotile.machine import Calibration, Configuration, Machine
from neurotile.machine.netlist import trace_nets


class Routes:
    """A design on one machine: by default, the smallest. It avoids a calibration's defects."""

    def __init__(
        self, design: Design, machine: Machine | None, calibration: Calibration | None = None
    ) -> None:
        self.design, self.calibration, patch = design, calibration, design.patch
        count, code = len(patch.synapses), patch.machine.synapse.gains
        plain = patch.macro(np.full(count, code.levels[1]))
        # The filters keep their codes: the design allows for their measured time constants.
        unit_taus = calibration and replace(calibration, taus=np.ones_like(calibration.taus))
        self._routed = compile(plain, machine, calibration=unit_taus)
        self.machine, self._settings = self._routed.machine, self._routed.settings()
        # Gains that rise with the synapses' numbers show the order in which a network lists them.
        numbered = gains_of(
            patch.macro(np.arange(1, count + 1) / count * code.levels[1]), patch.machine
        )
        self._places = Synapses(self._routed, plain).places[numbered.argsort()]
        self._settings.weights[...] = 0

    def on(self, machine: Machine) -> "Routes":
        """These routes, or new ones if `machine` is another with the same cells."""
        if machine == self.machine:
            return self
        cells = [
            (m.neuron, m.synapse.gains, m.reference, *m.switch.taus)
            for m in (machine, self.machine)
        ]
        if self.calibration or cells[0] != cells[1]:
            raise ParameterError(
                f"this program is for {self.machine!r}, but the driver has {machine!r}; import it "
                "with machine=driver.machine, or with that machine's calibration"
            )
        return Routes(self.design, machine)

    def codes(self) -> Codes:
        """The words for these places: from their measurements, where there is a calibration."""
        patch, measured = self.design.patch, self.calibration
        codes = patch.codes()
        if measured:
            slope, symbols = self.machine.neuron.slope, self._routed.symbols
            codes.table[:] = slope * measured.gains.reshape(-1, codes.table.shape[1])[self._places]
            for name, neurons in symbols.populations.items():
                codes.offsets[np.equal(patch.names, name)] = slope * measured.offsets[[*neurons]]
            netlist, filtered = trace_nets(self._settings, symbols), codes.taus > 0
            heard = netlist.lines.flat[self._places[filtered] // self.machine.neuron.neurons]
            sites = netlist.filter_sites[heard - netlist.first_filter]
            codes.taus[filtered] *= measured.taus.flat[sites]
            patch.program(codes)
        return codes

    def configuration(self, words: Ints, *, held: bool = False) -> Configuration:
        """The bits with some words. Only if it is to be `held` does it have the input for that."""
        self._settings.weights.flat[self._places] = words
        symbols = self._routed.symbols
        if not held:
            inputs = {name: size for name, size in symbols.inputs.items() if name != HOLD}
            pads = {pad: k for pad, k in symbols.pads.items() if k < sum(inputs.values())}
            symbols = replace(symbols, inputs=inputs, pads=pads)
        return Configuration(self.machine, self._settings.to_bits(), symbols)
