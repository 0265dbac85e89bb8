"""What a model asks of the machine for some rows, configuration by configuration, for `cost`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Floats
from neurotile.errors import ParameterError
from neurotile.frontends.trained.layout import Layout
from neurotile.frontends.trained.model import ImportedModel
from neurotile.frontends.trained.samples import Rows, rows_for
from neurotile.host import Driver
from neurotile.host.steady import SteadyBackend
from neurotile.library.layers.wiring import OUTPUT
from neurotile.machine import Configuration
from neurotile.sim import Device
from neurotile.sim.probes import Record

_KEPT = 16  # rows of volts, of each measurement


@dataclass
class Use:
    """A configuration that is held for so many `settlings`, with some typical rows of volts."""

    config: Configuration
    record: Record
    volts: Floats
    settlings: int


class _Noting(Driver):
    def __init__(self, backend: SteadyBackend) -> None:
        super().__init__(backend)
        self.uses: list[Use] = []

    def measure(
        self, inputs: Mapping[Any, ArrayLike], wait: float, *, record: Record = None, **options: Any
    ) -> dict[str, Floats]:
        (volts,) = map(np.asarray, inputs.values())
        if not self.uses or self.uses[-1].config is not self.configuration:
            self.uses.append(Use(self.configuration, record, volts[:0], 0))
        use = self.uses[-1]
        use.settlings += len(volts)
        use.volts = _some(volts) if len(volts) >= len(use.volts) else use.volts
        return super().measure(inputs, wait, record=record, **options)


def uses(model: ImportedModel, x: Rows) -> list[Use]:
    """In order, as one call of `predict` makes them on ideal chips."""
    form, config = model._form, model.configuration
    if not len(rows := rows_for(model._graph, "inputs", x)):
        raise ParameterError("inputs has no rows; give at least one example")
    if isinstance(form, Layout):
        volts = form.inputs.to_volts(_some(rows)).clip(0, config.machine.dac.full_scale)
        return [Use(config, OUTPUT, volts, len(rows))]
    form.run(
        model._graph, rows, driver := _Noting(SteadyBackend(config.machine, Device.ideal(), 0))
    )
    return driver.uses


def _some(rows: Floats) -> Floats:
    return rows[np.random.default_rng(0).permutation(len(rows))[:_KEPT]]
