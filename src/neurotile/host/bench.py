"""The machine inside a cocotb test of the user's own."""

from collections.abc import Mapping
from typing import Any, Self

from cocotb.task import bridge, resume
from numpy.typing import ArrayLike

from neurotile._checks import scalars
from neurotile._checks.arrays import Floats
from neurotile._checks.names import Name
from neurotile.errors import ParameterError
from neurotile.host.analog_half import AnalogHalf
from neurotile.host.back_door import BackDoorBackend
from neurotile.host.bridge import AnalogBridge
from neurotile.host.driver import Driver
from neurotile.host.link import Requests
from neurotile.host.remote import Remote
from neurotile.host.rtl import link_over
from neurotile.host.testbench import given_board, given_configuration
from neurotile.host.wired import WiredBackend
from neurotile.hw.fixture_pins import FixtureBus, FixtureLine, start_fixture
from neurotile.hw.pins import SerialPort, start_board
from neurotile.machine import Configuration, ControlBoard, Settings, Symbols
from neurotile.machine.configuration import require_configuration
from neurotile.machine.protocol import Command
from neurotile.sim import Device, Trace
from neurotile.sim.device.device import as_device
from neurotile.sim.probes import Record
from neurotile.sim.stimulus import Inputs

_PINS = ("clk", "rst", "power_on", "rx", "tx", "adc_code")

Port = SerialPort | FixtureLine | FixtureBus


class Bench:
    """A configured machine in a cocotb test. Get one from `await Bench.start(dut)`.

    It has the calls of a `Driver`, to be awaited, which go through the host's pins. `time`,
    `configuration`, `changes` and `probe` look inside the machine instead, as no host could.
    """

    def __init__(
        self, driver: Driver, link: Requests, analog: AnalogBridge, model: AnalogHalf, port: Port
    ) -> None:
        self._driver, self._link, self._port = driver, link, port
        self._analog, self._model = analog, model

    @classmethod
    async def start(
        cls,
        dut: Any,
        config: Configuration | None = None,
        *,
        instance: Any = None,
        device: Device | None = None,
        seed: int = 0,
        board: ControlBoard | None = None,
        back_door: bool = False,
    ) -> Self:
        """Reset the machine, attach the analog model, and load a configuration.

        Parameters
        ----------
        dut
            The top module. It has a `neurotile_fixture` named `fixture`, or else the pins `clk`,
            `rst`, `power_on`, `rx`, `tx` and `adc_code`, which Python then drives, more slowly.
        config, board
            By default those given to `run_testbench`.
        instance
            The `neurotile_machine`, if it is neither `dut` nor `dut.machine` beside a fixture.
        device, seed
            The chips, as for `simulate`.
        back_door
            Put pages straight into the chips' shadow registers, and inputs straight into the
            analog model. The readings are the same, and come much sooner.
        """
        config = given_configuration() if config is None else require_configuration(config)
        board = given_board() if board is None else scalars.instance("board", board, ControlBoard)
        machine, device, seed = config.machine, as_device(device), scalars.whole("seed", seed)
        if (fixture := getattr(dut, "fixture", None)) is not None and hasattr(fixture, "dac_codes"):
            port: Port = await start_fixture(fixture)
            instance = getattr(dut, "machine", dut) if instance is None else instance
        else:
            fixture, port = None, await _start_pins(dut, board)
        link = link_over(_Line(port), machine, board, serial=not isinstance(port, FixtureBus))
        backend = WiredBackend(machine, await bridge(Remote)(link))
        if backend.rate != board.clock:
            raise ParameterError(
                f"the Verilog was made for a clock of {backend.rate:,} Hz, but board has "
                f"{board.clock:,} Hz; pass the board that it was made for"
            )
        model = AnalogHalf(machine, device, seed)
        pins = dut if instance is None else instance
        analog = AnalogBridge(dut, pins, fixture, model, model.wiring)

        @resume
        async def patch(symbols: Symbols) -> None:
            analog.patch(symbols.channels)
            model.patch(symbols)

        backend.patch = patch
        driver = Driver(BackDoorBackend(backend, analog) if back_door else backend)
        bench = cls(driver, link, analog, model, port)
        await bench.configure(config)
        return bench

    @property
    def port(self) -> Port:
        """The host's end of the serial line, or of the bus."""
        return self._port

    @property
    def time(self) -> float:
        """Seconds that the machine has run since it was last discharged."""
        return self._analog.time

    @property
    def configuration(self) -> Configuration:
        """What the chips' register outputs say now, whoever wrote them."""
        self._analog.look()
        return self._model.configuration

    @property
    def changes(self) -> tuple[float, ...]:
        """The machine's time at each instant when a live setting changed."""
        return self._analog.changes

    def probe(self, name: Name) -> Floats:
        """The true outputs of a population now, in volts, without the ADC.

        Parameters
        ----------
        name
            The population.
        """
        self._analog.catch_up()
        return self._model.probe(name)

    async def request(self, command: Command, argument: int = 0, payload: bytes = b"") -> bytes:
        """Send one command of the protocol, and return the data of its reply.

        Parameters
        ----------
        command
            The command.
        argument
            Its 32-bit argument, such as a page's number.
        payload
            The bytes that follow it.
        """
        scalars.instance("command", command, Command)
        argument = scalars.whole("argument", argument, 0, 2**32 - 1)
        return await bridge(self._link.request)(command, argument, payload)

    async def configure(self, config: Configuration) -> None:
        """As `Driver.configure`."""
        await bridge(self._driver.configure)(config)

    async def update(self, change: Configuration | Settings, *, at: float | None = None) -> None:
        """As `Driver.update`."""
        await bridge(self._driver.update)(change, at=at)

    async def read_back(self) -> Configuration:
        """As `Driver.read_back`."""
        return await bridge(self._driver.read_back)()

    async def stimulate(self, inputs: Inputs | None) -> None:
        """As `Driver.stimulate`."""
        self._driver.stimulate(inputs)

    async def record(
        self, duration: float, sample: float = 1e-3, *, record: Record = None, live: bool = False
    ) -> Trace:
        """As `Driver.record`."""
        return await bridge(self._driver.record)(duration, sample, record=record, live=live)

    async def wait(self, duration: float) -> None:
        """As `Driver.wait`."""
        await bridge(self._driver.wait)(duration)

    async def measure(
        self,
        inputs: Mapping[Any, ArrayLike],
        wait: float,
        *,
        record: Record = None,
        discharge: bool = False,
    ) -> dict[str, Floats]:
        """As `Driver.measure`."""
        return await bridge(self._driver.measure)(inputs, wait, record=record, discharge=discharge)

    async def discharge(self) -> None:
        """As `Driver.discharge`."""
        await bridge(self._driver.discharge)()

    async def skew(self, record: Record = None) -> dict[str, Floats]:
        """As `Driver.skew`."""
        return self._driver.skew(record)


# These take the driver's arguments, which are described once.
for _name in ("configure", "update", "stimulate", "record", "wait", "measure", "skew"):
    getattr(Bench, _name).__doc__ = getattr(Driver, _name).__doc__


async def _start_pins(dut: Any, board: ControlBoard) -> SerialPort:
    if missing := [name for name in _PINS if not hasattr(dut, name)]:
        raise ParameterError(
            f"the top module has no {', '.join(missing)}; give it each of {', '.join(_PINS)}, "
            "joined to the neurotile_machine, or start from `neurotile testbench`"
        )
    await start_board(dut, board.clock)
    return SerialPort(dut.rx, dut.tx, board.baud)


class _Line:
    """A port as the driver's blocking transport."""

    def __init__(self, port: Any) -> None:
        self._port = port

    def write(self, *arguments: object) -> Any:
        return resume(self._port.write)(*arguments)

    def read(self, *arguments: object) -> Any:
        return resume(self._port.read)(*arguments)

    def sleep(self, seconds: float) -> None:
        resume(self._port.sleep)(seconds)

    def close(self) -> None:
        """The test's end frees the pins."""
