"""Equilibria and their stability, by pseudo-transient continuation from many starts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neurotile._checks.arrays import Array, Floats
from neurotile._checks.scalars import whole
from neurotile.machine import Configuration
from neurotile.sim.blocks.block import Block
from neurotile.sim.blocks.field import Field
from neurotile.sim.blocks.machine import MachineBlock
from neurotile.sim.blocks.ports import Values
from neurotile.sim.linear.point import Biased
from neurotile.sim.linear.rests import all_rests
from neurotile.sim.linear.slopes import eigenvalues_of, is_stable, slopes_at

_NOISE = 1e-7  # of the largest eigenvalue: what finite differences cannot tell from zero
_ITERATIONS = 300
_BOX = 3.0  # scales each way from a state's first value, where its port gives no range


@dataclass(frozen=True, eq=False, kw_only=True)
class Equilibrium:
    """A state that does not change."""

    state: Values
    """The value of each of the block's states."""
    eigenvalues: Array
    """Of the Jacobian there: complex, and per second."""
    stable: bool
    """Whether no small disturbance grows."""


def unstable_modes(eigenvalues: Array) -> int:
    """How many modes grow."""
    return int((eigenvalues.real > _NOISE * np.abs(eigenvalues).max()).sum())


def equilibria(
    block: Block | Configuration, /, *, starts: int = 32, **inputs: Any
) -> list[Equilibrium]:
    """The equilibria that a search finds, in order of their first state.

    A continuum of equilibria gives several of its points, each with an eigenvalue of 0.

    Parameters
    ----------
    block
        A block, or a configuration on ideal chips. `MachineBlock` chooses other chips.
    starts
        How many states the search starts from. They fill each state's range.
    **inputs
        The constant value of each input, in its port's unit.
    """
    starts = whole("starts", starts, 1)
    if isinstance(block, Configuration | MachineBlock):
        machine = block if isinstance(block, MachineBlock) else MachineBlock(block)
        return _of_machine(machine, inputs, starts)
    field, found = Field(block, inputs), []
    for x in search(field, starts):
        rates = np.linalg.eigvals(field.jacobian(x[None])[0]).astype(complex)
        stable = not unstable_modes(rates)
        found.append(Equilibrium(state=field.named(x), eigenvalues=rates, stable=stable))
    return found


def _of_machine(block: MachineBlock, inputs: Values, starts: int) -> list[Equilibrium]:
    biased, found = Biased(block.config, inputs, block.device, block.seed), []
    circuit, named = biased.circuit, biased.probes.neurons
    for state in all_rests(circuit, biased.inputs, named, starts):
        units, jacobian, _ = biased.equations(
            slopes_at(circuit, np.r_[biased.inputs, state]), named
        )
        rates = eigenvalues_of(jacobian)
        stable = is_stable(rates, circuit.taus[units])
        found.append(Equilibrium(state=biased.named(state), eigenvalues=rates, stable=stable))
    return found


def search(field: Field, starts: int = 32) -> Floats:
    """Distinct zeros `[zero, element]` of a field."""
    packing, states = field.packing, field.ports.states
    first = packing.first(None) / packing.scales
    low = packing.pack({k: port.low for k, port in states.items()}) / packing.scales
    high = packing.pack({k: port.high for k, port in states.items()}) / packing.scales
    bottom, top = np.where(np.isfinite([low, high]), [low, high], [first - _BOX, first + _BOX])
    x = np.vstack([first, np.random.default_rng(0).uniform(bottom, top, (starts - 1, len(first)))])
    # Backward Euler steps that grow until they are Newton's. Short ones follow the flow across
    # saturated regions; long ones converge on unstable points too. Half the starts get each.
    # Every start has a trust region of its own, of some `radius`.
    damping = np.where(np.arange(starts) % 2, 1e-9, 1.0)
    radius, last = np.full(starts, (top - bottom).max() / 8), np.zeros_like(x)
    zeros: list[Floats] = []
    for _ in range(_ITERATIONS):
        rates, jacobian = field(x), field.jacobian(x)
        finite = np.isfinite(jacobian).all(axis=(1, 2)) & np.isfinite(rates).all(axis=1)
        x, rates, jacobian, damping, radius, last = (
            a[finite] for a in (x, rates, jacobian, damping, radius, last)
        )
        speed = np.abs(jacobian).max(axis=(1, 2)) + np.abs(rates).max(axis=1) + 1e-300
        matrix = damping[:, None, None] * np.eye(len(first)) - jacobian / speed[:, None, None]
        step = (np.linalg.pinv(matrix) @ (rates / speed[:, None])[..., None])[..., 0]
        step_norm = np.abs(step).max(axis=1)
        done = (step_norm < 1e-10) & (np.abs(rates).max(axis=1) < 1e-8 * speed)
        for zero in x[done]:
            inside = (zero >= low - 1e-6).all() and (zero <= high + 1e-6).all()
            if inside and all(np.abs(zero - other).max() > 1e-5 for other in zeros):
                zeros.append(zero)
        radius *= np.where((step * last).sum(axis=1) < 0, 0.5, 1.1)  # it overshot, or it did not
        x = x + step * (radius / np.maximum(step_norm, radius))[:, None]
        x, damping, radius, last = (
            a[~done] for a in (x, np.maximum(damping * 0.7, 1e-12), radius, step)
        )
        if not len(x):
            break
    return np.reshape(sorted(zeros, key=tuple), (-1, len(first)))
