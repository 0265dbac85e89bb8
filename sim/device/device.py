"""A device: a set of effects, its presets and its file."""

from collections.abc import Mapping
from typing import Any, Self, TypeVar

from neurotile._checks.names import lookup
from neurotile._display import html
from neurotile._files.disk import StrPath
from neurotile._files.toml import check_format, read_toml, write_toml
from neurotile.errors import FileError, ParameterError
from neurotile.sim.device.effects import (
    EFFECTS,
    Bandwidth,
    Compression,
    Converters,
    Corner,
    Effect,
    Mismatch,
    Noise,
    Temperature,
    Transistors,
    Wiring,
)

FORMAT = 2  # the first with `Transistors`
PRESETS = ("ideal", "typical")

_NAMES = ", ".join(kind.__name__ for kind in EFFECTS.values())

E = TypeVar("E", bound=Effect)


class Device:
    """How real chips depart from their description, as a set of effects. It is immutable.

    A device holds statistics. Together with a seed it names one physical set of chips.
    `device + effect` adds an effect, or replaces the one of its kind.

    Parameters
    ----------
    *effects
        Such as `Mismatch(gain=0.02)`. Of two of one kind, the last counts.
    """

    def __init__(self, *effects: Effect) -> None:
        for effect in effects:
            if not isinstance(effect, Effect):
                raise ParameterError(
                    f"a Device is made of effects such as Mismatch(gain=0.02), not {effect!r}"
                )
            if type(effect) not in EFFECTS.values():
                raise ParameterError(
                    f"{type(effect).__name__} is not one of neurotile's own effects, and no back "
                    f"end would apply a subclass of Effect; use {_NAMES}, give the chips a Curve, "
                    "or add the effect to the source as docs/extending.md shows"
                )
        given = {effect.name(): effect for effect in effects}
        self._effects = {name: given[name] for name in EFFECTS if name in given}

    @classmethod
    def ideal(cls) -> Self:
        """Chips that do exactly what their description says."""
        return cls()

    @classmethod
    def typical(cls) -> Self:
        """A plausible working set of chips. No figure here was measured by this project."""
        return cls(
            Mismatch.level(0.02),  # assumed
            Corner(gain_spread=0.01, tau_spread=0.05),  # assumed
            Temperature(rise=5, gain_drift=-5e-4, tau_drift=2e-3, offset_drift=1e-4),  # assumed
            Compression(start=4.0, headroom=1.0),  # start published, headroom assumed
            Bandwidth(cutoff=300e3, slew_rate=1e6),  # assumed
            # The paper's bounds, but for the coupling, which is assumed.
            Wiring(on_resistance=3e3, capacitance=1e-12, coupling=5e-15, off_resistance=1e12),
            Noise(white=1e-5, flicker=1e-4, bandwidth=1e3),  # assumed
            Converters(adc_inl=1, dac_inl=1, settling=1e-7),  # assumed
        )

    @property
    def effects(self) -> tuple[Effect, ...]:
        """Its effects."""
        return tuple(self._effects.values())

    def get(self, kind: type[E]) -> E | None:
        """Its effect of one kind, or None if it has none.

        Parameters
        ----------
        kind
            The class of the effect, such as `Noise`.
        """
        effect = self._effects.get(kind.name())
        return effect if isinstance(effect, kind) else None

    def without(self, *kinds: type[Effect]) -> "Device":
        """The same device with some kinds of effect left out.

        Parameters
        ----------
        *kinds
            The classes of the effects, such as `Noise`.
        """
        for kind in kinds:
            if kind not in EFFECTS.values():
                raise ParameterError(f"without() takes kinds of effect such as Noise, not {kind!r}")
        return Device(*(effect for effect in self.effects if not isinstance(effect, kinds)))

    def __add__(self, other: "Device | Effect") -> "Device":
        return Device(*self.effects, *(other.effects if isinstance(other, Device) else [other]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and self.effects == other.effects

    def __hash__(self) -> int:
        return hash(self.effects)

    def __repr__(self) -> str:
        for preset in PRESETS:
            if self == getattr(Device, preset)():
                return f"Device.{preset}()"
        return f"Device({', '.join(map(repr, self.effects))})"

    def _repr_html_(self) -> str:
        rows = [
            (name, ", ".join(_shown(*figure) for figure in figures.items()))
            for name, figures in self.to_dict().items()
        ]
        return html.table("Device" if rows else "Device: ideal", ("effect", "figures"), rows)

    def to_dict(self) -> dict[str, dict[str, Any]]:
        """The figures of each effect, by name."""
        return {
            name: {key: value for key, value in effect.figures().items() if value is not None}
            for name, effect in self._effects.items()
        }

    @classmethod
    def from_dict(cls, tables: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`.

        Parameters
        ----------
        tables
            The figures of each effect by its name, as in `{"mismatch": {"gain": 0.05}}`. The key
            `"preset"` names a device, `"ideal"` or `"typical"`, whose figures fill the gaps.
        """
        tables = dict(tables)
        preset = str(tables.pop("preset", "ideal")).strip().lower()
        figures = getattr(cls, lookup(preset, PRESETS, "there is no preset {}"))().to_dict()
        for name, table in tables.items():
            lookup(name, EFFECTS, "there is no effect {}")
            if not isinstance(table, Mapping):
                raise ParameterError(f"{name} must be a table, headed [{name}], not {table!r}")
            figures[name] = {**figures.get(name, {}), **table}
        return cls(*(EFFECTS[name](**table) for name, table in figures.items()))

    def save(self, path: StrPath) -> None:
        """Write a device file.

        Parameters
        ----------
        path
            The TOML file to make or replace.
        """
        write_toml(path, {"format": FORMAT if self.get(Transistors) else 1, **self.to_dict()})

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a device file.

        Parameters
        ----------
        path
            A TOML file with a table for each effect.
        """
        if not (tables := read_toml(path)):
            raise FileError(f'{path}: it is empty; add an effect, or write preset = "ideal"')
        check_format(path, tables.pop("format", FORMAT), FORMAT)
        try:
            return cls.from_dict(tables)
        except ParameterError as error:
            raise FileError(f"{path}: {error}") from None


def _shown(name: str, value: Any) -> str:
    return f"{name}: {len(value)} rows" if isinstance(value, tuple) else f"{name} = {value:g}"


def as_device(device: object) -> Device:
    """A device, which is ideal if none is given."""
    if not isinstance(device, Device | None):
        raise ParameterError(f"device must be a Device, such as Device.typical(), not {device!r}")
    return Device.ideal() if device is None else device
