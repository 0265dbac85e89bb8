"""The back end for the FPGA emulator, which takes a memory image where the chips take bits."""

import warnings
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from neurotile.errors import HostError, NeurotileWarning
from neurotile.fpga.design import Emulator
from neurotile.fpga.image import Image, Parts, make_image
from neurotile.host.backend import Codes, Neurons, Schedule
from neurotile.host.link import Link
from neurotile.host.wired import WiredBackend
from neurotile.machine import Configuration, Machine, Settings
from neurotile.machine.protocol import Command, Identity
from neurotile.sim.device import Bandwidth, Compression, Converters, Device, Noise, Wiring
from neurotile.sim.device.converters import ConverterPair
from neurotile.sim.device.silicon import Silicon

__all__ = ["EmulatorBackend", "parts_of"]


def parts_of(config: Configuration, device: Device | None, seed: int = 0) -> Parts:
    """For `make_image`: the true figures of the chips that `device` and `seed` name."""
    machine = config.machine
    silicon = Silicon(device, machine, seed)
    settings = silicon.with_faults(config.settings())
    words = settings.weights
    gains = silicon.synapse_gains(np.arange(words.size), words.ravel()).reshape(words.shape)
    return Parts(
        settings=settings,
        gains=gains * silicon.slopes.reshape(machine.tiles, 1, -1),
        offsets=silicon.offsets * silicon.slopes,
        floors=silicon.floors(settings.floors),
        ceilings=silicon.ceilings,
        neuron_tau=silicon.neuron_tau,
        filter_factors=silicon.filter_factors(np.arange(settings.filter_on.size)),
    )


class EmulatorBackend(WiredBackend):
    """Runs `machine` on an emulator that is large enough. The host stands in for the converters."""

    def __init__(self, machine: Machine, link: Link, device: Device | None, seed: int) -> None:
        self._device, self._seed = device or Device(), seed
        self._converters = ConverterPair(machine, self._device.get(Converters))
        self._image: Image | None = None
        self._bits = Settings.blank(machine).to_bits()
        super().__init__(machine, link)
        lost = [kind.name() for kind in (Compression, Wiring, Noise) if self._device.get(kind)]
        if (self._device.get(Bandwidth) or Bandwidth()).slew_rate:
            lost.append("slew rate")
        if lost:
            warnings.warn(
                f"the emulator leaves out the device's {', '.join(lost)}; simulate to see those",
                NeurotileWarning,
                stacklevel=3,
            )

    def accept(self, identity: Identity) -> None:
        """Learn the emulator's size. Whether a configuration fits shows when it is loaded."""
        self.emulator = Emulator.from_identity(identity)

    def pages(self, config: Configuration) -> Mapping[int, bytes]:
        """Those of the image that `configure` has just made."""
        return self._loaded.pages()

    def addresses(self, probes: Neurons) -> Neurons:
        """The emulator's number for each of the machine's neurons."""
        return self._loaded.places[probes]

    def configure(self, config: Configuration) -> None:
        """Load the image, and discharge."""
        self._image, self._bits = self._make(config, None), config.bits
        super().configure(config)

    def update(self, config: Configuration) -> None:
        """Write the pages that differ. The machine is held, so they change at one instant."""
        self._change(self._make(config, self._loaded), config)

    def read_back(self) -> bytes:
        """The bits that were loaded, once the emulator's memory has proved to hold their image."""
        for page, content in self._pages.items():
            if self.link.request(Command.READ, page) != content:
                raise HostError(
                    f"page {page:#x} of the emulator's memory is not what was written; "
                    "program the board again"
                )
        return self._bits

    def play(self, schedule: Schedule) -> Codes:
        """Run a schedule. The emulator stages nothing, so an update cuts it in two."""
        if schedule.latch:
            at, config = schedule.latch
            image = self._make(config, self._loaded)
            before, after = _cut(schedule, at)
            readings = self.play(before)
            self._change(image, config)
            return np.concatenate([readings, self.play(after)])
        codes = self._loaded.encode(self._converters.dac(schedule.codes))
        return self._converters.adc(
            super().play(replace(schedule, codes=codes)) * self._loaded.unit
        )

    @property
    def _loaded(self) -> Image:
        if self._image is None:
            raise HostError("the emulator has no configuration; call configure first")
        return self._image

    def _make(self, config: Configuration, like: Image | None) -> Image:
        parts = parts_of(config, self._device, self._seed)
        return make_image(config, self.emulator, parts=parts, like=like)

    def _change(self, image: Image, config: Configuration) -> None:
        self._image, self._bits = image, config.bits
        super().update(config)


def _cut(whole: Schedule, at: int) -> tuple[Schedule, Schedule]:
    """What comes before a latch at tick `at`, and what after."""
    steps, scans, discharges = whole.steps, whole.scans, whole.discharges
    current = int(np.searchsorted(steps, at, "right")) - 1
    before = replace(
        whole,
        end=at,
        steps=steps[: current + 1],
        codes=whole.codes[: current + 1],
        scans=scans[scans <= at],
        discharges=discharges[discharges < at],
        latch=None,
    )
    after = replace(
        whole,
        end=whole.end - at,
        steps=np.maximum(steps[current:] - at, 0),
        codes=whole.codes[current:],
        scans=scans[scans > at] - at,
        discharges=discharges[discharges >= at] - at,
        latch=None,
    )
    return before, after
