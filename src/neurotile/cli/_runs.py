"""The start and the end of every command that runs a network."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from neurotile._checks.names import lookup
from neurotile.cli._loading import configuration_of, load_device, load_inputs, load_source
from neurotile.cli._outputs import check_outputs, check_picture, check_trace, write_outputs

if TYPE_CHECKING:
    from neurotile import Configuration, Device, Network, Trace


@dataclass(frozen=True)
class Request:
    """What `run_options` asked for, loaded and checked."""

    path: Path
    source: "Network | Configuration"
    inputs: dict[str, Any] = field(repr=False)
    duration: float
    sample: float
    record: list[str] | None
    device: "Device"
    seed: int
    title: str
    out: Path | None
    plot: Path | None

    @cached_property
    def config(self) -> "Configuration":
        """The source, compiled if it is a network."""
        return configuration_of(self.source, self.path)

    def finish(self, trace: "Trace", *, saved: bool = False) -> None:
        """Write the files that were asked for, and a summary unless the trace is one of them."""

        def draw() -> Any:
            from neurotile.plot import traces

            return traces(trace, inputs=self.inputs, title=self.title)

        if not self.out:
            click.echo(summary([trace]))
        write_outputs(self.out, (lambda _: None) if saved else trace.save, self.plot, draw)


def prepare_run(
    *,
    source: Path,
    stimulus: Path | None,
    duration: float | None,
    sample: float,
    device: str,
    seed: int,
    input_columns: tuple[str, ...] = (),
    record: tuple[str, ...] = (),
    out: Path | None = None,
    plot: Path | None = None,
    other_outputs: Iterable[Path | None] = (),
) -> Request:
    """Read and check everything that is quick to refuse. Compiling waits for `Request.config`."""
    from neurotile.machine import Configuration

    check_trace(out)
    check_picture(plot)
    opened = [stimulus] if stimulus else []
    loaded = load_source(source, opened)
    populations = (loaded.symbols if isinstance(loaded, Configuration) else loaded).populations
    names = list(dict.fromkeys(",".join(record).replace(",", " ").split()))
    for name in names:
        lookup(name, populations, f"--record: {source} has no population {{}}")
    physics = load_device(device, opened)
    check_outputs([out, plot, *other_outputs], opened)
    inputs, duration = load_inputs(loaded, stimulus, duration, sample, input_columns)
    title = click.format_filename(source.name)
    if device != "ideal":
        title += f" on {click.format_filename(Path(device).name)} chips, seed {seed}"
    kept = names or None
    return Request(source, loaded, inputs, duration, sample, kept, physics, seed, title, out, plot)


def summary(pieces: Iterable["Trace"]) -> str:
    """A table of what each population did, over the consecutive pieces of a trace."""
    import numpy as np

    samples, sums, peaks = 0, dict[str, float](), dict[str, Any]()
    for trace in pieces:
        samples += len(trace.t)
        for name in trace:
            sums[name] = sums.get(name, 0.0) + float(trace[name].sum(dtype=float))
            peaks[name] = np.maximum(peaks.get(name, -np.inf), trace[name].max(axis=0))
    width = max(map(len, ["population", *trace.names]))
    lines = [
        f"{trace.t[-1]:g} s in {samples:,} samples",
        f"{'population':{width}}  neurons   active   mean V   peak V   final V",
    ]
    for name, peak in peaks.items():
        last = trace[name][-1]
        if len(last) <= 4:
            final = " ".join(f"{value:.3f}" for value in last)
        else:
            final = " to ".join(dict.fromkeys([f"{last.min():.3f}", f"{last.max():.3f}"]))
        lines.append(
            f"{name:{width}}  {len(last):7,}  {(peak > 0.01).sum():7,}  "
            f"{sums[name] / samples / len(last):7.3f}  {peak.max():7.3f}   {final}"
        )
    return "\n".join(lines)
