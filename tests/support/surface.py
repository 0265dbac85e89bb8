"""The public surface as lines of text: every name, member, argument, flag and Verilog port.

`python -m support.surface`, in tests/, prints what a release freezes. `make record` stores that.
"""

import ast
import enum
import importlib
import inspect
import re
from functools import cache, cached_property
from pathlib import Path

import click

from neurotile.cli import main
from neurotile.fpga import Core
from neurotile.hw.array import WholeMachine, pins_of
from neurotile.machine import Configuration, ControlBoard, Machine
from neurotile.machine.bus_map import BUSES

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
LISTED = {
    module: re.findall(r"`(\w+)`", names)
    for module, names in re.findall(r"^\| `(neurotile[\w.]*)` \| (.*?) \|", PAGE, re.MULTILINE)
}
RESULTS = re.findall(r"`([A-Z]\w+)`", PAGE.partition("## Results")[2])
RECORDS = {  # returned to users, who need their members but never their names
    "compiler.report": ("Rounding", "Use"),
    "frontends.trained.workload": ("Workload",),
    "hw.coverage": ("Coverage", "FileCoverage", "Share"),
    "library.layers.scaling": ("Scaling",),
    "models.cascade.tree": ("Pass",),
    "process.cost.bill": ("Item",),
    "process.cost.digital": ("Digital",),
    "process.supply": ("PoweredRun",),
    "sim.blocks.block": ("Run",),
    "sim.blocks.diagram": ("Branch",),
    "sim.blocks.rest": ("Equilibrium",),
    "sim.chips.impulse_rates": ("Trained",),
    "sim.chips.swimmer": ("Event", "Gait"),
    "sim.linear.margins": ("Margins",),
}


def public():
    """Each public object by its dotted name."""
    return {
        f"{module}.{name}": getattr(importlib.import_module(module), name)
        for module, names in LISTED.items()
        for name in names
    }


@cache
def records():
    """Each class that has public members and no public name."""
    return {
        name: getattr(importlib.import_module(f"neurotile.{module}"), name)
        for module, names in RECORDS.items()
        for name in names
    }


@cache
def members(kind):
    """What a class offers, less what it inherits from other libraries. Data is None."""
    found = {}
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("neurotile"):
            for node in ast.walk(ast.parse(inspect.getsource(base))):
                if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                    found |= {node.attr: None} if ast.unparse(node.value) == "self" else {}
            found |= dict.fromkeys(inspect.get_annotations(base))
            for name, value in vars(base).items():
                method = inspect.isroutine(value) or isinstance(value, property | cached_property)
                found[name] = getattr(kind, name) if method else None
    hidden = re.compile(r"_(?!_call__)|set_\w+_request")  # scikit-learn makes the last
    return {name: value for name, value in found.items() if not hidden.match(name)}


def arguments(function):
    """A signature without its types. Only plain defaults are spelt out."""
    if not callable(function) or isinstance(function, enum.EnumType):
        return ""
    try:
        signature = inspect.signature(function)
    except ValueError:
        return ""

    def bare(each):
        plain = each.default is each.empty or isinstance(each.default, int | float | str | None)
        default = float(f"{each.default:.12g}") if isinstance(each.default, float) else each.default
        return each.replace(annotation=each.empty, default=default if plain else ...)

    kept = [bare(each) for each in signature.parameters.values() if each.name != "self"]
    return str(inspect.Signature(kept)).replace("=Ellipsis", "=...")


def commands(command=main, words="neurotile"):
    """Each command with its arguments, and each flag."""
    given = [each.name for each in command.params if isinstance(each, click.Argument)]
    yield " ".join([words, *["ARGUMENT"] * len(given)])
    for each in command.params:
        yield from (f"{words} {flag}" for flag in each.opts if flag.startswith("-"))
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{words} {name}")


def ports():
    """Each port of the top modules that users instantiate, on each bus."""
    config = Configuration.load(ROOT / "tests" / "samples" / "1" / "configuration.ntc")
    tops = {f"machine on {bus}": WholeMachine(Machine(2, 2), ControlBoard(), bus) for bus in BUSES}
    for bus in (None, *(each for each in BUSES if each != "uart")):
        tops[f"core on {bus or 'no bus'}"] = Core(config, clock=50_000_000, bus=bus)
    for name, top in tops.items():
        top._MustUse__silence = True  # Amaranth warns of logic that is never built
        for pin, (value, is_input) in pins_of(top).items():
            yield f"{name}: {'input' if is_input else 'output'} [{len(value) - 1}:0] {pin}"


def surface():
    """The arguments of everything public, by its name."""
    found = {}
    for name, value in public().items():
        found[name] = "" if name.rpartition(".")[2] in RESULTS else arguments(value)
        if inspect.isclass(value):
            found |= {f"{name}.{key}": arguments(each) for key, each in members(value).items()}
    for name, kind in records().items():
        found |= {f"{name}.{key}": arguments(each) for key, each in members(kind).items()}
    return found | dict.fromkeys([*commands(), *ports()], "")


if __name__ == "__main__":
    print("\n".join(name + signature for name, signature in surface().items()))
