"""The workbench: a design, its inputs and its chips, run through the driver after each change."""

import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from neurotile._checks.arrays import Floats
from neurotile._checks.names import lookup
from neurotile._checks.scalars import instance, one_of, whole
from neurotile.compiler import Constraints
from neurotile.compiler.constraints import element_of
from neurotile.errors import ParameterError
from neurotile.host import Driver
from neurotile.live.designs import Bits, Link
from neurotile.live.generators import AS_OPENED, Generator, generator, joined, table
from neurotile.sim import Trace

_UNDOS = 100


@dataclass(frozen=True, eq=False)
class Setup:
    """Everything that decides a run."""

    design: Bits
    device: str
    seed: int
    generators: Mapping[int, Generator] = field(default_factory=dict)  # by channel
    label: str = ""  # the change that made it


class Workbench:
    """Holds a setup and its trace. A change that is refused, or that fails, changes nothing.

    `connect(device, seed)` opens the driver for one of `devices`. `inputs` are as for `joined`.
    """

    def __init__(
        self,
        setup: Setup,
        inputs: Mapping[str, Any],
        duration: float,
        sample: float,
        devices: list[str],
        connect: Callable[[str, int], Driver],
    ) -> None:
        self.duration, self.sample, self.devices = duration, sample, devices
        self._opened = joined(inputs)
        self._connect = connect
        self._driver: tuple[tuple[str, int], Driver] | None = None
        self.earlier: list[Setup] = []
        self.later: list[Setup] = []
        self.revision = 0
        self.warnings: list[str] = []
        self.setup = setup
        with self._noting():
            self.trace = self._run(setup)

    def inputs(self, setup: Setup | None = None) -> dict[str, tuple[Floats, Floats]]:
        """What the inputs play, as `simulate` takes it."""
        setup = setup or self.setup
        played = table(self._opened, setup.generators, self.duration)
        return played.by_input(setup.design.config.symbols.inputs)

    def settings(self, name: str) -> dict[str, Any]:
        """What can be changed of one neuron or input."""
        design = self.setup.design
        if name.rpartition("[")[0] in design.config.symbols.inputs:
            return self.setup.generators.get(self._channel(name), AS_OPENED)._asdict()
        links = [each._asdict() for each in design.links(name)]
        return {"threshold": design.threshold(name), "links": links}

    def change(self, kind: object, fields: dict[str, Any]) -> None:
        """Make a change, and run. The methods `_set_KIND` say which fields each kind takes."""
        kinds = ("gain", "threshold", "tau", "input", "chips", "pins", "undo", "redo")
        kind = lookup(kind, kinds, "there is no change {}")
        make = getattr(self, f"_set_{kind}")
        if fields.keys() != (wanted := inspect.signature(make).parameters).keys():
            raise ParameterError(f"{kind!r} takes {list(wanted)}, not {list(fields)!r:.80}")
        with self._noting():
            setup = make(**fields)
            self.trace = self._run(setup)
        if kind == "undo":
            self.earlier, self.later = self.earlier[:-1], [*self.later, self.setup]
        else:
            self.earlier = [*self.earlier, self.setup][-_UNDOS:]
            self.later = self.later[:-1] if kind == "redo" else []
        self.setup, self.revision = setup, self.revision + 1

    def close(self) -> None:
        """Close the driver."""
        if self._driver:
            (_, driver), self._driver = self._driver, None
            driver.close()

    def _set_gain(self, neuron: str, source: str, path: int, value: object) -> Setup:
        design = self.setup.design.with_gain(neuron, self._link(neuron, source, path), value)
        return replace(self.setup, design=design, label=f"gain from {source} to {neuron}")

    def _set_threshold(self, neuron: str, value: object) -> Setup:
        design = self.setup.design.with_threshold(neuron, value)
        return replace(self.setup, design=design, label=f"threshold of {neuron}")

    def _set_tau(self, neuron: str, source: str, path: int, value: object) -> Setup:
        design = self.setup.design.with_tau(neuron, self._link(neuron, source, path), value)
        return replace(self.setup, design=design, label=f"time constant from {source} to {neuron}")

    def _set_input(self, name: str, shape: object, settings: object) -> Setup:
        chosen = {self._channel(name): generator(name, shape, settings)}
        generators = {**self.setup.generators, **chosen}
        return replace(self.setup, generators=generators, label=f"signal of {name}")

    def _set_chips(self, device: object, seed: object) -> Setup:
        device, seed = one_of("device", device, self.devices), whole("seed", seed, 0, 2**53 - 1)
        return replace(self.setup, device=device, seed=seed, label=f"{device} chips, seed {seed}")

    def _set_pins(self, neurons: Any, pads: Any, hold: object) -> Setup:
        design = self.setup.design
        pins = Constraints(design.config.machine, neurons, pads)
        design = design.with_pins(pins, hold=instance("hold", hold, bool))
        return replace(self.setup, design=design, label="pins")

    def _set_undo(self) -> Setup:
        if not self.earlier:
            raise ParameterError("there is nothing to undo")
        return self.earlier[-1]

    def _set_redo(self) -> Setup:
        if not self.later:
            raise ParameterError("there is nothing to redo")
        return self.later[-1]

    def _link(self, neuron: str, source: str, path: int) -> Link:
        for link in self.setup.design.links(neuron):
            if (link.source, link.path) == (source, whole("path", path)):
                return link
        raise ParameterError(
            f"{neuron} does not hear {source!r:.80} on path {path!r:.20}; choose one of its links"
        )

    def _channel(self, name: str) -> int:
        sizes = self.setup.design.config.symbols.inputs
        owner, index = element_of(name, "input", sizes, "the change is to")
        return sum(list(sizes.values())[: list(sizes).index(owner)]) + index

    def _run(self, setup: Setup) -> Trace:
        inputs, chips = self.inputs(setup), (setup.device, setup.seed)
        if not self._driver or self._driver[0] != chips:
            self.close()
            self._driver = chips, self._connect(*chips)
        driver = self._driver[1]
        driver.configure(setup.design.config)
        driver.stimulate(inputs)
        return driver.record(self.duration, self.sample)

    @contextmanager
    def _noting(self) -> Iterator[None]:
        """Keep the warnings of a block that succeeds, for the page."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            yield
        self.warnings = list(dict.fromkeys(str(each.message) for each in caught))
