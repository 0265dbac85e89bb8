"""The configuration: the bits in a machine's shift registers."""

from dataclasses import dataclass, field

from neurotile._checks.scalars import expect, instance
from neurotile._display import html
from neurotile._files.disk import StrPath
from neurotile.errors import ParameterError
from neurotile.machine import ntc
from neurotile.machine.description import Machine
from neurotile.machine.settings import Settings, check_length
from neurotile.machine.symbols import Symbols, check_symbols


@dataclass(frozen=True, eq=False, repr=False)
class Configuration:
    """A bitstream, the machine that it is for, and the names that go with it.

    It is immutable. To change a switch or a weight, edit `settings()` and pass the result to
    `with_settings`.

    Parameters
    ----------
    machine
        The machine that the bits are for.
    bits
        The content of every chip's register, one chip after another.
    symbols
        The names of the inputs and populations, and what drives each pad.
    """

    machine: Machine
    bits: bytes
    symbols: Symbols = field(default_factory=Symbols)

    def __post_init__(self) -> None:
        instance("machine", self.machine, Machine)
        instance("symbols", self.symbols, Symbols)
        object.__setattr__(self, "bits", bytes(self.bits))
        check_length(self.machine, self.bits)
        check_symbols(self.machine, self.symbols)

    def settings(self) -> Settings:
        """The bits decoded into fresh arrays."""
        return Settings.from_bits(self.machine, self.bits)

    def with_settings(self, settings: Settings) -> "Configuration":
        """A configuration with the same names and other bits.

        Parameters
        ----------
        settings
            The result of `settings()`, after editing.
        """
        if not isinstance(settings, Settings) or settings.machine != self.machine:
            raise ParameterError(
                f"these are not the Settings of {self.machine!r}; start from config.settings()"
            )
        return Configuration(self.machine, settings.to_bits(), self.symbols)

    def save(self, path: StrPath) -> None:
        """Write a `.ntc` file.

        Parameters
        ----------
        path
            The file to write.
        """
        ntc.write(path, self.machine, self.bits, self.symbols)

    @staticmethod
    def load(path: StrPath) -> "Configuration":
        """Read a `.ntc` file.

        Parameters
        ----------
        path
            The file to read.
        """
        return Configuration(*ntc.read(path))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Configuration):
            return NotImplemented
        return (self.machine, self.bits, self.symbols) == (other.machine, other.bits, other.symbols)

    def __hash__(self) -> int:
        return hash((self.machine, self.bits))

    def __repr__(self) -> str:
        symbols = self.symbols
        sizes = {name: len(neurons) for name, neurons in symbols.populations.items()}
        return (
            f"<Configuration of {self.machine!r}: {8 * len(self.bits):,} bits, "
            f"inputs {symbols.inputs}, populations {sizes}>"
        )

    def _repr_html_(self) -> str:
        chip = self.machine.neuron.neurons
        rows = [(name, "input", size, "") for name, size in self.symbols.inputs.items()]
        rows += [
            (name, "population", len(neurons), str(len({neuron // chip for neuron in neurons})))
            for name, neurons in self.symbols.populations.items()
        ]
        caption = f"Configuration of {self.machine!r}: {8 * len(self.bits):,} bits"
        return html.table(caption, ("name", "kind", "size", "tiles"), rows)


def require_configuration(value: object) -> Configuration:
    """Return `value`, or refuse what is not a configuration, such as an uncompiled network."""
    return expect(value, Configuration, "neurotile.compile(network) or Configuration.load(path)")
