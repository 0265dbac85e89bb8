"""The linear model of a machine about a state of rest."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import signal
from scipy.sparse import csc_array, csr_array, eye_array
from scipy.sparse.linalg import splu

from neurotile._checks.arrays import Array, Floats, floats
from neurotile._checks.names import Name, lookup, name_of
from neurotile._checks.scalars import positive
from neurotile._display.words import count, some
from neurotile.errors import NeurotileWarning, ParameterError, SimulationError
from neurotile.machine.configuration import Configuration
from neurotile.sim.clipping import by_population, warn_of
from neurotile.sim.device import Device
from neurotile.sim.linear.margins import Margins, margins_of
from neurotile.sim.linear.point import Biased
from neurotile.sim.linear.slopes import eigenvalues_of, is_stable, on_corners, slopes_at
from neurotile.sim.probes import Probes, Record
from neurotile.sim.states import Volts
from neurotile.sim.structure import find_loops


def linearise(
    config: Configuration,
    inputs: Volts | None = None,
    *,
    device: Device | None = None,
    seed: int = 0,
    record: Record = None,
    near: Volts | None = None,
) -> "LinearModel":
    """The small-signal model of a configuration about an operating point.

    That point is the steady state which a run from 0 V reaches. For an oscillator it is the
    unstable one that the run circles. Noise and converters are left out.

    Parameters
    ----------
    config
        The result of `compile`, or of `Configuration.load`.
    inputs
        Constant volts for each input, by name.
    device, seed
        The flaws of the simulated chips (none by default), and the number that names one set of
        them.
    record
        The populations that are the model's outputs, or a map from each name to some of its
        indices. All by default.
    near
        Volts for some populations, by name, to choose another operating point.

    Returns
    -------
    LinearModel
        A `scipy.signal.StateSpace` in volts and seconds.
    """
    biased = Biased(config, inputs, device, seed)
    symbols, circuit = biased.symbols, biased.circuit
    probes, state = Probes(symbols.populations, record), biased.rest(near)
    if not len(probes.neurons):
        raise ParameterError("the model would have no output; record at least one neuron")
    signals = np.r_[biased.inputs, state]
    slopes = slopes_at(circuit, signals)
    units, a, b = biased.equations(slopes, probes.neurons)

    warn_of(config, by_population(config, circuit.clipping(circuit.sums(signals))))
    if len(sharp := np.intersect1d(on_corners(circuit, slopes), units)):
        warnings.warn(
            f"{some(map(symbols.neuron_name, sharp.tolist()))} would answer a rise and a fall "
            "differently, on a corner of a curve, and the model takes the mean; "
            "move the inputs off the corner",
            NeurotileWarning,
            stacklevel=2,
        )

    c = (probes.neurons[:, None] == units).astype(float)
    model = LinearModel(a.toarray(), b.toarray(), c, np.zeros((len(c), circuit.channels)))
    model.point, model._taus = biased.named(state), circuit.taus[units]
    model.input_labels = [symbols.channel_name(k) for k in range(circuit.channels)]
    model.output_labels = [
        f"{name}[{k}]"
        for name in probes.columns
        for k in probes.elements.get(name, range(len(symbols.populations[name])))
    ]
    return model


class LinearModel(signal.StateSpace, signal.lti):  # type: ignore[misc]
    """The result of `linearise`. Its signals are the volts by which each differs from its rest.

    Attributes
    ----------
    point : dict of str to ndarray
        The volts at which each population rests.
    input_labels, output_labels : list of str
        The signal of each column of `B`, and of each row of `C`, such as `"x[1]"`.
    """

    point: dict[str, Floats]
    input_labels: list[str]
    output_labels: list[str]
    _taus: Floats  # of the states

    @property
    def poles(self) -> Array:
        """Complex, and per second, from the least damped."""
        return eigenvalues_of(csr_array(self.A))

    @property
    def stable(self) -> bool:
        """Whether no small disturbance grows."""
        return is_stable(self.poles, self._taus)

    def response(self, frequencies: ArrayLike) -> Array:
        """The frequency response from every input to every output.

        Parameters
        ----------
        frequencies
            Hertz.

        Returns
        -------
        ndarray
            Complex gains, of shape `(..., outputs, inputs)`.
        """
        hertz, a = floats("frequencies", frequencies), csc_array(self.A)
        gains = [self.C @ _resolve(a, 2 * np.pi * each, self.B) for each in hertz.ravel()]
        return np.reshape(gains, hertz.shape + self.D.shape)

    def margins(self, at: Name) -> Margins:
        """The stability margins of the loops through one neuron, with all other loops closed.

        Parameters
        ----------
        at
            One of `output_labels`, such as `"h[2]"`. A population of one needs no index.

        Returns
        -------
        Margins
            The factors `gain` and `low_gain`, `phase` in degrees, and `crossover` in hertz.
        """
        unit = int(self.C[_index(at, self.output_labels, "output")].argmax())
        if not self.stable:
            raise SimulationError(
                f"the model is unstable, with a pole at {self.poles[0]:.4g} per second, so it has "
                "no margins; lower the gains of its loops, or choose another rest with near="
            )
        component, _ = find_loops(csr_array(self.A))
        loop = np.flatnonzero(component == component[unit])
        a, own = csc_array(self.A[np.ix_(loop, loop)]), loop == unit
        heard = self.A[loop, unit] + own / self._taus[unit]
        poles = eigenvalues_of(csr_array(a))
        if not heard.any():
            raise ParameterError(
                f"no loop passes through {name_of(at)} at this rest; name a neuron of an active one"
            )
        if is_stable(-poles[:1], self._taus):  # in reverse too: a mode neither grows nor fades
            edge = float(abs(poles[0].imag)) / (2 * np.pi)
            return Margins(gain=1.0, low_gain=1.0, phase=0.0, crossover=edge)
        return margins_of(lambda rate: complex(_resolve(a, rate, heard)[own][0]), poles)

    def between(self, input: Name, output: Name) -> Any:
        """A plain `StateSpace` from one input to one output, as SciPy's `step` and `bode` take.

        Parameters
        ----------
        input, output
            One of `input_labels`, and one of `output_labels`.
        """
        column = _index(input, self.input_labels, "input")
        row = _index(output, self.output_labels, "output")
        return signal.StateSpace(self.A, self.B[:, [column]], self.C[[row]], [[0.0]])

    def to_ss(self) -> Any:
        """A plain `StateSpace`, which SciPy can join to others."""
        return signal.StateSpace(self.A, self.B, self.C, self.D)

    def to_discrete(self, dt: float, method: str = "zoh", alpha: float | None = None) -> Any:
        """A plain `StateSpace` in discrete time.

        Parameters
        ----------
        dt
            Seconds between samples.
        method, alpha
            As for `scipy.signal.cont2discrete`. `alpha` is a share from 0 to 1, for `"gbt"`.
        """
        return self.to_ss().to_discrete(positive("dt (s)", dt), method, alpha)

    def __repr__(self) -> str:
        sizes = zip((len(self.A), *self.D.shape[::-1]), ("state", "input", "output"), strict=True)
        return f"<LinearModel of {', '.join(count(*each) for each in sizes)}>"


def _index(name: Name, labels: list[str], kind: str) -> int:
    """The place of a label. A signal with one element may go without its `[0]`."""
    alike = [each for each in labels if each.rpartition("[")[0] == name_of(name)]
    label = alike[0] if len(alike) == 1 else name
    return labels.index(lookup(label, labels, f"the model has no {kind} {{}}"))


def _resolve(a: csc_array, rate: float, b: Floats) -> Array:
    """`(j rate - a)⁻¹ b`. Sparse elimination keeps even the faintest gains accurate."""
    try:
        factors = splu(csc_array(1j * rate * eye_array(a.shape[0]) - a))
    except RuntimeError:
        raise ParameterError(
            f"the model has a pole at {rate / (2 * np.pi):g} Hz, where its gain is infinite; "
            "leave out that frequency"
        ) from None
    return np.asarray(factors.solve(b.astype(complex)))
