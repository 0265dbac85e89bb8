"""Models trained in other tools, run on the machine in their own units."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from neurotile._checks.arrays import Array, Floats, Ints
from neurotile._checks.scalars import instance, whole
from neurotile._display.progress import Progress, reporting
from neurotile._files.disk import StrPath
from neurotile.errors import ClippingWarning, CompileError, ParameterError
from neurotile.frontends.trained import finetuning, model_file, running
from neurotile.frontends.trained.fitted import Fitted, shrinking, warn_of_faults, which_rows
from neurotile.frontends.trained.layout import Layout
from neurotile.frontends.trained.passes.plan import Plan, steady
from neurotile.frontends.trained.samples import Rows, rows_for, varied_rows
from neurotile.frontends.trained.summary import analog_share, summary
from neurotile.frontends.trained.workload import Workload
from neurotile.host import Driver
from neurotile.learn.checks import require_driver
from neurotile.library.layers.scaling import Scaling
from neurotile.library.layers.wiring import OUTPUT
from neurotile.machine import Calibration, Configuration
from neurotile.network import Network
from neurotile.sim import Device
from neurotile.sim.device.device import as_device


class ImportedModel:
    """A model on the machine, with the host's work around it. `import_onnx` makes one.

    Print it to see its layers and what they cost.
    """

    def __init__(self, fitted: Fitted, /) -> None:
        self._fitted, self._graph, self._form = fitted, fitted.graph, fitted.form

    @property
    def network(self) -> Network:
        """From the input `x` to the population `y`. Every weight is an exact code."""
        return self._unrolled("network").network

    @property
    def inputs(self) -> Scaling:
        """The conversion between the model's inputs and the volts of `x`."""
        return self._unrolled("scaling").inputs

    @property
    def outputs(self) -> Scaling:
        """The conversion for `y`, which comes before any softmax, sigmoid or label stage.

        An output that can be negative takes a pair of neurons, one for each sign.
        """
        return self._unrolled("scaling").outputs

    @property
    def error(self) -> float:
        """The worst RMS error of `y` on the samples, as a share of its range, on ideal chips."""
        return self._fitted.accuracy.rms

    @property
    def worst_error(self) -> float:
        """The largest error of any output on any one sample, as a share of its range."""
        return self._fitted.accuracy.worst

    @property
    def changed_answers(self) -> float | None:
        """The share of the samples for which `classify` differs from the model, on ideal chips.

        It is None for a model with a single plain output, which is no classifier.
        """
        return self._fitted.accuracy.changed

    @property
    def clipped_rows(self) -> Ints:
        """The index of each sample that drives a neuron to its limit, on ideal chips."""
        return self._fitted.accuracy.clipped.copy()

    @property
    def analog_share(self) -> float:
        """The share of the model's arithmetic that the machine does. The host does the rest."""
        return analog_share(self._form.graph if isinstance(self._form, Layout) else self._graph)

    @cached_property
    def configuration(self) -> Configuration:
        """The network, placed and routed on first use. For a model in passes, the first pass."""
        if isinstance(form := self._form, Plan):
            return next(form.configurations())
        try:
            return self._fitted.routed or form.compiled()
        except CompileError as error:
            error.args = (f"{error}; {shrinking(form)}",)
            raise

    def configurations(self) -> Iterator[Configuration]:
        """What the machine holds in each pass, in order. All have the same routes."""
        form = self._form
        return form.configurations() if isinstance(form, Plan) else iter([self.configuration])

    def workload(self, rows: int = 1) -> Workload:
        """Count the passes, rewritten tiles, settlings and conversions of one call of `predict`.

        Parameters
        ----------
        rows
            How many examples the call has.
        """
        rows, form = whole("rows", rows, 1), self._form
        if isinstance(form, Plan):
            return form.workload(self._graph, rows)
        return Workload(
            passes=1,
            tiles_rewritten=0,
            settlings=rows,
            dac_conversions=rows * self._graph.inputs,
            adc_conversions=rows * form.network[OUTPUT].size,
        )

    def predict(
        self,
        x: Rows,
        *,
        device: Device | None = None,
        seed: int = 0,
        progress: Progress = None,
        driver: Driver | None = None,
    ) -> Floats:
        """Run the model on the machine.

        Parameters
        ----------
        x
            Examples, one in each row, in the model's own units and shaped like the samples.
        device, seed
            The simulated chips, whose steady state is solved: ideal by default.
        progress
            A function to call with the share that is done. By default a bar shows on a terminal,
            and False hides it.
        driver
            A machine on any back end, in place of simulated chips. The model is loaded into it.

        Returns
        -------
        numpy.ndarray
            The outputs `[row, output]`, in the model's own units.
        """
        return self._graph.finish(self._run(x, device, seed, progress, driver)).values

    def classify(
        self,
        x: Rows,
        *,
        device: Device | None = None,
        seed: int = 0,
        progress: Progress = None,
        driver: Driver | None = None,
    ) -> Array:
        """Run the model on the machine, as a classifier.

        Parameters
        ----------
        x
            Examples, one in each row, in the model's own units and shaped like the samples.
        device, seed
            The simulated chips, whose steady state is solved: ideal by default.
        progress
            A function to call with the share that is done. By default a bar shows on a terminal,
            and False hides it.
        driver
            A machine on any back end, in place of simulated chips. The model is loaded into it.

        Returns
        -------
        numpy.ndarray
            The model's own label for each row, or else the index of its largest output. A single
            output gives 1 if it is above 0 (0.5 after a sigmoid), and otherwise 0.
        """
        return self._graph.classify(self._run(x, device, seed, progress, driver))

    def finetune(
        self,
        x: Rows,
        labels: ArrayLike | None = None,
        *,
        device: Device | None = None,
        calibration: Calibration | None = None,
        driver: Driver | None = None,
        updates: int | None = None,
        seed: int = 0,
        progress: Progress = None,
    ) -> "ImportedModel":
        """Return a new model that tolerates the chips' flaws. This one stays as it is.

        Parameters
        ----------
        x
            Training examples, in the model's own units and shaped like the samples. They set the
            new model's scales too.
        labels
            For each row its class label, as `classify` gives it, or else the values that `predict`
            should give. Without labels, the new model imitates this one's exact outputs.
        device
            Train for the statistics of its mismatch, so as to work on any such chips.
        calibration, driver
            In place of `device`, fit the weights to one set of chips: measured before, or measured
            now through a driver, which is left configured with the new model.
        updates
            Steps of training: 4,000 by default, and fewer for a large model.
        seed
            Chooses the batches and the random chips.
        progress
            A function to call with the share that is done. By default a bar shows on a terminal,
            and False hides it.
        """
        instance("calibration", calibration, Calibration | None)
        if sum(each is not None for each in (device, calibration, driver)) > 1:
            raise ParameterError(
                "give only one of device, calibration and driver: the first stands for any such "
                "chips, and the others for one set"
            )
        chips = calibration if driver is None else require_driver(driver)
        updates = None if updates is None else whole("updates", updates, 1)
        rows, rng = varied_rows(self._graph, "x", x), np.random.default_rng(whole("seed", seed))
        with reporting("finetuning", progress) as report:
            fitted = finetuning.finetune(
                self._fitted, rows, labels, as_device(device), chips, updates, rng, report
            )
        warn_of_faults(finetuning.NAME, fitted, guessed=False, stacklevel=2)
        tuned = ImportedModel(fitted)
        if driver:
            driver.configure(tuned.configuration)
        return tuned

    def save(self, path: StrPath) -> None:
        """Write the whole model, with its bits, scales and host stages, as a `.ntm` file.

        Parameters
        ----------
        path
            The file to write.
        """
        config = self.configuration
        routed = Configuration(config.machine, config.bits, config.symbols)
        unrolled = isinstance(self._form, Layout)
        model_file.write(path, replace(self._fitted, routed=routed if unrolled else None))

    @staticmethod
    def load(path: StrPath) -> "ImportedModel":
        """Read a `.ntm` file.

        Parameters
        ----------
        path
            A file that `save` or `neurotile import` wrote.
        """
        return ImportedModel(model_file.read(path))

    def _unrolled(self, what: str) -> Layout:
        if not isinstance(self._form, Layout):
            raise ParameterError(
                f"a model in passes has no single {what}; take its configurations(), or import it "
                "without reuse"
            )
        return self._form

    def _run(
        self, x: Rows, device: Device | None, seed: int, progress: Progress, driver: Driver | None
    ) -> Floats:
        """Rows of the last layer, in the model's own units."""
        rows, form, config = rows_for(self._graph, "x", x), self._form, self.configuration
        if driver is not None and (device is not None or seed):
            raise ParameterError("a driver has its own chips; give device and seed to connect")
        if driver is not None and require_driver(driver).machine != config.machine:
            raise ParameterError(
                f"the model is for {config.machine!r}, but the driver has {driver.machine!r}; "
                "import it with machine=driver.machine"
            )
        with reporting("predicting", progress) as report:
            if isinstance(form, Plan):
                chips = driver or steady(form.frame, as_device(device), whole("seed", seed))
                out, clipped = form.run(self._graph, rows, chips, report)
            elif driver:
                out, clipped = running.run(
                    form, rows, running.through(driver, config, form), report
                )
            else:
                out, clipped = running.run(
                    form, rows, running.at_rest(config, device, seed), report
                )
        if len(numbers := np.flatnonzero(clipped)):
            remedy = "import the model with samples that cover such inputs"
            if isinstance(form, Plan):
                remedy = "a neuron is at its limit or dead, so import with the chips' calibration"
            elif driver or (device and device.effects):
                remedy += ", unless the chips' flaws did it"
            message = f"signals clipped for {which_rows(numbers, len(rows))}; {remedy}"
            warnings.warn(message, ClippingWarning, stacklevel=3)
        return out

    def __str__(self) -> str:
        return "\n".join(summary(self._fitted))

    def __repr__(self) -> str:
        if isinstance(self._form, Layout):
            return f"<ImportedModel: {self.network!r}>"
        return f"<ImportedModel: in passes on {self._form.frame.machine!r}>"
