"""The command line.

Each command is the `command` of its own module. Those modules import nothing heavy until they
run, which keeps `--help` quick.
"""

import importlib

import click

from neurotile.cli._program import Program

_COMMANDS = {
    "Simulate chips": ["demo", "compile", "run", "view"],
    "Flaws and costs": ["calibrate", "yield_", "cost", "spice", "characterise"],
    "Verilog and testbenches": ["hdl", "cosim", "testbench", "coverage", "export"],
    "FPGA boards": ["build", "play"],
    "Your equations and models": ["solve", "import_", "score"],
    "Applications": ["listen", "digits", "enrol", "spot", "mnist", "chip", "reproduce"],
    "Set-up": ["doctor"],
}


@click.group("neurotile", cls=Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="neurotile", message="%(package)s %(version)s")
def main() -> None:
    """Compile and simulate networks for a programmable analog neural computer.

    Units are volts and seconds. `neurotile demo` is a good place to start.
    """


for _use, _names in _COMMANDS.items():
    main.add_section(_use, [importlib.import_module(f"{__name__}.{k}").command for k in _names])
