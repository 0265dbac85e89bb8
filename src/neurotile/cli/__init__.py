"""The command line.

Each command is the `command` of its own module. Those modules import nothing heavy until they
run, which keeps `--help` quick.
"""

import importlib

import click

from neurotile.cli._program import Program

_COMMANDS = [
    "compile",
    "run",
    "view",
    "cosim",
    "testbench",
    "coverage",
    "hdl",
    "export",
    "build",
    "play",
    "import_",
    "score",
    "solve",
    "calibrate",
    "yield_",
    "cost",
    "spice",
    "characterise",
    "listen",
    "digits",
    "enrol",
    "spot",
    "mnist",
    "chip",
    "reproduce",
    "demo",
    "doctor",
]


@click.group("neurotile", cls=Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="neurotile", message="%(package)s %(version)s")
def main() -> None:
    """Compile and simulate networks for a programmable analog neural computer.

    Units are volts and seconds. `neurotile demo` is a good place to start.
    """


for _name in _COMMANDS:
    main.add_command(importlib.import_module(f"{__name__}.{_name}").command)
