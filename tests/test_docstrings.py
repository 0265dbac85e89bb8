"""Every public callable describes each of its arguments, with the unit of any that holds reals."""

from dataclasses import dataclass

import pytest
from numpy.typing import ArrayLike

from support.docstrings import callables, unsaid

HEAD = "Run.\n\nParameters\n----------\n"
TIME, NAME, LEVELS = (
    "time\n    In seconds.\n",
    "name\n    What to call it.\n",
    "levels\n    Volts.\n",
)


def test_every_public_argument_is_described_with_its_unit():
    faults = {name: unsaid(function) for name, function in callables().items()}
    assert {name: found for name, found in faults.items() if found} == {}


@pytest.mark.parametrize(
    ("docstring", "faults"),
    [
        (HEAD + TIME + NAME + LEVELS, []),
        (HEAD + "time, levels\n    In seconds,\n    and volts.\n" + NAME, []),
        (HEAD + TIME + LEVELS, ["name is not described"]),
        (HEAD + TIME + "name\n" + LEVELS, ["name is not described"]),
        (HEAD + TIME + LEVELS + "\nReturns\n-------\n" + NAME, ["name is not described"]),
        (HEAD + "time\n    How long.\n" + NAME + LEVELS, ["time has no unit"]),
        (HEAD + TIME + NAME + "levels\n    Revolting.\n", ["levels has no unit"]),
        (HEAD + TIME + NAME + LEVELS + "step\n    In seconds.\n", ["step is no argument"]),
        (None, [f"{name} is not described" for name in ("time", "name", "levels")]),
    ],
)
def test_what_the_check_finds(docstring, faults):
    def run(time: float, name: str, *, levels: ArrayLike | None = None): ...

    run.__doc__ = docstring
    assert unsaid(run) == faults


def test_the_check_reads_the_fields_of_a_dataclass():
    @dataclass
    class Filter:
        """A low-pass."""

        tau: float

    assert unsaid(Filter) == ["tau is not described"]


def test_the_check_reaches_functions_constructors_and_methods():
    wanted = {"simulate", "Machine", "Machine.save", "Machine.load", "sim.Cochlea.__call__"}
    assert {f"neurotile.{name}" for name in wanted} <= set(callables())
