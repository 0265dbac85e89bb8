"""The equations file: the arguments of `import_ode` in TOML, with a run to make of them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from neurotile._checks.names import by_name, lookup
from neurotile._checks.scalars import positive
from neurotile._files.disk import StrPath
from neurotile._files.toml import check_format, read_toml
from neurotile.errors import CompileError, FileError, ParameterError
from neurotile.frontends.equations.expressions import Expression, Sum
from neurotile.frontends.equations.system import System, expression, number, system_of

FORMAT = 1
_TABLES = ("equations", "constants", "initial", "inputs", "outputs", "ranges", "stimulus")
_NUMBERS = ("duration", "sample", "tolerance", "speed")


@dataclass(frozen=True)
class EquationsFile:
    """What a file holds. `stimulus` has a function of time for some inputs."""

    path: StrPath
    system: System
    stimulus: dict[str, Expression]
    sample: float | None
    tolerance: float | None
    speed: float | None

    def blamed(self) -> Any:
        """A context in which a refusal of the equations names the file."""
        return _blamed(self.path, CompileError)


def read_equations(path: StrPath, changes: Mapping[str, Any] | None = None) -> EquationsFile:
    """Read a file. Those `changes` that are not None replace its numbers, or add to its tables."""
    tables = read_toml(path)
    if "equations" not in tables:
        raise FileError(
            f'{path}: it has no equations; add [equations], with lines such as x = "-x"'
        )
    check_format(path, tables.pop("format", FORMAT), FORMAT)
    with _blamed(path, ParameterError):
        for key, value in tables.items():
            lookup(key, (*_TABLES, *_NUMBERS), "there is no setting or table {}")
            if key in _TABLES and not isinstance(value, Mapping):
                raise ParameterError(f"{key} must be a table, headed [{key}], not {value!r:.60}")
        for key, value in (changes or {}).items():
            if value is not None and key in _TABLES:
                tables[key] = tables.get(key, {}) | by_name(key, value, "names to values")
            elif value is not None:
                tables[key] = value
        if "duration" not in tables:
            raise ParameterError("it has no duration; add `duration = 10` above the first table")
        system = system_of(**{key: tables.get(key) for key in (*_TABLES[:-1], "duration")})
        known: dict[str, Expression] = {}
        for name, value in tables.get("constants", {}).items():
            known[name] = Sum(number(name, value, known))
        stimulus = {}
        for name, value in tables.get("stimulus", {}).items():
            lookup(name, system.inputs, "[stimulus] names {}, which is not in [inputs]")
            stimulus[name] = expression(f"the stimulus of {name}", value, [], known)
        numbers = (positive(key, tables[key]) if key in tables else None for key in _NUMBERS[1:])
        return EquationsFile(path, system, stimulus, *numbers)


@contextmanager
def _blamed(path: StrPath, kind: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kind as error:
        if isinstance(error, ParameterError):
            raise FileError(f"{path}: {error}") from None
        error.args = (f"{path}: {error}",)
        raise
