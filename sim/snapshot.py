"""A simulator's state at one instant, and its file."""

import io
import zipfile
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from neurotile._archive import DAMAGE, read_arrays
from neurotile._files import StrPath, atomic, read_bytes
from neurotile.errors import FileError
from neurotile.sim.engine import State

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Snapshot:
    """From `Simulator.snapshot`. It needs no random state, since noise is a function of time."""

    _state: State
    _circuit: str  # a digest of the configuration, device and seeds
    _solver: str  # the settings under which the solver's history holds

    @property
    def time(self) -> float:
        """Seconds."""
        return self._state.now / 1e12

    def save(self, path: StrPath) -> None:
        """Write a NumPy .npz file."""
        arrays: dict[str, Any] = {k: v for k, v in self._state._asdict().items() if v is not None}
        with atomic(path) as scratch, scratch.open("wb") as file:
            np.savez(file, format=FORMAT, circuit=self._circuit, solver=self._solver, **arrays)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read what `save` wrote."""
        data = read_bytes(path)
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                file = read_arrays(archive, len(data))  # `save` compresses nothing
            if (version := int(file["format"])) > FORMAT:
                raise FileError(
                    f"{path}: snapshot format {version} is newer than this neurotile reads "
                    f"(format {FORMAT}); upgrade neurotile"
                )
            state = State(int(file["now"]), file["values"], file.get("history"), file.get("pace"))
            if state.now < 0 or state.values.ndim != 1 or state.values.dtype.kind != "f":
                raise ValueError
            return cls(state, str(file["circuit"]), str(file["solver"]))
        except DAMAGE:
            raise FileError(
                f"{path}: damaged, or not a snapshot; write one with Snapshot.save"
            ) from None
