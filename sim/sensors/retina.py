"""A silicon retina: light in, and a voltage for each pixel's brightness and contrast out.

Logarithmic photoreceptors drive a resistive grid, which takes a local average. Contrast is a
receptor less that average, and so hardly depends on the illumination. The paper names a retina
as a source of inputs; every figure here is assumed.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.fft import dctn, idctn

from neurotile._checks.arrays import Floats
from neurotile._checks.scalars import positive, whole
from neurotile._files.disk import StrPath
from neurotile.errors import ParameterError
from neurotile.sim.blocks.block import Block, parameter
from neurotile.sim.blocks.ports import Port, Ports, Values
from neurotile.sim.sensors.images import read_frames


@dataclass(frozen=True, kw_only=True)
class Retina(Block):
    """A silicon retina, whose input is `light`, from 0 for black to 1 for white.

    Its outputs are the receptors' `level`, and local contrast of each sign as `on` and `off`, all
    in volts. Pixels are numbered row by row.

    Parameters
    ----------
    mismatch
        The standard deviation of each pixel's `dark`, and so of its sensitivity, as a share.
    seed
        Names one physical chip.
    shape
        Rows and columns of pixels.
    tau
        Seconds: the time constant of the receptors.
    dark
        The light, as a share of white, at which a receptor turns from linear to logarithmic.
    spread
        The space constant of the resistive grid, in pixels.
    gain
        The gain of `on` and `off`.
    ceiling
        Volts: the `level` of white, and the limit of `on` and `off`.
    """

    shape: tuple[int, int] = (8, 8)
    tau: float = parameter(2e-3, "s")
    dark: float = parameter(0.01, "1")
    spread: float = parameter(1.5, "pixels")
    gain: float = parameter(1.0, "1")
    ceiling: float = parameter(4.0, "V")

    band: ClassVar[int | None] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.shape, tuple | list) or len(self.shape) != 2:
            raise ParameterError(f"Retina.shape must be (rows, columns), not {self.shape!r}")
        lengths = tuple(whole("each length of Retina.shape", n, 1, 4096) for n in self.shape)
        object.__setattr__(self, "shape", lengths)

    def ports(self) -> Ports:
        pixels = math.prod(self.shape)
        return Ports(
            inputs={"light": Port("1", pixels, low=0)},
            states={"level": Port("V", pixels)},
            outputs={"on": Port("V", pixels), "off": Port("V", pixels)},
        )

    def derivative(self, t: float, x: Values, u: Values) -> Values:
        return {"level": (self._receptors(u["light"]) - x["level"]) / self.tau}

    def observe(self, t: float, x: Values, u: Values) -> Values:
        modes = dctn(x["level"].reshape(self.shape), norm="ortho")
        contrast = self.gain * idctn(modes * self._passed, norm="ortho").ravel()
        return {
            "on": np.clip(contrast, 0, self.ceiling),
            "off": np.clip(-contrast, 0, self.ceiling),
        }

    def still(self, image: ArrayLike | StrPath) -> dict[str, Floats]:
        """The steady volts of each output, by name, for one picture.

        Parameters
        ----------
        image
            A picture file of any size, or an array of brightness: shares of white, or `uint8`.
        """
        state = {"level": self._receptors(read_frames([image], self.shape)[0].ravel())}
        return {**state, **self.observe(0.0, state, {})}

    def film(
        self, frames: Iterable[Any] | StrPath, rate: float, *, sample: float = 1e-3
    ) -> dict[str, tuple[Floats, Floats]]:
        """The response to a series of pictures.

        Each fades into the next, and the retina starts adapted to the first.

        Parameters
        ----------
        frames
            Arrays or picture files, as for `still`, or one animated file.
        rate
            Frames in a second.
        sample
            Seconds between output values.

        Returns
        -------
        dict
            A pair `(times, volts)` for each output, as `simulate` takes it.
        """
        rate, light = positive("rate (Hz)", rate), read_frames(frames, self.shape)
        light = light.reshape(len(light), -1)
        trace = self.simulate(
            light=(np.arange(len(light)) / rate, light),
            duration=len(light) / rate,
            sample=sample,
            initial={"level": self._receptors(light[0])},
        )
        return {name: (trace.t, trace[name]) for name in trace}

    def _receptors(self, light: Floats) -> Floats:
        darkness = self.actual("dark", light.size)
        return np.asarray(self.ceiling * np.log1p(light / darkness) / math.log1p(1 / self.dark))

    @cached_property
    def _passed(self) -> Floats:
        """The part of each cosine mode that the grid, whose edges are open, does not average."""
        down, across = (2 - 2 * np.cos(np.pi * np.arange(n) / n) for n in self.shape)
        return np.asarray(1 - 1 / (1 + self.spread**2 * np.add.outer(down, across)))
