"""The floor plan of a configured machine, drawn from its bits alone.

A wire is drawn only between the points where something touches it. A machine too large for that
gets maps of its use instead.
"""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import NDArray

from neurotile._checks.arrays import Floats
from neurotile.machine import Configuration
from neurotile.machine.configuration import require_configuration
from neurotile.plot._figure import FAINT, INK, dress, legend, new_figure
from neurotile.plot._geometry import (
    CHIP_COLOURS,
    GAP,
    MARGIN,
    PAD,
    neuron_heights,
    pad_places,
    wire_places,
)
from neurotile.plot._usage import Usage

Wires = NDArray[np.integer[Any]]
Key = list[tuple[str, Artist]]

_SMALLEST = 0.36  # inches a chip: below this, tracks blur together
_UNUSED = 0.96  # a grey
_SIGNS = {"positive synapse": "#20242b", "negative synapse": "#e0262d"}


def floor_plan(config: Configuration, *, title: str | None = None) -> Figure:
    """Chips, neurons, synapses, filters and pads, with each wire in the colour of its source.

    Parameters
    ----------
    config
        The result of `compile`, or of `Configuration.load`.
    title
        The heading of the picture.
    """
    usage = Usage(require_configuration(config))
    machine = config.machine
    width, height = machine.chip_columns, 2 * machine.rows + 1
    inches = min(2.0, 12 / width, 14 / height)
    if inches < _SMALLEST:
        return _use_maps(usage, title)
    beside = 1.3 + 0.075 * max(16, *map(len, usage.names))
    figure = new_figure(max(inches * width, 4.5) + beside, max(inches * height, 3.5) + 1, title)
    axes = figure.subplots()
    edge = 1.5 * PAD
    axes.set(xlim=(-edge, width + edge), ylim=(height + edge, -edge), aspect="equal")
    axes.set_xticks((np.arange(machine.columns) + 0.5) * machine.tile_width)
    axes.set_yticks(2 * np.arange(machine.rows) + 1.5)
    axes.set(xticklabels=range(machine.columns), yticklabels=range(machine.rows))
    axes.set(xlabel="tile column", ylabel="tile row")
    dress(axes, "", usage.summary())
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)

    tracks = max(machine.synapse.lines, machine.switch.tracks, 16)
    drawing = _Drawing(axes, usage, pitch=72 * inches * (1 - 2 * MARGIN) / tracks)
    parts = drawing.neurons() + drawing.switches() + drawing.pads() + drawing.chips()
    legend(axes, [*drawing.wires(), ("", Patch(visible=False)), *parts])
    return figure


class _Drawing:
    """Draws the parts of a plan; each method returns its legend entries.

    `wires` comes last, because the other parts note where they touch them.
    """

    def __init__(self, axes: Axes, usage: Usage, pitch: float) -> None:
        self.axes, self.usage = axes, usage
        self.pitch = pitch  # points between tracks
        self.colours = usage.palette[usage.wire_groups]
        self.upright, self.across, self.middle = wire_places(usage.fabric)
        self.first = np.full(usage.fabric.wires, np.inf)
        self.last = -self.first

    def chips(self) -> Key:
        machine = self.usage.machine
        side = ["synapse chip"] * machine.synapse_chips
        tile = [*side, "neuron chip", *side, *["line module"] * machine.line_modules]
        square = GAP + (1 - 2 * GAP) * np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
        places = list(np.ndindex(machine.chip_columns, 2 * machine.rows + 1))
        kinds = [tile[x % len(tile)] if y % 2 else "switch chip" for x, y in places]
        shapes, faces = [square + place for place in places], [CHIP_COLOURS[kind] for kind in kinds]
        self.axes.add_collection(PolyCollection(shapes, fc=faces, ec=FAINT, lw=0.6, zorder=0))
        return [
            (kind, Patch(fc=face, ec=FAINT)) for kind, face in CHIP_COLOURS.items() if kind in kinds
        ]

    def neurons(self) -> Key:
        """A neuron sits where its output track crosses the row that sums its synapses."""
        usage, machine = self.usage, self.usage.machine
        count, outputs, used = machine.neuron.neurons, usage.fabric.outputs, usage.neurons
        x = self.across[outputs]
        y = neuron_heights(usage.fabric, self.middle)
        self._mark(outputs[~used], y[~used], "o", 1.4, "white", edge="#d5c7a3")
        self._mark(outputs[used], y[used], "o", 1.9, edge=INK)

        tile, line, neuron = np.nonzero(usage.synapses)
        wires, owner = usage.fabric.lines[tile, line], tile * count + neuron
        negative = usage.settings.weights[tile, line, neuron] >> machine.synapse.gains.bits
        self._mark(wires, y[owner], "s", 0.85, to_rgba_array(list(_SIGNS.values()))[negative])
        west, east = x.copy(), x.copy()
        np.minimum.at(west, owner, self.across[wires])
        np.maximum.at(east, owner, self.across[wires])
        sums = np.stack([west, y, east, y], axis=1).reshape(-1, 2, 2)[used]
        self.axes.add_collection(LineCollection(list(sums), colors="0.7", lw=0.12 * self.pitch))
        signs: Key = [(name, _symbol("s", 3, colour, colour)) for name, colour in _SIGNS.items()]
        return [("neuron", _symbol("o")), *signs]

    def switches(self) -> Key:
        """Crosspoints, cuts and filters."""
        ones, others = self.usage.links
        turns = self.upright[ones] != self.upright[others]
        self._mark(ones[turns], self.across[others[turns]], "o", 1.05)
        self._touch(others[turns], self.across[ones[turns]])
        self._join(ones[~turns], others[~turns])
        inputs, outputs = self.usage.filter_inputs, self.usage.filter_outputs
        border = self._join(inputs, outputs)
        eastward = self.middle[outputs] > border
        for marker, facing in ((">", eastward), ("<", ~eastward)):
            self._mark(inputs[facing], border[facing], marker, 2.0, "white", edge=INK)
        return [("filter", _symbol(">"))]

    def pads(self) -> Key:
        pads = self.usage.fabric.first_pad + np.array(list(self.usage.symbols.pads), np.intp)
        self._mark(pads, pad_places(self.middle[pads]), "s", 1.3, edge=INK)
        return [("pad", _symbol("s"))]

    def wires(self) -> Key:
        drawn = np.flatnonzero(self.last > self.first)
        ends = np.stack([self._at(drawn, end[drawn]) for end in (self.first, self.last)], axis=1)
        style: dict[str, Any] = {"lw": 0.42 * self.pitch, "capstyle": "projecting", "snap": False}
        self.axes.add_collection(LineCollection(list(ends), colors=self.colours[drawn], **style))
        return self.usage.key(drawn)

    def _at(self, wires: Wires, places: Floats) -> Floats:
        """The points (x, y) at some places along some wires."""
        points = np.column_stack([places, self.across[wires]])
        return np.where(self.upright[wires, None], points[:, ::-1], points)

    def _touch(self, wires: Wires, places: Floats) -> None:
        np.minimum.at(self.first, wires, places)
        np.maximum.at(self.last, wires, places)

    def _join(self, ones: Wires, others: Wires) -> Floats:
        """Extend wires that lie end to end up to the border between them, and return that."""
        border = (self.middle[ones] + self.middle[others]) / 2
        self._touch(ones, border)
        self._touch(others, border)
        return border

    def _mark(
        self,
        wires: Wires,
        places: Floats,
        marker: str,
        tracks: float,
        fill: Any = None,
        edge: str = "none",
    ) -> None:
        """Put markers `tracks` wide on wires: by default, in the wires' own colours."""
        self._touch(wires, places)
        x, y = self._at(wires, places).T
        dots = self.axes.scatter(x, y, (tracks * self.pitch) ** 2, marker=marker, zorder=3)
        dots.set(fc=self.colours[wires] if fill is None else fill, ec=edge, lw=0.16 * self.pitch)
        dots.set_rasterized(len(wires) > 5000)  # or an SVG of the prototype takes many megabytes


def _symbol(marker: str, size: float = 6, fill: str = "white", edge: str = INK) -> Artist:
    return Line2D([], [], linestyle="", marker=marker, ms=size, mfc=fill, mec=edge)


def _use_maps(usage: Usage, title: str | None) -> Figure:
    """Which populations fill each tile, and how full the tracks of each chip are."""
    machine = usage.machine
    figure = new_figure(12, 1.4 + min(max(4.4 * machine.rows / machine.columns, 2), 9), title)
    figure.supxlabel(usage.summary(), size=9, color=INK)
    left, right = figure.subplots(1, 2, sharex=True, sharey=True)
    frame = {"extent": (-0.5, machine.columns - 0.5, machine.rows - 0.5, -0.5), "aspect": "auto"}

    colours = np.where(usage.neurons[:, None], usage.palette[usage.neuron_groups, :3], _UNUSED)
    left.imshow(colours.reshape(machine.rows, machine.columns, -1, 3).mean(axis=2), **frame)
    legend(left, [*usage.key(), ("not used", Patch(fc=str(_UNUSED), ec=FAINT))])
    left.set(xlabel="tile column", ylabel="tile row")
    left.locator_params(integer=True, min_n_ticks=1)
    dress(left, "neurons")

    image = right.imshow(100 * usage.track_load(), "Blues", vmin=0, vmax=100, **frame)
    dress(figure.colorbar(image, format="%g%%", aspect=30).ax, "")
    right.set(xlabel="tile column")
    dress(right, "tracks in use")
    return figure
