"""Multiplies on the machine, through a driver and nothing else.

Every reading is taken against one with the inputs at rest, which cancels the neuron's offset and
its bias. The machine is linear between its limits, so the host shrinks an example that would leave
the DACs' range or has driven a neuron to its limit, and magnifies the readings to match.
"""

import warnings

import numpy as np
from scipy import sparse

from neurotile._checks.arrays import Floats, Ints, Mask
from neurotile.errors import ClippingWarning
from neurotile.frontends.trained.passes.frame import LINES, SUMS, Frame
from neurotile.frontends.trained.passes.tiling import Load, Tiling
from neurotile.host import Driver
from neurotile.library.layers.rectifier import Rectifier

WAIT = 50
"""Time constants of a neuron, from setting the DACs to reading."""
_EXAMPLES = 512  # at a time, to stay in the cache
_SHRINKING, _RETRIES = 3.0, 3
_HIGHEST = 0.93  # of the neurons' range: mismatch lowers some ceilings
_PATTERNS = 4  # for each line, when gains are measured


class Bench:
    """The machine behind `driver`, wired as `frame`."""

    def __init__(self, driver: Driver, frame: Frame) -> None:
        self._driver, self._frame, machine = driver, frame, frame.machine
        self._rectifier = Rectifier(machine)
        self._wait = max(WAIT * machine.neuron.tau, driver.tick)
        self._linear = 3 * machine.adc.step, _HIGHEST * self._rectifier.output_limit
        driver.configure(frame.routes)

    def multiply(self, tiling: Tiling, patches: Floats) -> tuple[Floats, Mask]:
        """The products `[group and row, example]`, and the examples in which a neuron clipped."""
        count, copies = patches.shape[-1], tiling.copies
        moves = np.zeros((count + -count % copies, len(tiling.mean)))
        np.subtract(patches.reshape(-1, count).T, tiling.mean, out=moves[:count])
        moves = moves.reshape(-1, copies * len(tiling.mean))
        total = np.zeros((len(moves), copies * len(tiling.base)))
        clipped = np.zeros(len(moves), np.bool_)
        for load in tiling.loads(self._frame):
            self._hold(tiling, load)
            columns, gain = tiling.columns[load.blocks].ravel(), tiling.gain[load.blocks].ravel()
            scale, rest = tiling.scale[load.blocks], tiling.rest[load.blocks].ravel()
            rows = np.broadcast_to(tiling.rows[load.blocks, None], scale.shape)[scale != 0]
            if not len(neurons := load.neurons[scale != 0]):
                continue
            (targets, rows), scale = np.unique(rows, return_inverse=True), scale[scale != 0]
            adding = sparse.csr_array((scale, (rows, np.arange(len(rows)))))
            zero = self._read(load, neurons, rest[None])[0]
            for first in range(0, len(moves), _EXAMPLES):
                some = slice(first, first + _EXAMPLES)
                swings, stuck = self._swings(load, neurons, rest, zero, moves[some, columns] * gain)
                total[some, targets] += (adding @ swings.T).T
                clipped[some] |= stuck
        products = total.reshape(-1, len(tiling.base))[:count] + tiling.base
        return products.T, clipped.repeat(copies)[:count]

    def gains(self, tiling: Tiling, load: Load) -> Floats:
        """What each synapse of a load really does, by least squares on random steps."""
        self._hold(tiling, load)
        rest, code = tiling.rest[load.blocks], self._frame.machine.synapse.gains
        largest = np.linalg.norm(code.decode(tiling.words[load.blocks, ..., :-1]), axis=-1)
        size = self._linear[1] / 12 / self._rectifier.slope / largest.max(axis=(1, 2)).clip(1)
        signs = np.random.default_rng(0).uniform(
            -1, 1, (_PATTERNS * (rest.shape[1] + 16), *rest.shape)
        )
        dac, top = self._frame.machine.dac, self._rectifier.input_limit
        volts = dac.decode(dac.encode(np.clip(rest + size[:, None] * signs, 0, top)))
        readings = self._read(load, load.neurons.ravel(), volts.reshape(len(volts), -1))
        readings = readings.reshape(len(volts), len(rest), -1)
        volts, readings = ((x - x.mean(axis=0)).swapaxes(0, 1) for x in (volts, readings))
        found = np.linalg.pinv(volts) @ readings
        return np.asarray(found.swapaxes(1, 2).reshape(*load.neurons.shape, -1))

    def _hold(self, tiling: Tiling, load: Load) -> None:
        config = self._frame.holding(load.sites, tiling.words[load.blocks])
        if config.bits != self._driver.configuration.bits:
            self._driver.update(config)

    def _swings(
        self, load: Load, neurons: Ints, rest: Floats, zero: Floats, volts: Floats
    ) -> tuple[Floats, Mask]:
        """How far `volts[example, line]` move each neuron from `zero`, and where one clipped."""
        (low, high), top = self._linear, self._rectifier.input_limit
        shrink = np.maximum((volts / (top - rest)).max(axis=1), (volts / -rest).max(axis=1)).clip(1)
        sound = (zero > low) & (zero < high)
        swings, todo = np.empty((len(volts), len(neurons))), np.arange(len(volts))
        for _ in range(1 + _RETRIES):
            factor = shrink[todo, None]
            readings = self._read(load, neurons, rest + volts[todo] / factor)
            swings[todo] = (readings - zero) * factor
            todo = todo[(((readings <= low) | (readings >= high)) & sound).any(axis=1)]
            shrink[todo] *= _SHRINKING
            if not len(todo):
                break
        return swings, np.isin(np.arange(len(volts)), todo) | (not sound.all())

    def _read(self, load: Load, neurons: Ints, volts: Floats) -> Floats:
        lines = np.zeros((len(volts), self._frame.routes.symbols.channels))
        lines[:, load.channels.ravel()] = volts
        with warnings.catch_warnings(action="ignore", category=ClippingWarning):
            return self._driver.measure({LINES: lines}, self._wait, record={SUMS: neurons})[SUMS]
