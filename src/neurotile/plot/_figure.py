"""What all pictures share: colours, lettering, and saving."""

import io
from collections.abc import Iterable
from pathlib import Path

import matplotlib.figure
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from neurotile._checks.scalars import instance
from neurotile._files.disk import StrPath, write_bytes
from neurotile.errors import FileError

FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".webp", ".eps", ".tif", ".tiff")
INK = "#2b2f36"
FAINT = "#d9dce1"
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#d55e00", "#8456b8", "#38b6e8"),
    *("#d6569b", "#8a9a1b", "#8c564b", "#1b3a6b", "#f08a8a", "#5fcfa0"),
)


class Figure(matplotlib.figure.Figure):
    """A figure that a notebook shows even though pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        return render(self, "notebook.png")


def new_figure(width: float, height: float, title: str | None) -> Figure:
    """An empty figure, sized in inches."""
    figure = Figure(figsize=(width, height), dpi=130, layout="constrained")
    if title:
        figure.suptitle(title, x=0.01, ha="left", size=13, weight="bold", c=INK, parse_math=False)
    return figure


def dress(axes: Axes, title: str, note: str = "") -> None:
    """Give a panel its name on the left, a note on the right, and a light frame."""
    axes.set_title(title, loc="left", size=10, weight="bold", c=INK, pad=3, parse_math=False)
    axes.set_title(note, loc="right", size=8.5, c="#6a707a", pad=3, parse_math=False)
    axes.tick_params(labelsize=8, colors=INK, length=2.5)
    for label in (axes.xaxis.label, axes.yaxis.label):
        label.set(size=9, color=INK)
    for spine in axes.spines.values():
        spine.set_color(FAINT)


def legend(axes: Axes, entries: Iterable[tuple[str, Artist]]) -> None:
    """A key to the right of a panel."""
    labels, handles = zip(*entries, strict=True)
    # Labels go in afterwards, since Matplotlib hides those that start with an underscore.
    key = axes.legend(
        handles, ["-"] * len(labels), loc="upper left", bbox_to_anchor=(1, 1), frameon=False,
        fontsize=8.5, labelspacing=0.3, handlelength=1.4, borderaxespad=0.2,
    )  # fmt: skip
    for text, label in zip(key.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False, color=INK)


def check_format(path: StrPath) -> str:
    """The picture format that a file name asks for."""
    if (suffix := Path(path).suffix.lower()) not in FORMATS:
        raise FileError(f"{path}: this names no picture format; end it in .png, .svg or .pdf")
    return suffix[1:]


def render(figure: matplotlib.figure.Figure, path: StrPath) -> bytes:
    """What `save` would write."""
    stream = io.BytesIO()
    figure.savefig(stream, format=check_format(path), dpi="figure")
    return stream.getvalue()


def save(figure: matplotlib.figure.Figure, path: StrPath) -> None:
    """Write a figure, all at once or not at all.

    Parameters
    ----------
    figure
        Any Matplotlib figure.
    path
        Its suffix chooses the format, such as .png, .svg or .pdf.
    """
    write_bytes(path, render(instance("figure", figure, matplotlib.figure.Figure), path))
