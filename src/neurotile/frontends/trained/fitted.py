"""A graph as it stands on the machine, unrolled or in passes, and how it gets there."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

from neurotile._checks.arrays import Floats, Ints
from neurotile._display.words import count, some
from neurotile.errors import ClippingWarning, FileError, NeurotileWarning
from neurotile.frontends.trained.accuracy import WORST, Accuracy
from neurotile.frontends.trained.fitter import Fitter
from neurotile.frontends.trained.graph import Graph
from neurotile.frontends.trained.layers import Rounded
from neurotile.frontends.trained.layout import Layout
from neurotile.frontends.trained.measured import lay_out_measured
from neurotile.frontends.trained.passes.frame import frame_for
from neurotile.frontends.trained.passes.plan import Plan, plan, products
from neurotile.frontends.trained.unroll import unroll
from neurotile.host import Driver
from neurotile.machine import Calibration, Configuration, Machine

SLOW = 1 << 15
"""Neurons: from about here, placing and routing take minutes."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted:
    """All that an imported model consists of."""

    graph: Graph
    form: Layout | Plan
    accuracy: Accuracy
    tolerance: float
    measured: bool
    """Whether it is for one set of chips."""
    routed: Configuration | None = None
    """The bits of a layout, if they are not to be compiled from its network."""


def fit(
    path: object,
    graph: Graph,
    samples: Floats,
    machine: Machine | None,
    tolerance: float,
    chips: Calibration | Driver | None,
    *,
    wide: bool = False,
) -> Fitted:
    """For nominal chips, for measured ones, or for those behind a driver."""
    form: Layout | Plan
    routed, calibration = None, chips if isinstance(chips, Calibration) else None
    if graph.reuse:
        if not products(graph):
            raise FileError(
                f"{path}: the model has no layer of weights, so in passes the host would do all of "
                "it; import it without reuse"
            )
        frame = frame_for(machine or Machine.prototype(), calibration)
        form, accuracy = plan(graph, samples, frame, tolerance, chips)
    else:
        plain = unroll(path, graph, samples, tolerance)
        if (neurons := plain.columns - plain.inputs) > SLOW:
            message = f"{path}: the model has {neurons:,} neurons, so importing it may take minutes"
            warnings.warn(message, NeurotileWarning, stacklevel=4)
        fitter = Fitter(plain, graph, samples, machine, pairs=chips is None, wide=wide)
        if isinstance(chips, Driver):
            from neurotile.learn import calibrate

            calibration = calibrate(chips)
        if calibration:
            form, accuracy, routed = lay_out_measured(fitter, calibration, tolerance)
        else:
            form, accuracy = fitter.lay_out(tolerance)
    measured = chips is not None
    return Fitted(
        graph=graph,
        form=form,
        accuracy=accuracy,
        tolerance=tolerance,
        measured=measured,
        routed=routed,
    )


def warn_of_faults(path: object, fitted: Fitted, *, guessed: bool, stacklevel: int) -> None:
    """Say what the user should know before relying on a fit."""
    for caveat in _caveats(fitted, guessed=guessed):
        warnings.warn(f"{path}: {caveat}", NeurotileWarning, stacklevel=stacklevel + 1)
    if not guessed and len(clipped := fitted.accuracy.clipped):
        warnings.warn(
            f"{path}: signals clip for {which_rows(clipped, len(fitted.accuracy.severity))} of the "
            "samples; import it with a smaller tolerance, or with more samples like those",
            ClippingWarning,
            stacklevel=stacklevel + 1,
        )


def which_rows(numbers: Ints, total: int) -> str:
    """Such as "2 of 500 rows (7, 90)"."""
    return f"{len(numbers):,} of {count(total, 'row')} ({some(map(str, numbers))})"


def shrinking(layout: Layout) -> str:
    """The remedy for a network that is too large."""
    passes = "with reuse=True (--reuse) it runs in passes, on a machine of any size"
    if max(layout.passes.values()) > 1:
        return f"importing with a larger tolerance makes it smaller, and {passes}"
    return passes


def _caveats(fitted: Fitted, *, guessed: bool) -> Iterator[str]:
    graph, accuracy, tolerance = fitted.graph, fitted.accuracy, fitted.tolerance
    if guessed:
        yield (
            "no samples were given, so inputs are taken to lie between {:g} and {:g}; give typical "
            "inputs, or signals may clip".format(*graph.default_range)
        )
    elif accuracy.rms > tolerance:
        remedy = "use a finer gain code, or a larger tolerance"
        if fitted.routed:
            remedy = "calibrate a larger machine, import with reuse=True, or use a larger tolerance"
        if any(isinstance(layer, Rounded) for layer in graph.layers):
            remedy = "that includes the steps of its quantised signals, so use a larger tolerance"
        yield (
            f"on the samples an output is off by {accuracy.rms:.2%} of its range, above the "
            f"tolerance of {tolerance:.2%}; {remedy}"
        )
    elif accuracy.worst > WORST * tolerance:
        yield (
            f"on row {accuracy.severity.argmax()} of the samples an output is off by "
            f"{accuracy.worst:.1%} of its range, though the RMS error is {accuracy.rms:.2%}; "
            "use a smaller tolerance, or more samples like that row"
        )
    if (
        isinstance(form := fitted.form, Layout)
        and form.neurons > SLOW
        and not (fitted.routed or form.wide)
    ):
        yield (
            f"the network has {form.neurons:,} neurons, so compiling it may take minutes, and "
            f"may fail; {shrinking(form)}"
        )
