"""The chips as a pure JAX function, for any loss and any optimiser."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from neurotile._checks.arrays import floats
from neurotile._checks.scalars import instance, positive
from neurotile._display.words import count, some
from neurotile._runtime.lazy import optional
from neurotile.errors import NeurotileWarning, ParameterError
from neurotile.learn.checks import chips_of
from neurotile.learn.synapses import gains_of, with_gains
from neurotile.machine import Machine
from neurotile.machine.chips import nearest_tau_code
from neurotile.machine.transfer import name_curves
from neurotile.network import Network
from neurotile.network.language import require_network
from neurotile.sim import Device
from neurotile.sim.device import Faults
from neurotile.sim.device.device import as_device
from neurotile.sim.support import CURVES, IN_PARTS, Support

SUPPORT = Support(
    "the differentiable model",
    IN_PARTS - {"faults"} | CURVES | {"compression", "slew rate", "transistors"},
)
"""Of the faults it has only the dead neurons, since the others depend on the routes."""

Params = dict[str, dict[str, Any]]


class Differentiable:
    """A network on the chips, as a pure JAX function of its weights and thresholds.

    It has the gain codes, floors and curves of the machine, and a device's `Mismatch`, `Corner`,
    `Temperature`, `Compression`, `Bandwidth`, `Transistors` and dead neurons. It warns of any other
    effect.

    Parameters
    ----------
    network : Network
        Its non-zero weights and all its thresholds are the parameters.
    device : Device, optional
        The statistics of the chips. They are ideal by default.
    machine : Machine, optional
        Whose chips to model. Its size does not matter.
    sample : float, optional
        Seconds between the values of a sequence. Without it, inputs are constant.
    step : float, optional
        The longest step in seconds between samples. By default it suits the network as given.
    train_taus : bool
        Whether the time constants of the connections are parameters too.
    rounding : bool
        Whether values take their nearest codes, as in a bitstream. The gradient then passes
        straight through the rounding, though finite differences of a parameter would show only
        steps. Turn it off for the exact gradient of unrounded values, as a line search needs.
    per_row : bool
        Whether each row runs on its own set of chips, which lowers the gradient's variance.

    Examples
    --------
    >>> model = Differentiable(net, device=Device.typical())
    >>> volts = model.apply(model.params, {"x": rows}, jax.random.key(0))["y"]
    """

    _TRAINING = False  # whether `train` stands between this and the user

    def __init__(
        self,
        network: Network,
        *,
        device: Device | None = None,
        machine: Machine | None = None,
        sample: float | None = None,
        step: float | None = None,
        train_taus: bool = False,
        rounding: bool = True,
        per_row: bool = False,
    ) -> None:
        optional("jax", "learn")
        from neurotile.learn.autodiff.graph import Graph
        from neurotile.learn.autodiff.model import Model

        device, machine = as_device(device), chips_of(machine)
        for name, needed in (("step", step is not None), ("train_taus", train_taus)):
            if needed and sample is None:
                raise ParameterError(
                    f"{name} has no effect on where a network comes to rest; give `sample` and "
                    "sequences, or leave it out"
                )
        own = with_gains(require_network(network), machine, gains_of(network, machine))  # a copy
        self._graph = Graph(own, machine, instance("train_taus", train_taus, bool))
        self._model = Model(
            self._graph,
            device,
            sample=None if sample is None else positive("sample", sample),
            step=None if step is None else positive("step", step),
            rounding=instance("rounding", rounding, bool),
            per_row=instance("per_row", per_row, bool),
            coarse=self._TRAINING,
        )
        self._initial = self._read_params()
        self._warn_of_omissions(stacklevel=3 + self._TRAINING)

    @property
    def params(self) -> Params:
        """The network's own values, as a fresh dictionary of dictionaries of JAX arrays.

        `["weights"]["x->h"]` is `(to, from)` where no weight of that connection is zero, and
        otherwise a list of its non-zero weights, row by row. `["thresholds"]["h"]` is in volts.
        With `train_taus`, `["log_taus"]["x->h"]` is the natural logarithm of seconds.
        """
        from neurotile.learn.autodiff.arguments import as_floats

        return as_floats(self._initial)  # type: ignore[return-value]

    def apply(
        self, params: Params, inputs: Mapping[Any, Any] | None = None, key: Any = None
    ) -> dict[str, Any]:
        """The voltages of every population. It works under `jax.jit`, `grad` and `vmap`.

        Parameters
        ----------
        params : dict
            Of the same form as the model's own.
        inputs : mapping
            The volts of each input, `(rows, size)`. With `sample` they are `(rows, times, size)`,
            joined by straight lines. Leading axes may be left out, and broadcast as in NumPy.
        key : JAX key, optional
            Draws one set of chips. A device with nothing random needs none.

        Returns
        -------
        dict
            By population, the volts `(rows, size)` at which it comes to rest from 0 V, or NaN in
            a row that never rests. With `sample`, its volts `(rows, times, size)` from 0 V.
        """
        from neurotile.learn.autodiff import arguments

        graph, sequences = self._graph, self._model.sample is not None
        volts: dict[str, Any] = self._model.compiled(
            arguments.as_floats(arguments.check_params(params, self._initial)),
            arguments.check_inputs(graph.network, inputs, sequences=sequences),
            arguments.check_key(key),
        )
        relaxed = graph.loops and not sequences and not arguments.is_traced(volts)
        if relaxed and (restless := int(np.isnan(volts[graph.order[0]][..., 0]).sum())):
            warnings.warn(
                f"the network does not come to rest in {count(restless, 'row')}, whose voltages "
                "are NaN; if it oscillates, give `sample` and sequences",
                NeurotileWarning,
                stacklevel=2,
            )
        return {name: volts[name] for name in graph.neurons}

    def network(self, params: Params) -> Network:
        """The network that `apply` computes with `params`, for `compile` or `save`.

        Its values are at their codes, unless the model was made without `rounding`.

        Parameters
        ----------
        params : dict
            Of the same form as the model's own.
        """
        return self._network(params, rounding=self._model.rounding, zero=0)

    def to_torch(self) -> Any:
        """A `torch.nn.Module` that starts from `params`. It needs the `torch` extra.

        `module(inputs, seed=None)` is `apply` for tensors. Without a seed, PyTorch's own generator
        draws the chips. `module.network()` is the network that it has learnt.
        """
        optional("torch", "torch")
        from neurotile.learn.autodiff.torch_module import TorchModule

        return TorchModule(self)

    def __repr__(self) -> str:
        size = sum(each.size for group in self._initial.values() for each in group.values())
        sample = self._model.sample
        inputs = "constant inputs"
        if sample:
            inputs = f"samples of {sample:g} s in {count(self._model.steps, 'step')}"
        return f"<Differentiable: {count(size, 'parameter')}, for {inputs}>"

    def _read_params(self) -> Params:
        network, links = self._graph.network, self._graph.links
        named = {link.name: each for link, each in zip(links, network.connections, strict=True)}
        params: Params = {"weights": {}}
        for name, each in named.items():
            values, shape = each.weights.data, each.weights.shape
            params["weights"][name] = values.reshape(shape if len(values) == np.prod(shape) else -1)
        params["thresholds"] = {name: each.threshold for name, each in network.populations.items()}
        if self._graph.train_taus:
            params["log_taus"] = {k: np.log(each.tau) for k, each in named.items() if each.tau}
        return params

    def _network(self, params: Params, *, rounding: bool, zero: float = 1e-30) -> Network:
        from neurotile.learn.autodiff.arguments import as_floats, check_params
        from neurotile.learn.autodiff.equations import to_codes

        graph, chip = self._graph, self._graph.machine.switch
        params = check_params(params, self._initial)
        for group, arrays in params.items():
            for name, values in arrays.items():
                floats(f"params[{group!r}][{name!r}]", values)
        codes = to_codes(graph, as_floats(params), rounding)
        gains = np.asarray(codes.gains, np.float64)
        taus = [each.tau for each in graph.network.connections]
        if graph.train_taus:
            taus = [float(codes.taus[k.filter]) if k.filter else None for k in graph.links]
        if rounding:  # once more, to shed the error of single precision
            gains = graph.machine.synapse.gains.nearest(gains)
            taus = [tau and float(chip.taus[nearest_tau_code(chip, tau)]) for tau in taus]
        elif graph.train_taus:
            taus = self._within_range(taus)
        return with_gains(graph.network, graph.machine, gains, zero, taus)

    def _within_range(self, taus: list[float | None]) -> list[float | None]:
        chip = self._graph.machine.switch
        held = [tau and min(max(tau, chip.tau_min), chip.tau_max) for tau in taus]
        moved = zip(self._graph.links, taus, held, strict=True)
        if names := [
            repr(k.name) for k, old, new in moved if old and new and abs(old / new - 1) > 1e-4
        ]:
            warnings.warn(
                f"the time constants of {some(names)} left the filters' range, {chip.tau_min:g} s "
                f"to {chip.tau_max:g} s, and were put at its ends; clip params['log_taus'] as you "
                "train, or keep `rounding` on",
                NeurotileWarning,
                stacklevel=4,
            )
        return held

    def _warn_of_omissions(self, stacklevel: int) -> None:
        machine, device = self._graph.machine, self._model.device
        if (faults := device.get(Faults)) and faults == Faults(dead_neurons=faults.dead_neurons):
            SUPPORT.warn(machine, device.without(Faults), stacklevel)
        else:
            SUPPORT.warn(machine, device, stacklevel)
        if self._graph.fan_in > machine.lines and (device.effects or name_curves(machine)):
            warnings.warn(
                f"{SUPPORT.backend} leaves out relays and their flaws, but a neuron has "
                f"{self._graph.fan_in:,} synapses and a tile only {machine.lines} lines; use "
                "sparser connections or more synapse_chips, or simulate to see what they do",
                NeurotileWarning,
                stacklevel=stacklevel,
            )
