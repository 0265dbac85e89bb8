"""Packs a configuration, its trace and the page's scripts into one HTML document."""

import html
import re
import shlex
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import to_hex

from neurotile._files.disk import StrPath, write_text
from neurotile.errors import ParameterError
from neurotile.machine import Configuration, Settings
from neurotile.machine.configuration import require_configuration
from neurotile.plot._geometry import CHIP_COLOURS, GAP, MARGIN, PAD
from neurotile.plot._usage import Usage
from neurotile.plot.viewer.activity import activity
from neurotile.plot.viewer.packing import as_json
from neurotile.plot.viewer.runs import trace_runs
from neurotile.sim.stimulus import Inputs
from neurotile.sim.trace import Trace

if TYPE_CHECKING:
    from neurotile.compiler import Constraints, RoutingError

# They run as one module, in this order.
_SCRIPTS = ("model", "backdrop", "paint", "panel", "key", "pins", "pointer", "main")


@dataclass(frozen=True)
class Page:
    """A web page that needs no other file and no network. A notebook shows it inline."""

    html: str = field(repr=False)

    def save(self, path: StrPath) -> None:
        """Write the page.

        Parameters
        ----------
        path
            The `.html` file.
        """
        write_text(path, self.html)

    def __repr__(self) -> str:
        return f"<Page of {len(self.html) / 1e3:,.0f} kB: save it, and open it in a browser>"

    def _repr_html_(self) -> str:
        return (
            '<iframe title="neurotile view" sandbox="allow-scripts allow-downloads allow-forms" '
            'style="width: 100%; height: 640px; border: 1px solid #d9dce1" '
            f'srcdoc="{html.escape(self.html)}"></iframe>'
        )


def view(
    config: "Configuration | RoutingError",
    trace: Trace | None = None,
    *,
    inputs: Inputs | None = None,
    constraints: "Constraints | StrPath | None" = None,
    title: str | None = None,
) -> Page:
    """An interactive plan of a configuration, or of the congestion that stopped the router.

    Parameters
    ----------
    config
        The result of `compile`, or the `RoutingError` that it raised.
    trace
        A run of that configuration. It adds a time slider over the neurons' activity.
    inputs
        The volts that were applied in that run, as for `simulate`. Each pad then has a trace too.
    constraints
        The pins that the page starts with, or the path of their file.
    title
        The heading of the page.
    """
    return page_of(contents(config, trace, inputs, constraints, title))


def contents(
    config: "Configuration | RoutingError",
    trace: Trace | None,
    inputs: Inputs | None,
    constraints: "Constraints | StrPath | None",
    title: str | None,
    recompile: str = 'neurotile.compile(network, constraints="constraints.toml")',
) -> dict[str, Any]:
    """What the page shows, ready for `as_json`. `recompile` is the command that uses saved pins."""
    from neurotile.compiler import RoutingError  # it loads Numba, which other pictures do without
    from neurotile.compiler.constraints import Constraints, as_toml, constraints_on

    if inputs is not None and trace is None:
        raise ParameterError("inputs are drawn at the times of a trace, so give the trace too")
    failure = config if isinstance(config, RoutingError) else None
    if failure:
        config = Configuration(
            failure.machine, Settings.blank(failure.machine).to_bits(), failure.symbols
        )
    usage = Usage(config := require_configuration(config))
    machine, symbols = usage.machine, usage.symbols
    pins = constraints_on(config, constraints, routed=not failure)
    runs, synapses = trace_runs(usage)
    load, failed = usage.track_load(), None
    if failure:
        load = failure.congestion.repeat(2, axis=0)[:-1].astype(np.float64)
        row, column = divmod(int(load.argmax()), machine.chip_columns)
        failed = {"message": str(failure), "worst": [column, row]}
    return {
        "title": title or ("A failed route" if failure else "Floor plan"),
        "summary": usage.summary(routed=not failure),
        "failure": failed,
        "machine": machine.to_dict(),
        "style": {"gap": GAP, "margin": MARGIN, "pad": PAD, "chips": CHIP_COLOURS},
        "groups": [*zip(usage.names, map(to_hex, usage.palette), strict=True)],
        # Lists of pairs, because JavaScript reorders the keys of an object.
        "inputs": list(symbols.inputs.items()),
        "populations": list(symbols.populations.items()),
        "pads": list(symbols.pads.items()),
        "neurons": {"group": np.where(usage.neurons, usage.neuron_groups, -1)},
        "runs": runs._asdict(),
        "synapses": synapses._asdict(),
        "load": load,
        "activity": None if trace is None else activity(trace, inputs, symbols),
        "pins": {
            "head": as_toml(Constraints(machine)),
            "places": [*pins.neurons.items(), *pins.pads.items()],
            "command": recompile,
        },
    }


def recompile_command(source: Path, pins: str = "constraints.toml") -> str:
    """The command that compiles a file's network with saved pins."""
    network = Path("NET.toml") if source.suffix.lower() == ".ntc" else source
    names = (str(each) for each in (network, source.with_suffix(".ntc").name))
    first, out = (f"./{name}" if name.startswith("-") else name for name in names)
    return shlex.join(["neurotile", "compile", first, "--constraints", pins, "--out", out])


def page_of(data: dict[str, Any], **additions: str) -> Page:
    """The page that shows `data`. Each of `additions` follows the part of `page.html` it names."""
    folder = files(__package__)
    parts = {
        "STYLE": (folder / "page.css").read_text("utf-8"),
        "SCRIPT": "\n".join((folder / f"{name}.js").read_text("utf-8") for name in _SCRIPTS),
        "DATA": as_json(data, small=True),
    }

    def filled(mark: re.Match[str]) -> str:
        return parts.get(mark[1], "") + additions.get(mark[1].lower(), "")

    return Page(re.sub(r"/\* ([A-Z]+) \*/", filled, (folder / "page.html").read_text("utf-8")))
