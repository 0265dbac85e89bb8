"""`neurotile view --live`: opens the workbench, and serves it until it is interrupted."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from neurotile._runtime.lazy import optional
from neurotile.cli._loading import load_device
from neurotile.cli._options import options
from neurotile.cli._program import working
from neurotile.errors import HostError

if TYPE_CHECKING:
    from neurotile import Configuration, Machine, Network
    from neurotile.host import Driver

_BACKENDS = {
    "simulator": "the simulator",
    "behavioural": "a simulated board",
    "rtl": "the Verilog",
    "emulator": "the model of the ULX3S's emulator",
}

live_options = options(
    click.option("--live", is_flag=True, help="Serve the page, with settings that can be changed."),
    click.option("--port", type=click.IntRange(1, 65535), metavar="N", help="Its TCP port."),
    click.option(
        "--backend",
        type=click.Choice(list(_BACKENDS)),
        help="What runs it: simulator by default.",
    ),
    click.option("--serial", metavar="DEVICE", help="Run it on the board at this serial port."),
)


class LiveOptions(NamedTuple):
    """What `live_options` asked for."""

    port: int
    backend: str
    serial: str | None

    @classmethod
    def of(
        cls, live: bool, port: int | None, backend: str | None, serial: str | None, out: Path | None
    ) -> "LiveOptions | None":
        """The checked options, or None without --live."""
        if not live:
            if port or backend or serial:
                raise click.UsageError("--port, --backend and --serial need --live.")
            return None
        if out:
            raise click.UsageError("--live serves its page and writes none, so leave --out out.")
        if backend and serial:
            raise click.UsageError("Give --backend or --serial, not both.")
        optional("flask", "live")
        return cls(port or 0, "serial" if serial else backend or "simulator", serial)

    def connect(self, machine: "Machine", device: str, seed: int) -> "Driver":
        """A driver for one set of chips."""
        from neurotile.host import Driver, connect
        from neurotile.host.smooth import SmoothBackend

        physics = load_device(device, [])
        if self.backend == "simulator":
            return Driver(SmoothBackend(machine, physics, seed))
        ways: dict[str, Any] = {"emulator": {"board": "ulx3s"}, "serial": {"port": self.serial}}
        chosen = {"backend": self.backend, **ways.get(self.backend, {})}
        return connect(machine, device=physics, seed=seed, **chosen)


def serve(
    live: LiveOptions,
    source: Path,
    loaded: "Network | Configuration",
    config: "Configuration",
    constraints: Path | None,
    inputs: dict[str, Any],
    duration: float,
    sample: float,
    stimulus: list[str],
    device: str,
    seed: int,
) -> None:
    """Run once, print the page's address, and serve it. `stimulus` holds the inputs' flags."""
    import os
    import secrets
    import socket
    from concurrent.futures import ThreadPoolExecutor
    from contextlib import closing
    from functools import partial

    from werkzeug.serving import make_server

    from neurotile.compiler.constraints import constraints_on
    from neurotile.live.designs import Bits, Routed
    from neurotile.live.server import HOST, application
    from neurotile.live.session import Session
    from neurotile.live.workbench import Setup, Workbench
    from neurotile.network import Network

    pins = constraints_on(config, constraints)
    design = Bits(config, pins, None)
    if isinstance(loaded, Network):
        design = Routed(config, pins, None, loaded)
    devices = list(dict.fromkeys(["ideal", "typical", "gf180", device]))
    try:
        listener = socket.create_server((HOST, live.port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise HostError(f"cannot listen on port {live.port}: {reason}; leave --port out") from None
    with listener, ThreadPoolExecutor(1) as worker:
        with working("Running"):
            connect = partial(live.connect, config.machine)
            setup = Setup(design, device, seed)
            bench = Workbench(setup, inputs, duration, sample, devices, connect)
        with closing(bench):
            runs_on = _BACKENDS.get(live.backend, f"the board at {live.serial}")
            session = Session(bench, source, stimulus, runs_on, Path.cwd())
            app = application(session, token := secrets.token_urlsafe(24), worker)
            server = make_server(HOST, live.port, app, threaded=True, fd=listener.fileno())
            click.echo(f"Open http://{HOST}:{server.port}/?token={token}")
            click.echo("Nothing is saved until you save it on the page. Ctrl-C ends the workbench.")
            server.serve_forever()
