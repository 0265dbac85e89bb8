"""What the public docstrings leave unsaid: an argument, or the unit of one that holds numbers.

`python -m support.docstrings`, in tests/, prints it.
"""

import enum
import inspect
import re

from support.surface import RESULTS, members, public, records

SECTION = re.compile(r"^(?:Parameters|Attributes)\n-+\n(.*?)(?=^\w+\n-+$|\Z)", re.M | re.S)
ENTRY = re.compile(r"^(\S.*?)(?: : .*)?\n((?:[ ]+\S.*\n?|\n)+)", re.M)
REAL = re.compile(r"float|Array|ndarray(?!.*bool\]\]$)|Floats|Volts|Stimul")
UNIT = re.compile(
    r"\b(volts?|(milli|micro)?seconds?|hertz|ohms?|farads?|amperes?|siemens|watts?|joules?"
    r"|kelvins?|celsius|degrees?|radians?|decibels?|(micro|milli)?metres?|bits?|pixels?|cycles?"
    # A pure number says what kind it is, and the user's own data says whose unit it has.
    r"|ratios?|shares?|factors?|gains?|probabilit(y|ies)|counts?|labels?|codes?|ind(ex|ices)"
    r"|without a unit|units? of|own units?|same units?|any unit)\b",
    re.I,
)


def described(docstring):
    """The description of each argument in a NumPy-style docstring, by name."""
    return {
        name.strip("\\* "): " ".join(words.split())
        for section in SECTION.findall(docstring or "")
        for names, words in ENTRY.findall(section)
        for name in names.split(",")
    }


def callables():
    """Everything that a user may call, once, by the first of its names."""
    found = {}
    for name, value in (public() | records()).items():
        made_by_users = name not in records() and name.rpartition(".")[2] not in RESULTS
        if made_by_users and not isinstance(value, enum.EnumType):
            found.setdefault(value, name)
        for key, each in members(value).items() if inspect.isclass(value) else ():
            if inspect.isroutine(each) and callable(each):
                found.setdefault(getattr(each, "__func__", each), f"{name}.{key}")
    return {name: value for value, name in found.items()}


def unsaid(function):
    """Each argument that has no description, or whose description lacks a unit."""
    try:
        arguments = inspect.signature(function).parameters
    except ValueError:  # a constructor that Python itself provides
        return []
    said = described(inspect.getdoc(function))
    faults = [f"{name} is no argument" for name in said if name not in arguments]
    faults *= not inspect.isclass(function)  # whose attributes need not be arguments
    for name, each in arguments.items():
        if name in ("self", "cls"):
            continue
        if not said.get(name):
            faults.append(f"{name} is not described")
        elif REAL.search(str(each.annotation)) and not UNIT.search(said[name]):
            faults.append(f"{name} has no unit")
    return faults


if __name__ == "__main__":
    for name, function in callables().items():
        if faults := unsaid(function):
            print(function.__module__, name, "; ".join(faults), sep=" | ")
