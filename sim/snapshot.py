"""A simulator's state at one instant, and its file."""

import hashlib
import io
import json
import zipfile
from dataclasses import dataclass
from typing import Self

from neurotile._files.archive import DAMAGE, read_arrays, write_arrays
from neurotile._files.disk import StrPath, atomic, check_version, read_bytes
from neurotile.errors import FileError, ParameterError
from neurotile.machine import Configuration
from neurotile.machine.description import figures_of
from neurotile.sim.circuit import Circuit
from neurotile.sim.device import Device
from neurotile.sim.engine import State

FORMAT = 2


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """From `Simulator.snapshot`. It needs no random state, since noise is a function of time."""

    _state: State
    _chips: str  # see `chips_digest`
    _solver: str  # the settings under which the solver's history holds

    @property
    def time(self) -> float:
        """Seconds."""
        return self._state.now / 1e12

    def save(self, path: StrPath) -> None:
        """Write it to a file.

        Parameters
        ----------
        path
            The NumPy .npz file to make or replace.
        """
        arrays = {name: part for name, part in self._state._asdict().items() if part is not None}
        arrays |= {"format": FORMAT, "chips": self._chips, "solver": self._solver}
        with atomic(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            write_arrays(archive, arrays)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a snapshot, for `Simulator.restore`.

        Parameters
        ----------
        path
            A file that `save` wrote.
        """
        data = read_bytes(path)
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                file = read_arrays(archive, len(data))  # `save` compresses nothing
            check_version(path, int(file["format"]), FORMAT)
            state = State(int(file["now"]), file["values"])
            if "account" in file:  # the history of version 1 is for other steps
                state = State(*state[:2], file["history"], file["pace"], file["account"])
            if state.now < 0 or state.values.ndim != 1 or state.values.dtype.kind != "f":
                raise ValueError
            return cls(state, str(file["chips"]), str(file["solver"]))
        except DAMAGE:
            raise FileError(
                f"{path}: damaged, or not a snapshot; write one with Snapshot.save"
            ) from None

    def __repr__(self) -> str:
        return f"<Snapshot at {self.time:g} s>"


def chips_digest(config: Configuration, device: Device, seed: int, noise_seed: int) -> str:
    """What tells one configured set of chips from another.

    Figures at their defaults are left out, so that a stored digest outlives new figures.
    """
    effects = {
        effect.name(): sorted(effect.figures().items() - type(effect)().figures().items())
        for effect in device.effects
    }
    pads = sorted(config.symbols.pads.items())
    parts = figures_of(config.machine), pads, effects, seed, noise_seed
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode() + config.bits).hexdigest()


def state_of(snapshot: object, chips: str, solver: str, circuit: Circuit) -> State:
    """The state in which a solver of `circuit` goes on from a snapshot of the same `chips`."""
    if not isinstance(snapshot, Snapshot) or snapshot._chips != chips:
        raise ParameterError(
            "that is not a snapshot of this configuration, device and seed; "
            "restore it in a Simulator made with the same ones"
        )
    state, units = snapshot._state, circuit.units
    if snapshot._solver != solver:
        state = State(state.now, state.values)
    shapes = [part.shape for part in state[1:] if part is not None]
    runs = [[(units,), (count, circuit.channels + units, 5), (count, 5), (9,)] for count in (1, 2)]
    if shapes not in [[(units,)], *runs] or not _plausible(state):
        raise ParameterError("that snapshot's state does not fit its circuit; take another")
    return state


def _plausible(state: State) -> bool:
    """Whether the solver can go on from a state's steps, which a file may have lost."""
    if state.pace is None or state.account is None:
        return True
    steps, (pending, stopped) = state.pace[:, :3], state.pace[0, 3:]
    within = 0 <= pending <= state.now and 0 <= stopped <= state.now
    return bool(steps.min() >= 1 and within and state.account.min() >= 0 and state.account[3] > 0)
